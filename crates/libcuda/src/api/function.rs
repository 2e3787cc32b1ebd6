//! Functions and kernels: their attributes, their parameters and their occupancy.

use anywarp_launch::{KernelInfo, LaunchConfig};

use super::context::check_bank_size;
use super::launch::read_config;
use super::prelude::*;

/// Occupancy takes a library's kernel as well as a function.
fn resolve(function: Handle) -> Result<Arc<Function>> {
    Function::resolve(function, Context::working)
}

fn give_parameter(kernel: &KernelInfo, index: usize, offset: Out<usize>, size: Option<Out<usize>>) -> Result {
    let param = kernel.signature.params.get(index).ok_or(CUDA_ERROR_INVALID_VALUE)?;
    offset.set(param.offset as usize).and(size.set(param.size as usize))
}

/// How the cache is split makes no difference here, and CUDA has no call that reads the choice back.
fn check_cache_config(config: CUfunc_cache) -> Result {
    ensure(config <= CU_FUNC_CACHE_PREFER_EQUAL)
}

fn check_occupancy_flags(flags: c_uint) -> Result {
    ensure(flags <= CU_OCCUPANCY_DISABLE_CACHING_OVERRIDE)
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

    pub fn cuFuncSetCacheConfig(self, _: Arc<Function>, config: CUfunc_cache) -> Result {
        check_cache_config(config)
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
        check_cache_config(config)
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

    pub fn cuOccupancyMaxActiveBlocksPerMultiprocessor(
        self,
        blocks: Out<c_int>,
        function: Handle,
        threads: c_int,
        shared: u64,
    ) -> Result {
        let function = resolve(function)?;
        ensure(threads > 0)?;
        blocks.set(function.occupancy(|on| on.blocks_per_multiprocessor(threads as u32, shared)) as c_int)
    }

    pub fn cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
        self,
        blocks: Out<c_int>,
        function: Handle,
        threads: c_int,
        shared: u64,
        flags: c_uint,
    ) -> Result {
        check_occupancy_flags(flags)?;
        self.cuOccupancyMaxActiveBlocksPerMultiprocessor(blocks, function, threads, shared)
    }

    pub fn cuOccupancyMaxPotentialBlockSize(
        self,
        grid: Out<c_int>,
        block: Out<c_int>,
        function: Handle,
        shared_for: CUoccupancyB2DSize,
        shared: u64,
        limit: c_int,
    ) -> Result {
        ensure(limit >= 0)?;
        // SAFETY: the program gives the function for the driver to call with a block size.
        let shared =
            |threads| shared_for.map_or(shared, |shared_for| unsafe { shared_for(threads as c_int) } as u64);
        let best = resolve(function)?.occupancy(|on| on.best_block(limit as u32, shared));
        grid.set(best.min_grid as c_int).and(block.set(best.block as c_int))
    }

    pub fn cuOccupancyMaxPotentialBlockSizeWithFlags(
        self,
        grid: Out<c_int>,
        block: Out<c_int>,
        function: Handle,
        shared_for: CUoccupancyB2DSize,
        shared: u64,
        limit: c_int,
        flags: c_uint,
    ) -> Result {
        check_occupancy_flags(flags)?;
        self.cuOccupancyMaxPotentialBlockSize(grid, block, function, shared_for, shared, limit)
    }

    pub fn cuOccupancyAvailableDynamicSMemPerBlock(
        self,
        shared: Out<usize>,
        function: Handle,
        blocks: c_int,
        threads: c_int,
    ) -> Result {
        let available =
            resolve(function)?.occupancy(|on| on.available_dynamic_shared(blocks as u32, threads as u32));
        shared.set(available.ok_or(CUDA_ERROR_INVALID_VALUE)? as usize)
    }

    pub fn cuOccupancyMaxPotentialClusterSize(
        self,
        size: Out<c_int>,
        function: Handle,
        In(config): In<CUlaunchConfig>,
    ) -> Result {
        let (function, config) = (resolve(function)?, read_config(&config)?);
        let threads = config.block(function.info()).volume().min(u32::MAX.into()) as u32;
        size.set(function.occupancy(|on| {
            match on.blocks_per_multiprocessor(threads, config.dynamic_shared.into()) {
                0 => 0,
                _ => on.max_cluster_blocks() as c_int,
            }
        }))
    }

    /// A cluster that passes the rules always runs, even one with more blocks than the multiprocessors would hold.
    pub fn cuOccupancyMaxActiveClusters(
        self,
        count: Out<c_int>,
        function: Handle,
        In(config): In<CUlaunchConfig>,
    ) -> Result {
        let (function, config) = (resolve(function)?, read_config(&config)?);
        function.occupancy(|on| {
            let cluster = config.cluster(on.kernel, on.settings).unwrap_or(1.into());
            let grid = if config.grid.volume() == 0 { cluster } else { config.grid };
            LaunchConfig { grid, ..config }.check(on.kernel, on.settings, on.limits)?;
            let blocks =
                on.resident_blocks(config.block(on.kernel).volume() as u32, config.dynamic_shared.into());
            count.set((blocks / cluster.volume() as u32).max(1) as c_int)
        })
    }
}
