//! What a caller chooses: for one launch, and for all launches of one kernel.

use crate::{Attributes, Axis, Dim3, KernelInfo, Limits, Reason};

/// Everything about a launch except its kernel, its arguments and its stream.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LaunchConfig {
    /// The size of the grid in blocks, also when the launch has clusters, unless the kernel has `.blocksareclusters`.
    pub grid: Dim3,
    /// The size of a block in threads.
    pub block: Dim3,
    /// Bytes of shared memory for each block, beyond what the kernel declares.
    pub dynamic_shared: u32,
    /// The launch attributes.
    pub attributes: Attributes,
}

impl LaunchConfig {
    /// A launch with no dynamic shared memory and no attributes.
    pub fn new(grid: impl Into<Dim3>, block: impl Into<Dim3>) -> Self {
        Self { grid: grid.into(), block: block.into(), dynamic_shared: 0, attributes: Attributes::default() }
    }

    /// The grid that runs, in blocks.
    #[inline]
    pub fn grid(&self, kernel: &KernelInfo) -> Dim3 {
        let Some(cluster) = kernel.required_cluster.filter(|_| kernel.grid_counts_clusters) else {
            return self.grid;
        };
        Axis::ALL.map(|axis| axis.of(self.grid).saturating_mul(axis.of(cluster))).into()
    }

    /// The block that runs. A block of one thread stands for the one that the kernel requires, if it requires one.
    #[inline]
    pub fn block(&self, kernel: &KernelInfo) -> Dim3 {
        kernel.required_block.filter(|_| self.block == Dim3::ONE).unwrap_or(self.block)
    }

    /// Whether the kernel's registers could refuse this launch. A thread has at most 255, so 256 threads always fit, but
    /// a cooperative grid must be resident all at once.
    #[inline]
    pub fn depends_on_registers(&self, kernel: &KernelInfo) -> bool {
        self.block(kernel).volume() > 256 || self.attributes.cooperative
    }

    /// The size of a cluster in blocks, if the launch or the kernel asks for clusters.
    #[inline]
    pub fn cluster(&self, kernel: &KernelInfo, settings: &KernelSettings) -> Option<Dim3> {
        self.attributes.cluster.or_else(|| settings.cluster(kernel))
    }
}

/// What `cuFuncSetAttribute` has set for a kernel on one device, and what compiling it decided.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct KernelSettings {
    /// The dynamic shared memory that the kernel has opted in to.
    pub max_dynamic_shared: Option<u32>,
    /// The most it has ever opted in to, which explains a launch that a lowered limit refuses.
    pub highest_dynamic_shared: u32,
    /// Whether clusters may be larger than every device supports.
    pub non_portable_cluster: bool,
    /// A cluster size required at run time. Zeros mean none.
    pub required_cluster: [u32; 3],
    /// Registers for each thread, or 0 where registers set no limit.
    pub registers: u32,
}

impl KernelSettings {
    /// The most dynamic shared memory that a launch may ask for.
    #[inline]
    pub fn dynamic_shared_limit(&self, kernel: &KernelInfo, limits: &Limits) -> u32 {
        self.max_dynamic_shared.unwrap_or(limits.shared_per_block.saturating_sub(kernel.static_shared))
    }

    /// Sets the limit on dynamic shared memory, if the device has that much.
    pub fn opt_in(&mut self, bytes: u32, kernel: &KernelInfo, limits: &Limits) -> Result<(), Reason> {
        let (fixed, limit) = (kernel.static_shared, limits.shared_per_block_opt_in);
        if u64::from(bytes) + u64::from(fixed) > u64::from(limit) {
            return Err(Reason::SharedOverDevice { fixed, dynamic: bytes, limit });
        }
        self.max_dynamic_shared = Some(bytes);
        self.highest_dynamic_shared = self.highest_dynamic_shared.max(bytes);
        Ok(())
    }

    /// The cluster size that every launch must have, whether compiled in or set at run time.
    #[inline]
    pub fn cluster(&self, kernel: &KernelInfo) -> Option<Dim3> {
        kernel.required_cluster.or((self.required_cluster != [0; 3]).then_some(self.required_cluster.into()))
    }
}
