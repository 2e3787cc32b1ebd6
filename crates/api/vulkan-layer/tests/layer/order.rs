//! A launch's place among other commands.

use ash::vk;

use crate::gpu::{WORDS, after, shaped};
use crate::harness::layered;
use crate::pipelines::{compute, dispatch};

#[test]
fn a_launch_keeps_its_place_among_fills_copies_and_dispatches_on_every_submission() {
    layered(|gpu| unsafe {
        let (advance, data, copy) = (gpu.function(c"advance"), gpu.buffer(), gpu.buffer());
        let commands = gpu.record(|commands| {
            gpu.device.cmd_fill_buffer(commands, data.handle, 0, vk::WHOLE_SIZE, 7);
            gpu.advance(commands, advance, &data, [3, 1]);
            compute(gpu, commands, &data).push(gpu, commands, 0, &[5, 2]);
            dispatch(gpu, commands);
            gpu.advance(commands, advance, &data, [7, 3]);
            gpu.advance(commands, advance, &data, [9, 4]);
            gpu.device.cmd_copy_buffer(
                commands,
                data.handle,
                copy.handle,
                &[vk::BufferCopy::default().size(4 * WORDS as u64)],
            );
            gpu.advance(commands, advance, &copy, [11, 5]);
        });
        for _ in 0..3 {
            gpu.run(&[commands]).unwrap();
            assert_eq!(data.read(WORDS), after(7, &[[3, 1], [5, 2], [7, 3], [9, 4]]));
            assert_eq!(copy.read(WORDS), after(7, &[[3, 1], [5, 2], [7, 3], [9, 4], [11, 5]]));
        }
    });
}

#[test]
fn launches_in_secondary_buffers_run_where_they_are_executed() {
    layered(|gpu| unsafe {
        let (advance, data, none) = (gpu.function(c"advance"), gpu.buffer(), vk::RenderPass::null());
        let mixed = gpu.secondary(none, |commands| {
            compute(gpu, commands, &data).push(gpu, commands, 0, &[3, 1]);
            dispatch(gpu, commands);
            gpu.advance(commands, advance, &data, [5, 2]);
            dispatch(gpu, commands);
        });
        let bare = gpu.secondary(none, |commands| gpu.advance(commands, advance, &data, [7, 3]));
        let primary = gpu.record(|commands| {
            gpu.advance(commands, advance, &data, [9, 4]);
            gpu.device.cmd_execute_commands(commands, &[mixed, bare, mixed]);
            gpu.advance(commands, advance, &data, [11, 5]);
        });
        let steps = [[9, 4], [3, 1], [5, 2], [3, 1], [7, 3], [3, 1], [5, 2], [3, 1], [11, 5]];
        gpu.run(&[primary]).unwrap();
        gpu.run(&[primary, primary]).unwrap();
        assert_eq!(data.read(WORDS), after(0, &steps.repeat(3)));
    });
}

#[test]
fn arguments_are_copied_when_recorded_and_the_whole_shape_arrives() {
    layered(|gpu| unsafe {
        let (describe, data) = (gpu.function(c"describe"), gpu.buffer());
        let commands = gpu.record(|commands| {
            let mut values = (200_u8, [11_u64, 22], data.address);
            let mut arguments =
                [(&raw const values.0).cast(), (&raw const values.1).cast(), (&raw const values.2).cast()];
            let info = shaped(describe, 2, 5).grid_dim_y(3).grid_dim_z(4).block_dim_y(6).block_dim_z(7);
            gpu.cuda.cmd_cuda_launch_kernel(commands, &info.shared_mem_bytes(48 << 10).params(&arguments));
            *std::hint::black_box(&mut values) = Default::default();
            std::hint::black_box(&mut arguments).fill(std::ptr::null());
        });
        gpu.run(&[commands]).unwrap();
        assert_eq!(data.read(10), [200, 11, 22, 48 << 10, 2, 3, 4, 5, 6, 7]);
    });
}

#[test]
fn recording_again_forgets_the_earlier_launches() {
    layered(|gpu| unsafe {
        let (advance, data) = (gpu.function(c"advance"), gpu.buffer());
        let twice = |commands, step| {
            gpu.advance(commands, advance, &data, step);
            gpu.device.cmd_fill_buffer(commands, data.handle, 4, 4, 0);
            gpu.advance(commands, advance, &data, step);
        };
        let commands = gpu.record(|commands| twice(commands, [100, 100]));
        let resets: [&dyn Fn(); 3] =
            [&|| {}, &|| gpu.device.reset_command_buffer(commands, Default::default()).unwrap(), &|| {
                gpu.device.reset_command_pool(gpu.pool, Default::default()).unwrap()
            }];
        for reset in resets {
            reset();
            let once =
                vk::CommandBufferBeginInfo::default().flags(vk::CommandBufferUsageFlags::ONE_TIME_SUBMIT);
            gpu.device.begin_command_buffer(commands, &once).unwrap();
            twice(commands, [3, 1]);
            gpu.device.end_command_buffer(commands).unwrap();
            gpu.run(&[commands]).unwrap();
        }
        assert_eq!(data.read(1)[0], after(0, &[[3, 1]; 6])[0]);
        gpu.device.free_command_buffers(gpu.pool, &[commands]);
    });
}

#[test]
fn an_event_may_be_set_before_a_launch_and_waited_for_after_it() {
    layered(|gpu| unsafe {
        let (advance, data, all) =
            (gpu.function(c"advance"), gpu.buffer(), vk::PipelineStageFlags::ALL_COMMANDS);
        let event = crate::gpu::make!(gpu, create_event, destroy_event, vk::EventCreateInfo::default());
        let commands = gpu.record(|commands| {
            gpu.device.cmd_set_event(commands, event, all);
            gpu.advance(commands, advance, &data, [3, 1]);
            gpu.device.cmd_wait_events(commands, &[event], all, all, &[], &[], &[]);
            gpu.advance(commands, advance, &data, [5, 2]);
        });
        gpu.run(&[commands]).unwrap();
        assert_eq!(data.read(WORDS), after(0, &[[3, 1], [5, 2]]));
    });
}

#[test]
fn memory_may_be_freed_and_allocated_between_launches() {
    layered(|gpu| {
        let advance = gpu.function(c"advance");
        for round in 1..20 {
            let (data, memory) = gpu.allocate(WORDS * round as usize);
            gpu.run(&[gpu.record(|commands| gpu.advance(commands, advance, &data, [3, round]))]).unwrap();
            assert_eq!(data.read(WORDS), [round; WORDS]);
            unsafe { gpu.device.free_memory(memory, None) };
        }
    });
}
