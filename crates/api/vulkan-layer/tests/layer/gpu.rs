//! A Vulkan device with the extension, and the few things that every test does with one.

use std::cell::RefCell;
use std::ffi::{CStr, c_void};
use std::ptr;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering};

use ash::nv::cuda_kernel_launch as nv;
use ash::prelude::VkResult;
use ash::vk;

use crate::harness::on_gpu;

pub const PTX: &str = include_str!("../shaders/kernels.ptx");
/// How many words a step works on.
pub const WORDS: usize = 64;

/// Each warning or error that a messenger has been given: its identifier, a space, and its text.
static MESSAGES: Mutex<Vec<String>> = Mutex::new(Vec::new());

type Cleanup = Box<dyn FnOnce(&Gpu)>;

pub struct Gpu {
    pub instance: ash::Instance,
    pub physical: vk::PhysicalDevice,
    pub device: ash::Device,
    pub cuda: nv::Device,
    pub debug: ash::ext::debug_utils::Device,
    pub queue: vk::Queue,
    pub pool: vk::CommandPool,
    messenger: vk::DebugUtilsMessengerEXT,
    cleanup: RefCell<Vec<Cleanup>>,
    entry: ash::Entry,
}

/// A mapped buffer that starts part of the way into its allocation.
pub struct Buffer {
    pub handle: vk::Buffer,
    pub address: u64,
    pub words: &'static [AtomicU32],
}

impl Buffer {
    pub fn read(&self, count: usize) -> Vec<u32> {
        self.words[..count].iter().map(|word| word.load(Ordering::SeqCst)).collect()
    }
}

unsafe extern "system" fn listen(
    _: vk::DebugUtilsMessageSeverityFlagsEXT,
    _: vk::DebugUtilsMessageTypeFlagsEXT,
    data: *const vk::DebugUtilsMessengerCallbackDataEXT<'_>,
    _: *mut c_void,
) -> vk::Bool32 {
    let parts = unsafe { [(*data).message_id_name_as_c_str(), (*data).message_as_c_str()] };
    let [id, text] = parts.map(|part| part.unwrap_or_default().to_string_lossy());
    if id != "Loader Message" {
        MESSAGES.lock().unwrap().push(format!("{id} {text}"));
    }
    vk::FALSE
}

/// Creates an object that lasts until the test ends.
macro_rules! make {
    ($gpu:expr, $create:ident, $destroy:ident, $info:expr) => {{
        let object = $gpu.device.$create(&$info, None).unwrap();
        $gpu.later(move |gpu| gpu.device.$destroy(object, None));
        object
    }};
}
pub(crate) use make;

impl Gpu {
    pub fn choose(instance: &ash::Instance) -> Option<vk::PhysicalDevice> {
        let vendor = if on_gpu() { 0x10de } else { vk::VendorId::MESA.as_raw() as u32 };
        let suits = |it: &vk::PhysicalDevice| unsafe { instance.get_physical_device_properties(*it) }.vendor_id == vendor;
        unsafe { instance.enumerate_physical_devices() }.ok()?.into_iter().find(suits)
    }

    pub fn new() -> Self {
        unsafe {
            let entry = ash::Entry::load().unwrap();
            let application = vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_3);
            let names = [ash::ext::debug_utils::NAME.as_ptr()];
            let info = vk::InstanceCreateInfo::default()
                .application_info(&application)
                .enabled_extension_names(&names);
            let instance = entry.create_instance(&info, None).unwrap();
            type Severity = vk::DebugUtilsMessageSeverityFlagsEXT;
            type Kind = vk::DebugUtilsMessageTypeFlagsEXT;
            let info = vk::DebugUtilsMessengerCreateInfoEXT::default()
                .message_severity(Severity::WARNING | Severity::ERROR)
                .message_type(Kind::GENERAL | Kind::VALIDATION)
                .pfn_user_callback(Some(listen));
            let messengers = ash::ext::debug_utils::Instance::new(&entry, &instance);
            let messenger = messengers.create_debug_utils_messenger(&info, None).unwrap();

            let physical = Self::choose(&instance).unwrap();
            let queues = [vk::DeviceQueueCreateInfo::default().queue_priorities(&[1.0])];
            let names = [nv::NAME, ash::khr::push_descriptor::NAME, ash::ext::conditional_rendering::NAME]
                .map(CStr::as_ptr);
            let features = vk::PhysicalDeviceFeatures::default().fragment_stores_and_atomics(true);
            let mut launch =
                vk::PhysicalDeviceCudaKernelLaunchFeaturesNV::default().cuda_kernel_launch_features(true);
            let mut condition =
                vk::PhysicalDeviceConditionalRenderingFeaturesEXT::default().conditional_rendering(true);
            let mut v12 = vk::PhysicalDeviceVulkan12Features::default()
                .buffer_device_address(true)
                .timeline_semaphore(true);
            let mut v13 = vk::PhysicalDeviceVulkan13Features::default()
                .synchronization2(true)
                .dynamic_rendering(true)
                .private_data(true);
            let info = vk::DeviceCreateInfo::default()
                .queue_create_infos(&queues)
                .enabled_extension_names(&names)
                .enabled_features(&features)
                .push_next(&mut condition)
                .push_next(&mut launch)
                .push_next(&mut v12)
                .push_next(&mut v13);
            let device = instance.create_device(physical, &info, None).unwrap();
            let info =
                vk::CommandPoolCreateInfo::default().flags(vk::CommandPoolCreateFlags::RESET_COMMAND_BUFFER);
            Self {
                cuda: nv::Device::new(&instance, &device),
                debug: ash::ext::debug_utils::Device::new(&instance, &device),
                queue: device.get_device_queue(0, 0),
                pool: device.create_command_pool(&info, None).unwrap(),
                cleanup: RefCell::default(),
                instance,
                physical,
                device,
                messenger,
                entry,
            }
        }
    }

    pub fn later(&self, destroy: impl FnOnce(&Self) + 'static) {
        self.cleanup.borrow_mut().push(Box::new(destroy));
    }

    /// Destroys everything. Any message that the test has not taken, about a leak too, fails it.
    pub fn finish(self) {
        unsafe {
            self.device.destroy_command_pool(self.pool, None);
            self.cleanup.take().into_iter().rev().for_each(|destroy| destroy(&self));
            self.device.destroy_device(None);
            let messengers = ash::ext::debug_utils::Instance::new(&self.entry, &self.instance);
            messengers.destroy_debug_utils_messenger(self.messenger, None);
            self.instance.destroy_instance(None);
        }
        assert_eq!(*MESSAGES.lock().unwrap(), [""; 0]);
    }

    /// Takes the one message that has come, which must hold each of `parts`.
    #[track_caller]
    pub fn was_told(&self, parts: &[&str]) {
        let messages = std::mem::take(&mut *MESSAGES.lock().unwrap());
        let found = matches!(&messages[..], [only] if parts.iter().all(|part| only.contains(part)));
        assert!(found, "expected {parts:?}, and got {messages:#?}");
    }

    /// A buffer of zeros, whose memory the caller frees.
    pub fn allocate(&self, words: usize) -> (Buffer, vk::DeviceMemory) {
        const OFFSET: u64 = 4096;
        type Usage = vk::BufferUsageFlags;
        let usage = Usage::STORAGE_BUFFER
            | Usage::SHADER_DEVICE_ADDRESS
            | Usage::TRANSFER_SRC
            | Usage::TRANSFER_DST
            | Usage::VERTEX_BUFFER
            | Usage::INDEX_BUFFER
            | Usage::CONDITIONAL_RENDERING_EXT;
        unsafe {
            let info = vk::BufferCreateInfo::default().size(4 * words as u64).usage(usage);
            let handle = make!(self, create_buffer, destroy_buffer, info);
            let needs = self.device.get_buffer_memory_requirements(handle);
            let kinds = self.instance.get_physical_device_memory_properties(self.physical).memory_types;
            let wanted = vk::MemoryPropertyFlags::HOST_VISIBLE | vk::MemoryPropertyFlags::HOST_COHERENT;
            let allowed = (0..32).filter(|kind| needs.memory_type_bits >> kind & 1 == 1);
            let kind =
                { allowed }.find(|kind| kinds[*kind as usize].property_flags.contains(wanted)).unwrap();
            let mut flags =
                vk::MemoryAllocateFlagsInfo::default().flags(vk::MemoryAllocateFlags::DEVICE_ADDRESS);
            let info = vk::MemoryAllocateInfo::default()
                .allocation_size(OFFSET + needs.size)
                .memory_type_index(kind);
            let memory = self.device.allocate_memory(&info.push_next(&mut flags), None).unwrap();
            self.device.bind_buffer_memory(handle, memory, OFFSET).unwrap();
            let mapped = self.device.map_memory(memory, OFFSET, vk::WHOLE_SIZE, Default::default()).unwrap();
            ptr::write_bytes(mapped.cast::<u32>(), 0, words);
            let address =
                self.device.get_buffer_device_address(&vk::BufferDeviceAddressInfo::default().buffer(handle));
            (Buffer { handle, address, words: std::slice::from_raw_parts(mapped.cast(), words) }, memory)
        }
    }

    pub fn buffer(&self) -> Buffer {
        let (buffer, memory) = self.allocate(WORDS);
        self.later(move |gpu| unsafe { gpu.device.free_memory(memory, None) });
        buffer
    }

    pub fn module(&self, data: impl AsRef<[u8]>) -> VkResult<vk::CudaModuleNV> {
        let module = unsafe {
            self.cuda.create_cuda_module(&vk::CudaModuleCreateInfoNV::default().data(data.as_ref()), None)
        }?;
        self.later(move |gpu| unsafe { gpu.cuda.destroy_cuda_module(module, None) });
        Ok(module)
    }

    pub fn function_in(&self, module: vk::CudaModuleNV, name: &CStr) -> VkResult<vk::CudaFunctionNV> {
        let info = vk::CudaFunctionCreateInfoNV::default().module(module).name(name);
        let function = unsafe { self.cuda.create_cuda_function(&info, None) }?;
        self.later(move |gpu| unsafe { gpu.cuda.destroy_cuda_function(function, None) });
        Ok(function)
    }

    pub fn function(&self, name: &CStr) -> vk::CudaFunctionNV {
        self.function_in(self.module(PTX).unwrap(), name).unwrap()
    }

    pub fn fence(&self) -> vk::Fence {
        unsafe { make!(self, create_fence, destroy_fence, vk::FenceCreateInfo::default()) }
    }

    fn begin_at(&self, level: vk::CommandBufferLevel, info: vk::CommandBufferBeginInfo) -> vk::CommandBuffer {
        let allocation = vk::CommandBufferAllocateInfo::default().command_pool(self.pool).level(level);
        unsafe {
            let commands =
                self.device.allocate_command_buffers(&allocation.command_buffer_count(1)).unwrap()[0];
            self.device.begin_command_buffer(commands, &info).unwrap();
            commands
        }
    }

    /// Records a primary buffer, and gives what ending it returned.
    pub fn try_record(&self, body: impl FnOnce(vk::CommandBuffer)) -> (vk::CommandBuffer, VkResult<()>) {
        let info = vk::CommandBufferBeginInfo::default().flags(vk::CommandBufferUsageFlags::SIMULTANEOUS_USE);
        let commands = self.begin_at(vk::CommandBufferLevel::PRIMARY, info);
        body(commands);
        (commands, unsafe { self.device.end_command_buffer(commands) })
    }

    pub fn record(&self, body: impl FnOnce(vk::CommandBuffer)) -> vk::CommandBuffer {
        let (commands, ended) = self.try_record(body);
        ended.map(|()| commands).unwrap_or_else(|error| panic!("{error:?}: {:#?}", MESSAGES.lock().unwrap()))
    }

    /// Records a secondary buffer, which continues `pass` unless that is null.
    pub fn secondary(&self, pass: vk::RenderPass, body: impl FnOnce(vk::CommandBuffer)) -> vk::CommandBuffer {
        let mut flags = vk::CommandBufferUsageFlags::SIMULTANEOUS_USE;
        if pass != vk::RenderPass::null() {
            flags |= vk::CommandBufferUsageFlags::RENDER_PASS_CONTINUE;
        }
        let inheritance = vk::CommandBufferInheritanceInfo::default().render_pass(pass);
        let info = vk::CommandBufferBeginInfo::default().flags(flags).inheritance_info(&inheritance);
        let commands = self.begin_at(vk::CommandBufferLevel::SECONDARY, info);
        body(commands);
        unsafe { self.device.end_command_buffer(commands) }.map(|()| commands).unwrap()
    }

    pub fn barrier(&self, commands: vk::CommandBuffer) {
        let (all, write) = (vk::PipelineStageFlags::ALL_COMMANDS, vk::AccessFlags::MEMORY_WRITE);
        let memory = vk::MemoryBarrier::default()
            .src_access_mask(write)
            .dst_access_mask(write | vk::AccessFlags::MEMORY_READ);
        unsafe {
            self.device.cmd_pipeline_barrier(commands, all, all, Default::default(), &[memory], &[], &[])
        };
    }

    /// Launches `advance` on the words at `address`.
    pub fn launch(
        &self,
        commands: vk::CommandBuffer,
        advance: vk::CudaFunctionNV,
        address: u64,
        [factor, term]: [u32; 2],
    ) {
        let arguments = [(&raw const address).cast(), (&raw const factor).cast(), (&raw const term).cast()];
        unsafe { self.cuda.cmd_cuda_launch_kernel(commands, &shaped(advance, 2, 32).params(&arguments)) };
    }

    /// The same, between barriers.
    pub fn advance(
        &self,
        commands: vk::CommandBuffer,
        advance: vk::CudaFunctionNV,
        buffer: &Buffer,
        step: [u32; 2],
    ) {
        self.barrier(commands);
        self.launch(commands, advance, buffer.address, step);
        self.barrier(commands);
    }

    pub fn submit(&self, buffers: &[vk::CommandBuffer], fence: vk::Fence) -> VkResult<()> {
        unsafe {
            self.device.queue_submit(self.queue, &[vk::SubmitInfo::default().command_buffers(buffers)], fence)
        }
    }

    pub fn run(&self, buffers: &[vk::CommandBuffer]) -> VkResult<()> {
        self.submit(buffers, vk::Fence::null())?;
        unsafe { self.device.queue_wait_idle(self.queue) }
    }
}

/// A one-dimensional launch with no arguments yet.
pub fn shaped<'a>(function: vk::CudaFunctionNV, blocks: u32, threads: u32) -> vk::CudaLaunchInfoNV<'a> {
    let info = vk::CudaLaunchInfoNV::default().function(function);
    info.grid_dim_x(blocks).grid_dim_y(1).grid_dim_z(1).block_dim_x(threads).block_dim_y(1).block_dim_z(1)
}

/// What every word holds after these steps.
pub fn after(start: u32, steps: &[[u32; 2]]) -> Vec<u32> {
    vec![
        steps.iter().fold(start, |word, [factor, term]| word.wrapping_mul(*factor).wrapping_add(*term));
        WORDS
    ]
}
