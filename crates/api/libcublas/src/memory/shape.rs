//! Which elements of a matrix a routine uses, and where they are.

use std::ops::Range;

/// A band of a matrix. A whole matrix, a triangle and a vector, which is one column, are all bands.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Shape {
    pub(crate) rows: usize,
    pub(crate) cols: usize,
    /// How many diagonals below the main one are used. With -1, the main one is not used either.
    below: isize,
    above: isize,
}

impl Shape {
    pub(crate) fn new(rows: usize, cols: usize) -> Self {
        Self { rows, cols, below: rows as isize, above: cols as isize }
    }

    pub(crate) fn band(self, below: usize, above: usize) -> Self {
        Self { below: self.below.min(below as isize), above: self.above.min(above as isize), ..self }
    }

    /// One triangle, with its diagonal unless that is taken to be all ones.
    pub(crate) fn triangle(self, upper: bool, unit: bool) -> Self {
        let none = -isize::from(unit);
        if upper { Self { below: none, ..self } } else { Self { above: none, ..self } }
    }

    pub(crate) fn transposed(self) -> Self {
        Self { rows: self.cols, cols: self.rows, below: self.above, above: self.below }
    }

    pub(crate) fn block(self, rows: &Range<usize>, cols: &Range<usize>) -> Self {
        assert!(rows.end <= self.rows && cols.end <= self.cols);
        let shift = cols.start as isize - rows.start as isize;
        Self { rows: rows.len(), cols: cols.len(), below: self.below + shift, above: self.above - shift }
    }

    /// The rows of column `j` that are used.
    pub(crate) fn column(self, j: usize) -> Range<usize> {
        let row = |offset: isize| j.saturating_add_signed(offset).min(self.rows);
        row(-self.above)..row(self.below.saturating_add(1))
    }

    pub(crate) fn is_empty(self) -> bool {
        self.rows == 0 || self.cols == 0
    }

    pub(crate) fn is_whole(self) -> bool {
        self.is_empty() || self.below >= self.rows as isize - 1 && self.above >= self.cols as isize - 1
    }

    /// For a triangle, whether it is the upper one.
    pub(crate) fn is_upper(self) -> bool {
        self.below < self.above
    }

    /// For a triangle, whether its diagonal is taken to be all ones.
    pub(crate) fn is_unit(self) -> bool {
        self.below.min(self.above) < 0
    }
}

/// Where element `(i, j)` is, counted in elements.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Storage {
    /// At `i * down + j * across`. That serves for either order, for vectors, and for band storage.
    Strided { down: i64, across: i64 },
    /// The columns of an upper triangle, end to end.
    PackedUpper,
    /// Those of a lower triangle with this many rows.
    PackedLower(usize),
}

impl Storage {
    pub(crate) fn columns(leading: i64) -> Self {
        Self::Strided { down: 1, across: leading }
    }

    /// It wraps as addresses do, so that a wild argument ends as a fault.
    pub(crate) fn offset(self, i: usize, j: usize) -> i64 {
        let (i, j) = (i as i64, j as i64);
        let across = match self {
            Self::Strided { across, .. } => j.wrapping_mul(across),
            Self::PackedUpper => j.wrapping_mul(j + 1) / 2,
            Self::PackedLower(rows) => j.wrapping_mul((rows as i64).wrapping_mul(2).wrapping_sub(j + 1)) / 2,
        };
        i.wrapping_mul(self.down()).wrapping_add(across)
    }

    pub(crate) fn down(self) -> i64 {
        if let Self::Strided { down, .. } = self { down } else { 1 }
    }

    /// The leading dimension of a matrix in either order.
    pub(crate) fn leading(self) -> i64 {
        self.down().max(self.transposed().down())
    }

    pub(crate) fn transposed(self) -> Self {
        let Self::Strided { down, across } = self else {
            unreachable!("packed triangles are used as they lie")
        };
        Self::Strided { down: across, across: down }
    }
}
