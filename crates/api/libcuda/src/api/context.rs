//! Contexts.

use super::prelude::*;

/// The context that a handle names, where null means the current one.
pub(super) fn or_current(context: Handle) -> Result<Arc<Context>> {
    if context == Handle::NULL { Context::current() } else { Context::find(context) }
}

/// The size of a shared memory bank is fixed on every supported generation, so only the value is checked.
pub(super) fn check_bank_size(config: CUsharedconfig) -> Result {
    ensure(config <= CU_SHARED_MEM_CONFIG_EIGHT_BYTE_BANK_SIZE)
}

impl Api {
    pub fn cuDevicePrimaryCtxRetain(self, context: Out<CUcontext>, device: &'static Device) -> Result {
        context.handle(device.retain_primary()?.handle)
    }

    pub fn cuDevicePrimaryCtxRelease_v2(self, device: &Device) -> Result {
        device.release_primary()
    }

    pub fn cuDevicePrimaryCtxReset_v2(self, device: &Device) -> Result {
        device.reset_primary();
        Ok(())
    }

    pub fn cuDevicePrimaryCtxSetFlags_v2(self, device: &Device, flags: c_uint) -> Result {
        device.set_primary_flags(flags)
    }

    pub fn cuDevicePrimaryCtxGetState(
        self,
        device: &Device,
        flags: Out<c_uint>,
        active: Out<c_int>,
    ) -> Result {
        let state = device.primary_state();
        flags.set(state.0).and(active.set(state.1.into()))
    }

    pub fn cuCtxCreate_v2(self, context: Out<CUcontext>, flags: c_uint, device: &'static Device) -> Result {
        context.handle(Context::create(device, flags)?.handle)
    }

    pub fn cuCtxCreate_v3(
        self,
        context: Out<CUcontext>,
        _: *mut CUexecAffinityParam,
        affinities: c_int,
        flags: c_uint,
        device: &'static Device,
    ) -> Result {
        if affinities != 0 {
            return Err(CUDA_ERROR_UNSUPPORTED_EXEC_AFFINITY.into());
        }
        self.cuCtxCreate_v2(context, flags, device)
    }

    pub fn cuCtxCreate_v4(
        self,
        context: Out<CUcontext>,
        params: Option<Out<CUctxCreateParams>>,
        flags: c_uint,
        device: &'static Device,
    ) -> Result {
        let params = params.map(|params| params.get()).unwrap_or_default();
        if !params.cigParams.is_null() {
            refuse!(CUDA_ERROR_NOT_SUPPORTED, "the CPU device cannot share a context with graphics");
        }
        self.cuCtxCreate_v3(context, params.execAffinityParams, params.numExecAffinityParams, flags, device)
    }

    pub fn cuCtxDestroy_v2(self, context: Handle) -> Result {
        ensure(context != Handle::NULL)?;
        Context::find(context)?.destroy()
    }

    pub fn cuCtxAttach(self, context: Out<CUcontext>, flags: c_uint) -> Result {
        ensure(flags == 0)?;
        let current = Context::current()?;
        context.handle(current.handle).map(|()| current.attach())
    }

    pub fn cuCtxDetach(self, context: Arc<Context>) -> Result {
        context.detach()
    }

    pub fn cuCtxPushCurrent_v2(self, context: Handle) -> Result {
        Context::push(context)
    }

    pub fn cuCtxPopCurrent_v2(self, context: Option<Out<CUcontext>>) -> Result {
        context.set(pointer(Context::pop()?))
    }

    pub fn cuCtxSetCurrent(self, context: Handle) -> Result {
        Context::set_current(context)
    }

    pub fn cuCtxGetCurrent(self, context: Out<CUcontext>) -> Result {
        context.handle(Context::current_handle())
    }

    pub fn cuCtxGetDevice(self, device: Out<CUdevice>) -> Result {
        self.cuCtxGetDevice_v2(device, Handle::NULL)
    }

    pub fn cuCtxGetDevice_v2(self, device: Out<CUdevice>, context: Handle) -> Result {
        device.set(or_current(context)?.device.ordinal)
    }

    pub fn cuCtxGetFlags(self, flags: Out<c_uint>) -> Result {
        flags.set(Context::current()?.flags())
    }

    pub fn cuCtxSetFlags(self, flags: c_uint) -> Result {
        Context::current()?.set_flags(flags)
    }

    pub fn cuCtxGetId(self, context: Handle, id: Out<u64>) -> Result {
        id.set(or_current(context)?.id.0)
    }

    pub fn cuCtxGetApiVersion(self, context: Handle, version: Out<c_uint>) -> Result {
        or_current(context).and_then(|_| version.set(3020))
    }

    pub fn cuCtxSynchronize(self) -> Result {
        Context::current()?.synchronize()
    }

    pub fn cuCtxSynchronize_v2(self, context: Handle) -> Result {
        or_current(context)?.synchronize()
    }

    pub fn cuCtxSetLimit(self, limit: CUlimit, value: usize) -> Result {
        Context::working()?.set_limit(limit, value)
    }

    pub fn cuCtxGetLimit(self, value: Out<usize>, limit: CUlimit) -> Result {
        value.set(Context::working()?.limit(limit)?)
    }

    pub fn cuCtxGetCacheConfig(self, config: Out<CUfunc_cache>) -> Result {
        config.set(Context::working()?.cache_config())
    }

    pub fn cuCtxSetCacheConfig(self, config: CUfunc_cache) -> Result {
        Context::working()?.set_cache_config(config)
    }

    pub fn cuCtxGetSharedMemConfig(self, config: Out<CUsharedconfig>) -> Result {
        Context::working().and_then(|_| config.set(CU_SHARED_MEM_CONFIG_FOUR_BYTE_BANK_SIZE))
    }

    pub fn cuCtxSetSharedMemConfig(self, config: CUsharedconfig) -> Result {
        Context::working().and_then(|_| check_bank_size(config))
    }

    pub fn cuCtxGetStreamPriorityRange(
        self,
        least: Option<Out<c_int>>,
        greatest: Option<Out<c_int>>,
    ) -> Result {
        Context::working()?;
        least.set(Context::PRIORITIES.0).and(greatest.set(Context::PRIORITIES.1))
    }

    /// No cache line ever persists here, so all are as this call leaves them.
    pub fn cuCtxResetPersistingL2Cache(self) -> Result {
        Context::working().map(drop)
    }

    pub fn cuCtxEnablePeerAccess(self, peer: Arc<Context>, flags: c_uint) -> Result {
        ensure(flags == 0)?;
        Context::working()?.enable_peer(&peer)
    }

    pub fn cuCtxDisablePeerAccess(self, peer: Arc<Context>) -> Result {
        Context::working()?.disable_peer(&peer)
    }
}
