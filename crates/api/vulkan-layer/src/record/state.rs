//! Bound and dynamic state, kept so that each new segment can start with it.

use std::ffi::c_void;
use std::mem::MaybeUninit;

use ash::vk;

use crate::dispatch::Entry;

/// The commands whose effect is still to be felt, in the order in which they were recorded.
#[derive(Default)]
pub(super) struct State {
    settings: Vec<Setting>,
    /// A command that seems to set state, and that the layer cannot repeat.
    pub unknown: Option<&'static str>,
}

pub(super) struct Setting {
    pub command: &'static str,
    /// The arguments that say what it sets. A later command with the same ones supersedes it.
    pub target: Vec<u64>,
    pub repeat: Box<dyn Fn(vk::CommandBuffer)>,
    pub _arguments: Kept,
}

// SAFETY: `repeat` holds only handles, numbers, and pointers into `_arguments`.
unsafe impl Send for Setting {}

impl State {
    pub(super) fn set(&mut self, new: Setting) {
        self.settings.retain(|old| old.command != new.command || old.target != new.target);
        self.settings.push(new);
    }

    pub(super) fn restore(&self, segment: vk::CommandBuffer) {
        self.settings.iter().for_each(|setting| (setting.repeat)(segment));
    }
}

/// Copies of what a command's arguments point to.
#[derive(Default)]
pub(super) struct Kept(Vec<Vec<MaybeUninit<u64>>>);

impl Kept {
    /// Copies an array, and lets `deepen` copy what each element points to in turn. Null stays null.
    ///
    /// # Safety
    /// `start` is null or points to `count` values.
    pub(super) unsafe fn copy<T>(
        &mut self,
        start: *const T,
        count: usize,
        mut deepen: impl FnMut(&mut Self, *mut T),
    ) -> *const T {
        const { assert!(align_of::<T>() <= align_of::<u64>()) };
        if start.is_null() {
            return start;
        }
        let mut words = vec![MaybeUninit::uninit(); (count * size_of::<T>()).div_ceil(size_of::<u64>())];
        let copy = words.as_mut_ptr().cast::<T>();
        self.0.push(words);
        // SAFETY: the words have the room and the alignment, and do not move with the vector that owns them.
        unsafe {
            copy.copy_from_nonoverlapping(start, count);
            (0..count).for_each(|index| deepen(self, copy.add(index)));
        }
        copy
    }

    /// Points `field` at a copy of the array that it points to.
    ///
    /// # Safety
    /// As for [`Self::copy`].
    pub(super) unsafe fn own<T>(&mut self, field: &mut *const T, count: u32) {
        // SAFETY: as the caller promises.
        *field = unsafe { self.copy(*field, count as usize, |_, _| {}) };
    }
}

/// Hooks that record their command and keep it. Each is given as its type, its arguments, and what it sets.
/// `| count` after a pointer has that many values copied, and `=> function` then has each of them deepened.
macro_rules! kept {
    ($name:expr, $device:ident; $(
        $kind:ident($($arg:ident: $type:ty $(| $count:expr $(=> $deepen:expr)?)?),*) $(sets $target:expr)?;
    )*) => {
        None$(.or_else(|| {
            #[allow(unused_mut, unused_variables, clippy::unnecessary_cast)]
            unsafe extern "system" fn hook(handle: vk::CommandBuffer, $($arg: $type),*) {
                // SAFETY: the arguments are the application's, and the copies live as long as `repeat`.
                unsafe {
                    let Some(buffer) = $crate::commands::CommandBuffer::of(handle) else { return };
                    let ($device, mut recorder) = (&*buffer.device, buffer.recorder());
                    let (call, mut kept) = (next!($device.next, $kind), $crate::record::state::Kept::default());
                    recorder.segment().inspect(|segment| call(*segment, $($arg),*));
                    $($(let $arg = kept.copy($arg, $count as usize, |kept, it| { $($deepen($device, kept, &mut *it);)? });)?)*
                    recorder.recording.state.set($crate::record::state::Setting {
                        command: stringify!($kind),
                        target: std::iter::empty::<u64>()$(.chain($target.into_iter().map(|it| it as u64)))?.collect(),
                        // The lifetimes in the arguments' types are those of the originals, not of the copies.
                        repeat: std::mem::transmute::<Box<dyn Fn(vk::CommandBuffer) + '_>, Box<dyn Fn(vk::CommandBuffer)>>(
                            Box::new(move |segment| call(segment, $($arg),*)),
                        ),
                        _arguments: kept,
                    });
                }
            }
            hooks! { $name; $kind => hook, }
        }))*
    };
}
pub(super) use kept;

pub(super) fn hook(name: &str) -> Option<Entry> {
    bound(name).or_else(|| core(name)).or_else(|| extended(name))
}

fn bound(name: &str) -> Option<Entry> {
    use vk::{Buffer, DeviceSize as Size, ShaderStageFlags as Stages};
    kept! { name, device;
        PFN_vkCmdBindPipeline(point: vk::PipelineBindPoint, pipeline: vk::Pipeline) sets [point.as_raw()];
        PFN_vkCmdBindShadersEXT(count: u32, stages: *const Stages | count, shaders: *const vk::ShaderEXT | count)
            sets crate::dispatch::array(stages, count).iter().map(|stage| stage.as_raw());
        PFN_vkCmdPushConstants(
            layout: vk::PipelineLayout, stages: Stages, offset: u32, size: u32, values: *const c_void | size
        ) sets [stages.as_raw(), offset, size];
        PFN_vkCmdBindIndexBuffer(buffer: Buffer, offset: Size, kind: vk::IndexType);
        PFN_vkCmdBindIndexBuffer2KHR(buffer: Buffer, offset: Size, size: Size, kind: vk::IndexType);
        PFN_vkCmdBindVertexBuffers(first: u32, count: u32, buffers: *const Buffer | count, offsets: *const Size | count)
            sets [first, count];
        PFN_vkCmdBindVertexBuffers2(
            first: u32, count: u32, buffers: *const Buffer | count, offsets: *const Size | count,
            sizes: *const Size | count, strides: *const Size | count
        ) sets [first, count, strides.is_null().into()];
        PFN_vkCmdBindTransformFeedbackBuffersEXT(
            first: u32, count: u32, buffers: *const Buffer | count, offsets: *const Size | count,
            sizes: *const Size | count
        ) sets [first, count];
    }
}

fn core(name: &str) -> Option<Entry> {
    use vk::{Bool32, StencilFaceFlags as Faces, StencilOp};
    kept! { name, device;
        PFN_vkCmdSetViewport(first: u32, count: u32, all: *const vk::Viewport | count) sets [first, count];
        PFN_vkCmdSetScissor(first: u32, count: u32, all: *const vk::Rect2D | count) sets [first, count];
        PFN_vkCmdSetViewportWithCount(count: u32, all: *const vk::Viewport | count);
        PFN_vkCmdSetScissorWithCount(count: u32, all: *const vk::Rect2D | count);
        PFN_vkCmdSetLineWidth(width: f32);
        PFN_vkCmdSetLineStippleKHR(factor: u32, pattern: u16);
        PFN_vkCmdSetDepthBias(constant: f32, clamp: f32, slope: f32);
        PFN_vkCmdSetDepthBiasEnable(on: Bool32);
        PFN_vkCmdSetBlendConstants(constants: *const [f32; 4] | 1);
        PFN_vkCmdSetDepthBounds(least: f32, most: f32);
        PFN_vkCmdSetDepthBoundsTestEnable(on: Bool32);
        PFN_vkCmdSetDepthTestEnable(on: Bool32);
        PFN_vkCmdSetDepthWriteEnable(on: Bool32);
        PFN_vkCmdSetDepthCompareOp(op: vk::CompareOp);
        PFN_vkCmdSetStencilTestEnable(on: Bool32);
        PFN_vkCmdSetStencilCompareMask(faces: Faces, mask: u32) sets [faces.as_raw()];
        PFN_vkCmdSetStencilWriteMask(faces: Faces, mask: u32) sets [faces.as_raw()];
        PFN_vkCmdSetStencilReference(faces: Faces, reference: u32) sets [faces.as_raw()];
        PFN_vkCmdSetStencilOp(faces: Faces, fail: StencilOp, pass: StencilOp, depth: StencilOp, op: vk::CompareOp)
            sets [faces.as_raw()];
        PFN_vkCmdSetCullMode(mode: vk::CullModeFlags);
        PFN_vkCmdSetFrontFace(face: vk::FrontFace);
        PFN_vkCmdSetPrimitiveTopology(topology: vk::PrimitiveTopology);
        PFN_vkCmdSetPrimitiveRestartEnable(on: Bool32);
        PFN_vkCmdSetRasterizerDiscardEnable(on: Bool32);
        PFN_vkCmdSetDeviceMask(mask: u32);
    }
}

fn extended(name: &str) -> Option<Entry> {
    use vk::Bool32;
    kept! { name, device;
        PFN_vkCmdSetAlphaToCoverageEnableEXT(on: Bool32);
        PFN_vkCmdSetAlphaToOneEnableEXT(on: Bool32);
        PFN_vkCmdSetAttachmentFeedbackLoopEnableEXT(aspects: vk::ImageAspectFlags);
        PFN_vkCmdSetColorBlendAdvancedEXT(first: u32, count: u32, all: *const vk::ColorBlendAdvancedEXT | count)
            sets [first, count];
        PFN_vkCmdSetColorBlendEnableEXT(first: u32, count: u32, all: *const Bool32 | count) sets [first, count];
        PFN_vkCmdSetColorBlendEquationEXT(first: u32, count: u32, all: *const vk::ColorBlendEquationEXT | count)
            sets [first, count];
        PFN_vkCmdSetColorWriteEnableEXT(count: u32, all: *const Bool32 | count) sets [count];
        PFN_vkCmdSetColorWriteMaskEXT(first: u32, count: u32, all: *const vk::ColorComponentFlags | count)
            sets [first, count];
        PFN_vkCmdSetConservativeRasterizationModeEXT(mode: vk::ConservativeRasterizationModeEXT);
        PFN_vkCmdSetDepthClampEnableEXT(on: Bool32);
        PFN_vkCmdSetDepthClipEnableEXT(on: Bool32);
        PFN_vkCmdSetDepthClipNegativeOneToOneEXT(on: Bool32);
        PFN_vkCmdSetExtraPrimitiveOverestimationSizeEXT(size: f32);
        PFN_vkCmdSetLineRasterizationModeEXT(mode: vk::LineRasterizationModeEXT);
        PFN_vkCmdSetLineStippleEnableEXT(on: Bool32);
        PFN_vkCmdSetLogicOpEXT(op: vk::LogicOp);
        PFN_vkCmdSetLogicOpEnableEXT(on: Bool32);
        PFN_vkCmdSetPatchControlPointsEXT(points: u32);
        PFN_vkCmdSetPolygonModeEXT(mode: vk::PolygonMode);
        PFN_vkCmdSetProvokingVertexModeEXT(mode: vk::ProvokingVertexModeEXT);
        PFN_vkCmdSetRasterizationSamplesEXT(samples: vk::SampleCountFlags);
        PFN_vkCmdSetRasterizationStreamEXT(stream: u32);
        PFN_vkCmdSetRayTracingPipelineStackSizeKHR(size: u32);
        PFN_vkCmdSetSampleLocationsEnableEXT(on: Bool32);
        PFN_vkCmdSetSampleLocationsEXT(info: *const vk::SampleLocationsInfoEXT<'_> | 1 => sample_locations);
        PFN_vkCmdSetSampleMaskEXT(samples: vk::SampleCountFlags, mask: *const u32 | samples.as_raw().div_ceil(32));
        PFN_vkCmdSetTessellationDomainOriginEXT(origin: vk::TessellationDomainOrigin);
        PFN_vkCmdSetVertexInputEXT(
            bindings: u32, binding: *const vk::VertexInputBindingDescription2EXT<'_> | bindings,
            attributes: u32, attribute: *const vk::VertexInputAttributeDescription2EXT<'_> | attributes
        );
    }
}

unsafe fn sample_locations(
    _: &crate::device::Device,
    kept: &mut Kept,
    info: &mut vk::SampleLocationsInfoEXT,
) {
    // SAFETY: the structure is a copy of a valid one.
    unsafe { kept.own(&mut info.p_sample_locations, info.sample_locations_count) };
}
