//! The special registers.

use super::Need;
use crate::syntax::Type::{self, Pred, U32, U64};

/// Special registers that differ only in their names.
pub(crate) struct Special {
    names: &'static [&'static str],
    /// Whether each has `.x`, `.y` and `.z`.
    pub is_vector: bool,
    pub ty: Type,
    /// The fewest bits that `mov` can read of one, as old code does.
    pub least_bits: u32,
    pub need: Need,
}

const fn scalars(names: &'static [&'static str], ty: Type, capability: u32, version: f32) -> Special {
    Special { names, is_vector: false, ty, least_bits: ty.bits(), need: Need::new(capability, version) }
}

const SPECIALS: &[Special] = &[
    Special { is_vector: true, least_bits: 16, ..scalars(&["tid", "ntid", "ctaid", "nctaid"], U32, 10, 1.0) },
    Special {
        is_vector: true,
        ..scalars(&["clusterid", "nclusterid", "cluster_ctaid", "cluster_nctaid"], U32, 90, 7.8)
    },
    Special { least_bits: 16, ..scalars(&["gridid"], U64, 10, 1.0) },
    scalars(&["clock"], U32, 10, 1.0),
    scalars(&["laneid", "warpid", "smid", "pm0", "pm1", "pm2", "pm3"], U32, 10, 1.3),
    scalars(&["nwarpid", "nsmid"], U32, 20, 2.0),
    scalars(&["lanemask_eq", "lanemask_le", "lanemask_lt", "lanemask_ge", "lanemask_gt"], U32, 20, 2.0),
    scalars(&["clock64"], U64, 20, 2.0),
    scalars(&["envreg"], U32, 10, 2.1),
    scalars(&["pm4", "pm5", "pm6", "pm7"], U32, 20, 3.0),
    scalars(&["globaltimer"], U64, 30, 3.1),
    scalars(&["globaltimer_lo", "globaltimer_hi"], U32, 30, 3.1),
    scalars(&["pm0_64", "pm1_64", "pm2_64", "pm3_64", "pm4_64", "pm5_64", "pm6_64", "pm7_64"], U64, 50, 4.0),
    scalars(&["total_smem_size", "dynamic_smem_size"], U32, 20, 4.1),
    scalars(&["clock_hi"], U32, 20, 5.0),
    scalars(
        &["reserved_smem_offset_begin", "reserved_smem_offset_end", "reserved_smem_offset_cap"],
        U32,
        80,
        7.6,
    ),
    scalars(&["reserved_smem_offset_0", "reserved_smem_offset_1"], U32, 80, 7.6),
    scalars(&["cluster_ctarank", "cluster_nctarank"], U32, 90, 7.8),
    scalars(&["is_explicit_cluster"], Pred, 90, 7.8),
    scalars(&["current_graph_exec"], U64, 50, 8.0),
    scalars(&["aggr_smem_size"], U32, 90, 8.1),
];

/// The register with this name, which has no `%` and no number.
pub(crate) fn named(name: &str) -> Option<(&'static str, &'static Special)> {
    SPECIALS.iter().find_map(|special| Some((*special.names.iter().find(|&&known| known == name)?, special)))
}

/// The register that a name in the text stands for, with its number if it is one of `%envreg0` to `%envreg31`.
pub(crate) fn find(name: &str) -> Option<(&'static str, &'static Special, u8)> {
    let (name, number) = match name.strip_prefix("%envreg") {
        Some(number) => ("envreg", number.parse().ok().filter(|&number| number < 32)?),
        None => (name.strip_prefix('%')?, 0),
    };
    named(name).map(|(name, special)| (name, special, number))
}
