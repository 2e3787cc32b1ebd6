//! Products of matrices, shared out in tiles: `gemm` and all that is built on it.

use anywarp_library::Access::Read;
use anywarp_library::Running;

use super::columns::Form;
use super::tile::{self, Precision};
use super::{Done, add_scaled, piece, updating};
use crate::memory::{Number, Operand, Scalar, Shape, View, Views};

/// Takes a member of the batch, a row and a column, and the sums from there down.
pub(crate) type Finish<'a, T> = &'a (dyn Fn(usize, usize, usize, &mut [T]) + Sync);

/// Gives the two factors of a member of the batch.
pub(crate) type Factors<'a, 'b> = &'a (dyn Fn(usize) -> [View<'b>; 2] + Sync);

/// The rows and columns of a tile: the fastest size that leaves enough tiles to share. `a` is the left factor.
fn tile_size(shape: Shape, count: usize, a: Option<View<'_>>) -> (usize, usize) {
    // Widths are in sixes, as the kernels' are.
    let [large, small] = match a {
        _ if !shape.is_whole() => [(128, 132); 2],
        // Each tile packs its rows of `a`, so width pays.
        Some(a) if a.shape().cols >= 128 && (shape.cols > 1 || a.is_by_rows()) => [(128, 516), (64, 258)],
        // Otherwise memory is the limit, and long columns pay.
        _ => [(1024, 36), (256, 66)],
    };
    if shape.rows.div_ceil(large.0) * shape.cols.div_ceil(large.1) * count >= 16 { large } else { small }
}

/// Computes the elements in `shape` of `count` products. With no factors they are zeros.
pub(crate) fn tiles<T: Number>(
    device: &Running<'_>,
    (shape, count): (Shape, usize),
    factors: Option<Factors<'_, '_>>,
    precision: Precision,
    finish: Finish<'_, T>,
) {
    let (tall, wide) = tile_size(shape, count, factors.map(|it| it(0)[0]));
    let (down, across) = (shape.rows.div_ceil(tall), shape.cols.div_ceil(wide));
    device.parallel(down * across * count, |part| {
        let (rows, cols) =
            (piece(part % down, tall, shape.rows), piece(part / down % across, wide, shape.cols));
        let (member, block) = (part / down / across, shape.block(&rows, &cols));
        if block.column(0).is_empty() && block.column(cols.len() - 1).is_empty() {
            return;
        }
        let mut sums = match factors.map(|it| it(member)) {
            Some([a, b]) => {
                let terms = 0..a.shape().cols;
                tile::multiply(a.block(rows.clone(), terms.clone()), b.block(terms, cols.clone()), precision)
            }
            None => vec![T::zero(); rows.len() * cols.len()],
        };
        for (j, column) in sums.chunks_mut(rows.len()).enumerate() {
            let used = block.column(j);
            finish(member, rows.start + used.start, cols.start + j, &mut column[used]);
        }
    });
}

/// `c = alpha sums + beta c`, where a `beta` of zero does not read `c`.
#[derive(Clone, Copy)]
pub(crate) struct Update<T> {
    pub(crate) alpha: T,
    pub(crate) beta: T,
    pub(crate) form: Form,
}

impl<T: Number> Update<T> {
    /// Makes the results of `sums`, which belong in column `j` from row `i` on.
    pub(crate) fn blend(self, c: View<'_>, i: usize, j: usize, sums: &mut [T]) {
        if !self.alpha.is_one() {
            sums.iter_mut().for_each(|it| *it = self.alpha.times(*it));
        }
        if !self.beta.is_zero() {
            add_scaled(sums, self.beta, &c.part(i..i + sums.len(), j));
        }
        self.form.settle(i, j, sums);
    }

    pub(crate) fn finish(self, c: View<'_>, i: usize, j: usize, sums: &mut [T]) {
        self.blend(c, i, j, sums);
        c.store(i, j, sums);
    }
}

/// `c = alpha a b + beta c`, for each member of a batch.
#[derive(Clone, Copy)]
pub(crate) struct Product {
    pub(crate) alpha: Scalar,
    pub(crate) beta: Scalar,
    pub(crate) a: Operand,
    pub(crate) b: Operand,
    pub(crate) c: Operand,
    /// What a factor or a result that is a triangle stands for.
    pub(crate) form: Form,
    pub(crate) precision: Precision,
    /// Whether an `alpha` of zero leaves the factors unread. On a GPU it often does not, and their NaNs spread.
    pub(crate) spares: bool,
}

impl Product {
    pub(crate) fn new([alpha, beta]: [Scalar; 2], [a, b, c]: [Operand; 3]) -> Self {
        Self { alpha, beta, a, b, c, form: Form::Plain, precision: Precision::Full, spares: false }
    }

    /// Whether the factors are known not to matter.
    pub(crate) fn has_no_terms(&self) -> bool {
        self.spares && self.alpha.is(0.0) || self.a.shape.cols == 0
    }

    /// Whether the product may be other than zero.
    pub(crate) fn adds_anything(&self) -> bool {
        !self.alpha.is(0.0) && self.a.shape.cols > 0
    }

    /// Whether BLAS returns at once.
    pub(crate) fn is_idle(&self) -> bool {
        self.c.shape.is_empty() || self.c.count == 0 || !self.adds_anything() && self.beta.is(1.0)
    }

    /// Its scalars, and its factors if they are read.
    pub(crate) fn open<'a, T: Number>(
        &self,
        device: &'a Running<'_>,
    ) -> Done<(Update<T>, Option<[Views<'a>; 2]>)> {
        let alpha = if self.has_no_terms() { T::zero() } else { self.alpha.get(device)? };
        let update = Update { alpha, beta: self.beta.get(device)?, form: self.form };
        if self.has_no_terms() || self.spares && alpha.is_zero() {
            return Ok((update, None));
        }
        Ok((update, Some([self.a.open(device, Read)?, self.b.open(device, Read)?])))
    }

    fn run<T: Number>(
        &self,
        device: &Running<'_>,
        c: &Views<'_>,
        update: Update<T>,
        factors: Option<Factors<'_, '_>>,
    ) {
        let finish = |member, i, j, sums: &mut [T]| update.finish(c.get(member), i, j, sums);
        tiles(device, (self.c.shape, self.c.count), factors, self.precision, &finish);
    }
}

/// The product of whole matrices. With `both`, its mirror image is added too.
pub(crate) fn general<T: Number>(device: &Running<'_>, it: &Product, both: bool) -> Done {
    let (update, factors) = it.open::<T>(device)?;
    let c = it.c.open(device, updating(update.beta))?;
    let Some([a, b]) = factors else {
        it.run(device, &c, update, None);
        return Ok(());
    };
    it.run(device, &c, update, Some(&|member| [a.get(member), b.get(member)]));
    if both {
        let factors = [b, a].map(|views| views.get(0).transposed().conjugated(it.form == Form::Hermitian));
        let update = Update { alpha: it.form.mirror(update.alpha), beta: T::one(), ..update };
        it.run(device, &c, update, Some(&|_| factors));
    }
    Ok(())
}

/// The product in which one factor is a triangle of a symmetric or Hermitian matrix.
pub(crate) fn mirrored<T: Number>(device: &Running<'_>, it: &Product, left: bool) -> Done {
    let (update, factors) = it.open::<T>(device)?;
    let (mut factors, side) = (factors.expect("it has terms").map(|it| it.get(0)), usize::from(!left));
    let (shape, mut whole) = (factors[side].shape(), factors[side].to_vec::<T>());
    let n = shape.rows;
    for j in 0..n {
        it.form.settle(0, j, &mut whole[j * n..][..n]);
        shape.column(j).for_each(|i| whole[j + i * n] = it.form.mirror(whole[i + j * n]));
    }
    factors[side] = View::of(&mut whole, n, n);
    let c = it.c.open(device, updating(update.beta))?;
    it.run(device, &c, Update { form: Form::Plain, ..update }, Some(&|_| factors));
    Ok(())
}
