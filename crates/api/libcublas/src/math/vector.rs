//! Level 1: maps and reductions of vectors.

use std::ops::Range;
use std::sync::OnceLock;

use anywarp_library::Access::{Read, ReadWrite, Write};
use anywarp_library::Running;

use super::{Done, add_scaled, hypot, length, piece, sum};
use crate::memory::{Kind, Number, Operand, Scalar, Value};

const PART: usize = 8192;

/// What `part` gives for each part of `x`, in order.
fn parts<R: Send + Sync>(
    device: &Running<'_>,
    x: Operand,
    part: &(dyn Fn(Range<usize>) -> R + Sync),
) -> Vec<R> {
    let results = Vec::from_iter((0..x.shape.rows.div_ceil(PART)).map(|_| OnceLock::new()));
    device.parallel(results.len(), |i| _ = results[i].set(part(piece(i, PART, x.shape.rows))));
    results.into_iter().filter_map(OnceLock::into_inner).collect()
}

pub(crate) fn scal<T: Number>(device: &Running<'_>, alpha: Scalar, x: Operand) -> Done {
    let (alpha, view) = (alpha.get::<T>(device)?, x.one(device, ReadWrite)?);
    parts(device, x, &|rows| {
        let mut values = view.part::<T>(rows.clone(), 0);
        values.iter_mut().for_each(|it| *it = alpha.times(*it));
        view.store(rows.start, 0, &values);
    });
    Ok(())
}

pub(crate) fn axpy<T: Number>(device: &Running<'_>, alpha: Scalar, x: Operand, y: Operand) -> Done {
    let alpha = alpha.get::<T>(device)?;
    if !alpha.is_zero() {
        let (from, to) = (x.one(device, Read)?, y.one(device, ReadWrite)?);
        parts(device, x, &|rows| {
            let mut values = to.part(rows.clone(), 0);
            add_scaled(&mut values, alpha, &from.part(rows.clone(), 0));
            to.store(rows.start, 0, &values);
        });
    }
    Ok(())
}

pub(crate) fn copy<T: Number>(device: &Running<'_>, x: Operand, y: Operand) -> Done {
    let (from, to) = (x.one(device, Read)?, y.one(device, Write)?);
    parts(device, x, &|rows| to.store(rows.start, 0, &from.part::<T>(rows, 0)));
    Ok(())
}

/// Multiplies each pair of an `x` and a `y` by a matrix, given row by row. With none, it swaps them.
pub(crate) fn mix<T: Number>(
    device: &Running<'_>,
    matrix: Option<[Value; 4]>,
    x: Operand,
    y: Operand,
) -> Done {
    let views = [x.one(device, ReadWrite)?, y.one(device, ReadWrite)?];
    parts(device, x, &|rows| {
        let [mut x, mut y] = views.map(|view| view.part::<T>(rows.clone(), 0));
        if let Some([a, b, c, d]) = matrix.map(|it| it.map(T::of)) {
            for (x, y) in x.iter_mut().zip(&mut y) {
                (*x, *y) = (a.times(*x) + b.times(*y), c.times(*x) + d.times(*y));
            }
        } else {
            std::mem::swap(&mut x, &mut y);
        }
        views[0].store(rows.start, 0, &x);
        views[1].store(rows.start, 0, &y);
    });
    Ok(())
}

fn total<T: Number>(parts: &[T]) -> Value {
    sum(parts, parts, |it, _| it).value()
}

pub(crate) fn dot<T: Number>(device: &Running<'_>, x: Operand, y: Operand) -> Done<Value> {
    let (left, right) = (x.one(device, Read)?, y.one(device, Read)?);
    Ok(total(&parts(device, x, &|rows| super::dot::<T>(&left.part(rows.clone(), 0), &right.part(rows, 0)))))
}

pub(crate) fn asum<T: Number>(device: &Running<'_>, x: Operand) -> Done<Value> {
    let view = x.one(device, Read)?;
    Ok(total(&parts(device, x, &|rows| {
        let values = view.part::<T>(rows, 0);
        sum(&values, &values, |it, _| T::real(it.size()))
    })))
}

pub(crate) fn nrm2<T: Number>(device: &Running<'_>, x: Operand) -> Done<Value> {
    let view = x.one(device, Read)?;
    let lengths = parts(device, x, &|rows| match view.part::<T>(rows, 0) {
        values if values.iter().any(|it| it.is_infinite()) => f64::INFINITY,
        values => length(&values),
    });
    // A GPU takes subnormal numbers for zero.
    let least = if T::KIND.real() == Kind::F32 { f32::MIN_POSITIVE.into() } else { f64::MIN_POSITIVE };
    let length = lengths.into_iter().fold(0.0, hypot);
    Ok(if length < least { 0.0 } else { length }.into())
}

/// The place, from 1, of the first element whose size times `sign` is greatest. NaNs are passed over.
pub(crate) fn extreme<T: Number>(device: &Running<'_>, x: Operand, sign: f64) -> Done<Value> {
    let better = |best: (usize, f64), next: (usize, f64)| if next.1 > best.1 { next } else { best };
    let view = x.one(device, Read)?;
    let bests = parts(device, x, &|rows| {
        let sizes = view.part::<T>(rows.clone(), 0).into_iter().map(|it| it.size() * sign);
        rows.zip(sizes).filter(|it| !it.1.is_nan()).reduce(better)
    });
    let first = x.shape.rows.min(1);
    Ok((bests.into_iter().flatten().reduce(better).map_or(first, |best| best.0 + 1) as f64).into())
}
