//! Atomic operations and reductions.

use anywarp_ir::builtins::WIDE;
use anywarp_ir::{Access, AtomicOp, BinOp, Op, Order, Scope, Space, Ty};
use anywarp_ptx::isa::Modifier::*;
use anywarp_ptx::syntax::Type::{self, B128, Bf16, F16};

use crate::format::scalar;
use crate::memory::{
    generic, is_in, locate, take_cache_hints, take_length, take_order, take_scope, take_space,
};
use crate::{Lowered, Step, Value, pure, unknown_form};

pub(crate) fn take_operation(step: &Step<'_>, ty: Type) -> Lowered<AtomicOp> {
    use AtomicOp::{Apply, Binary};
    step.take(Noftz);
    let by_sign = |unsigned, signed| Binary(if ty.is_signed() { signed } else { unsigned });
    Ok(match (step.require(&[Add, Min, Max, Inc, Dec, And, Or, Xor, Exch, Cas])?, scalar(ty)) {
        (Add, F16) => Apply(&pure::ADD_F16),
        (Min, F16) => Apply(&pure::MIN_F16),
        (Max, F16) => Apply(&pure::MAX_F16),
        (Add, Bf16) => Apply(&pure::ADD_BF16),
        (Min, Bf16) => Apply(&pure::MIN_BF16),
        (Max, Bf16) => Apply(&pure::MAX_BF16),
        (Add, _) => Binary(if ty.is_float() { BinOp::FAdd } else { BinOp::Add }),
        (Min, _) => by_sign(BinOp::MinU, BinOp::MinS),
        (Max, _) => by_sign(BinOp::MaxU, BinOp::MaxS),
        (Inc, _) => Apply(&pure::INCREMENT),
        (Dec, _) => Apply(&pure::DECREMENT),
        (And, _) => Binary(BinOp::And),
        (Or, _) => Binary(BinOp::Or),
        (Xor, _) => Binary(BinOp::Xor),
        (Exch, _) => AtomicOp::Exchange,
        _ => AtomicOp::Cas,
    })
}

/// Updates one element, and returns what it held.
pub(crate) fn update<'a>(
    op: AtomicOp,
    access: Access,
    address: Value<'a>,
    operands: &[Value<'a>],
) -> Value<'a> {
    let (code, ty) = (address.code, operands[0].ty);
    let run = |op| code.value(Op::Atomic(op, access), ty, &[&[address], operands].concat());
    // A GPU's f32 addition flushes subnormals in global memory, and keeps them in shared memory.
    let flushing = AtomicOp::Apply(&pure::ADD_FLUSHED);
    match access.space {
        _ if op != AtomicOp::Binary(BinOp::FAdd) || ty != Ty::B32 => run(op),
        Space::Global => run(flushing),
        Space::Generic => {
            let (old, is_shared) = (code.variable(ty), is_in(address, Space::Shared));
            code.when(is_shared, || code.set(old, run(op)));
            code.when(!is_shared, || code.set(old, run(flushing)));
            code.get(old)
        }
        _ => run(op),
    }
}

pub(crate) fn atomic(step: &Step<'_>) -> Lowered {
    let ty = step.ty();
    let op = take_operation(step, ty)?;
    take_cache_hints(step);
    let (order, scope) =
        (take_order(step).unwrap_or(Order::Relaxed), take_scope(step).unwrap_or(Scope::Device));
    let first = usize::from(step.instruction.form.has_result);
    let (space, address) = locate(step, step.operand(first)?, take_space(step))?;
    let mut operands = step.read_all(step.operand(first + 1)?, ty)?;
    let length = take_length(step);
    if op == AtomicOp::Cas {
        operands.extend(step.read_all(step.operand(first + 2)?, ty)?);
    }
    if !matches!(space, Space::Global | Space::Generic | Space::Shared) {
        return unknown_form();
    }
    let old = if ty == B128 {
        wide(generic((space, address)), &operands, scope)
    } else {
        let addresses = (0..).map(|index: u64| address + index * u64::from(ty.bytes()));
        let each = operands.chunks(operands.len() / length).zip(addresses);
        each.map(|(operands, address)| update(op, Access { space, order, scope }, address, operands))
            .collect()
    };
    if first == 1 { step.write_all(step.operand(0)?, &old, ty) } else { Ok(()) }
}

/// A 128-bit load, exchange or compare-and-swap at a generic address, for zero, two or four `operands`.
pub(crate) fn wide<'a>(address: Value<'a>, operands: &[Value<'a>], scope: Scope) -> Vec<Value<'a>> {
    let old = address.code.values(Op::Call(&WIDE), Ty::B64, 2, &[&[address], operands].concat());
    // A fence also marks a loop around this as one that may be waiting.
    address.code.effect(Op::Fence(Order::AcqRel, scope), &[]);
    old
}
