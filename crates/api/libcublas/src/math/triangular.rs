//! Multiplying and dividing a matrix by a triangle.

use anywarp_library::Access::{Read, Write};
use anywarp_library::Running;

use super::columns::{self, Form};
use super::product::Update;
use super::tile::{self, Precision};
use super::{Done, elementwise, piece};
use crate::memory::{Batch, Number, Operand, Scalar, View};

/// How many columns of the result are one part.
const WIDTH: usize = 96;
/// A larger triangle is halved, so that most of the work is products of whole matrices.
const SMALL: usize = 32;

/// `c = alpha a b`, or with `inverse`, `c = alpha b / a`, where `a` is on the left. `c` may be `b`.
pub(crate) fn run<T: Number>(
    device: &Running<'_>,
    inverse: bool,
    alpha: Scalar,
    [a, b, c]: [Operand; 3],
) -> Done {
    let (alpha, m, n) = (alpha.get::<T>(device)?, c.shape.rows, c.shape.cols);
    // Only the batched routine of a GPU leaves its inputs unread.
    if alpha.is_zero() && matches!(c.batch, Batch::Pointers) {
        return elementwise::add::<T>(device, &[], c);
    }
    let (a, b) = (a.open(device, Read)?, b.open(device, Read)?);
    let (results, across) = (c.open(device, Write)?, n.div_ceil(WIDTH));
    device.parallel(across * c.count, |part| {
        let (member, cols) = (part / across, piece(part % across, WIDTH, n));
        let mut values = b.get(member).block(0..m, cols.clone()).to_vec::<T>();
        values.iter_mut().for_each(|it| *it = alpha.times(*it));
        in_place::<T>(inverse, a.get(member), View::of(&mut values, m, cols.len()));
        results.get(member).block(0..m, cols).set(&values);
    });
    Ok(())
}

pub(crate) fn in_place<T: Number>(inverse: bool, a: View<'_>, b: View<'_>) {
    let (m, n) = (b.shape().rows, b.shape().cols);
    if m <= SMALL {
        for j in 0..n {
            let mut x = b.part::<T>(0..m, j);
            if inverse {
                columns::solve(a, Form::Plain, &mut x);
            } else {
                x = columns::apply(a, Form::Plain, &x);
            }
            b.store(0, j, &x);
        }
        return;
    }
    // The `free` rows of the result depend on those of `b` alone, and the `bound` ones on all.
    let (free, bound) = if a.shape().is_upper() { (m / 2..m, 0..m / 2) } else { (0..m / 2, m / 2..m) };
    let [first, last] = if inverse { [&free, &bound] } else { [&bound, &free] };
    in_place::<T>(inverse, a.block(first.clone(), first.clone()), b.block(first.clone(), 0..n));
    let mut sums =
        tile::multiply(a.block(bound.clone(), free.clone()), b.block(free.clone(), 0..n), Precision::Full);
    let update =
        Update { alpha: if inverse { -T::one() } else { T::one() }, beta: T::one(), form: Form::Plain };
    sums.chunks_mut(bound.len()).enumerate().for_each(|(j, sums)| update.finish(b, bound.start, j, sums));
    in_place::<T>(inverse, a.block(last.clone(), last.clone()), b.block(last.clone(), 0..n));
}
