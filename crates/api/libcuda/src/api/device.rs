//! Devices.

use super::prelude::*;

impl Api {
    pub fn cuDeviceGet(self, out: Out<CUdevice>, device: &Device) -> Result {
        out.set(device.ordinal)
    }

    pub fn cuDeviceGetCount(self, count: Out<c_int>) -> Result {
        count.set(Platform::get()?.devices.len() as c_int)
    }

    pub fn cuDeviceGetName(self, name: List<c_char>, size: c_int, device: &Device) -> Result {
        name.text(size.max(0) as usize, &device.name())
    }

    pub fn cuDeviceGetUuid_v2(self, uuid: Out<CUuuid>, device: &Device) -> Result {
        uuid.set(CUuuid { bytes: device.uuid().map(|byte| byte as c_char) })
    }

    pub fn cuDeviceTotalMem_v2(self, bytes: Out<usize>, _: &Device) -> Result {
        bytes.set(memory()?.info().1 as usize)
    }

    pub fn cuDeviceGetAttribute(
        self,
        value: Out<c_int>,
        attribute: CUdevice_attribute,
        device: &Device,
    ) -> Result {
        value.set(device.attribute(attribute)?)
    }

    pub fn cuDeviceComputeCapability(self, major: Out<c_int>, minor: Out<c_int>, _: &Device) -> Result {
        let limits = Platform::get()?.limits;
        major.set(limits.major as c_int).and(minor.set(limits.minor as c_int))
    }

    pub fn cuDeviceGetProperties(self, properties: Out<CUdevprop>, device: &Device) -> Result {
        let limits = Platform::get()?.limits;
        properties.set(CUdevprop {
            maxThreadsPerBlock: limits.threads_per_block as c_int,
            maxThreadsDim: limits.max_block.to_array().map(|size| size as c_int),
            maxGridSize: limits.max_grid.to_array().map(|size| size as c_int),
            sharedMemPerBlock: limits.shared_per_block as c_int,
            totalConstantMemory: device.attribute(CU_DEVICE_ATTRIBUTE_TOTAL_CONSTANT_MEMORY)?,
            SIMDWidth: device.attribute(CU_DEVICE_ATTRIBUTE_WARP_SIZE)?,
            memPitch: device.attribute(CU_DEVICE_ATTRIBUTE_MAX_PITCH)?,
            regsPerBlock: device.attribute(CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK)?,
            clockRate: device.attribute(CU_DEVICE_ATTRIBUTE_CLOCK_RATE)?,
            textureAlign: device.attribute(CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT)?,
        })
    }

    pub fn cuDeviceGetPCIBusId(self, id: List<c_char>, size: c_int, device: &Device) -> Result {
        id.text(size.max(0) as usize, &format!("0000:{:02X}:00.0", device.bus()))
    }

    /// The domain and the function may be left out.
    pub fn cuDeviceGetByPCIBusId(self, out: Out<CUdevice>, id: &CStr) -> Result {
        let id = id.to_string_lossy();
        let numbers: Option<Vec<_>> =
            id.split([':', '.']).map(|part| u32::from_str_radix(part, 16).ok()).collect();
        let bus = match (&numbers.ok_or(CUDA_ERROR_INVALID_VALUE)?[..], id.contains('.')) {
            (&[0, bus, 0, 0] | &[bus, 0, 0], true) | (&[0, bus, 0], false) => Some(bus),
            _ => None,
        };
        let device = Platform::get()?.devices.iter().find(|device| Some(device.bus()) == bus);
        out.set(device.ok_or(CUDA_ERROR_INVALID_DEVICE)?.ordinal)
    }

    pub fn cuDeviceGetExecAffinitySupport(
        self,
        supported: Out<c_int>,
        kind: CUexecAffinityType,
        _: &Device,
    ) -> Result {
        ensure(kind < CU_EXEC_AFFINITY_TYPE_MAX)?;
        supported.set(0)
    }

    pub fn cuDeviceCanAccessPeer(self, can: Out<c_int>, device: &Device, peer: &Device) -> Result {
        can.set((device.ordinal != peer.ordinal).into())
    }

    pub fn cuDeviceGetP2PAttribute(
        self,
        value: Out<c_int>,
        attribute: CUdevice_P2PAttribute,
        source: &Device,
        target: &Device,
    ) -> Result {
        if source.ordinal == target.ordinal {
            return Err(CUDA_ERROR_INVALID_DEVICE.into());
        }
        ensure((1..=CU_DEVICE_P2P_ATTRIBUTE_ONLY_PARTIAL_NATIVE_ATOMIC_SUPPORTED).contains(&attribute))?;
        let supported =
            [CU_DEVICE_P2P_ATTRIBUTE_ACCESS_SUPPORTED, CU_DEVICE_P2P_ATTRIBUTE_NATIVE_ATOMIC_SUPPORTED];
        value.set(supported.contains(&attribute).into())
    }
}
