//! The devices as NVML sees them: all of them, and without starting any.

use anywarp_launch::Limits;
use anywarp_sys::interface::Description;

use super::Platform;
use super::platform::{arch, device_count};
use crate::attributes::{MEMORY_BUS_BITS, MEMORY_CLOCK_KHZ};
use crate::{Device, Memory, Result};

impl Platform {
    /// Each device that the settings ask for, whether `CUDA_VISIBLE_DEVICES` names it or not.
    pub fn describe() -> Result<Vec<Description>> {
        let started = Self::own();
        let arch = started.map_or_else(|| arch().map(Option::unwrap_or_default), |it| Ok(it.arch))?;
        let (free_memory, total_memory) =
            started.map_or_else(|| (Memory::size(), Memory::size()), |it| it.memory.info());
        let (Limits { major, minor, .. }, name) = (Limits::of(arch, 1), Device::name_of(arch));
        let describe = |slot| Description {
            name: std::array::from_fn(|index| name.as_bytes().get(index).copied().unwrap_or(0)),
            uuid: Device::uuid_of(slot),
            bus: Device::bus_of(slot),
            major,
            minor,
            clock_khz: anywarp_ir::builtins::CLOCK_KHZ as u32,
            memory_clock_khz: MEMORY_CLOCK_KHZ,
            memory_bus_bits: MEMORY_BUS_BITS,
            total_memory,
            free_memory,
            is_started: started.is_some_and(|it| it.devices.iter().any(|device| device.slot == slot)),
        };
        Ok((0..device_count()?).map(describe).collect())
    }
}
