//! Commands that come in pairs, which a cut must not part, and barriers that a cut makes needless.

use std::ffi::{CString, c_void};

use ash::vk;

use super::Recorder;
use crate::commands::CommandBuffer;
use crate::device::Device;
use crate::dispatch::Entry;

/// What has begun in a command buffer and not yet ended.
#[derive(Default)]
pub(crate) struct Scopes {
    pub labels: Vec<Label>,
    pub(super) queries: u32,
    condition: Option<vk::ConditionalRenderingBeginInfoEXT<'static>>,
}

impl Scopes {
    /// Ends, in a segment that is being cut, what [`Self::enter`] begins again in the next.
    pub(super) fn leave(&self, device: &Device, segment: vk::CommandBuffer) {
        // SAFETY: the application began each of these with the same extension.
        unsafe {
            self.condition.inspect(|_| next!(device.next, PFN_vkCmdEndConditionalRenderingEXT)(segment));
            self.labels.iter().for_each(|_| next!(device.next, PFN_vkCmdEndDebugUtilsLabelEXT)(segment));
        }
    }

    pub(super) fn enter(&self, device: &Device, segment: vk::CommandBuffer) {
        // SAFETY: the application has made these very calls.
        unsafe {
            for label in &self.labels {
                next!(device.next, PFN_vkCmdBeginDebugUtilsLabelEXT)(segment, &label.info());
            }
            self.condition
                .inspect(|it| next!(device.next, PFN_vkCmdBeginConditionalRenderingEXT)(segment, it));
        }
    }
}

/// The layer's own copy of a `VkDebugUtilsLabelEXT`.
pub(crate) struct Label(CString, [f32; 4]);

impl Label {
    /// # Safety
    /// The label's name is null or a C string.
    pub(crate) unsafe fn copy(info: &vk::DebugUtilsLabelEXT) -> Self {
        // SAFETY: as the caller promises.
        Self(unsafe { info.label_name_as_c_str() }.unwrap_or_default().into(), info.color)
    }

    pub(crate) fn info(&self) -> vk::DebugUtilsLabelEXT<'_> {
        vk::DebugUtilsLabelEXT::default().label_name(&self.0).color(self.1)
    }
}

/// Hooks that record their command, unless it is needless, and then take note of it.
macro_rules! noted {
    ($name:expr, $recorder:ident; $($kind:ident($($arg:ident: $type:ty),*) $(unless $needless:expr)? => $note:expr;)*) => {
        None$(.or_else(|| {
            #[allow(clippy::too_many_arguments)]
            unsafe extern "system" fn hook(handle: vk::CommandBuffer, $($arg: $type),*) {
                // SAFETY: the arguments are the application's.
                unsafe {
                    let Some(buffer) = CommandBuffer::of(handle) else { return };
                    let $recorder = &mut buffer.recorder();
                    $(if $needless { return; })?
                    $recorder.segment().inspect(|segment| next!(buffer.device.next, $kind)(*segment, $($arg),*));
                    $note;
                }
            }
            hooks! { $name; $kind => hook, }
        }))*
    };
}

pub(super) fn hook(name: &str) -> Option<Entry> {
    // Its name is newer than ash, and the type is that of another command which takes one pointer.
    if crate::dispatch::base_name(name) == "vkCmdEndRendering2" {
        return hooks! { "vkCmdEndRenderPass2"; PFN_vkCmdEndRenderPass2 => end_rendering2, };
    }
    noted! { name, recorder;
        PFN_vkCmdBeginRenderPass(info: *const vk::RenderPassBeginInfo<'_>, contents: vk::SubpassContents)
            => recorder.set_in_pass(true);
        PFN_vkCmdBeginRenderPass2(info: *const vk::RenderPassBeginInfo<'_>, first: *const vk::SubpassBeginInfo<'_>)
            => recorder.set_in_pass(true);
        PFN_vkCmdEndRenderPass() => recorder.set_in_pass(false);
        PFN_vkCmdEndRenderPass2(info: *const vk::SubpassEndInfo<'_>) => recorder.set_in_pass(false);

        PFN_vkCmdBeginQuery(pool: vk::QueryPool, query: u32, flags: vk::QueryControlFlags)
            => recorder.count_queries(1);
        PFN_vkCmdBeginQueryIndexedEXT(pool: vk::QueryPool, query: u32, flags: vk::QueryControlFlags, index: u32)
            => recorder.count_queries(1);
        PFN_vkCmdEndQuery(pool: vk::QueryPool, query: u32) => recorder.count_queries(-1);
        PFN_vkCmdEndQueryIndexedEXT(pool: vk::QueryPool, query: u32, index: u32) => recorder.count_queries(-1);

        PFN_vkCmdBeginConditionalRenderingEXT(info: *const vk::ConditionalRenderingBeginInfoEXT<'_>)
            => recorder.recording.scopes.condition = Some(*info.cast());
        PFN_vkCmdEndConditionalRenderingEXT() => recorder.recording.scopes.condition = None;

        // Dropping these lets a run of launches go to the CPU device together. All of lavapipe's memory is
        // coherent, so only a barrier that names a resource can do more than the cut has done.
        PFN_vkCmdPipelineBarrier(
            from: vk::PipelineStageFlags, to: vk::PipelineStageFlags, flags: vk::DependencyFlags,
            globals: u32, global: *const vk::MemoryBarrier<'_>,
            buffers: u32, buffer: *const vk::BufferMemoryBarrier<'_>,
            images: u32, image: *const vk::ImageMemoryBarrier<'_>
        ) unless recorder.follows_launch() && buffers == 0 && images == 0 => {};
        PFN_vkCmdPipelineBarrier2(info: *const vk::DependencyInfo<'_>)
            unless recorder.follows_launch()
                && (*info).buffer_memory_barrier_count == 0
                && (*info).image_memory_barrier_count == 0
            => {};
    }
}

impl Recorder<'_> {
    fn count_queries(&mut self, change: i32) {
        self.recording.scopes.queries = self.recording.scopes.queries.saturating_add_signed(change);
    }
}

unsafe extern "system" fn end_rendering2(handle: vk::CommandBuffer, info: *const vk::SubpassEndInfo<'_>) {
    type Command = unsafe extern "system" fn(vk::CommandBuffer, *const c_void);
    // SAFETY: the arguments are the application's, and the structure is passed on unread.
    unsafe {
        let Some(buffer) = CommandBuffer::of(handle) else { return };
        let end = std::mem::transmute::<Entry, Command>(buffer.device.next.required("vkCmdEndRendering2"));
        buffer.record(|segment| end(segment, info.cast()));
        buffer.recorder().set_in_pass(!buffer.end_rendering());
    }
}
