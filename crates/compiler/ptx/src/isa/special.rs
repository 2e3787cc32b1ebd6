//! The special registers.

use super::Need;
use crate::syntax::Type;

/// What special registers that differ only in their names have in common.
pub(crate) struct Kind {
    /// Whether each has `.x`, `.y` and `.z`.
    pub is_vector: bool,
    pub ty: Type,
    /// The fewest bits that `mov` can read of one, as old code does.
    pub least_bits: u32,
    pub need: Need,
}

macro_rules! registers {
    ($($($variant:ident $name:literal),+: $ty:ident x $count:literal $(from $bits:literal)? since $capability:literal $version:literal;)*) => {
        words! { "A special register." Sreg "%": $($($variant $name)+)* }

        impl Sreg {
            /// The register that a name stands for, with its number if it is one of `%envreg0` to `%envreg31`.
            pub(crate) fn find(name: &str) -> Option<(Self, u8)> {
                if let Some(number) = name.strip_prefix("%envreg") {
                    return Some((Self::Envreg, number.parse().ok().filter(|&number| number < 32)?));
                }
                Some((Self::from_name(name.strip_prefix('%')?)?, 0))
            }

            pub(crate) fn kind(self) -> Kind {
                match self {$($(Self::$variant)|+ => {
                    let (ty, need) = (Type::$ty, Need::new($capability, $version));
                    Kind { is_vector: $count > 1, ty, least_bits: ty.bits()$(.min($bits))?, need }
                })*}
            }
        }
    };
}

registers! {
    Tid "tid", Ntid "ntid", Ctaid "ctaid", Nctaid "nctaid": U32 x 4 from 16 since 10 1.0;
    Clusterid "clusterid", Nclusterid "nclusterid", ClusterCtaid "cluster_ctaid",
    ClusterNctaid "cluster_nctaid": U32 x 4 since 90 7.8;
    Gridid "gridid": U64 x 1 from 16 since 10 1.0;
    Clock "clock": U32 x 1 since 10 1.0;
    Laneid "laneid", Warpid "warpid", Smid "smid", Pm0 "pm0", Pm1 "pm1", Pm2 "pm2", Pm3 "pm3": U32 x 1 since 10 1.3;
    Nwarpid "nwarpid", Nsmid "nsmid", LanemaskEq "lanemask_eq", LanemaskLe "lanemask_le", LanemaskLt "lanemask_lt",
    LanemaskGe "lanemask_ge", LanemaskGt "lanemask_gt": U32 x 1 since 20 2.0;
    Clock64 "clock64": U64 x 1 since 20 2.0;
    Envreg "envreg": U32 x 1 since 10 2.1;
    Pm4 "pm4", Pm5 "pm5", Pm6 "pm6", Pm7 "pm7": U32 x 1 since 20 3.0;
    Globaltimer "globaltimer": U64 x 1 since 30 3.1;
    GlobaltimerLo "globaltimer_lo", GlobaltimerHi "globaltimer_hi": U32 x 1 since 30 3.1;
    Pm0Wide "pm0_64", Pm1Wide "pm1_64", Pm2Wide "pm2_64", Pm3Wide "pm3_64", Pm4Wide "pm4_64", Pm5Wide "pm5_64", Pm6Wide "pm6_64",
    Pm7Wide "pm7_64": U64 x 1 since 50 4.0;
    TotalSmemSize "total_smem_size", DynamicSmemSize "dynamic_smem_size": U32 x 1 since 20 4.1;
    ClockHi "clock_hi": U32 x 1 since 20 5.0;
    ReservedBegin "reserved_smem_offset_begin", ReservedEnd "reserved_smem_offset_end",
    ReservedCap "reserved_smem_offset_cap", Reserved0 "reserved_smem_offset_0",
    Reserved1 "reserved_smem_offset_1": U32 x 1 since 80 7.6;
    ClusterCtarank "cluster_ctarank", ClusterNctarank "cluster_nctarank": U32 x 1 since 90 7.8;
    IsExplicitCluster "is_explicit_cluster": Pred x 1 since 90 7.8;
    CurrentGraphExec "current_graph_exec": U64 x 1 since 50 8.0;
    AggrSmemSize "aggr_smem_size": U32 x 1 since 90 8.1;
}
