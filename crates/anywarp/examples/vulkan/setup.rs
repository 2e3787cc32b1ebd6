//! Ordinary Vulkan: a device, one mapped buffer, a compute pipeline that sees it, and a command buffer.

use std::io::Cursor;

use ash::vk;

pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

pub struct Vulkan {
    pub instance: ash::Instance,
    pub physical: vk::PhysicalDevice,
    pub name: String,
    pub device: ash::Device,
    pub queue: vk::Queue,
    pub commands: vk::CommandBuffer,
    pub address: vk::DeviceAddress,
    pub pipeline: vk::Pipeline,
    /// It has the buffer at binding 0, and 12 bytes of push constants.
    pub layout: vk::PipelineLayout,
    pub set: vk::DescriptorSet,
    mapped: *const [u8],
    /// What destroys each object, oldest first.
    cleanup: Vec<Cleanup>,
    _loader: ash::Entry,
}

type Cleanup = Box<dyn FnOnce(&ash::Device)>;

impl Vulkan {
    pub fn new(size: usize, shader: &[u8]) -> Result<Self> {
        // SAFETY: each call is given live handles, and structures that outlive it.
        unsafe {
            let loader = ash::Entry::load()?;
            let application = vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_2);
            let instance = loader
                .create_instance(&vk::InstanceCreateInfo::default().application_info(&application), None)?;
            let (physical, extension) = (instance.enumerate_physical_devices()?.into_iter())
                .find_map(|physical| Some((physical, anywarp::vulkan::extension(&instance, physical)?)))
                .ok_or("no Vulkan device can launch kernels: lavapipe needs `anywarp run`, and a GPU under that `--device gpu`")?;
            let name =
                instance.get_physical_device_properties(physical).device_name_as_c_str()?.to_str()?.into();

            let families = instance.get_physical_device_queue_family_properties(physical);
            let family = families.iter().position(|it| it.queue_flags.contains(vk::QueueFlags::COMPUTE));
            let family = family.ok_or("the device has no compute queue")? as u32;
            let queues =
                [vk::DeviceQueueCreateInfo::default().queue_family_index(family).queue_priorities(&[1.0])];
            let mut features = vk::PhysicalDeviceVulkan12Features::default().buffer_device_address(true);
            let extensions = [extension.as_ptr()];
            let info = vk::DeviceCreateInfo::default()
                .queue_create_infos(&queues)
                .enabled_extension_names(&extensions);
            let device = instance.create_device(physical, &info.push_next(&mut features), None)?;

            let mut cleanup: Vec<Cleanup> = Vec::new();
            macro_rules! make {
                ($create:ident, $destroy:ident, $info:expr) => {{
                    let object = device.$create(&$info, None)?;
                    cleanup.push(Box::new(move |device| device.$destroy(object, None)));
                    object
                }};
            }

            let usage = vk::BufferUsageFlags::STORAGE_BUFFER | vk::BufferUsageFlags::SHADER_DEVICE_ADDRESS;
            let buffer = make!(
                create_buffer,
                destroy_buffer,
                vk::BufferCreateInfo::default().size(size as u64).usage(usage)
            );
            let needs = device.get_buffer_memory_requirements(buffer);
            let wanted = vk::MemoryPropertyFlags::HOST_VISIBLE | vk::MemoryPropertyFlags::HOST_COHERENT;
            let kinds = instance.get_physical_device_memory_properties(physical).memory_types;
            let suits = |kind: &u32| {
                needs.memory_type_bits >> kind & 1 == 1
                    && kinds[*kind as usize].property_flags.contains(wanted)
            };
            let kind = (0..32).find(suits).ok_or("the device has no memory that the host can map")?;
            let mut flags =
                vk::MemoryAllocateFlagsInfo::default().flags(vk::MemoryAllocateFlags::DEVICE_ADDRESS);
            let info = vk::MemoryAllocateInfo::default().allocation_size(needs.size).memory_type_index(kind);
            let memory = make!(allocate_memory, free_memory, info.push_next(&mut flags));
            device.bind_buffer_memory(buffer, memory, 0)?;
            let mapped = device.map_memory(memory, 0, vk::WHOLE_SIZE, vk::MemoryMapFlags::empty())?;

            let (storage, compute) = (vk::DescriptorType::STORAGE_BUFFER, vk::ShaderStageFlags::COMPUTE);
            let bindings = [vk::DescriptorSetLayoutBinding::default()
                .descriptor_type(storage)
                .descriptor_count(1)
                .stage_flags(compute)];
            let info = vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings);
            let sets = [make!(create_descriptor_set_layout, destroy_descriptor_set_layout, info)];
            let sizes = [vk::DescriptorPoolSize { ty: storage, descriptor_count: 1 }];
            let info = vk::DescriptorPoolCreateInfo::default().max_sets(1).pool_sizes(&sizes);
            let pool = make!(create_descriptor_pool, destroy_descriptor_pool, info);
            let info = vk::DescriptorSetAllocateInfo::default().descriptor_pool(pool).set_layouts(&sets);
            let set = device.allocate_descriptor_sets(&info)?[0];
            let whole = [vk::DescriptorBufferInfo { buffer, offset: 0, range: vk::WHOLE_SIZE }];
            let write =
                vk::WriteDescriptorSet::default().dst_set(set).descriptor_type(storage).buffer_info(&whole);
            device.update_descriptor_sets(&[write], &[]);

            let constants = [vk::PushConstantRange { stage_flags: compute, offset: 0, size: 12 }];
            let info =
                vk::PipelineLayoutCreateInfo::default().set_layouts(&sets).push_constant_ranges(&constants);
            let layout = make!(create_pipeline_layout, destroy_pipeline_layout, info);
            let code = ash::util::read_spv(&mut Cursor::new(shader))?;
            let module = make!(
                create_shader_module,
                destroy_shader_module,
                vk::ShaderModuleCreateInfo::default().code(&code)
            );
            let stage =
                vk::PipelineShaderStageCreateInfo::default().stage(compute).module(module).name(c"main");
            let info = vk::ComputePipelineCreateInfo::default().stage(stage).layout(layout);
            let pipeline = device
                .create_compute_pipelines(vk::PipelineCache::null(), &[info], None)
                .map_err(|it| it.1)?[0];
            cleanup.push(Box::new(move |device| device.destroy_pipeline(pipeline, None)));

            let info = vk::CommandPoolCreateInfo::default().queue_family_index(family);
            let pool = make!(create_command_pool, destroy_command_pool, info);
            let info = vk::CommandBufferAllocateInfo::default().command_pool(pool).command_buffer_count(1);
            Ok(Self {
                commands: device.allocate_command_buffers(&info)?[0],
                queue: device.get_device_queue(family, 0),
                address: device
                    .get_buffer_device_address(&vk::BufferDeviceAddressInfo::default().buffer(buffer)),
                mapped: std::ptr::slice_from_raw_parts(mapped.cast(), size),
                instance,
                physical,
                name,
                device,
                pipeline,
                layout,
                set,
                cleanup,
                _loader: loader,
            })
        }
    }

    pub fn contents(&self) -> &[u8] {
        // SAFETY: the memory stays mapped, and whoever submits work waits for it.
        unsafe { &*self.mapped }
    }
}

impl Drop for Vulkan {
    fn drop(&mut self) {
        self.cleanup.drain(..).rev().for_each(|destroy| destroy(&self.device));
        // SAFETY: nothing that was made from them is left.
        unsafe {
            self.device.destroy_device(None);
            self.instance.destroy_instance(None);
        }
    }
}
