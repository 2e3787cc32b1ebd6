//! Recording over lavapipe: a command buffer is cut into segments at its launches.
//!
//! Vulkan has no valid way for a command buffer to wait for the host half way. So the application's buffer is
//! only the first segment, and the commands after a launch go to a buffer of the layer's own, which starts with
//! the state that they would have inherited. The queue runs the kernel between the two submissions.

mod descriptors;
pub(crate) mod forward;
mod scopes;
mod state;

use std::sync::Arc;

use ash::prelude::VkResult;
use ash::vk;
use parking_lot::MutexGuard;

pub(crate) use self::descriptors::Templates;
pub(crate) use self::scopes::Label;
use self::scopes::Scopes;
use self::state::State;
use crate::chain;
use crate::commands::CommandBuffer;
use crate::cpu::Launch;
use crate::dispatch::Entry;
use crate::report::Problem;

/// The result for a valid recording that cannot be cut where it would have to be.
const UNSUPPORTED: vk::Result = vk::Result::ERROR_UNKNOWN;

/// One part of a command buffer.
#[derive(Clone)]
pub(crate) enum Step {
    Commands(vk::CommandBuffer),
    Launch(Arc<Launch>),
}

#[derive(Default)]
pub(crate) struct Recording {
    /// Empty if the buffer was never cut.
    steps: Vec<Step>,
    /// The segment that is recording. There is none between a launch and the next command.
    open: Option<vk::CommandBuffer>,
    /// The segments that the layer allocated.
    own: Vec<vk::CommandBuffer>,
    usage: vk::CommandBufferUsageFlags,
    inherits_condition: bool,
    /// A render pass cannot be cut, and no barrier inside one can order a kernel, so these follow its end.
    postponed: Vec<Arc<Launch>>,
    /// Whether a render pass is under way, once this buffer has begun or ended one.
    in_pass: Option<bool>,
    state: State,
    pub scopes: Scopes,
}

impl Recording {
    /// What stands for the command buffer `handle` on a queue.
    pub(crate) fn steps(&self, handle: vk::CommandBuffer) -> impl Iterator<Item = Step> {
        self.steps.iter().cloned().chain(self.steps.is_empty().then_some(Step::Commands(handle)))
    }

    pub(crate) fn has_launches(&self) -> bool {
        !self.steps.is_empty()
    }
}

pub(crate) fn hook(name: &str) -> Option<Entry> {
    scopes::hook(name).or_else(|| state::hook(name)).or_else(|| descriptors::hook(name))
}

/// A command buffer, with its recording locked.
pub(crate) struct Recorder<'a> {
    buffer: &'a CommandBuffer,
    recording: MutexGuard<'a, Recording>,
}

impl<'a> Recorder<'a> {
    pub(crate) fn new(buffer: &'a CommandBuffer) -> Self {
        Self { buffer, recording: buffer.recording.lock() }
    }

    pub(crate) fn clear(&mut self) {
        let own = std::mem::take(&mut *self.recording).own;
        if !own.is_empty() {
            // SAFETY: they are pending only when the application's buffer is, and the caller has the pool.
            unsafe { self.buffer.device.core.free_command_buffers(self.buffer.pool, &own) };
        }
    }

    /// # Safety
    /// `info` is valid for this buffer.
    pub(crate) unsafe fn begin(&mut self, info: &vk::CommandBufferBeginInfo) {
        self.recording.open = Some(self.buffer.handle);
        self.recording.usage = info.flags;
        if self.buffer.level == vk::CommandBufferLevel::PRIMARY {
            self.recording.usage &= !vk::CommandBufferUsageFlags::RENDER_PASS_CONTINUE;
            return;
        }
        type Condition<'a> = vk::CommandBufferInheritanceConditionalRenderingInfoEXT<'a>;
        // SAFETY: a secondary buffer has inheritance information.
        let condition =
            unsafe { info.p_inheritance_info.as_ref().and_then(|it| chain::find::<Condition>(it.p_next)) };
        self.recording.inherits_condition = condition.is_some_and(|it| it.conditional_rendering_enable != 0);
    }

    pub(crate) fn end(&mut self) {
        if !self.continues_a_pass() && !self.recording.postponed.is_empty() {
            let problem =
                Problem::new("cannot launch a kernel in a render pass that ends in another command buffer");
            _ = self.buffer.refuse(UNSUPPORTED, &problem.help("launch it before the render pass begins"));
        }
        let last =
            self.recording.open.take().or((!self.recording.has_launches()).then_some(self.buffer.handle));
        last.into_iter().for_each(|segment| self.close(segment));
        self.recording.state = State::default();
    }

    /// The segment that takes the next command. There is none if it could not be made.
    pub(crate) fn segment(&mut self) -> Option<vk::CommandBuffer> {
        if !self.recording.has_launches() {
            return Some(self.buffer.handle);
        }
        if self.recording.open.is_none() {
            self.recording.open = self.reopen().inspect_err(|error| self.buffer.fail(*error)).ok();
        }
        self.recording.open
    }

    /// Whether the last thing recorded is a launch, which all later commands wait for.
    fn follows_launch(&self) -> bool {
        self.recording.has_launches() && self.recording.open.is_none()
    }

    fn continues_a_pass(&self) -> bool {
        self.recording.usage.contains(vk::CommandBufferUsageFlags::RENDER_PASS_CONTINUE)
    }

    pub(crate) fn launch(&mut self, launch: Arc<Launch>) {
        if self.continues_a_pass() || self.recording.in_pass == Some(true) {
            return self.recording.postponed.push(launch);
        }
        if self.recording.scopes.queries > 0 {
            let name = launch.function.info.display_name();
            let problem =
                Problem::new(format_args!("cannot launch `{name}` on the CPU while a query is active"));
            _ = self
                .buffer
                .refuse(UNSUPPORTED, &problem.help("end the query first; timestamps may surround a launch"));
            return;
        }
        if let Some(segment) = self.recording.open.take() {
            self.recording.scopes.leave(&self.buffer.device, segment);
            self.close(segment);
            if segment == self.buffer.handle {
                self.recording.steps.push(Step::Commands(segment));
            }
        }
        self.recording.steps.push(Step::Launch(launch));
    }

    pub(crate) fn set_in_pass(&mut self, in_pass: bool) {
        self.recording.in_pass = Some(in_pass);
        if !in_pass {
            std::mem::take(&mut self.recording.postponed).into_iter().for_each(|launch| self.launch(launch));
        }
    }

    /// Takes a secondary buffer's segments and launches into this buffer's order.
    pub(crate) fn execute(&mut self, secondary: &CommandBuffer) {
        // Executing a secondary buffer leaves all state undefined.
        self.recording.state = State::default();
        let theirs = secondary.recording.lock();
        for step in theirs.steps(secondary.handle) {
            match step {
                // SAFETY: each of the secondary's segments is as executable as the secondary.
                Step::Commands(part) => self.segment().into_iter().for_each(|segment| unsafe {
                    self.buffer.device.core.cmd_execute_commands(segment, &[part]);
                }),
                Step::Launch(launch) => self.launch(launch),
            }
        }
        theirs.postponed.iter().for_each(|launch| self.launch(launch.clone()));
        theirs.in_pass.into_iter().for_each(|in_pass| self.set_in_pass(in_pass));
    }

    fn close(&self, segment: vk::CommandBuffer) {
        // SAFETY: the segment is the application's buffer, or one of ours that is recording.
        if let Err(error) = unsafe { self.buffer.device.core.end_command_buffer(segment) } {
            self.buffer.fail(error);
        }
    }

    fn reopen(&mut self) -> VkResult<vk::CommandBuffer> {
        let (buffer, device) = (self.buffer, &self.buffer.device);
        buffer.failure().result()?;
        if let Some(command) = self.recording.state.unknown {
            let problem = format_args!("cannot carry the state that {command} set past a kernel on the CPU");
            let help = "call it after the last launch, or launch from a command buffer of its own";
            return Err(buffer.refuse(UNSUPPORTED, &Problem::new(problem).help(help)));
        }
        let allocation = vk::CommandBufferAllocateInfo::default()
            .command_pool(buffer.pool)
            .level(buffer.level)
            .command_buffer_count(1);
        let mut condition = vk::CommandBufferInheritanceConditionalRenderingInfoEXT::default()
            .conditional_rendering_enable(true);
        let mut inheritance = vk::CommandBufferInheritanceInfo::default();
        if self.recording.inherits_condition {
            inheritance = inheritance.push_next(&mut condition);
        }
        let begin =
            vk::CommandBufferBeginInfo::default().flags(self.recording.usage).inheritance_info(&inheritance);
        // SAFETY: a thread that records into a buffer has its pool to itself.
        let segment = unsafe {
            let segment = device.core.allocate_command_buffers(&allocation)?[0];
            self.recording.own.push(segment);
            (device.cpu().ok_or(UNSUPPORTED)?.adopt)(device.next.handle, segment).result()?;
            device.core.begin_command_buffer(segment, &begin)?;
            segment
        };
        self.recording.steps.push(Step::Commands(segment));
        self.recording.scopes.enter(device, segment);
        self.recording.state.restore(segment);
        Ok(segment)
    }
}
