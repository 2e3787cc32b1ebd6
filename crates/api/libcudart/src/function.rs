//! Finding kernels, their attributes, and occupancy.

use crate::error::refuse;
use crate::launch::Launch;
use crate::prelude::*;

impl Api {
    /// The kernel that a caller means by a host stub or by a `cudaKernel_t`. The driver judges the latter.
    #[inline]
    pub fn kernel(&self, function: *const c_void) -> Result<CUkernel> {
        if function.is_null() {
            return refuse(
                cudaErrorInvalidDeviceFunction,
                "a null pointer was given where a kernel is needed",
            );
        }
        Ok(self.registered_kernel(function)?.unwrap_or(function as CUkernel))
    }

    /// That kernel in the current context.
    pub fn function(&self, function: *const c_void) -> Result<(&'static Table, CUfunction)> {
        let (driver, kernel, mut found) = (self.context()?, self.kernel(function)?, null_mut());
        call!(driver, cuKernelGetFunction(&mut found, kernel))?;
        Ok((driver, found))
    }

    /// The handle is only ever passed to `__cudaLaunchKernel`. The stub serves, and loading waits for the launch.
    pub fn __cudaGetKernel(&self, kernel: Out<cudaKernel_t>, stub: *const c_void) -> Result {
        kernel.write(stub as cudaKernel_t)
    }

    pub fn cudaGetKernel(&self, kernel: Out<cudaKernel_t>, stub: *const c_void) -> Result {
        kernel.write(self.registered_kernel(stub)?.ok_or(Error(cudaErrorInvalidDeviceFunction))?)
    }

    pub fn cudaGetFuncBySymbol(&self, out: Out<cudaFunction_t>, stub: *const c_void) -> Result {
        self.registered_kernel(stub)?.ok_or(Error(cudaErrorInvalidDeviceFunction))?;
        out.write(self.function(stub)?.1)
    }

    pub fn cudaFuncGetAttributes(&self, out: Out<cudaFuncAttributes>, function: *const c_void) -> Result {
        out.required()?;
        let (driver, function) = self.function(function)?;
        let get = |attribute| attribute_of(driver, function, attribute);
        out.write(cudaFuncAttributes {
            sharedSizeBytes: get(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)? as usize,
            constSizeBytes: get(CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES)? as usize,
            localSizeBytes: get(CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES)? as usize,
            maxThreadsPerBlock: get(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?,
            numRegs: get(CU_FUNC_ATTRIBUTE_NUM_REGS)?,
            ptxVersion: get(CU_FUNC_ATTRIBUTE_PTX_VERSION)?,
            binaryVersion: get(CU_FUNC_ATTRIBUTE_BINARY_VERSION)?,
            cacheModeCA: get(CU_FUNC_ATTRIBUTE_CACHE_MODE_CA)?,
            maxDynamicSharedSizeBytes: get(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES)?,
            preferredShmemCarveout: get(CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT)?,
            clusterDimMustBeSet: get(CU_FUNC_ATTRIBUTE_CLUSTER_SIZE_MUST_BE_SET)?,
            requiredClusterWidth: get(CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH)?,
            requiredClusterHeight: get(CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT)?,
            requiredClusterDepth: get(CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH)?,
            clusterSchedulingPolicyPreference: get(CU_FUNC_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE)?,
            nonPortableClusterSizeAllowed: get(CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED)?,
            ..Default::default()
        })
    }

    pub fn cudaFuncSetAttribute(
        &self,
        function: *const c_void,
        attribute: cudaFuncAttribute,
        value: c_int,
    ) -> Result {
        let (driver, function) = self.function(function)?;
        let answer = call!(driver, cuFuncSetAttribute(function, attribute, value));
        if attribute == cudaFuncAttributeMaxDynamicSharedMemorySize {
            crate::explain::opted_in(driver, function, value, answer);
        }
        answer
    }

    pub fn cudaKernelSetAttributeForDevice(
        &self,
        kernel: cudaKernel_t,
        attribute: cudaFuncAttribute,
        value: c_int,
        device: c_int,
    ) -> Result {
        call!(self.context()?, cuKernelSetAttribute(attribute, value, kernel, device))
    }

    pub fn cudaFuncSetCacheConfig(&self, function: *const c_void, config: cudaFuncCache) -> Result {
        let (driver, function) = self.function(function)?;
        call!(driver, cuFuncSetCacheConfig(function, config))
    }

    pub fn cudaFuncSetSharedMemConfig(&self, function: *const c_void, config: cudaSharedMemConfig) -> Result {
        let (driver, function) = self.function(function)?;
        call!(driver, cuFuncSetSharedMemConfig(function, config))
    }

    pub fn cudaFuncGetName(&self, name: *mut *const c_char, function: *const c_void) -> Result {
        let (driver, function) = self.function(function)?;
        call!(driver, cuFuncGetName(name, function))
    }

    pub fn cudaFuncGetParamInfo(
        &self,
        function: *const c_void,
        index: usize,
        offset: *mut usize,
        size: *mut usize,
    ) -> Result {
        let (driver, function) = self.function(function)?;
        call!(driver, cuFuncGetParamInfo(function, index, offset, size))
    }

    pub fn cudaOccupancyMaxActiveBlocksPerMultiprocessor(
        &self,
        blocks: *mut c_int,
        function: *const c_void,
        threads: c_int,
        shared: usize,
    ) -> Result {
        self.cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(blocks, function, threads, shared, 0)
    }

    pub fn cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
        &self,
        blocks: *mut c_int,
        function: *const c_void,
        threads: c_int,
        shared: usize,
        flags: c_uint,
    ) -> Result {
        let (driver, function) = self.function(function)?;
        call!(
            driver,
            cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(blocks, function, threads, shared, flags)
        )
    }

    pub fn cudaOccupancyAvailableDynamicSMemPerBlock(
        &self,
        shared: *mut usize,
        function: *const c_void,
        blocks: c_int,
        threads: c_int,
    ) -> Result {
        let (driver, function) = self.function(function)?;
        call!(driver, cuOccupancyAvailableDynamicSMemPerBlock(shared, function, blocks, threads))
    }

    pub fn cudaOccupancyMaxPotentialClusterSize(
        &self,
        size: *mut c_int,
        function: *const c_void,
        config: In<cudaLaunchConfig_t>,
    ) -> Result {
        let (config, (driver, function)) = (Launch::from(config.read()?).config(), self.function(function)?);
        call!(driver, cuOccupancyMaxPotentialClusterSize(size, function, &config))
    }

    pub fn cudaOccupancyMaxActiveClusters(
        &self,
        count: *mut c_int,
        function: *const c_void,
        config: In<cudaLaunchConfig_t>,
    ) -> Result {
        let (config, (driver, function)) = (Launch::from(config.read()?).config(), self.function(function)?);
        call!(driver, cuOccupancyMaxActiveClusters(count, function, &config))
    }
}

pub fn attribute_of(driver: &Table, function: CUfunction, attribute: CUfunction_attribute) -> Result<c_int> {
    let mut value = 0;
    call!(driver, cuFuncGetAttribute(&mut value, attribute, function)).map(|()| value)
}
