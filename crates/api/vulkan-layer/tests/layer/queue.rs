//! Submissions, fences and semaphores, and the loss of a device.

use std::sync::atomic::Ordering;

use ash::vk;

use crate::gpu::{Gpu, WORDS, after, make, shaped};
use crate::harness::{layered, on_lavapipe};

const LOST: vk::Result = vk::Result::ERROR_DEVICE_LOST;
const ALL: vk::PipelineStageFlags = vk::PipelineStageFlags::ALL_COMMANDS;

fn semaphore(gpu: &Gpu, kind: vk::SemaphoreType) -> vk::Semaphore {
    let mut kind = vk::SemaphoreTypeCreateInfo::default().semaphore_type(kind);
    unsafe {
        make!(
            gpu,
            create_semaphore,
            destroy_semaphore,
            vk::SemaphoreCreateInfo::default().push_next(&mut kind)
        )
    }
}

fn wait(gpu: &Gpu, timeline: vk::Semaphore, value: u64, timeout: u64) -> ash::prelude::VkResult<()> {
    unsafe {
        gpu.device.wait_semaphores(
            &vk::SemaphoreWaitInfo::default().semaphores(&[timeline]).values(&[value]),
            timeout,
        )
    }
}

#[test]
fn submitting_does_not_wait_for_a_kernel_and_fences_do() {
    on_lavapipe(|gpu| unsafe {
        let (waiter, data, copy) = (gpu.function(c"await"), gpu.buffer(), gpu.buffer());
        let [before, during, behind] = [(); 3].map(|()| gpu.fence());
        let waiting = gpu.record(|commands| {
            gpu.cuda.cmd_cuda_launch_kernel(
                commands,
                &shaped(waiter, 1, 1).params(&[(&raw const data.address).cast()]),
            );
        });
        let copying = gpu.record(|commands| {
            gpu.barrier(commands);
            gpu.device.cmd_copy_buffer(
                commands,
                data.handle,
                copy.handle,
                &[vk::BufferCopy::default().size(8)],
            );
        });
        gpu.submit(&[], before).unwrap();
        gpu.submit(&[waiting], during).unwrap();
        gpu.submit(&[copying], vk::Fence::null()).unwrap();
        gpu.device.queue_submit(gpu.queue, &[], behind).unwrap();

        assert_eq!(gpu.device.wait_for_fences(&[during, before], false, u64::MAX), Ok(()));
        assert_eq!(gpu.device.wait_for_fences(&[during, before], true, 20_000_000), Err(vk::Result::TIMEOUT));
        assert_eq!(gpu.device.wait_for_fences(&[during, behind], false, 0), Err(vk::Result::TIMEOUT));
        assert_eq!(gpu.device.get_fence_status(behind), Ok(false));
        data.words[0].store(77, Ordering::SeqCst);
        gpu.device.wait_for_fences(&[behind, during], true, u64::MAX).unwrap();
        assert_eq!(copy.read(2), [77, 77]);
    });
}

#[test]
fn a_launch_waits_for_semaphores_and_signals_them_through_either_submit_command() {
    layered(|gpu| unsafe {
        let (advance, data) = (gpu.function(c"advance"), gpu.buffer());
        let [timeline, binary] =
            [vk::SemaphoreType::TIMELINE, vk::SemaphoreType::BINARY].map(|kind| [semaphore(gpu, kind)]);
        let steps = [[3, 1], [5, 2], [7, 3]];
        let [first, second, third] =
            steps.map(|step| [gpu.record(|commands| gpu.advance(commands, advance, &data, step))]);

        let mut values = vk::TimelineSemaphoreSubmitInfo::default()
            .wait_semaphore_values(&[1])
            .signal_semaphore_values(&[2]);
        let waiting = vk::SubmitInfo::default().wait_semaphores(&timeline).wait_dst_stage_mask(&[ALL]);
        let batches = [
            waiting.command_buffers(&first).signal_semaphores(&timeline).push_next(&mut values),
            vk::SubmitInfo::default().command_buffers(&second).signal_semaphores(&binary),
        ];
        gpu.device.queue_submit(gpu.queue, &batches, vk::Fence::null()).unwrap();
        assert_eq!(wait(gpu, timeline[0], 2, 20_000_000), Err(vk::Result::TIMEOUT));
        assert_eq!(data.read(WORDS), [0; WORDS]);
        gpu.device
            .signal_semaphore(&vk::SemaphoreSignalInfo::default().semaphore(timeline[0]).value(1))
            .unwrap();

        let stage = vk::SemaphoreSubmitInfo::default().stage_mask(vk::PipelineStageFlags2::ALL_COMMANDS);
        let (waits, signals) = ([stage.semaphore(binary[0])], [stage.semaphore(timeline[0]).value(3)]);
        let buffers = [vk::CommandBufferSubmitInfo::default().command_buffer(third[0])];
        let info = vk::SubmitInfo2::default().wait_semaphore_infos(&waits).command_buffer_infos(&buffers);
        gpu.device
            .queue_submit2(gpu.queue, &[info.signal_semaphore_infos(&signals)], vk::Fence::null())
            .unwrap();
        wait(gpu, timeline[0], 3, u64::MAX).unwrap();
        assert_eq!(data.read(WORDS), after(0, &steps));
        gpu.device.device_wait_idle().unwrap();
    });
}

#[test]
fn a_fault_loses_the_device_and_stops_what_follows_and_another_device_goes_on() {
    let output = on_lavapipe(|gpu| unsafe {
        let other = Gpu::new();
        let (advance, data, fence) = (gpu.function(c"advance"), gpu.buffer(), gpu.fence());
        let timeline = [semaphore(gpu, vk::SemaphoreType::TIMELINE)];
        let private = [7_u32; WORDS];
        let commands = [gpu.record(|commands| {
            gpu.advance(commands, advance, &data, [3, 1]);
            gpu.launch(commands, advance, private.as_ptr() as u64, [0, 0]);
            gpu.device.cmd_fill_buffer(commands, data.handle, 0, vk::WHOLE_SIZE, 9);
        })];
        let mut values = vk::TimelineSemaphoreSubmitInfo::default().signal_semaphore_values(&[1]);
        let info = vk::SubmitInfo::default().command_buffers(&commands).signal_semaphores(&timeline);
        gpu.device.queue_submit(gpu.queue, &[info.push_next(&mut values)], fence).unwrap();

        assert_eq!(wait(gpu, timeline[0], 1, u64::MAX), Err(LOST));
        gpu.was_told(&["the Vulkan device is lost", "kernel `advance` failed", "thread"]);
        assert_eq!(gpu.device.wait_for_fences(&[fence], true, u64::MAX), Err(LOST));
        assert_eq!(gpu.device.get_fence_status(fence), Err(LOST));
        assert_eq!(gpu.device.get_semaphore_counter_value(timeline[0]), Err(LOST));
        assert_eq!(gpu.submit(&[], vk::Fence::null()), Err(LOST));
        assert_eq!(gpu.device.queue_wait_idle(gpu.queue), Err(LOST));
        assert_eq!(gpu.device.device_wait_idle(), Err(LOST));
        assert_eq!((data.read(WORDS), *std::hint::black_box(&private)), (vec![1; WORDS], [7; WORDS]));

        let (advance, data) = (other.function(c"advance"), other.buffer());
        other.run(&[other.record(|commands| other.advance(commands, advance, &data, [3, 5]))]).unwrap();
        assert_eq!(data.read(WORDS), [5; WORDS]);
        other.finish();
    });
    output.inspect(|it| {
        assert_eq!(it.err.matches("anywarp: kernel `advance` failed").count(), 1, "{}", it.err)
    });
}

#[test]
fn a_kernel_cannot_reach_past_an_allocation_or_into_a_freed_one() {
    on_lavapipe(|_| {
        for freed in [false, true] {
            let gpu = Gpu::new();
            let (advance, (data, memory)) = (gpu.function(c"advance"), gpu.allocate(WORDS));
            let run =
                |address| gpu.run(&[gpu.record(|commands| gpu.launch(commands, advance, address, [3, 1]))]);
            run(data.address).unwrap();
            let free = move |gpu: &Gpu| unsafe { gpu.device.free_memory(memory, None) };
            if freed {
                free(&gpu)
            } else {
                gpu.later(free)
            }
            assert_eq!(run(data.address + if freed { 0 } else { 4 }), Err(LOST));
            gpu.was_told(&["kernel `advance` failed"]);
            gpu.finish();
        }
    });
}
