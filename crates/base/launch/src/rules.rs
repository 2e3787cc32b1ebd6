//! The rules that a launch must obey, in the order in which NVIDIA's driver applies them.

use crate::{
    Axis, Dim3, KernelInfo, KernelSettings, LaunchConfig, Limits, Occupancy, Reason, Refusal, Shape,
};

impl LaunchConfig {
    /// Checks this launch of `kernel` on a device with `limits`. Allocates only to refuse.
    #[inline]
    pub fn check(
        &self,
        kernel: &KernelInfo,
        settings: &KernelSettings,
        limits: &Limits,
    ) -> Result<(), Refusal> {
        let on = Occupancy { kernel, settings, limits };
        Self { grid: self.grid(kernel), ..*self }.broken_rule(&on).map_err(|reason| reason.refuse(kernel))
    }

    #[inline]
    fn broken_rule(&self, on: &Occupancy) -> Result<(), Reason> {
        // For a grid that is given in clusters, the driver multiplies by the cluster's size once more.
        let unit = Self::new(1, 1).grid(on.kernel);
        let max_grid = match on.kernel.grid_counts_clusters {
            true => Axis::ALL.map(|axis| axis.of(on.limits.max_grid) / axis.of(unit).max(1)).into(),
            false => on.limits.max_grid,
        };
        dimensions(Shape::Grid, self.grid, max_grid)?;
        dimensions(Shape::Block, self.block, on.limits.max_block)?;
        block(self.block(on.kernel), on)?;
        shared_memory(self.dynamic_shared, on)?;
        self.clusters(on)?;
        self.residency(on)?;
        registers(self.block(on.kernel), on)
    }

    #[inline]
    fn clusters(&self, on: &Occupancy) -> Result<(), Reason> {
        let Some(cluster) = self.cluster(on.kernel, on.settings) else {
            let needed = on.kernel.explicit_cluster || self.attributes.preferred_cluster.is_some();
            return if needed { Err(Reason::ClusterMissing) } else { Ok(()) };
        };
        if let Some(required) = on.settings.cluster(on.kernel).filter(|required| *required != cluster) {
            return Err(Reason::ClusterNotRequired { cluster, required });
        }
        if cluster.volume() == 0 {
            return Err(Reason::ClusterEmpty { cluster });
        }
        let limit = on.max_cluster_blocks().min(on.kernel.max_cluster_blocks.unwrap_or(u32::MAX));
        if cluster.volume() > limit.into() {
            return Err(match on.kernel.max_cluster_blocks {
                _ if on.limits.cluster_launch == 0 => {
                    Reason::ClustersUnsupported { cluster, major: on.limits.major, minor: on.limits.minor }
                }
                Some(declared) if declared == limit => Reason::ClusterOverDeclared { cluster, limit },
                _ => Reason::ClusterTooLarge { cluster, limit },
            });
        }
        divides(self.grid, cluster)?;
        match self.attributes.preferred_cluster {
            Some(preferred) if divides(preferred, cluster).and(divides(self.grid, preferred)).is_err() => {
                Err(Reason::PreferredCluster { preferred, cluster, grid: self.grid })
            }
            _ => Ok(()),
        }
    }

    #[inline]
    fn residency(&self, on: &Occupancy) -> Result<(), Reason> {
        if !self.attributes.cooperative {
            return Ok(());
        }
        let (blocks, threads) = (self.grid.volume(), self.block(on.kernel).volume() as u32);
        let limit = on.resident_blocks(threads, self.dynamic_shared.into());
        if blocks > limit.into() {
            let multiprocessors = on.limits.multiprocessors;
            return Err(Reason::NotResident { blocks, threads, limit, multiprocessors });
        }
        Ok(())
    }
}

#[inline]
fn dimensions(shape: Shape, size: Dim3, max: Dim3) -> Result<(), Reason> {
    for axis in Axis::ALL {
        match axis.of(size) {
            0 => return Err(Reason::Empty { shape, axis }),
            value if value > axis.of(max) => return Err(Reason::Dimension { shape, axis, value, max }),
            _ => {}
        }
    }
    Ok(())
}

#[inline]
fn block(block: Dim3, on: &Occupancy) -> Result<(), Reason> {
    let threads = block.volume();
    if threads > on.limits.threads_per_block.into() {
        return Err(Reason::Threads { block, limit: on.limits.threads_per_block });
    }
    if let Some(required) = on.kernel.required_block.filter(|required| *required != block) {
        return Err(Reason::BlockNotRequired { block, required });
    }
    if let Some(limit) = on.kernel.max_block.map(Dim3::volume).filter(|limit| threads > *limit) {
        return Err(Reason::OverLaunchBounds { block, limit });
    }
    Ok(())
}

#[inline]
fn registers(block: Dim3, on: &Occupancy) -> Result<(), Reason> {
    let limit = on.threads_with_registers();
    if block.volume() > limit.into() {
        return Err(Reason::Registers { block, registers: on.settings.registers, limit });
    }
    Ok(())
}

#[inline]
fn shared_memory(dynamic: u32, on: &Occupancy) -> Result<(), Reason> {
    let fixed = on.kernel.static_shared;
    if dynamic <= on.settings.dynamic_shared_limit(on.kernel, on.limits) {
        return Ok(());
    }
    Err(match on.settings.max_dynamic_shared {
        _ if u64::from(fixed) + u64::from(dynamic) > on.limits.shared_per_block_opt_in.into() => {
            Reason::SharedOverDevice { fixed, dynamic, limit: on.limits.shared_per_block_opt_in }
        }
        Some(limit) => {
            Reason::SharedOverOptIn { dynamic, limit, highest: on.settings.highest_dynamic_shared }
        }
        None => Reason::SharedNeedsOptIn { fixed, dynamic, limit: on.limits.shared_per_block },
    })
}

fn divides(grid: Dim3, cluster: Dim3) -> Result<(), Reason> {
    match Axis::ALL.into_iter().find(|axis| axis.of(grid).checked_rem(axis.of(cluster)) != Some(0)) {
        Some(axis) => {
            Err(Reason::ClusterDoesNotDivide { axis, grid: axis.of(grid), cluster: axis.of(cluster) })
        }
        None => Ok(()),
    }
}
