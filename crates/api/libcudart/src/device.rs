//! Choosing devices, their flags and peers, and versions.

use crate::api::{DEFAULT_DEVICE, device_count, driver_version, loaded_driver};
use crate::prelude::*;

impl Api {
    pub fn cudaGetDeviceCount(&self, count: Out<c_int>) -> Result {
        count.write(0)?;
        count.write(device_count()?)
    }

    pub fn cudaGetDevice(&self, device: Out<c_int>) -> Result {
        device.write(self.device()?)
    }

    pub fn cudaSetDevice(&self, device: c_int) -> Result {
        let context = self.primary(device)?;
        call!(self.driver()?, cuCtxSetCurrent(context))?;
        DEFAULT_DEVICE.set(device);
        Ok(())
    }

    pub fn cudaSetValidDevices(&self, devices: In<c_int>, length: c_int) -> Result {
        let devices =
            devices.read_array(usize::try_from(length).map_err(|_| Error(cudaErrorInvalidValue))?)?;
        devices.iter().try_for_each(|&device| self.checked_device(device).map(drop))?;
        DEFAULT_DEVICE.set(devices.first().copied().unwrap_or(0));
        Ok(())
    }

    pub fn cudaInitDevice(&self, device: c_int, device_flags: c_uint, flags: c_uint) -> Result {
        require(flags & !cudaInitDeviceFlagsAreValid == 0, cudaErrorInvalidValue)?;
        if flags != 0 {
            self.set_flags(self.checked_device(device)?, device_flags)?;
        }
        self.primary(device).map(drop)
    }

    pub fn cudaSetDeviceFlags(&self, flags: c_uint) -> Result {
        self.set_flags(self.device()?, flags)
    }

    fn set_flags(&self, device: CUdevice, flags: c_uint) -> Result {
        require(flags & !cudaDeviceMask == 0, cudaErrorInvalidValue)?;
        // A primary context always maps host memory, and refuses to be told so.
        call!(self.driver()?, cuDevicePrimaryCtxSetFlags_v2(device, flags & !cudaDeviceMapHost))
    }

    pub fn cudaGetDeviceFlags(&self, out: Out<c_uint>) -> Result {
        let mut flags = 0;
        call!(self.context()?, cuCtxGetFlags(&mut flags))?;
        out.write(flags | cudaDeviceMapHost)
    }

    pub fn cudaDeviceEnablePeerAccess(&self, peer: c_int, flags: c_uint) -> Result {
        let peer = self.primary(peer)?;
        call!(self.context()?, cuCtxEnablePeerAccess(peer, flags))
    }

    pub fn cudaDeviceDisablePeerAccess(&self, peer: c_int) -> Result {
        let peer = self.primary(peer)?;
        call!(self.context()?, cuCtxDisablePeerAccess(peer))
    }

    /// Zero where there is no driver.
    pub fn cudaDriverGetVersion(&self, version: Out<c_int>) -> Result {
        version.write(0)?;
        if loaded_driver().is_err() { Ok(()) } else { version.write(driver_version()?) }
    }

    fn version(&self) -> c_uint {
        if self.major == 12 { anywarp_sys::runtime::v12::CUDART_VERSION } else { CUDART_VERSION }
    }

    pub fn cudaRuntimeGetVersion(&self, version: Out<c_int>) -> Result {
        version.write(self.version() as c_int)
    }

    pub fn cudaGetDriverEntryPoint(
        &self,
        symbol: *const c_char,
        function: *mut *mut c_void,
        flags: c_ulonglong,
        status: *mut cudaDriverEntryPointQueryResult,
    ) -> Result {
        self.cudaGetDriverEntryPointByVersion(symbol, function, self.version(), flags, status)
    }

    pub fn cudaGetDriverEntryPointByVersion(
        &self,
        symbol: *const c_char,
        function: *mut *mut c_void,
        version: c_uint,
        flags: c_ulonglong,
        status: *mut cudaDriverEntryPointQueryResult,
    ) -> Result {
        let flags =
            if flags == 0 && self.per_thread { cudaEnablePerThreadDefaultStream.into() } else { flags };
        call!(self.driver()?, cuGetProcAddress_v2(symbol, function, version as c_int, flags, status))
    }

    pub fn cudaStreamCreate(&self, stream: *mut cudaStream_t) -> Result {
        self.cudaStreamCreateWithFlags(stream, cudaStreamDefault)
    }

    pub fn cudaEventCreate(&self, event: *mut cudaEvent_t) -> Result {
        self.cudaEventCreateWithFlags(event, cudaEventDefault)
    }
}
