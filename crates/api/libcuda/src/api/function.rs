//! Functions and kernels: their attributes and their parameters.

use anywarp_launch::KernelInfo;

use super::context::check_bank_size;
use super::prelude::*;

fn give_parameter(kernel: &KernelInfo, index: usize, offset: Out<usize>, size: Option<Out<usize>>) -> Result {
    let param = kernel.signature.params.get(index).ok_or(CUDA_ERROR_INVALID_VALUE)?;
    offset.set(param.offset as usize).and(size.set(param.size as usize))
}

impl Api {
    pub fn cuFuncGetAttribute(
        self,
        value: Out<c_int>,
        attribute: CUfunction_attribute,
        function: Arc<Function>,
    ) -> Result {
        value.set(function.attribute(attribute)?)
    }

    pub fn cuFuncSetAttribute(
        self,
        function: Arc<Function>,
        attribute: CUfunction_attribute,
        value: c_int,
    ) -> Result {
        function.set_attribute(attribute, value)
    }

    /// How the cache is split makes no difference here, and CUDA has no call that reads the choice back.
    pub fn cuFuncSetCacheConfig(self, _: Arc<Function>, config: CUfunc_cache) -> Result {
        Context::check_cache_config(config)
    }

    pub fn cuFuncSetSharedMemConfig(self, _: Arc<Function>, config: CUsharedconfig) -> Result {
        check_bank_size(config)
    }

    pub fn cuFuncGetModule(self, module: Out<CUmodule>, function: Arc<Function>) -> Result {
        module.handle(function.module())
    }

    pub fn cuFuncGetName(self, name: Out<*const c_char>, function: Arc<Function>) -> Result {
        name.set(function.name().as_ptr())
    }

    pub fn cuFuncGetParamInfo(
        self,
        function: Arc<Function>,
        index: usize,
        offset: Out<usize>,
        size: Option<Out<usize>>,
    ) -> Result {
        give_parameter(function.info(), index, offset, size)
    }

    pub fn cuFuncIsLoaded(self, state: Out<CUfunctionLoadingState>, function: Arc<Function>) -> Result {
        state.set(function.is_loaded().into())
    }

    pub fn cuFuncLoad(self, function: Arc<Function>) -> Result {
        function.load()
    }

    pub fn cuKernelGetFunction(self, function: Out<CUfunction>, kernel: Arc<Kernel>) -> Result {
        function.handle(kernel.function(&Context::working()?)?.handle)
    }

    pub fn cuKernelGetLibrary(self, library: Out<CUlibrary>, kernel: Arc<Kernel>) -> Result {
        library.handle(kernel.library()?.handle)
    }

    pub fn cuKernelGetAttribute(
        self,
        value: Out<c_int>,
        attribute: CUfunction_attribute,
        kernel: Arc<Kernel>,
        device: &Device,
    ) -> Result {
        value.set(kernel.attribute(attribute, device)?)
    }

    pub fn cuKernelSetAttribute(
        self,
        attribute: CUfunction_attribute,
        value: c_int,
        kernel: Arc<Kernel>,
        device: &Device,
    ) -> Result {
        kernel.set_attribute(attribute, value, device)
    }

    pub fn cuKernelSetCacheConfig(self, _: Arc<Kernel>, config: CUfunc_cache, _: &Device) -> Result {
        Context::check_cache_config(config)
    }

    pub fn cuKernelGetName(self, name: Out<*const c_char>, kernel: Arc<Kernel>) -> Result {
        name.set(kernel.name().as_ptr())
    }

    pub fn cuKernelGetParamInfo(
        self,
        kernel: Arc<Kernel>,
        index: usize,
        offset: Out<usize>,
        size: Option<Out<usize>>,
    ) -> Result {
        give_parameter(kernel.info(), index, offset, size)
    }
}
