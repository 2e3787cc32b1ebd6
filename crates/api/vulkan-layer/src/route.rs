//! How a physical device gets the extension, if it does, and the limits that its launches are checked against.

use std::ffi::{CStr, c_int};
use std::sync::LazyLock;

use anywarp_driver::Driver;
use anywarp_launch::{Arch, Limits};
use anywarp_sys::driver::CUuuid;
use ash::vk;

use crate::instance::Instance;
use crate::record::forward;
use crate::report::Problem;

const NVIDIA: u32 = 0x10de;

/// Loading a driver does not start it.
static CUDA: LazyLock<Option<Driver>> = LazyLock::new(|| Driver::load().ok());

#[derive(Clone, Copy)]
pub(crate) enum Route {
    /// The driver has the extension.
    Native,
    /// NVIDIA's driver has `VK_NVX_binary_import`. Its CUDA driver knows the limits.
    BinaryImport(&'static Driver),
    /// The driver is lavapipe, and kernels run on the CPU device.
    Cpu(&'static Driver),
}

impl Route {
    pub(crate) fn of(instance: &Instance, physical: vk::PhysicalDevice) -> Option<Self> {
        // SAFETY: the layer is given only live physical devices.
        let (properties, extensions) = unsafe {
            let extensions = instance.core.enumerate_device_extension_properties(physical).ok()?;
            (instance.core.get_physical_device_properties(physical), extensions)
        };
        let has = |name: &CStr| extensions.iter().any(|it| it.extension_name_as_c_str() == Ok(name));
        let is_lavapipe = properties.vendor_id == vk::VendorId::MESA.as_raw() as u32
            && properties.device_name_as_c_str().is_ok_and(|name| name.to_bytes().starts_with(b"llvmpipe"));
        if lacks_its_cuda(instance, physical) {
            None
        } else if has(ash::nv::cuda_kernel_launch::NAME) {
            Some(Self::Native)
        } else if properties.vendor_id == NVIDIA && has(ash::nvx::binary_import::NAME) {
            CUDA.as_ref().map(Self::BinaryImport)
        } else if is_lavapipe && forward::AVAILABLE {
            CUDA.as_ref().filter(|driver| driver.is_anywarp()).map(Self::Cpu)
        } else {
            None
        }
    }

    /// This starts the CUDA driver, so it waits until the application shows an interest in the extension.
    pub(crate) fn limits(self, instance: &Instance, physical: vk::PhysicalDevice) -> Result<Limits, Problem> {
        let mut identity = vk::PhysicalDeviceIDProperties::default();
        let mut native = vk::PhysicalDeviceCudaKernelLaunchPropertiesNV::default();
        // SAFETY: the device is live, and is asked only about what it has.
        let properties = unsafe {
            match (instance.properties2, self) {
                (None, _) | (_, Self::Cpu(_)) => {}
                (Some(query), Self::Native) => {
                    query(physical, &mut vk::PhysicalDeviceProperties2::default().push_next(&mut native));
                }
                (Some(query), Self::BinaryImport(_)) => {
                    query(physical, &mut vk::PhysicalDeviceProperties2::default().push_next(&mut identity));
                }
            }
            instance.core.get_physical_device_properties(physical)
        };
        let name = properties.device_name_as_c_str().unwrap_or_default();
        let from_cuda = |driver, wanted| {
            let why = match cuda_limits(driver, wanted) {
                Ok(Some(limits)) => return Ok(limits),
                Ok(None) => "CUDA has no such device\n  help: check CUDA_VISIBLE_DEVICES".into(),
                Err(error) => error.to_string(),
            };
            Err(Problem::new(format_args!("cannot launch kernels on {}: {why}", name.to_string_lossy())))
        };
        let limits = match self {
            // Within Vulkan's limits, generations differ only in whether they have clusters.
            Self::Native => match (native.compute_capability_major, native.compute_capability_minor) {
                (0, _) => Limits::of(Arch::default(), 1),
                (major, minor) => Limits {
                    major,
                    minor,
                    cluster_launch: (major >= 9).into(),
                    ..Limits::of(Arch::default(), 1)
                },
            },
            Self::BinaryImport(driver) => from_cuda(driver, Some((identity.device_uuid, name)))?,
            Self::Cpu(driver) => from_cuda(driver, None)?,
        };
        let vulkan = &properties.limits;
        Ok(limits
            .in_vulkan(vulkan.max_compute_work_group_count.into(), vulkan.max_compute_shared_memory_size))
    }
}

/// Whether this is NVIDIA's device in a process whose CUDA driver is anywarp's. NVIDIA's Vulkan driver calls its own
/// for kernels, and then fails to create a device that enables either extension.
pub(crate) fn lacks_its_cuda(instance: &Instance, physical: vk::PhysicalDevice) -> bool {
    // SAFETY: the layer is given only live physical devices.
    let vendor = unsafe { instance.core.get_physical_device_properties(physical) }.vendor_id;
    vendor == NVIDIA && CUDA.as_ref().is_some_and(Driver::is_anywarp)
}

/// The limits of the first CUDA device, or of one with the wanted UUID or name. A twin has the same limits.
fn cuda_limits(
    driver: &Driver,
    wanted: Option<([u8; 16], &CStr)>,
) -> Result<Option<Limits>, anywarp_driver::Error> {
    // SAFETY: each pointer is to a local of the right type, and the name's length is passed with it.
    unsafe {
        let mut count = 0;
        driver.cuInit(0)?;
        driver.cuDeviceGetCount(&mut count)?;
        for ordinal in 0..count {
            let (mut device, mut uuid, mut name) = (0, CUuuid::default(), [0; 256]);
            driver.cuDeviceGet(&mut device, ordinal)?;
            driver.cuDeviceGetUuid_v2(&mut uuid, device)?;
            driver.cuDeviceGetName(name.as_mut_ptr(), name.len() as c_int - 1, device)?;
            let (uuid, name) = (uuid.bytes.map(|byte| byte as u8), CStr::from_ptr(name.as_ptr()));
            if wanted.is_none_or(|wanted| wanted.0 == uuid || wanted.1 == name) {
                let query = |attribute| {
                    let mut value = 0;
                    driver.cuDeviceGetAttribute(&mut value, attribute, device).map(|()| value)
                };
                return Limits::from_attributes(query).map(Some);
            }
        }
        Ok(None)
    }
}
