//! Batches of small LU and QR factorisations, and what is solved with them. Each member is one part.

use anywarp_library::Access::{Read, ReadWrite, Write};
use anywarp_library::Running;

use super::columns::{self, Form};
use super::{Done, add_scaled, hypot, length, modulus, sum, triangular};
use crate::memory::{Number, Operand, View, Views};

/// Swaps row `j` with the row that pivot `j` names, for each `j` in turn or in reverse.
fn permute<T>(columns: &mut [T], pivots: &[usize], reverse: bool) {
    let n = pivots.len();
    for column in columns.chunks_mut(n.max(1)) {
        (0..n).map(|j| if reverse { n - 1 - j } else { j }).for_each(|j| column.swap(j, pivots[j]));
    }
}

/// Factors `a`, and gives the pivots and the place from 1 of a zero one. As on a GPU, that ends the work.
fn lu<T: Number>(a: &mut [T], n: usize, pivoting: bool) -> (Vec<usize>, usize) {
    let mut pivots = Vec::from_iter(0..n);
    for j in 0..n {
        let size = |i: usize| modulus(a[i + j * n].value());
        let pivot =
            (j..n).filter(|_| pivoting).fold(j, |best, i| if size(i) > size(best) { i } else { best });
        if a[pivot + j * n].is_zero() {
            return (pivots, j + 1);
        }
        pivots[j] = pivot;
        a.chunks_mut(n).for_each(|column| column.swap(j, pivot));
        let (column, rest) = a[j * n..].split_at_mut(n);
        let divisor = column[j];
        column[j + 1..].iter_mut().for_each(|it| *it = it.over(divisor));
        for other in rest.chunks_mut(n) {
            let factor = -other[j];
            add_scaled(&mut other[j + 1..], factor, &column[j + 1..]);
        }
    }
    (pivots, 0)
}

/// Divides the columns of `b` by the matrix whose factors are in `a`, or by its transpose.
fn divide<T: Number>(a: View<'_>, pivots: &[usize], transposed: bool, b: &mut [T]) {
    let (n, a) = (a.shape().rows, if transposed { a.transposed() } else { a });
    if !transposed {
        permute(b, pivots, false);
    }
    for triangle in [a.triangle(false, !transposed), a.triangle(true, transposed)] {
        triangular::in_place::<T>(true, triangle, View::of(b, n, b.len() / n));
    }
    if transposed {
        permute(b, pivots, true);
    }
}

fn inverse<T: Number>(a: View<'_>, pivots: &[usize]) -> Vec<T> {
    let n = a.shape().rows;
    let mut b = Vec::from_iter((0..n * n).map(|i| if i % (n + 1) == 0 { T::one() } else { T::zero() }));
    divide(a, pivots, false, &mut b);
    b
}

/// The place from 1 of the first zero on the diagonal, or 0.
fn singular<T: Number>(a: View<'_>) -> f64 {
    (0..a.shape().cols).position(|j| a.part::<T>(j..j + 1, j)[0].is_zero()).map_or(0, |j| j + 1) as f64
}

/// Each member's pivots, from 0. One that names no row faults, as its access would on a GPU.
fn read_pivots(device: &Running<'_>, pivots: Option<Operand>, count: usize) -> Done<Vec<Vec<usize>>> {
    let Some(operand) = pivots else { return Ok(vec![Vec::new(); count]) };
    let (views, n) = (operand.open(device, Read)?, operand.shape.rows as f64);
    let rows = Vec::from_iter((0..count).map(|member| views.get(member).to_vec::<f64>()));
    if rows.iter().flatten().any(|row| !(1.0..=n).contains(row)) {
        Operand::new("a row outside the matrix, named by a pivot", 0, operand.kind, 1).open(device, Read)?;
    }
    Ok(rows.iter().map(|rows| rows.iter().map(|&row| row as usize - 1).collect()).collect())
}

fn outputs<'a>(device: &'a Running<'_>, operand: Option<Operand>) -> Done<Option<Views<'a>>> {
    operand.map(|it| it.open(device, Write)).transpose()
}

pub(crate) fn getrf<T: Number>(
    device: &Running<'_>,
    a: Operand,
    pivots: Option<Operand>,
    info: Operand,
) -> Done {
    let (matrices, pivots, info) =
        (a.open(device, ReadWrite)?, outputs(device, pivots)?, info.open(device, Write)?);
    device.parallel(a.count, |member| {
        let mut values = matrices.get(member).to_vec::<T>();
        let (rows, zero) = lu(&mut values, a.shape.rows, pivots.is_some());
        matrices.get(member).set(&values);
        info.get(member).set(&[zero as f64]);
        if let Some(pivots) = &pivots {
            pivots.get(member).set(&Vec::from_iter(rows.iter().map(|&row| row as f64 + 1.0)));
        }
    });
    Ok(())
}

pub(crate) fn getrs<T: Number>(
    device: &Running<'_>,
    transposed: bool,
    pivots: Option<Operand>,
    [a, b]: [Operand; 2],
) -> Done {
    let (factors, sides) = (a.open(device, Read)?, b.open(device, ReadWrite)?);
    let pivots = read_pivots(device, pivots, a.count)?;
    device.parallel(a.count, |member| {
        let mut values = sides.get(member).to_vec::<T>();
        divide(factors.get(member), &pivots[member], transposed, &mut values);
        sides.get(member).set(&values);
    });
    Ok(())
}

pub(crate) fn getri<T: Number>(
    device: &Running<'_>,
    pivots: Option<Operand>,
    [a, c, info]: [Operand; 3],
) -> Done {
    let (factors, pivots) = (a.open(device, Read)?, read_pivots(device, pivots, a.count)?);
    let (results, info) = (c.open(device, Write)?, info.open(device, Write)?);
    device.parallel(a.count, |member| {
        info.get(member).set(&[singular::<T>(factors.get(member))]);
        results.get(member).set(&inverse::<T>(factors.get(member), &pivots[member]));
    });
    Ok(())
}

pub(crate) fn matinv<T: Number>(device: &Running<'_>, [a, c, info]: [Operand; 3]) -> Done {
    let (matrices, results, info) =
        (a.open(device, Read)?, c.open(device, Write)?, info.open(device, Write)?);
    device.parallel(a.count, |member| {
        let (mut values, n) = (matrices.get(member).to_vec::<T>(), a.shape.rows);
        let (pivots, zero) = lu(&mut values, n, true);
        info.get(member).set(&[zero as f64]);
        results.get(member).set(&inverse::<T>(View::of(&mut values, n, n), &pivots));
    });
    Ok(())
}

/// Leaves `R` and the Householder vectors in the first `n` columns of `a`, and reflects any more. Gives the scales.
fn qr<T: Number>(a: &mut [T], m: usize, n: usize) -> Vec<T> {
    let reflect = |j: usize| {
        let (column, rest) = a[j * m..].split_at_mut(m);
        let (head, tail) = column[j..].split_first_mut().expect("the column reaches the diagonal");
        if length(tail) == 0.0 && head.value().im == 0.0 {
            return T::zero();
        }
        let beta = T::real(-hypot(modulus(head.value()), length(tail)).copysign(head.value().re));
        let (tau, divisor) = ((beta - *head).over(beta), *head - beta);
        tail.iter_mut().for_each(|it| *it = it.over(divisor));
        *head = beta;
        for other in rest.chunks_mut(m) {
            let factor = -tau.conj() * (other[j] + sum(tail, &other[j + 1..], |v, it| v.conj() * it));
            other[j] += factor;
            add_scaled(&mut other[j + 1..], factor, tail);
        }
        tau
    };
    (0..m.min(n)).map(reflect).collect()
}

pub(crate) fn geqrf<T: Number>(device: &Running<'_>, a: Operand, tau: Operand) -> Done {
    let (matrices, tau) = (a.open(device, ReadWrite)?, tau.open(device, Write)?);
    device.parallel(a.count, |member| {
        let mut values = matrices.get(member).to_vec::<T>();
        tau.get(member).set(&qr(&mut values, a.shape.rows, a.shape.cols));
        matrices.get(member).set(&values);
    });
    Ok(())
}

pub(crate) fn gels<T: Number>(device: &Running<'_>, [a, c]: [Operand; 2], info: Option<Operand>) -> Done {
    let (matrices, sides, info) =
        (a.open(device, ReadWrite)?, c.open(device, ReadWrite)?, outputs(device, info)?);
    let (m, n) = (a.shape.rows, a.shape.cols);
    device.parallel(a.count, |member| {
        let mut values = [matrices.get(member).to_vec::<T>(), sides.get(member).to_vec()].concat();
        qr(&mut values, m, n);
        let (factors, solutions) = values.split_at_mut(m * n);
        matrices.get(member).set(factors);
        let r = View::of(factors, m, n).block(0..n, 0..n).triangle(true, false);
        solutions.chunks_mut(m).for_each(|x| columns::solve(r, Form::Plain, &mut x[..n]));
        sides.get(member).set(solutions);
        info.as_ref().inspect(|info| info.get(member).set(&[singular::<T>(r)]));
    });
    Ok(())
}
