//! The compute and graphics pipelines that kernels are put among.

use std::io::Cursor;

use ash::vk;

use crate::gpu::{Buffer, Gpu, make};

pub const STORAGE: vk::DescriptorType = vk::DescriptorType::STORAGE_BUFFER;
const STAGES: vk::ShaderStageFlags = vk::ShaderStageFlags::ALL;

/// One storage buffer, and a step as push constants.
pub struct Layout {
    pub set: vk::DescriptorSetLayout,
    pub handle: vk::PipelineLayout,
}

pub fn whole(buffer: &Buffer) -> [vk::DescriptorBufferInfo; 1] {
    [vk::DescriptorBufferInfo { buffer: buffer.handle, offset: 0, range: vk::WHOLE_SIZE }]
}

impl Layout {
    pub fn new(gpu: &Gpu, flags: vk::DescriptorSetLayoutCreateFlags) -> Self {
        let bindings = [vk::DescriptorSetLayoutBinding::default()
            .descriptor_type(STORAGE)
            .descriptor_count(1)
            .stage_flags(STAGES)];
        let constants = [vk::PushConstantRange { stage_flags: STAGES, offset: 0, size: 8 }];
        unsafe {
            let info = vk::DescriptorSetLayoutCreateInfo::default().flags(flags).bindings(&bindings);
            let sets = [make!(gpu, create_descriptor_set_layout, destroy_descriptor_set_layout, info)];
            let info =
                vk::PipelineLayoutCreateInfo::default().set_layouts(&sets).push_constant_ranges(&constants);
            Self { set: sets[0], handle: make!(gpu, create_pipeline_layout, destroy_pipeline_layout, info) }
        }
    }

    pub fn bind(
        &self,
        gpu: &Gpu,
        commands: vk::CommandBuffer,
        point: vk::PipelineBindPoint,
        buffer: &Buffer,
    ) {
        let (sizes, layouts, whole) =
            ([vk::DescriptorPoolSize { ty: STORAGE, descriptor_count: 1 }], [self.set], whole(buffer));
        unsafe {
            let info = vk::DescriptorPoolCreateInfo::default().max_sets(1).pool_sizes(&sizes);
            let pool = make!(gpu, create_descriptor_pool, destroy_descriptor_pool, info);
            let info = vk::DescriptorSetAllocateInfo::default().descriptor_pool(pool).set_layouts(&layouts);
            let sets = gpu.device.allocate_descriptor_sets(&info).unwrap();
            let write = vk::WriteDescriptorSet::default()
                .dst_set(sets[0])
                .descriptor_type(STORAGE)
                .buffer_info(&whole);
            gpu.device.update_descriptor_sets(&[write], &[]);
            gpu.device.cmd_bind_descriptor_sets(commands, point, self.handle, 0, &sets, &[]);
        }
    }

    /// Sets the push constants from word number `first` on.
    pub fn push(&self, gpu: &Gpu, commands: vk::CommandBuffer, first: u32, words: &[u32]) {
        let mut bytes: Vec<u8> = words.iter().flat_map(|word| word.to_ne_bytes()).collect();
        unsafe { gpu.device.cmd_push_constants(commands, self.handle, STAGES, 4 * first, &bytes) };
        std::hint::black_box(&mut bytes).fill(0xff);
    }

    pub fn bind_compute(&self, gpu: &Gpu, commands: vk::CommandBuffer) {
        let stage = stage(gpu, vk::ShaderStageFlags::COMPUTE, include_bytes!("../shaders/advance.spv"));
        let info = vk::ComputePipelineCreateInfo::default().stage(stage).layout(self.handle);
        unsafe {
            let pipeline =
                gpu.device.create_compute_pipelines(vk::PipelineCache::null(), &[info], None).unwrap()[0];
            gpu.later(move |gpu| gpu.device.destroy_pipeline(pipeline, None));
            gpu.device.cmd_bind_pipeline(commands, vk::PipelineBindPoint::COMPUTE, pipeline);
        }
    }

    /// Binds a pipeline that adds the step's term to the first word for each fragment. A null pass is dynamic.
    pub fn bind_graphics(&self, gpu: &Gpu, commands: vk::CommandBuffer, pass: vk::RenderPass) {
        let stages = [
            stage(gpu, vk::ShaderStageFlags::VERTEX, include_bytes!("../shaders/place.spv")),
            stage(gpu, vk::ShaderStageFlags::FRAGMENT, include_bytes!("../shaders/count.spv")),
        ];
        let bindings = [vk::VertexInputBindingDescription::default().stride(8)];
        let attributes = [vk::VertexInputAttributeDescription::default().format(vk::Format::R32G32_SFLOAT)];
        let input = vk::PipelineVertexInputStateCreateInfo::default()
            .vertex_binding_descriptions(&bindings)
            .vertex_attribute_descriptions(&attributes);
        let assembly = vk::PipelineInputAssemblyStateCreateInfo::default()
            .topology(vk::PrimitiveTopology::TRIANGLE_LIST);
        let viewport = vk::PipelineViewportStateCreateInfo::default().viewport_count(1).scissor_count(1);
        let raster = vk::PipelineRasterizationStateCreateInfo::default();
        let samples = vk::PipelineMultisampleStateCreateInfo::default()
            .rasterization_samples(vk::SampleCountFlags::TYPE_1);
        type State = vk::DynamicState;
        let states = [State::VIEWPORT, State::SCISSOR, State::LINE_WIDTH, State::CULL_MODE];
        let dynamic = vk::PipelineDynamicStateCreateInfo::default().dynamic_states(&states);
        let mut rendering = vk::PipelineRenderingCreateInfo::default();
        let info = vk::GraphicsPipelineCreateInfo::default()
            .stages(&stages)
            .vertex_input_state(&input)
            .input_assembly_state(&assembly)
            .viewport_state(&viewport)
            .rasterization_state(&raster)
            .multisample_state(&samples)
            .dynamic_state(&dynamic)
            .layout(self.handle)
            .render_pass(pass)
            .push_next(&mut rendering);
        unsafe {
            let pipeline =
                gpu.device.create_graphics_pipelines(vk::PipelineCache::null(), &[info], None).unwrap()[0];
            gpu.later(move |gpu| gpu.device.destroy_pipeline(pipeline, None));
            gpu.device.cmd_bind_pipeline(commands, vk::PipelineBindPoint::GRAPHICS, pipeline);
        }
    }
}

fn stage(gpu: &Gpu, stage: vk::ShaderStageFlags, code: &[u8]) -> vk::PipelineShaderStageCreateInfo<'static> {
    let code = ash::util::read_spv(&mut Cursor::new(code)).unwrap();
    let info = vk::ShaderModuleCreateInfo::default().code(&code);
    let module = unsafe { make!(gpu, create_shader_module, destroy_shader_module, info) };
    vk::PipelineShaderStageCreateInfo::default().stage(stage).module(module).name(c"main")
}

/// Makes dispatches work on `buffer`.
pub fn compute(gpu: &Gpu, commands: vk::CommandBuffer, buffer: &Buffer) -> Layout {
    let layout = Layout::new(gpu, Default::default());
    layout.bind_compute(gpu, commands);
    layout.bind(gpu, commands, vk::PipelineBindPoint::COMPUTE, buffer);
    layout
}

pub fn dispatch(gpu: &Gpu, commands: vk::CommandBuffer) {
    unsafe { gpu.device.cmd_dispatch(commands, 2, 1, 1) };
    gpu.barrier(commands);
}
