//! The arithmetic primitives over a warp. Each is chosen once, outside its loop over the lanes.

use anywarp_ir::{BinOp, Inst, IntCmp, Kernel, Op};

use crate::registers::Registers;

/// Runs `$body` with `$name` as a constant for each listed variant, and as a variable for the rest.
macro_rules! specialise {
    ($name:ident: $kind:ident { $($variant:ident),+ } => $body:expr) => {
        match $name {
            $($kind::$variant => {
                let $name = $kind::$variant;
                $body
            })+
            _ => $body,
        }
    };
}

/// Runs `inst` if it is arithmetic, and says whether it was.
#[inline]
pub(crate) fn run(kernel: &Kernel, inst: &Inst, registers: &Registers, mask: u32) -> bool {
    let (&[out], Some(&first), Some(&last)) = (&inst.outs[..], inst.args.first(), inst.args.last()) else {
        return false;
    };
    let (from, to) = (kernel.ty(last), kernel.ty(out));
    let (a, b, c) =
        (registers.get(first), registers.get(inst.args[inst.args.len() / 2]), registers.get(last));
    match inst.op {
        Op::Copy => registers.write(out, mask, |l| a[l].get()),
        Op::Unary(op) => registers.write(out, mask, |l| op.apply(to, a[l].get())),
        Op::Binary(op) => {
            specialise!(op: BinOp { Add, Sub, Mul, And, Or, Xor, Shl, ShrU, FAdd, FSub, FMul } => {
                registers.write(out, mask, |l| op.apply(to, a[l].get(), b[l].get()));
            })
        }
        Op::Fma => registers.write(out, mask, |l| Op::fma(to, a[l].get(), b[l].get(), c[l].get())),
        Op::IntCmp(cmp) => specialise!(cmp: IntCmp { Eq, Ne, LtS, LtU, LeS } => {
            registers.write(out, mask, |l| cmp.holds(from, a[l].get(), b[l].get()).into());
        }),
        Op::FloatCmp(cmp) => registers.write(out, mask, |l| cmp.holds(from, a[l].get(), b[l].get()).into()),
        Op::Select => registers.write(out, mask, |l| if a[l].get() != 0 { b[l].get() } else { c[l].get() }),
        Op::Convert(convert) => registers.write(out, mask, |l| convert.apply(from, to, a[l].get())),
        _ => return false,
    }
    true
}
