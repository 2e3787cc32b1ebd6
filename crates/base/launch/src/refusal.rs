//! Why a launch is refused: the value, the limit, the fix, and the code that NVIDIA's driver returns.

use std::fmt;

use crate::{Dim3, KernelInfo, Limits, ParamNumber};

/// One of the three dimensions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Axis {
    X,
    Y,
    Z,
}

impl Axis {
    pub(crate) const ALL: [Self; 3] = [Self::X, Self::Y, Self::Z];

    pub(crate) fn of(self, size: Dim3) -> u32 {
        size.to_array()[self as usize]
    }
}

impl fmt::Display for Axis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(["x", "y", "z"][*self as usize])
    }
}

/// Which of a launch's two sizes is meant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Shape {
    Grid,
    Block,
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(["grid", "block"][*self as usize])
    }
}

/// A broken rule. `fixed` is static shared memory; sizes of memory are in bytes.
#[derive(Clone, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
#[non_exhaustive]
pub enum Reason {
    /// A dimension is zero.
    Empty { shape: Shape, axis: Axis },
    /// A dimension is over the device's limit.
    Dimension { shape: Shape, axis: Axis, value: u32, max: Dim3 },
    /// The block has more threads than the device allows.
    Threads { block: Dim3, limit: u32 },
    /// The block has more threads than `.maxntid` allows.
    OverLaunchBounds { block: Dim3, limit: u64 },
    /// The block differs from `.reqntid`.
    BlockNotRequired { block: Dim3, required: Dim3 },
    /// The block needs more registers than a multiprocessor has.
    Registers { block: Dim3, registers: u32, limit: u32 },
    /// The shared memory would fit if the kernel opted in.
    SharedNeedsOptIn { fixed: u32, dynamic: u32, limit: u32 },
    /// The kernel opted in to less than the launch asks for.
    SharedOverOptIn { dynamic: u32, limit: u32, highest: u32 },
    /// No opt-in gives a block this much shared memory.
    SharedOverDevice { fixed: u32, dynamic: u32, limit: u32 },
    /// The blocks of a cooperative grid cannot all be resident.
    NotResident { blocks: u64, threads: u32, limit: u32, multiprocessors: u32 },
    /// The device has no clusters.
    ClustersUnsupported { cluster: Dim3, major: u32, minor: u32 },
    /// The launch gives no cluster size where one is needed.
    ClusterMissing,
    /// Some of the cluster's dimensions are zero.
    ClusterEmpty { cluster: Dim3 },
    /// The cluster differs from the one that the kernel requires.
    ClusterNotRequired { cluster: Dim3, required: Dim3 },
    /// The cluster has more blocks than the device allows this kernel.
    ClusterTooLarge { cluster: Dim3, limit: u32 },
    /// The cluster has more blocks than `.maxclusterrank` allows.
    ClusterOverDeclared { cluster: Dim3, limit: u32 },
    /// The grid is not a whole number of clusters.
    ClusterDoesNotDivide { axis: Axis, grid: u32, cluster: u32 },
    /// The preferred cluster does not fit between the cluster and the grid.
    PreferredCluster { preferred: Dim3, cluster: Dim3, grid: Dim3 },
    /// No launch attribute has this number.
    UnknownAttribute { id: u32 },
    /// An attribute has a value that it cannot take.
    AttributeValue { name: &'static str, value: String, allowed: &'static str },
    /// The kernel has parameters and the launch gives no arguments.
    NoArguments { expected: usize },
    /// The launch gives both `kernelParams` and `extra`.
    TwoArgumentSources,
    /// An entry of `kernelParams` is null. `index` counts from 0.
    NullArgument { index: usize, expected: usize },
    /// `extra` holds a key that CUDA does not define.
    ExtraKey { key: usize },
    /// `extra` lacks its buffer or a size above zero.
    ExtraIncomplete { missing: &'static str },
    /// The argument buffer is longer than the parameters. `padded` is their size as a C structure, and
    /// `double` is a `float` parameter that would give the buffer's size if a `double` had been passed for it.
    ArgumentsTooLong { given: u64, expected: u32, padded: u32, params: usize, double: Option<ParamNumber> },
}

impl Reason {
    /// This reason as the refusal of a launch of `kernel`.
    #[cold]
    pub fn refuse(self, kernel: &KernelInfo) -> Refusal {
        Refusal { kernel: kernel.display_name(), reason: self }
    }

    /// The `CUresult` that NVIDIA's driver returns.
    pub fn code(&self) -> u32 {
        const INVALID_VALUE: u32 = 1;
        const LAUNCH_OUT_OF_RESOURCES: u32 = 701;
        const COOPERATIVE_LAUNCH_TOO_LARGE: u32 = 720;
        const INVALID_CLUSTER_SIZE: u32 = 912;
        match self {
            Self::Registers { .. } | Self::ArgumentsTooLong { .. } => LAUNCH_OUT_OF_RESOURCES,
            Self::NotResident { .. } => COOPERATIVE_LAUNCH_TOO_LARGE,
            Self::ClustersUnsupported { .. }
            | Self::ClusterMissing
            | Self::ClusterEmpty { .. }
            | Self::ClusterNotRequired { .. }
            | Self::ClusterTooLarge { .. }
            | Self::ClusterOverDeclared { .. }
            | Self::ClusterDoesNotDivide { .. }
            | Self::PreferredCluster { .. } => INVALID_CLUSTER_SIZE,
            _ => INVALID_VALUE,
        }
    }

    /// What to do about it.
    pub fn help(&self) -> String {
        const OPT_IN: &str = "cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize";
        match *self {
            Self::Empty { .. } => "use 1 for an unused dimension, and skip a launch that has no work".into(),
            Self::Dimension { shape, value, max, .. } if value <= max.x => {
                format!("put the large dimension in {shape}.x, which allows {}", max.x)
            }
            Self::Dimension { shape: Shape::Grid, .. } => {
                "check the size for a negative number, or let each block loop over more of the work".into()
            }
            Self::Dimension { .. } | Self::Threads { .. } => "use smaller blocks and more of them".into(),
            Self::OverLaunchBounds { limit, .. } => {
                format!("use at most {limit} threads, or raise the kernel's __launch_bounds__")
            }
            Self::BlockNotRequired { required, .. } => format!("launch it with blocks of {required}"),
            Self::Registers { block, limit, .. } => {
                format!("use at most {limit} threads, or add __launch_bounds__({})", block.volume())
            }
            Self::SharedOverOptIn { dynamic, highest, .. } if highest >= dynamic => format!(
                "the limit was {highest} until a later call lowered it; all threads share it, so set it once, \
                 to the most that any launch needs"
            ),
            Self::SharedNeedsOptIn { dynamic, .. } | Self::SharedOverOptIn { dynamic, .. } => {
                format!("call {OPT_IN}, {dynamic}) or cuFuncSetAttribute first")
            }
            Self::SharedOverDevice { fixed, limit, .. } => {
                format!("use at most {} bytes of dynamic shared memory", limit.saturating_sub(fixed))
            }
            Self::NotResident { limit, .. } => format!(
                "launch at most {limit} blocks and loop over the work; that is \
                 cudaOccupancyMaxActiveBlocksPerMultiprocessor times the multiprocessor count"
            ),
            Self::ClustersUnsupported { .. } => "launch without clusters, or on an sm_90 device".into(),
            Self::ClusterMissing => "launch it with the cluster dimension attribute".into(),
            Self::ClusterEmpty { .. } => "use 1 for an unused dimension, or all zeros for no cluster".into(),
            Self::ClusterNotRequired { .. } => "leave the cluster attribute out, or make it match".into(),
            Self::ClusterTooLarge { cluster, .. }
                if cluster.volume() <= Limits::NON_PORTABLE_CLUSTER.into() =>
            {
                "call cudaFuncSetAttribute(kernel, cudaFuncAttributeNonPortableClusterSizeAllowed, 1) first"
                    .into()
            }
            Self::ClusterTooLarge { .. } => format!(
                "use at most {} blocks, or {} with non-portable sizes allowed",
                Limits::PORTABLE_CLUSTER,
                Limits::NON_PORTABLE_CLUSTER
            ),
            Self::ClusterOverDeclared { .. } => {
                "use a smaller cluster, or raise the third number of the kernel's __launch_bounds__".into()
            }
            Self::ClusterDoesNotDivide { axis, grid, cluster } => format!(
                "the grid counts blocks, not clusters: for {grid} clusters grid.{axis} is {}; \
                 otherwise round it up to {}",
                u64::from(grid) * u64::from(cluster),
                u64::from(grid).next_multiple_of(cluster.max(1).into())
            ),
            Self::PreferredCluster { .. } => "leave the preferred size out, or make it fit both".into(),
            Self::UnknownAttribute { .. } => {
                "check the number of attributes, and that each one is initialised".into()
            }
            Self::AttributeValue { allowed, .. } => format!("use {allowed}"),
            Self::NoArguments { .. } | Self::NullArgument { .. } => {
                "pass the address of each argument, also of one that is itself a pointer".into()
            }
            Self::TwoArgumentSources => "pass null for one of them".into(),
            Self::ExtraKey { .. } | Self::ExtraIncomplete { .. } => {
                "pass {CU_LAUNCH_PARAM_BUFFER_POINTER, buffer, CU_LAUNCH_PARAM_BUFFER_SIZE, &size, \
                 CU_LAUNCH_PARAM_END}"
                    .into()
            }
            Self::ArgumentsTooLong { given, expected, padded, double, .. } if given == padded.into() => {
                format!(
                    "the extra {} bytes are the padding that sizeof adds after the last member: pass {expected}{}",
                    padded - expected,
                    double.map_or(String::new(), |number| format!(
                        " (or parameter {number}, a float, was given a double)"
                    ))
                )
            }
            Self::ArgumentsTooLong { double: Some(number), .. } => {
                format!("parameter {number} is a float, and the size suggests that it was given a double")
            }
            Self::ArgumentsTooLong { .. } => {
                "look for an argument too many, one wider than its parameter, or a \
                 structure that the host aligns differently"
                    .into()
            }
        }
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let threads = |block: &Dim3| format!("block {block} has {} threads", block.volume());
        let blocks = |cluster: &Dim3| format!("cluster {cluster} has {} blocks", cluster.volume());
        let shared = |fixed: &u32, dynamic: &u32| {
            let sum = u64::from(*fixed) + u64::from(*dynamic);
            format!("a block needs {sum} bytes of shared memory ({fixed} static + {dynamic} dynamic)")
        };
        match self {
            Self::Empty { shape, axis } => write!(f, "{shape}.{axis} is 0, and must be at least 1"),
            Self::Dimension { shape, axis, value, max } => {
                write!(f, "{shape}.{axis} is {value}, and this device allows {}", axis.of(*max))
            }
            Self::Threads { block, limit } => write!(f, "{}, and this device allows {limit}", threads(block)),
            Self::OverLaunchBounds { block, limit } => {
                write!(f, "{}, and the kernel's launch bounds (.maxntid) allow {limit}", threads(block))
            }
            Self::BlockNotRequired { block, required } => {
                write!(f, "the block is {block}, and the kernel requires {required} (.reqntid)")
            }
            Self::Registers { block, registers, limit } => {
                write!(
                    f,
                    "{} of {registers} registers, and this device has enough for {limit}",
                    threads(block)
                )
            }
            Self::SharedNeedsOptIn { fixed, dynamic, limit } => {
                write!(f, "{}, and the limit is {limit} unless the kernel opts in", shared(fixed, dynamic))
            }
            Self::SharedOverOptIn { dynamic, limit, .. } => {
                write!(
                    f,
                    "dynamic shared memory is {dynamic} bytes, and the kernel's limit is set to {limit}"
                )
            }
            Self::SharedOverDevice { fixed, dynamic, limit } => {
                write!(f, "{}, and this device allows {limit}", shared(fixed, dynamic))
            }
            Self::NotResident { blocks, threads, limit, multiprocessors } => write!(
                f,
                "the cooperative grid has {blocks} blocks of {threads} threads, and only {limit} can be \
                 resident at once on this device's {multiprocessors} multiprocessors"
            ),
            Self::ClustersUnsupported { cluster, major, minor } => {
                write!(f, "{}, and compute capability {major}.{minor} has no clusters", blocks(cluster))
            }
            Self::ClusterMissing => f.write_str(
                "the launch gives no cluster size, and .explicitcluster or a preferred size needs one",
            ),
            Self::ClusterEmpty { cluster } => write!(f, "cluster {cluster} has no blocks"),
            Self::ClusterNotRequired { cluster, required } => {
                write!(f, "the cluster is {cluster}, and the kernel requires {required}")
            }
            Self::ClusterTooLarge { cluster, limit } => {
                write!(f, "{}, and the limit is {limit}", blocks(cluster))
            }
            Self::ClusterOverDeclared { cluster, limit } => {
                write!(f, "{}, and the kernel allows {limit} (.maxclusterrank)", blocks(cluster))
            }
            Self::ClusterDoesNotDivide { axis, grid, cluster } => {
                write!(f, "grid.{axis} is {grid}, which is not a multiple of cluster.{axis}, {cluster}")
            }
            Self::PreferredCluster { preferred, cluster, grid } => write!(
                f,
                "the preferred cluster {preferred} must be a multiple of cluster {cluster} and divide grid {grid}"
            ),
            Self::UnknownAttribute { id } => write!(f, "{id} is not a launch attribute"),
            Self::AttributeValue { name, value, .. } => write!(f, "the attribute {name} cannot be {value}"),
            Self::NoArguments { expected } => {
                write!(f, "it has {expected} parameters, and the launch gives no arguments")
            }
            Self::TwoArgumentSources => f.write_str("the launch gives both `kernelParams` and `extra`"),
            Self::NullArgument { index, expected } => {
                write!(f, "it has {expected} parameters, and `kernelParams[{index}]` is null")
            }
            Self::ExtraKey { key } => write!(f, "`extra` holds the unknown key {key:#x}"),
            Self::ExtraIncomplete { missing } => write!(f, "`extra` gives no {missing}"),
            Self::ArgumentsTooLong { given, expected, params, .. } => {
                write!(
                    f,
                    "the argument buffer has {given} bytes, and its {params} parameters take {expected}"
                )
            }
        }
    }
}

impl std::error::Error for Reason {}

/// A refused launch. Its text names the kernel, the value, the limit and the fix.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal {
    /// The kernel's demangled name.
    pub kernel: String,
    /// The rule that the launch broke.
    pub reason: Reason,
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "cannot launch `{}`: {}\n  help: {}", self.kernel, self.reason, self.reason.help())
    }
}

impl std::error::Error for Refusal {}
