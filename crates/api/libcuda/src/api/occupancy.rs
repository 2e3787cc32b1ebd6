//! Occupancy.

use anywarp_launch::{LaunchConfig, Reason, Refusal};

use super::launch::read_config;
use super::prelude::*;

/// Occupancy takes a library's kernel as well as a function.
fn resolve(function: Handle) -> Result<Arc<Function>> {
    Function::resolve(function, Context::working)
}

fn check_occupancy_flags(flags: c_uint) -> Result {
    ensure(flags <= CU_OCCUPANCY_DISABLE_CACHING_OVERRIDE)
}

impl Api {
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
            match (LaunchConfig { grid, ..config }).check(on.kernel, on.settings, on.limits) {
                Err(Refusal { reason: Reason::Registers { .. }, .. }) => return count.set(0),
                other => other?,
            }
            let blocks =
                on.resident_blocks(config.block(on.kernel).volume() as u32, config.dynamic_shared.into());
            count.set((blocks / cluster.volume() as u32).max(1) as c_int)
        })
    }
}
