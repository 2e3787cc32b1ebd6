//! Recognising how an address is computed.

use std::ops::RangeInclusive;

use anywarp_ir::{BinOp, Convert, Op, Var};

use super::Analysis;

/// How many operations deep [`Analysis::advance`] looks.
const DEPTH: u32 = 8;

/// An address of the form `array + scale * index + offset`.
#[derive(Clone, Copy)]
pub(crate) struct Subscript {
    /// Where among the kernel's arguments the array's address is.
    pub(crate) array: u32,
    pub(crate) index: Var,
    pub(crate) scale: u64,
    pub(crate) offset: u64,
}

impl Analysis {
    fn operation(&self, var: Var) -> Option<(Op, &[Var])> {
        self.node(var).map(|node| (node.op, &node.args[..]))
    }

    /// A value as another plus a constant.
    pub(crate) fn peel(&self, mut var: Var) -> (Var, u64) {
        let mut offset = 0u64;
        while let Some((Op::Binary(BinOp::Add), &[a, b])) = self.operation(var)
            && let Some(constant) = self.function.constant(b)
        {
            (var, offset) = (a, offset.wrapping_add(constant));
        }
        (var, offset)
    }

    /// A value as another times a constant.
    pub(crate) fn factor(&self, var: Var) -> Option<(Var, u64)> {
        match self.operation(var)? {
            (Op::Binary(BinOp::Mul), &[a, b]) => Some((a, self.function.constant(b)?)),
            (Op::Binary(BinOp::Shl), &[a, b]) => {
                Some((a, 1 << self.function.constant(b).filter(|&n| n < 64)?))
            }
            _ => None,
        }
    }

    pub(crate) fn subscript(&self, address: Var) -> Option<Subscript> {
        let (sum, offset) = self.peel(address);
        let (Op::Binary(BinOp::Add), &[a, b]) = self.operation(sum)? else { return None };
        [(a, b), (b, a)].into_iter().find_map(|(array, product)| {
            let (index, scale) = self.factor(product).unwrap_or((product, 1));
            let Op::Param(array) = self.operation(array)?.0 else { return None };
            Some(Subscript { array, index, scale, offset })
        })
    }

    /// How much a value grows in each iteration of a loop, if that is a constant, and if nothing wraps.
    pub(crate) fn advance(&self, var: Var, body: &RangeInclusive<usize>) -> Option<i64> {
        self.advance_within(var, body, DEPTH)
    }

    fn advance_within(&self, var: Var, body: &RangeInclusive<usize>, depth: u32) -> Option<i64> {
        if self.function.constant(var).is_some() || !body.contains(&self.definitions[var.index()].0) {
            return Some(0);
        }
        let of = |var| self.advance_within(var, body, depth.checked_sub(1)?);
        if let Some((other, factor)) = self.factor(var) {
            return of(other)?.checked_mul(self.function.ty(var).signed(factor));
        }
        match self.operation(var) {
            Some((Op::Binary(BinOp::Add), &[a, b])) => of(a)?.checked_add(of(b)?),
            Some((Op::Convert(Convert::SExt | Convert::ZExt), &[a])) => of(a),
            Some(_) => None,
            None => {
                let again = self.function.transfers(*body.end()).find(|&(_, phi, _)| phi == var)?;
                let (root, step) = self.peel(again.2);
                (root == var).then(|| self.function.ty(var).signed(step))
            }
        }
    }
}
