//! Special registers.

use anywarp_ir::builtins::{CLOCK, GLOBAL_TIMER};
use anywarp_ir::{Axis, Barrier, BinOp, Op, Space, Special, Ty, WARP};
use anywarp_ptx::syntax::Operand;

use crate::context::Context;
use crate::value::Value;
use crate::writer::Writer;
use crate::{Lowered, refuse};

/// The bytes of shared memory that a GPU sets aside, of which cooperative groups use some as scratch space.
/// They exist here only in kernels that ask where they are.
pub(crate) const RESERVED_SHARED: u32 = 1024;
const SCRATCH: u32 = 64;
/// The scratch space starts with barrier counters, which must be zero when a block starts.
const SCRATCH_COUNTERS: u32 = 32;

const WARPS_PER_MULTIPROCESSOR: u32 = 64;
/// Shared memory is given to a block in units of this many bytes.
const SHARED_UNIT: u64 = 128;

pub(crate) fn is_reserved_shared(operand: &Operand) -> bool {
    matches!(operand, Operand::Special(name, _) if name.starts_with("reserved_smem"))
}

pub(crate) fn clear_reserved_shared(context: &Context<'_>) {
    let code = context.code;
    if context.plan.reserved_shared > 0 {
        code.when(position(code, Special::Thread, Special::BlockSize).equals(0), || {
            for offset in (SCRATCH..SCRATCH + SCRATCH_COUNTERS).step_by(4) {
                code.store(Space::Shared, code.word(offset), code.word(0));
            }
        });
        code.effect(Op::Barrier(Barrier::Sync, None), &[code.word(0), code.word(0)]);
    }
}

fn linear<'a>(code: &'a Writer, index: impl Fn(Axis) -> Value<'a>, size: fn(Axis) -> Special) -> Value<'a> {
    (index(Axis::Z) * code.special(size(Axis::Y)) + index(Axis::Y)) * code.special(size(Axis::X))
        + index(Axis::X)
}

/// An index in three dimensions as one number, counting along x first.
pub(crate) fn position(code: &Writer, index: fn(Axis) -> Special, size: fn(Axis) -> Special) -> Value<'_> {
    linear(code, |axis| code.special(index(axis)), size)
}

pub(crate) fn volume(code: &Writer, size: fn(Axis) -> Special) -> Value<'_> {
    Axis::ALL.iter().fold(code.word(1), |product, &axis| product * code.special(size(axis)))
}

/// Divides a position or size in the grid by the cluster's size.
fn by_cluster(code: &Writer, op: BinOp, blocks: fn(Axis) -> Special, axis: Axis) -> Value<'_> {
    code.special(blocks(axis)).binary(op, code.special(Special::ClusterSize(axis)))
}

pub(crate) fn cluster_rank(code: &Writer) -> Value<'_> {
    linear(code, |axis| by_cluster(code, BinOp::RemU, Special::Block, axis), Special::ClusterSize)
}

fn vector<'a>(code: &'a Writer, name: &str, axis: Axis) -> Option<Value<'a>> {
    Some(match name {
        "tid" => code.special(Special::Thread(axis)),
        "ntid" => code.special(Special::BlockSize(axis)),
        "ctaid" => code.special(Special::Block(axis)),
        "nctaid" => code.special(Special::GridSize(axis)),
        "cluster_nctaid" => code.special(Special::ClusterSize(axis)),
        "cluster_ctaid" => by_cluster(code, BinOp::RemU, Special::Block, axis),
        "clusterid" => by_cluster(code, BinOp::DivU, Special::Block, axis),
        "nclusterid" => by_cluster(code, BinOp::DivU, Special::GridSize, axis),
        _ => return None,
    })
}

pub(crate) fn register<'a>(context: &Context<'a>, name: &str, index: u8) -> Lowered<Value<'a>> {
    let (code, plan) = (context.code, context.plan);
    if let Some(value) = vector(code, name, Axis::ALL[usize::from(index) % 3]) {
        return Ok(if index == 3 { code.word(0) } else { value });
    }
    let lane_bit = || code.word(1) << code.special(Special::Lane);
    let time = |helper| code.value(Op::Call(helper), Ty::B64, &[]);
    Ok(match (name, index) {
        ("laneid", _) => code.special(Special::Lane),
        ("warpid", _) => position(code, Special::Thread, Special::BlockSize) >> u64::from(WARP.ilog2()),
        ("nwarpid", _) => code.word(WARPS_PER_MULTIPROCESSOR),
        ("smid", _) => position(code, Special::Block, Special::GridSize)
            .binary(BinOp::RemU, code.special(Special::Multiprocessors)),
        ("nsmid", _) => code.special(Special::Multiprocessors),
        ("gridid", _) => code.special(Special::GridId),
        ("is_explicit_cluster", _) => code.special(Special::ExplicitCluster),
        ("cluster_ctarank", _) => cluster_rank(code),
        ("cluster_nctarank", _) => volume(code, Special::ClusterSize),
        ("lanemask_eq", _) => lane_bit(),
        ("lanemask_lt", _) => lane_bit() - 1,
        ("lanemask_le", _) => (lane_bit() << 1) - 1,
        ("lanemask_ge", _) => !(lane_bit() - 1),
        ("lanemask_gt", _) => !((lane_bit() << 1) - 1),
        ("clock" | "clock64", _) => time(&CLOCK),
        ("clock_hi", _) => time(&CLOCK) >> 32,
        ("globaltimer" | "globaltimer_lo", _) => time(&GLOBAL_TIMER),
        ("globaltimer_hi", _) => time(&GLOBAL_TIMER) >> 32,
        ("envreg", 1) => code.special(Special::GridWorkspace) >> 32,
        ("envreg", 2) => code.special(Special::GridWorkspace).to(Ty::B32),
        ("envreg" | "current_graph_exec" | "reserved_smem_offset_begin" | "reserved_smem_offset_0", _) => {
            code.word(0)
        }
        ("reserved_smem_offset_1", _) => code.word(SCRATCH),
        ("reserved_smem_offset_end" | "reserved_smem_offset_cap", _) => code.word(RESERVED_SHARED),
        ("dynamic_smem_size", _) => code.special(Special::DynamicShared),
        ("total_smem_size" | "aggr_smem_size", _) => {
            let own =
                code.special(Special::DynamicShared) + u64::from(plan.shared_size - plan.reserved_shared);
            let reserved = if name == "aggr_smem_size" { RESERVED_SHARED } else { 0 };
            ((own + (SHARED_UNIT - 1)) & !(SHARED_UNIT - 1)) + u64::from(reserved)
        }
        _ => return refuse(format!("`%{name}` counts events in a GPU's hardware")),
    })
}
