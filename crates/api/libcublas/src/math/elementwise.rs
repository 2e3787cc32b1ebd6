//! Routines in which each element of the result comes from one element of each input.

use anywarp_library::Access::{Read, Write};
use anywarp_library::Running;

use super::product::tiles;
use super::tile::Precision;
use super::{Done, add_scaled};
use crate::memory::{Number, Operand, Scalar};

/// Fills `c` a run of a column at a time. Each run starts as zeros.
fn fill<T: Number>(device: &Running<'_>, c: Operand, run: super::product::Finish<'_, T>) -> Done {
    let results = c.open(device, Write)?;
    tiles(device, (c.shape, c.count), None, Precision::Full, &|member, i, j, values| {
        run(member, i, j, values);
        results.get(member).store(i, j, values);
    });
    Ok(())
}

/// `c = alpha a + beta b`. A matrix whose factor is zero is not read.
pub(crate) fn add<T: Number>(device: &Running<'_>, terms: &[(Scalar, Operand)], c: Operand) -> Done {
    let mut used = Vec::new();
    for (factor, matrix) in terms {
        let factor = factor.get::<T>(device)?;
        if !factor.is_zero() {
            used.push((factor, matrix.open(device, Read)?));
        }
    }
    fill::<T>(device, c, &|member, i, j, values| {
        let Some(((factor, first), others)) = used.split_first() else { return };
        first.get(member).load(i, j, values);
        if !factor.is_one() {
            values.iter_mut().for_each(|it| *it = factor.times(*it));
        }
        for (factor, matrix) in others {
            add_scaled(values, *factor, &matrix.get(member).part(i..i + values.len(), j));
        }
    })
}

/// Scales the rows of `a` by `x`, or if that is not on the `left`, its columns.
pub(crate) fn scale<T: Number>(device: &Running<'_>, left: bool, [a, x, c]: [Operand; 3]) -> Done {
    let (a, x) = (a.one(device, Read)?, x.one(device, Read)?.to_vec::<T>());
    fill::<T>(device, c, &|_, i, j, values| {
        a.load(i, j, values);
        values.iter_mut().zip(i..).for_each(|(it, i)| *it = *it * x[if left { i } else { j }]);
    })
}
