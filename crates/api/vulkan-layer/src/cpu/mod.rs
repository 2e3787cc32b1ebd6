//! Running kernels on the CPU device, among the work of a lavapipe device.

mod context;
mod memory;
mod queue;
mod submit;
mod waits;

use std::sync::Arc;

use anywarp_launch::{Arguments, LaunchConfig};
use ash::vk::Handle;

pub(crate) use self::context::Context;
use self::memory::Memory;
use self::queue::Queue;
use crate::device::Device;
use crate::dispatch::Entry;
use crate::function::Function;
use crate::loader::Adopt;
use crate::record::Templates;
use crate::record::forward::Targets;

/// What a lavapipe device that enabled the extension has beyond any other.
pub(crate) struct Cpu {
    pub context: Context,
    pub queue: Queue,
    pub targets: Targets,
    pub templates: Templates,
    pub adopt: Adopt,
    memory: Memory,
}

/// A launch that has passed the rules, with its own copy of its arguments.
pub(crate) struct Launch {
    pub function: Arc<Function>,
    pub config: LaunchConfig,
    pub arguments: Arguments,
}

impl Cpu {
    pub(crate) fn new(context: Context, adopt: Adopt) -> Self {
        let (queue, targets, templates, memory) = Default::default();
        Self { context, queue, targets, templates, adopt, memory }
    }

    /// Stops using the Vulkan device and its memory.
    pub(crate) fn close(&self) {
        self.queue.close();
        self.context.close();
    }
}

pub(crate) fn hook(name: &str) -> Option<Entry> {
    memory::hook(name).or_else(|| submit::hook(name)).or_else(|| waits::hook(name))
}

/// Runs the body of a hook that only lavapipe's devices have.
///
/// # Safety
/// `handle` is a live device or queue.
unsafe fn with<T>(handle: impl Handle, body: impl FnOnce(&Arc<Device>, &Cpu) -> T) -> Option<T> {
    // SAFETY: as the caller promises.
    let device = unsafe { Device::of(handle) }?;
    Some(body(&device, device.cpu()?))
}
