//! Level 2: a matrix in any storage and a vector, one column at a time.

use std::ops::Range;

use anywarp_library::Access::{Read, ReadWrite};
use anywarp_library::Running;

use super::product::Update;
use super::{Done, add_scaled, dot, piece, updating};
use crate::memory::{Number, Operand, Scalar, View};

/// The matrix that a stored one stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Form {
    Plain,
    Transposed,
    Symmetric,
    Hermitian,
}

impl Form {
    /// What an element is when seen from across the diagonal.
    pub(crate) fn mirror<T: Number>(self, element: T) -> T {
        if self == Self::Hermitian { element.conj() } else { element }
    }

    /// Drops the imaginary part of a Hermitian matrix's diagonal, where `values` are column `j` from row `i` on.
    pub(crate) fn settle<T: Number>(self, i: usize, j: usize, values: &mut [T]) {
        if let (Self::Hermitian, Some(diagonal)) = (self, values.get_mut(j.wrapping_sub(i))) {
            *diagonal = T::real(diagonal.value().re);
        }
    }
}

/// Calls `visit` with the index, the used rows and the elements of each of these columns.
fn each<T: Number>(
    a: View<'_>,
    columns: impl Iterator<Item = usize>,
    mut visit: impl FnMut(usize, Range<usize>, &mut [T]),
) {
    let mut column = Vec::new();
    for j in columns {
        let rows = a.shape().column(j);
        column.resize(rows.len(), T::zero());
        a.load(rows.start, j, &mut column);
        visit(j, rows, &mut column);
    }
}

/// The product of `a` and `x`.
pub(crate) fn apply<T: Number>(a: View<'_>, form: Form, x: &[T]) -> Vec<T> {
    let shape = a.shape();
    let length = if form == Form::Transposed { shape.cols } else { shape.rows };
    let mut y = if shape.is_unit() { x.to_vec() } else { vec![T::zero(); length] };
    each(a, 0..shape.cols, |j, rows, column| {
        if form != Form::Transposed {
            form.settle(rows.start, j, column);
            add_scaled(&mut y[rows.clone()], x[j], column);
        }
        if let Form::Symmetric | Form::Hermitian = form {
            column[j - rows.start] = T::zero();
            column.iter_mut().for_each(|it| *it = form.mirror(*it));
        }
        if form != Form::Plain {
            y[j] += dot(column, &x[rows]);
        }
    });
    y
}

/// Divides `x` by the triangle `a`, which is plain or transposed.
pub(crate) fn solve<T: Number>(a: View<'_>, form: Form, x: &mut [T]) {
    let (shape, n) = (a.shape(), x.len());
    let backwards = shape.is_upper() == (form == Form::Plain);
    each(a, (0..n).map(|j| if backwards { n - 1 - j } else { j }), |j, rows, column: &mut [T]| {
        let others = if shape.is_upper() { rows.start..j } else { j + 1..rows.end };
        let divided = |it: T| if shape.is_unit() { it } else { it.over(column[j - rows.start]) };
        let rest = &column[others.start - rows.start..][..others.len()];
        if form == Form::Plain {
            x[j] = divided(x[j]);
            let factor = -x[j];
            add_scaled(&mut x[others], factor, rest);
        } else {
            x[j] = divided(x[j] - dot(rest, &x[others]));
        }
    });
}

/// `y = alpha a x + beta y`.
pub(crate) fn multiply<T: Number>(
    device: &Running<'_>,
    form: Form,
    [alpha, beta]: [Scalar; 2],
    [a, x, y]: [Operand; 3],
) -> Done {
    let update = Update::<T> { alpha: alpha.get(device)?, beta: beta.get(device)?, form: Form::Plain };
    if update.alpha.is_zero() && update.beta.is_one() {
        return Ok(());
    }
    let mut product = apply(a.one(device, Read)?, form, &x.one(device, Read)?.to_vec());
    update.finish(y.one(device, updating(update.beta))?, 0, 0, &mut product);
    Ok(())
}

/// Multiplies `x` by a triangle, or with `inverse` divides it.
pub(crate) fn triangular<T: Number>(
    device: &Running<'_>,
    form: Form,
    inverse: bool,
    a: Operand,
    x: Operand,
) -> Done {
    let (a, x) = (a.one(device, Read)?, x.one(device, ReadWrite)?);
    let mut values = x.to_vec::<T>();
    if inverse {
        solve(a, form, &mut values);
    } else {
        values = apply(a, form, &values);
    }
    x.set(&values);
    Ok(())
}

/// Adds `alpha x y'` to `a`, and with `both` its mirror image too. `'` conjugates for the Hermitian form.
pub(crate) fn rank<T: Number>(
    device: &Running<'_>,
    form: Form,
    both: bool,
    alpha: Scalar,
    [x, y, a]: [Operand; 3],
) -> Done {
    let alpha = alpha.get::<T>(device)?;
    if alpha.is_zero() {
        return Ok(());
    }
    let (x, y) = (x.one(device, Read)?.to_vec::<T>(), y.one(device, Read)?.to_vec::<T>());
    let (a, width) = (a.one(device, ReadWrite)?, (1_usize << 16).div_ceil(x.len()));
    device.parallel(y.len().div_ceil(width), |part| {
        each(a, piece(part, width, y.len()), |j, rows, column| {
            add_scaled(column, alpha * form.mirror(y[j]), &x[rows.clone()]);
            if both {
                add_scaled(column, form.mirror(alpha * x[j]), &y[rows.clone()]);
            }
            form.settle(rows.start, j, column);
            a.store(rows.start, j, column);
        });
    });
    Ok(())
}
