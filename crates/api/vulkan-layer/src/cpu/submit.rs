//! Submissions: the layer's own copy of one, and running it.

use std::mem::take;
use std::sync::Arc;

use ash::prelude::VkResult;
use ash::vk;

use super::{Cpu, with};
use crate::chain;
use crate::commands::CommandBuffer;
use crate::device::Device;
use crate::dispatch::{Entry, array, guard};
use crate::record::Step;
use crate::report::Problem;

/// A call of `vkQueueSubmit` or `vkQueueSubmit2`.
pub(super) struct Submission {
    queue: vk::Queue,
    batches: Vec<Batch>,
    pub fence: vk::Fence,
    /// `vkQueueSubmit2`, if that is what the application called. The other may be all that it has enabled.
    second: Option<vk::PFN_vkQueueSubmit2>,
}

struct Batch {
    waits: Vec<Semaphore>,
    steps: Vec<Step>,
    signals: Vec<Semaphore>,
}

struct Semaphore {
    handle: vk::Semaphore,
    value: Option<u64>,
    stages: u64,
}

pub(super) fn hook(name: &str) -> Option<Entry> {
    hooks! { name;
        PFN_vkQueueSubmit => submit,
        PFN_vkQueueSubmit2 => submit2,
    }
}

impl Submission {
    /// Returns once lavapipe has been given the last part. A failure has been explained.
    pub(super) fn run(self, device: &Device, cpu: &Cpu, own_fence: vk::Fence) -> VkResult<()> {
        let lost = |why: &str| Problem::new(format_args!("the Vulkan device is lost, because {why}"));
        let send = |waits: &[_], buffers: &[_], signals: &[_], fence| {
            let _submitting = cpu.queue.submitting.lock();
            // SAFETY: while anything is held, the application's calls leave the queue to this thread.
            unsafe { self.send(device, waits, buffers, signals, fence) }
                .inspect_err(|error| device.report(&lost(&format!("a submission failed with {error:?}"))))
        };
        for (index, batch) in self.batches.iter().enumerate() {
            let (mut waits, mut buffers) = (&batch.waits[..], Vec::new());
            let both_launch = |a: &Step, b: &Step| matches!((a, b), (Step::Launch(_), Step::Launch(_)));
            for steps in batch.steps.chunk_by(both_launch) {
                if let [Step::Commands(segment)] = steps {
                    buffers.push(*segment);
                    continue;
                }
                // A fence follows all earlier work on the queue, as well as its own submission.
                send(take(&mut waits), &take(&mut buffers), &[], own_fence)?;
                // SAFETY: the fence is this thread's own.
                unsafe {
                    device.core.wait_for_fences(&[own_fence], true, u64::MAX)?;
                    device.core.reset_fences(&[own_fence])?;
                }
                cpu.memory.register(&cpu.context);
                let launches = steps.iter().filter_map(|step| match step {
                    Step::Launch(launch) => Some(&**launch),
                    Step::Commands(_) => None,
                });
                cpu.context.run(launches).map_err(|cause| {
                    device.report(&lost("a kernel failed").caused_by(cause));
                    vk::Result::ERROR_DEVICE_LOST
                })?;
            }
            let fence = if index + 1 == self.batches.len() { self.fence } else { vk::Fence::null() };
            send(waits, &buffers, &batch.signals, fence)?;
        }
        if self.batches.is_empty() { send(&[], &[], &[], self.fence) } else { Ok(()) }
    }

    unsafe fn send(
        &self,
        device: &Device,
        waits: &[Semaphore],
        buffers: &[vk::CommandBuffer],
        signals: &[Semaphore],
        fence: vk::Fence,
    ) -> VkResult<()> {
        fn each<T>(semaphores: &[Semaphore], part: impl Fn(&Semaphore) -> T) -> Vec<T> {
            semaphores.iter().map(part).collect()
        }
        let value = |it: &Semaphore| it.value.unwrap_or(0);
        if let Some(submit) = self.second {
            let info = |it: &Semaphore| {
                let stages = vk::PipelineStageFlags2::from_raw(it.stages);
                vk::SemaphoreSubmitInfo::default().semaphore(it.handle).value(value(it)).stage_mask(stages)
            };
            let (waits, signals) = (each(waits, info), each(signals, info));
            let buffers: Vec<_> =
                buffers.iter().map(|it| vk::CommandBufferSubmitInfo::default().command_buffer(*it)).collect();
            let info = vk::SubmitInfo2::default()
                .wait_semaphore_infos(&waits)
                .command_buffer_infos(&buffers)
                .signal_semaphore_infos(&signals);
            // SAFETY: these are parts of a valid submission, and the caller has the queue.
            return unsafe { submit(self.queue, 1, &info, fence) }.result();
        }
        let (wait_handles, signal_handles) = (each(waits, |it| it.handle), each(signals, |it| it.handle));
        let (wait_values, signal_values) = (each(waits, value), each(signals, value));
        let stages = each(waits, |it| vk::PipelineStageFlags::from_raw(it.stages as u32));
        let mut values = vk::TimelineSemaphoreSubmitInfo::default()
            .wait_semaphore_values(&wait_values)
            .signal_semaphore_values(&signal_values);
        let mut info = vk::SubmitInfo::default()
            .wait_semaphores(&wait_handles)
            .wait_dst_stage_mask(&stages)
            .command_buffers(buffers)
            .signal_semaphores(&signal_handles);
        if waits.iter().chain(signals).any(|it| it.value.is_some()) {
            info = info.push_next(&mut values);
        }
        // SAFETY: as above.
        unsafe { device.core.queue_submit(self.queue, &[info], fence) }
    }
}

/// Whether a submission of these buffers must be held.
unsafe fn must_hold(cpu: &Cpu, buffers: impl Iterator<Item = vk::CommandBuffer>) -> VkResult<bool> {
    cpu.queue.check()?;
    let mut hold = !cpu.queue.is_idle();
    // SAFETY: the caller's command buffers are live.
    for buffer in buffers.filter_map(|handle| unsafe { CommandBuffer::of(handle) }) {
        let problem = || Problem::new("cannot submit a command buffer whose recording failed");
        buffer.failure().result().map_err(|failure| buffer.refuse(failure, &problem()))?;
        hold |= buffer.recording.lock().has_launches();
    }
    // The thread may have lost the device since the first check, which also leaves the queue idle.
    cpu.queue.check().map(|()| hold)
}

unsafe fn steps(buffers: impl Iterator<Item = vk::CommandBuffer>) -> Vec<Step> {
    let mut steps = Vec::new();
    for handle in buffers {
        // SAFETY: the caller's command buffers are live.
        unsafe { CommandBuffer::of(handle) }.inspect(|it| steps.extend(it.recording.lock().steps(handle)));
    }
    steps
}

unsafe fn on_queue(queue: vk::Queue, body: impl FnOnce(&Arc<Device>, &Cpu) -> VkResult<()>) -> vk::Result {
    // SAFETY: the caller's queue is live.
    guard(|| unsafe { with(queue, body) }.unwrap_or(Err(vk::Result::ERROR_UNKNOWN)))
}

unsafe extern "system" fn submit(
    queue: vk::Queue,
    count: u32,
    all: *const vk::SubmitInfo<'_>,
    fence: vk::Fence,
) -> vk::Result {
    // SAFETY: the arguments are the application's.
    unsafe {
        let buffers =
            |info: &vk::SubmitInfo| array(info.p_command_buffers, info.command_buffer_count).iter().copied();
        let batch = |info: &vk::SubmitInfo| {
            let timeline =
                chain::find::<vk::TimelineSemaphoreSubmitInfo>(info.p_next).copied().unwrap_or_default();
            let semaphores =
                |handles: &[vk::Semaphore], values: &[u64], stages: &[vk::PipelineStageFlags]| {
                    let semaphore = |(index, &handle)| Semaphore {
                        handle,
                        value: values.get::<usize>(index).copied(),
                        stages: stages.get(index).map_or(0, |stages| stages.as_raw().into()),
                    };
                    handles.iter().enumerate().map(semaphore).collect()
                };
            Batch {
                waits: semaphores(
                    array(info.p_wait_semaphores, info.wait_semaphore_count),
                    array(timeline.p_wait_semaphore_values, timeline.wait_semaphore_value_count),
                    array(info.p_wait_dst_stage_mask, info.wait_semaphore_count),
                ),
                steps: steps(buffers(info)),
                signals: semaphores(
                    array(info.p_signal_semaphores, info.signal_semaphore_count),
                    array(timeline.p_signal_semaphore_values, timeline.signal_semaphore_value_count),
                    &[],
                ),
            }
        };
        let all = array(all, count);
        on_queue(queue, |device, cpu| {
            if !must_hold(cpu, all.iter().flat_map(buffers))? {
                return device.core.queue_submit(queue, all, fence);
            }
            cpu.queue.hold(
                device,
                Submission { queue, batches: all.iter().map(batch).collect(), fence, second: None },
            )
        })
    }
}

unsafe extern "system" fn submit2(
    queue: vk::Queue,
    count: u32,
    all: *const vk::SubmitInfo2<'_>,
    fence: vk::Fence,
) -> vk::Result {
    // SAFETY: the arguments are the application's.
    unsafe {
        let buffers = |info: &vk::SubmitInfo2| {
            let all = array(info.p_command_buffer_infos, info.command_buffer_info_count);
            all.iter().map(|it| it.command_buffer).collect::<Vec<_>>().into_iter()
        };
        let semaphores = |all: &[vk::SemaphoreSubmitInfo]| {
            let semaphore = |it: &vk::SemaphoreSubmitInfo| Semaphore {
                handle: it.semaphore,
                value: Some(it.value),
                stages: it.stage_mask.as_raw(),
            };
            all.iter().map(semaphore).collect()
        };
        let batch = |info: &vk::SubmitInfo2| Batch {
            waits: semaphores(array(info.p_wait_semaphore_infos, info.wait_semaphore_info_count)),
            steps: steps(buffers(info)),
            signals: semaphores(array(info.p_signal_semaphore_infos, info.signal_semaphore_info_count)),
        };
        on_queue(queue, |device, cpu| {
            let (submit, infos) = (next!(device.next, PFN_vkQueueSubmit2), array(all, count));
            if !must_hold(cpu, infos.iter().flat_map(buffers))? {
                return submit(queue, count, all, fence).result();
            }
            let batches = infos.iter().map(batch).collect();
            cpu.queue.hold(device, Submission { queue, batches, fence, second: Some(submit) })
        })
    }
}
