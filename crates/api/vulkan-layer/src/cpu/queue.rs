//! The work that the application has submitted and lavapipe has not yet been given.
//!
//! `vkQueueSubmit` must not wait for a kernel, which may itself wait for the host. So a submission with launches is
//! held, with all that follow it, and a thread feeds them to lavapipe and the CPU device by turns. Lavapipe has one
//! queue, so one order serves the whole device.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::JoinHandle;
use std::time::Instant;

use ash::prelude::VkResult;
use ash::vk;
use parking_lot::{Condvar, Mutex, MutexGuard};

use super::Cpu;
use super::submit::Submission;
use crate::device::Device;
use crate::dispatch::guard;

#[derive(Default)]
pub(crate) struct Queue {
    state: Mutex<State>,
    changed: Condvar,
    lost: AtomicBool,
    /// Held while the thread is inside `vkQueueSubmit`.
    pub(super) submitting: Mutex<()>,
}

#[derive(Default)]
pub(super) struct State {
    jobs: VecDeque<Job>,
    /// The jobs above, and the one that the thread is doing.
    unfinished: usize,
    /// The fences of held submissions. Lavapipe must not be asked about one until it has been given it.
    pub fences: Vec<vk::Fence>,
    thread: Option<JoinHandle<()>>,
    closing: bool,
}

enum Job {
    Submit(Submission),
    Call(Box<dyn FnOnce() + Send>),
}

impl Queue {
    pub(super) fn check(&self) -> VkResult<()> {
        if self.lost.load(Ordering::Acquire) { Err(vk::Result::ERROR_DEVICE_LOST) } else { Ok(()) }
    }

    /// Whether the caller, which has the Vulkan queue to itself, may go straight to lavapipe.
    pub(super) fn is_idle(&self) -> bool {
        self.state.lock().unfinished == 0
    }

    pub(super) fn hold(&self, device: &Arc<Device>, submission: Submission) -> VkResult<()> {
        let mut state = self.state.lock();
        self.check()?;
        if state.thread.is_none() {
            let device = device.clone();
            let serve = move || device.cpu().into_iter().for_each(|cpu| cpu.queue.serve(&device, cpu));
            let thread = std::thread::Builder::new().name("anywarp-vulkan".into()).spawn(serve);
            state.thread = Some(thread.map_err(|_| vk::Result::ERROR_OUT_OF_HOST_MEMORY)?);
        }
        state.fences.push(submission.fence);
        self.push(&mut state, Job::Submit(submission));
        Ok(())
    }

    /// Makes a call on the Vulkan queue after whatever is held.
    pub(crate) fn in_turn(&self, call: Box<dyn FnOnce() + Send>) {
        let mut state = self.state.lock();
        if state.unfinished > 0 {
            return self.push(&mut state, Job::Call(call));
        }
        drop(state);
        call();
    }

    fn push(&self, state: &mut State, job: Job) {
        state.jobs.push_back(job);
        state.unfinished += 1;
        self.changed.notify_all();
    }

    /// Waits until `ready` holds. It fails with `TIMEOUT` at the deadline, or when the device is lost.
    pub(super) fn wait(
        &self,
        deadline: Option<Instant>,
        ready: impl Fn(&State) -> bool,
    ) -> VkResult<MutexGuard<'_, State>> {
        let mut state = self.state.lock();
        loop {
            self.check()?;
            match deadline {
                _ if ready(&state) => return Ok(state),
                Some(deadline) if deadline <= Instant::now() => return Err(vk::Result::TIMEOUT),
                Some(deadline) => _ = self.changed.wait_until(&mut state, deadline),
                None => self.changed.wait(&mut state),
            }
        }
    }

    /// Waits until lavapipe has been given everything.
    pub(super) fn drain(&self) -> VkResult<()> {
        self.wait(None, |state| state.unfinished == 0).map(drop)
    }

    pub(super) fn close(&self) {
        let thread = {
            let mut state = self.state.lock();
            state.closing = true;
            self.changed.notify_all();
            state.thread.take()
        };
        thread.map(JoinHandle::join);
    }

    fn next(&self) -> Option<Job> {
        let mut state = self.state.lock();
        self.changed.wait_while(&mut state, |state| state.jobs.is_empty() && !state.closing);
        state.jobs.pop_front()
    }

    fn serve(&self, device: &Device, cpu: &Cpu) {
        let mut own_fence = None;
        while let Some(job) = self.next() {
            let had_fence = matches!(job, Job::Submit(_));
            let result = guard(|| match job {
                Job::Submit(submission) => {
                    // SAFETY: the device outlives this thread.
                    let create =
                        || unsafe { device.core.create_fence(&vk::FenceCreateInfo::default(), None) };
                    submission.run(device, cpu, *own_fence.insert(own_fence.map_or_else(create, Ok)?))
                }
                Job::Call(call) => {
                    call();
                    Ok(())
                }
            });
            if result != vk::Result::SUCCESS {
                self.lose(cpu);
                break;
            }
            let mut state = self.state.lock();
            state.unfinished -= 1;
            state.fences.drain(..usize::from(had_fence));
            self.changed.notify_all();
        }
        // SAFETY: every submission with this fence has been waited for.
        own_fence.into_iter().for_each(|fence| unsafe { device.core.destroy_fence(fence, None) });
    }

    /// A kernel runs only while lavapipe is idle, and what was to follow it is dropped. So nothing is in use when
    /// the application learns of the loss, and no shader meets what the kernel failed to write.
    fn lose(&self, cpu: &Cpu) {
        cpu.context.close();
        let mut state = self.state.lock();
        self.lost.store(true, Ordering::Release);
        state.jobs.clear();
        state.unfinished = 0;
        self.changed.notify_all();
    }
}
