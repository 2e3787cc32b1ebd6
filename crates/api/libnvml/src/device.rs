//! Finding a device, and asking about it.

use anywarp_library::sys::nvml::*;
use anywarp_library::{Error, In, Key, Out, Result, require};

use crate::Api;
use crate::gpu::Gpu;
use crate::system::{attached, write_text};

fn handle_of(gpu: &Gpu) -> nvmlDevice_t {
    Key::numbered(gpu.index as usize)
}

fn find(device: nvmlDevice_t) -> Result<Gpu> {
    let unknown =
        || Error::new(NVML_ERROR_INVALID_ARGUMENT, format_args!("{device:?} is no device's handle"));
    attached()?.into_iter().find(|gpu| handle_of(gpu) == device).ok_or_else(unknown)
}

fn give(found: Option<&Gpu>, device: Out<nvmlDevice_t>) -> Result {
    device.required("device")?.write(handle_of(found.ok_or(Error::silent(NVML_ERROR_NOT_FOUND))?))
}

fn characters<const N: usize>(text: &str) -> [c_char; N] {
    std::array::from_fn(|index| text.as_bytes().get(index).map_or(0, |&byte| byte as c_char))
}

fn pci(gpu: &Gpu) -> nvmlPciInfo_t {
    let id = gpu.bus_id();
    nvmlPciInfo_t {
        busIdLegacy: characters(&id[4..]),
        bus: gpu.facts.bus,
        busId: characters(&id),
        ..Default::default()
    }
}

/// Functions that give one value, and can fail only for their handle.
macro_rules! queries {
    ($($name:ident: $ty:ty = $value:expr;)*) => {
        impl Api {$(
            pub(crate) fn $name(&self, device: nvmlDevice_t, out: Out<$ty>) -> Result {
                let value: fn(&Gpu) -> $ty = $value;
                out.write(value(&find(device)?))
            }
        )*}
    };
}

queries! {
    nvmlDeviceGetIndex: c_uint = |gpu| gpu.index;
    nvmlDeviceGetMinorNumber: c_uint = |gpu| gpu.index;
    nvmlDeviceGetBrand: nvmlBrandType_t = |_| NVML_BRAND_UNKNOWN;
    nvmlDeviceGetArchitecture: nvmlDeviceArchitecture_t = |gpu| gpu.architecture().0;
    nvmlDeviceGetPciInfo_v3: nvmlPciInfo_t = pci;
    nvmlDeviceGetMemoryBusWidth: c_uint = |gpu| gpu.facts.memory_bus_bits;
    nvmlDeviceGetComputeMode: nvmlComputeMode_t = |_| NVML_COMPUTEMODE_DEFAULT;
    nvmlDeviceGetPersistenceMode: nvmlEnableState_t = |_| NVML_FEATURE_DISABLED;
    nvmlDeviceGetDisplayMode: nvmlEnableState_t = |_| NVML_FEATURE_DISABLED;
    nvmlDeviceGetDisplayActive: nvmlEnableState_t = |_| NVML_FEATURE_DISABLED;
    nvmlDeviceGetMultiGpuBoard: c_uint = |_| 0;
    nvmlDeviceIsMigDeviceHandle: c_uint = |_| 0;
    nvmlDeviceGetMemoryInfo: nvmlMemory_t =
        |gpu| nvmlMemory_t { total: gpu.facts.total_memory, free: gpu.facts.free_memory, used: gpu.used_memory() };
}

/// A process has its devices to itself, so it finds at most itself on them.
macro_rules! processes {
    ($($compute:ident, $graphics:ident, $shared:ident: $ty:ident { $($none:ident),* };)*) => {
        impl Api {$(
            pub(crate) fn $compute(&self, device: nvmlDevice_t, count: Out<c_uint>, list: Out<$ty>) -> Result {
                let gpu = find(device)?;
                let room = count.read()?;
                count.write(gpu.facts.is_started.into())?;
                match (gpu.facts.is_started, room) {
                    (false, _) => Ok(()),
                    (true, 0) => Err(Error::silent(NVML_ERROR_INSUFFICIENT_SIZE)),
                    _ => list.write($ty { pid: std::process::id(), usedGpuMemory: gpu.used_memory(), $($none: u32::MAX),* }),
                }
            }

            pub(crate) fn $graphics(&self, device: nvmlDevice_t, count: Out<c_uint>, _: Out<$ty>) -> Result {
                find(device).and_then(|_| count.write(0))
            }

            pub(crate) fn $shared(&self, device: nvmlDevice_t, count: Out<c_uint>, list: Out<$ty>) -> Result {
                self.$graphics(device, count, list)
            }
        )*}
    };
}

processes! {
    nvmlDeviceGetComputeRunningProcesses, nvmlDeviceGetGraphicsRunningProcesses,
        nvmlDeviceGetMPSComputeRunningProcesses: nvmlProcessInfo_v1_t {};
    nvmlDeviceGetComputeRunningProcesses_v2, nvmlDeviceGetGraphicsRunningProcesses_v2,
        nvmlDeviceGetMPSComputeRunningProcesses_v2: nvmlProcessInfo_v2_t { gpuInstanceId, computeInstanceId };
    nvmlDeviceGetComputeRunningProcesses_v3, nvmlDeviceGetGraphicsRunningProcesses_v3,
        nvmlDeviceGetMPSComputeRunningProcesses_v3: nvmlProcessInfo_t { gpuInstanceId, computeInstanceId };
}

impl Api {
    pub(crate) fn nvmlDeviceGetCount_v2(&self, count: Out<c_uint>) -> Result {
        count.write(attached()?.len() as c_uint)
    }

    pub(crate) fn nvmlDeviceGetCount(&self, count: Out<c_uint>) -> Result {
        self.nvmlDeviceGetCount_v2(count)
    }

    pub(crate) fn nvmlDeviceGetHandleByIndex_v2(&self, index: c_uint, device: Out<nvmlDevice_t>) -> Result {
        let (all, index) = (attached()?, index as usize);
        require!(
            index < all.len(),
            NVML_ERROR_INVALID_ARGUMENT,
            "index is {index}, and must be less than {}",
            all.len()
        );
        give(all.get(index), device)
    }

    pub(crate) fn nvmlDeviceGetHandleByIndex(&self, index: c_uint, device: Out<nvmlDevice_t>) -> Result {
        self.nvmlDeviceGetHandleByIndex_v2(index, device)
    }

    pub(crate) fn nvmlDeviceGetHandleByUUID(&self, uuid: In<c_char>, device: Out<nvmlDevice_t>) -> Result {
        let (all, uuid) = (attached()?, uuid.read_text()?);
        give(all.iter().find(|gpu| gpu.has_uuid(&uuid)), device)
    }

    pub(crate) fn nvmlDeviceGetHandleByPciBusId_v2(
        &self,
        id: In<c_char>,
        device: Out<nvmlDevice_t>,
    ) -> Result {
        let (all, id) = (attached()?, id.read_text()?);
        require!(
            all.iter().all(|gpu| gpu.has_bus_id(&id).is_some()),
            NVML_ERROR_INVALID_ARGUMENT,
            "pciBusId is `{id}`, and must have the form 0000:01:00.0"
        );
        give(all.iter().find(|gpu| gpu.has_bus_id(&id) == Some(true)), device)
    }

    pub(crate) fn nvmlDeviceGetHandleByPciBusId(&self, id: In<c_char>, device: Out<nvmlDevice_t>) -> Result {
        self.nvmlDeviceGetHandleByPciBusId_v2(id, device)
    }

    pub(crate) fn nvmlDeviceGetName(&self, device: nvmlDevice_t, name: Out<c_char>, size: c_uint) -> Result {
        write_text(name, size, &find(device)?.name())
    }

    pub(crate) fn nvmlDeviceGetUUID(&self, device: nvmlDevice_t, uuid: Out<c_char>, size: c_uint) -> Result {
        write_text(uuid, size, &find(device)?.uuid())
    }

    /// The older structure ends before `busId`.
    pub(crate) fn nvmlDeviceGetPciInfo_v2(&self, device: nvmlDevice_t, out: Out<nvmlPciInfo_t>) -> Result {
        #[derive(Clone, Copy)]
        #[repr(C)]
        struct Older([c_char; 16], [c_uint; 5]);
        let it = pci(&find(device)?);
        out.cast()
            .write(Older(it.busIdLegacy, [it.domain, it.bus, it.device, it.pciDeviceId, it.pciSubSystemId]))
    }

    pub(crate) fn nvmlDeviceGetPciInfo(&self, device: nvmlDevice_t, out: Out<nvmlPciInfo_t>) -> Result {
        self.nvmlDeviceGetPciInfo_v2(device, out)
    }

    pub(crate) fn nvmlDeviceGetMemoryInfo_v2(
        &self,
        device: nvmlDevice_t,
        out: Out<nvmlMemory_v2_t>,
    ) -> Result {
        const VERSION: c_uint = 2 << 24 | size_of::<nvmlMemory_v2_t>() as c_uint;
        let (gpu, version) = (find(device)?, out.cast::<c_uint>().read()?);
        require!(
            version == VERSION,
            NVML_ERROR_FUNCTION_NOT_FOUND,
            "version is {version:#x}, and must be nvmlMemory_v2"
        );
        let (total, free) = (gpu.facts.total_memory, gpu.facts.free_memory);
        out.write(nvmlMemory_v2_t { version, total, reserved: 0, free, used: gpu.used_memory() })
    }

    pub(crate) fn nvmlDeviceGetCudaComputeCapability(
        &self,
        device: nvmlDevice_t,
        major: Out<c_int>,
        minor: Out<c_int>,
    ) -> Result {
        let facts = find(device)?.facts;
        major.write(facts.major as c_int).and(minor.write(facts.minor as c_int))
    }

    pub(crate) fn nvmlDeviceGetMaxClockInfo(
        &self,
        device: nvmlDevice_t,
        clock: nvmlClockType_t,
        out: Out<c_uint>,
    ) -> Result {
        let facts = find(device)?.facts;
        require!(
            clock < NVML_CLOCK_COUNT,
            NVML_ERROR_INVALID_ARGUMENT,
            "type is {clock}, which is no nvmlClockType_t"
        );
        match clock {
            NVML_CLOCK_MEM => out.write(facts.memory_clock_khz / 1000),
            NVML_CLOCK_VIDEO => Err(Error::silent(NVML_ERROR_NOT_SUPPORTED)),
            _ => out.write(facts.clock_khz / 1000),
        }
    }

    pub(crate) fn nvmlDeviceGetClockInfo(
        &self,
        device: nvmlDevice_t,
        clock: nvmlClockType_t,
        out: Out<c_uint>,
    ) -> Result {
        self.nvmlDeviceGetMaxClockInfo(device, clock, out)
    }

    /// It is not measured, and so is known only until this process starts to use the device.
    pub(crate) fn nvmlDeviceGetUtilizationRates(
        &self,
        device: nvmlDevice_t,
        out: Out<nvmlUtilization_t>,
    ) -> Result {
        require!(
            !find(device)?.facts.is_started,
            NVML_ERROR_NOT_SUPPORTED,
            "the CPU device does not measure how busy it is"
        );
        out.write(nvmlUtilization_t::default())
    }

    /// As for any GPU that cannot be partitioned.
    pub(crate) fn nvmlDeviceGetMigMode(
        &self,
        device: nvmlDevice_t,
        _: Out<c_uint>,
        _: Out<c_uint>,
    ) -> Result {
        find(device).and(Err(Error::silent(NVML_ERROR_NOT_SUPPORTED)))
    }

    /// The devices share one memory, and no link joins them.
    pub(crate) fn nvmlDeviceGetP2PStatus(
        &self,
        device: nvmlDevice_t,
        peer: nvmlDevice_t,
        capability: nvmlGpuP2PCapsIndex_t,
        status: Out<nvmlGpuP2PStatus_t>,
    ) -> Result {
        let are_two = find(device)?.index != find(peer)?.index;
        let works = [NVML_P2P_CAPS_INDEX_READ, NVML_P2P_CAPS_INDEX_WRITE, NVML_P2P_CAPS_INDEX_ATOMICS]
            .contains(&capability);
        status.write(if are_two && works { NVML_P2P_STATUS_OK } else { NVML_P2P_STATUS_NOT_SUPPORTED })
    }
}
