//! What is bound, set or begun before a launch still is after it.

use std::sync::atomic::Ordering;

use ash::vk;

use crate::gpu::{Buffer, Gpu, WORDS, after, make};
use crate::harness::{layered, on_lavapipe};
use crate::pipelines::{Layout, STORAGE, compute, dispatch, whole};

const AREA: vk::Rect2D =
    vk::Rect2D { offset: vk::Offset2D { x: 0, y: 0 }, extent: vk::Extent2D { width: 16, height: 16 } };
/// How many fragments the scissor of [`prepare_to_draw`] lets through.
const FRAGMENTS: u32 = 5 * 3;

#[test]
fn compute_state_outlives_a_launch_and_the_latest_setting_wins() {
    layered(|gpu| {
        let (advance, data, other) = (gpu.function(c"advance"), gpu.buffer(), gpu.buffer());
        let commands = gpu.record(|commands| {
            let layout = compute(gpu, commands, &other);
            layout.bind(gpu, commands, vk::PipelineBindPoint::COMPUTE, &data);
            layout.push(gpu, commands, 1, &[99]);
            layout.push(gpu, commands, 0, &[3, 1]);
            gpu.advance(commands, advance, &data, [5, 2]);
            dispatch(gpu, commands);
            layout.push(gpu, commands, 1, &[4]);
            gpu.advance(commands, advance, &data, [7, 3]);
            dispatch(gpu, commands);
        });
        gpu.run(&[commands]).unwrap();
        assert_eq!(data.read(WORDS), after(0, &[[5, 2], [3, 1], [7, 3], [3, 4]]));
        assert_eq!(other.read(WORDS), [0; WORDS]);
    });
}

#[test]
fn pushed_descriptors_outlive_a_launch() {
    layered(|gpu| unsafe {
        let (advance, first, second) = (gpu.function(c"advance"), gpu.buffer(), gpu.buffer());
        let (pusher, point) = (
            ash::khr::push_descriptor::Device::new(&gpu.instance, &gpu.device),
            vk::PipelineBindPoint::COMPUTE,
        );
        let layout = Layout::new(gpu, vk::DescriptorSetLayoutCreateFlags::PUSH_DESCRIPTOR_KHR);
        let size = size_of::<vk::DescriptorBufferInfo>();
        let entries = [vk::DescriptorUpdateTemplateEntry::default()
            .descriptor_type(STORAGE)
            .descriptor_count(1)
            .offset(size)];
        let info = vk::DescriptorUpdateTemplateCreateInfo::default()
            .descriptor_update_entries(&entries)
            .template_type(vk::DescriptorUpdateTemplateType::PUSH_DESCRIPTORS_KHR)
            .pipeline_bind_point(point)
            .pipeline_layout(layout.handle);
        let template =
            make!(gpu, create_descriptor_update_template, destroy_descriptor_update_template, info);
        let commands = gpu.record(|commands| {
            layout.bind_compute(gpu, commands);
            layout.push(gpu, commands, 0, &[3, 1]);
            let mut descriptors = [whole(&first), whole(&second)];
            let write =
                vk::WriteDescriptorSet::default().descriptor_type(STORAGE).buffer_info(&descriptors[0]);
            pusher.cmd_push_descriptor_set(commands, point, layout.handle, 0, &[write]);
            std::hint::black_box(&mut descriptors)[0] = Default::default();
            gpu.advance(commands, advance, &first, [5, 2]);
            dispatch(gpu, commands);
            pusher.cmd_push_descriptor_set_with_template(
                commands,
                template,
                layout.handle,
                0,
                descriptors.as_ptr().cast(),
            );
            std::hint::black_box(&mut descriptors)[1] = Default::default();
            gpu.advance(commands, advance, &second, [7, 3]);
            dispatch(gpu, commands);
        });
        gpu.run(&[commands]).unwrap();
        assert_eq!(first.read(WORDS), after(0, &[[5, 2], [3, 1]]));
        assert_eq!(second.read(WORDS), after(0, &[[7, 3], [3, 1]]));
    });
}

/// Sets all that drawing one triangle needs. Each of its fragments adds 1 to the first word of `data`.
fn prepare_to_draw(gpu: &Gpu, commands: vk::CommandBuffer, pass: vk::RenderPass, data: &Buffer) {
    let (layout, geometry) = (Layout::new(gpu, Default::default()), gpu.buffer());
    let words = [-1.0_f32, -1.0, 3.0, -1.0, -1.0, 3.0].map(f32::to_bits).into_iter().chain([0, 1, 2]);
    words.zip(geometry.words).for_each(|(value, word)| word.store(value, Ordering::SeqCst));
    layout.bind_graphics(gpu, commands, pass);
    layout.bind(gpu, commands, vk::PipelineBindPoint::GRAPHICS, data);
    layout.push(gpu, commands, 0, &[0, 1]);
    unsafe {
        gpu.device.cmd_bind_vertex_buffers(commands, 0, &[geometry.handle], &[0]);
        gpu.device.cmd_bind_index_buffer(commands, geometry.handle, 24, vk::IndexType::UINT32);
        gpu.device.cmd_set_viewport(
            commands,
            0,
            &[vk::Viewport::default().width(16.0).height(16.0).max_depth(1.0)],
        );
        gpu.device.cmd_set_scissor(commands, 0, &[AREA]);
        gpu.device.cmd_set_scissor(commands, 0, &[AREA.extent(vk::Extent2D { width: 5, height: 3 })]);
        gpu.device.cmd_set_line_width(commands, 1.0);
        gpu.device.cmd_set_cull_mode(commands, vk::CullModeFlags::NONE);
    }
}

fn rendering(gpu: &Gpu, commands: vk::CommandBuffer, flags: vk::RenderingFlags, body: impl FnOnce()) {
    unsafe {
        gpu.device.cmd_begin_rendering(
            commands,
            &vk::RenderingInfo::default().flags(flags).render_area(AREA).layer_count(1),
        );
        body();
        gpu.device.cmd_end_rendering(commands);
    }
}

fn draw(gpu: &Gpu, commands: vk::CommandBuffer) {
    unsafe { gpu.device.cmd_draw_indexed(commands, 3, 1, 0, 0, 0) };
}

#[test]
fn graphics_state_outlives_a_launch() {
    layered(|gpu| {
        let (advance, data) = (gpu.function(c"advance"), gpu.buffer());
        let commands = gpu.record(|commands| {
            prepare_to_draw(gpu, commands, vk::RenderPass::null(), &data);
            for step in [[3, 1], [5, 2]] {
                gpu.advance(commands, advance, &data, step);
                rendering(gpu, commands, Default::default(), || draw(gpu, commands));
            }
        });
        gpu.run(&[commands]).unwrap();
        assert_eq!(data.read(1), [(1 + FRAGMENTS) * 5 + 2 + FRAGMENTS]);
    });
}

#[test]
fn a_launch_inside_a_render_pass_runs_before_what_follows_the_pass() {
    on_lavapipe(|gpu| unsafe {
        let (advance, data, drawn) = (gpu.function(c"advance"), gpu.buffer(), gpu.buffer());
        let subpasses = [vk::SubpassDescription::default()];
        let pass = make!(
            gpu,
            create_render_pass,
            destroy_render_pass,
            vk::RenderPassCreateInfo::default().subpasses(&subpasses)
        );
        let info = vk::FramebufferCreateInfo::default().render_pass(pass).width(16).height(16).layers(1);
        let framebuffer = make!(gpu, create_framebuffer, destroy_framebuffer, info);
        let within = gpu.secondary(pass, |commands| {
            prepare_to_draw(gpu, commands, pass, &drawn);
            gpu.launch(commands, advance, data.address, [3, 1]);
            draw(gpu, commands);
        });
        let commands = gpu.record(|commands| {
            let begin = vk::RenderPassBeginInfo::default()
                .render_pass(pass)
                .framebuffer(framebuffer)
                .render_area(AREA);
            gpu.device.cmd_begin_render_pass(
                commands,
                &begin,
                vk::SubpassContents::SECONDARY_COMMAND_BUFFERS,
            );
            gpu.device.cmd_execute_commands(commands, &[within]);
            gpu.device.cmd_end_render_pass(commands);
            gpu.advance(commands, advance, &data, [5, 2]);

            prepare_to_draw(gpu, commands, vk::RenderPass::null(), &drawn);
            rendering(gpu, commands, vk::RenderingFlags::SUSPENDING, || {
                gpu.launch(commands, advance, data.address, [7, 3])
            });
            rendering(gpu, commands, vk::RenderingFlags::RESUMING, || draw(gpu, commands));
            gpu.advance(commands, advance, &data, [9, 4]);
        });
        gpu.run(&[commands]).unwrap();
        assert_eq!(data.read(WORDS), after(0, &[[3, 1], [5, 2], [7, 3], [9, 4]]));
        assert_eq!(drawn.read(1), [2 * FRAGMENTS]);
    });
}

#[test]
fn a_launch_between_suspended_render_passes_is_refused() {
    layered(|gpu| {
        let (advance, data) = (gpu.function(c"advance"), gpu.buffer());
        let (_, ended) = gpu.try_record(|commands| {
            rendering(gpu, commands, vk::RenderingFlags::SUSPENDING, || {});
            gpu.launch(commands, advance, data.address, [3, 1]);
            rendering(gpu, commands, vk::RenderingFlags::RESUMING, || {});
        });
        assert_eq!(ended, Err(vk::Result::ERROR_VALIDATION_FAILED_EXT));
        gpu.was_told(&["VUID-vkCmdCudaLaunchKernelNV-suspended"]);
    });
}

#[test]
fn conditional_rendering_spans_a_launch_and_does_not_discard_it() {
    on_lavapipe(|gpu| unsafe {
        let (advance, data, zero) = (gpu.function(c"advance"), gpu.buffer(), gpu.buffer());
        let conditional = ash::ext::conditional_rendering::Device::new(&gpu.instance, &gpu.device);
        let commands = gpu.record(|commands| {
            compute(gpu, commands, &data).push(gpu, commands, 0, &[3, 1]);
            let info = vk::ConditionalRenderingBeginInfoEXT::default().buffer(zero.handle);
            (conditional.fp().cmd_begin_conditional_rendering_ext)(commands, &info);
            gpu.advance(commands, advance, &data, [5, 2]);
            dispatch(gpu, commands);
            (conditional.fp().cmd_end_conditional_rendering_ext)(commands);
            gpu.advance(commands, advance, &data, [7, 3]);
            dispatch(gpu, commands);
        });
        gpu.run(&[commands]).unwrap();
        assert_eq!(data.read(WORDS), after(0, &[[5, 2], [7, 3], [3, 1]]));
    });
}

#[test]
fn labels_span_a_launch_and_its_objects_take_names_and_private_data() {
    layered(|gpu| unsafe {
        let (advance, data) = (gpu.function(c"advance"), gpu.buffer());
        let name = vk::DebugUtilsObjectNameInfoEXT::default().object_handle(advance).object_name(c"mine");
        gpu.debug.set_debug_utils_object_name(&name).unwrap();
        let slot = make!(
            gpu,
            create_private_data_slot,
            destroy_private_data_slot,
            vk::PrivateDataSlotCreateInfo::default()
        );
        gpu.device.set_private_data(advance, slot, 42).unwrap();
        assert_eq!(gpu.device.get_private_data(advance, slot), 42);

        let label = vk::DebugUtilsLabelEXT::default().label_name(c"kernels");
        let labelled = |commands| {
            gpu.debug.cmd_begin_debug_utils_label(commands, &label);
            gpu.advance(commands, advance, &data, [3, 1]);
            gpu.debug.cmd_insert_debug_utils_label(commands, &label);
            gpu.debug.cmd_end_debug_utils_label(commands);
        };
        let secondary = gpu.secondary(vk::RenderPass::null(), labelled);
        let commands = gpu.record(|commands| {
            labelled(commands);
            gpu.device.cmd_execute_commands(commands, &[secondary]);
        });
        gpu.debug.queue_begin_debug_utils_label(gpu.queue, &label);
        gpu.submit(&[commands], vk::Fence::null()).unwrap();
        gpu.debug.queue_end_debug_utils_label(gpu.queue);
        gpu.device.device_wait_idle().unwrap();
        assert_eq!(data.read(WORDS), after(0, &[[3, 1]; 2]));
    });
}

#[test]
fn timestamps_surround_a_launch_and_an_active_query_is_refused() {
    on_lavapipe(|gpu| unsafe {
        let (advance, data, end) =
            (gpu.function(c"advance"), gpu.buffer(), vk::PipelineStageFlags::BOTTOM_OF_PIPE);
        let [times, samples] = [vk::QueryType::TIMESTAMP, vk::QueryType::OCCLUSION].map(|kind| {
            make!(
                gpu,
                create_query_pool,
                destroy_query_pool,
                vk::QueryPoolCreateInfo::default().query_type(kind).query_count(2)
            )
        });
        let commands = gpu.record(|commands| {
            gpu.device.cmd_reset_query_pool(commands, times, 0, 2);
            gpu.device.cmd_write_timestamp(commands, end, times, 0);
            gpu.advance(commands, advance, &data, [3, 1]);
            gpu.device.cmd_write_timestamp(commands, end, times, 1);
        });
        gpu.submit(&[commands], vk::Fence::null()).unwrap();
        let (mut stamps, flags) = ([0_u64; 2], vk::QueryResultFlags::TYPE_64 | vk::QueryResultFlags::WAIT);
        gpu.device.get_query_pool_results(times, 0, &mut stamps, flags).unwrap();
        assert!(stamps[0] < stamps[1], "{stamps:?}");
        assert_eq!(data.read(WORDS), [1; WORDS]);
        gpu.device.device_wait_idle().unwrap();

        let (_, ended) = gpu.try_record(|commands| {
            gpu.device.cmd_reset_query_pool(commands, samples, 0, 1);
            gpu.device.cmd_begin_query(commands, samples, 0, Default::default());
            gpu.launch(commands, advance, data.address, [3, 1]);
            gpu.device.cmd_end_query(commands, samples, 0);
        });
        assert_eq!(ended, Err(vk::Result::ERROR_UNKNOWN));
        gpu.was_told(&["cannot launch `advance` on the CPU while a query is active"]);
    });
}

#[test]
fn the_validation_layer_sees_the_commands_that_follow_a_launch() {
    layered(|gpu| {
        let (advance, data) = (gpu.function(c"advance"), gpu.buffer());
        let _ = gpu.try_record(|commands| {
            gpu.advance(commands, advance, &data, [3, 1]);
            unsafe { gpu.device.cmd_fill_buffer(commands, data.handle, 1, 4, 0) };
        });
        gpu.was_told(&["VUID-vkCmdFillBuffer-dstOffset-00025"]);
    });
}
