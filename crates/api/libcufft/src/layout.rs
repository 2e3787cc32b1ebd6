//! Where the elements of a batch of arrays lie.

use anywarp_library::{Access, Region};

/// The batch, and then three dimensions, of which the last is the innermost.
pub(crate) type Axes = [usize; 4];

/// No sum of sizes times strides, in bytes, overflows: `shape` sees to that.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Layout {
    pub sizes: Axes,
    /// In bytes.
    pub strides: Axes,
    /// The bytes of one element.
    pub element: usize,
}

impl Layout {
    /// With no gaps, but that each row has room for `row` elements.
    pub(crate) fn packed(sizes: Axes, row: usize, element: usize) -> Self {
        let row = row * element;
        Self { sizes, strides: [sizes[1] * sizes[2] * row, sizes[2] * row, row, element], element }
    }

    /// From its first byte to just past its last.
    pub(crate) fn extent(&self) -> usize {
        (0..4).map(|axis| (self.sizes[axis] - 1) * self.strides[axis]).sum::<usize>() + self.element
    }

    /// The offset of every element, in the order of a packed array.
    pub(crate) fn offsets(&self) -> impl Iterator<Item = usize> {
        let along =
            move |axis: usize, start| (0..self.sizes[axis]).map(move |it| start + it * self.strides[axis]);
        along(0, 0)
            .flat_map(move |it| along(1, it))
            .flat_map(move |it| along(2, it))
            .flat_map(move |it| along(3, it))
    }

    /// Regions that cover exactly its elements, each with its offset from `address`. The first is at `address`.
    pub(crate) fn regions(&self, name: &'static str, access: Access, address: u64) -> Vec<(usize, Region)> {
        let mut axes: Vec<_> =
            self.strides.into_iter().zip(self.sizes).filter(|&(_, size)| size > 1).collect();
        axes.sort_unstable();
        // An axis that goes on where another ends is one with it. The first is that of the bytes.
        let mut merged = vec![(1, self.element)];
        for (stride, size) in axes {
            match merged.iter_mut().find(|inner| inner.0 * inner.1 == stride) {
                Some(inner) => inner.1 *= size,
                None => merged.push((stride, size)),
            }
        }
        let width = merged.remove(0).1 as u64;
        // A region has two axes. The shortest are the ones to spell out.
        merged.sort_by_key(|&(_, size)| usize::MAX - size);
        merged.resize(4, (0, 1));
        merged[..2].sort_unstable_by_key(|&(stride, size)| (size == 1, stride));
        let [(pitch, rows), (layer_pitch, layers)] =
            [0, 1].map(|it| (merged[it].0 as u64, merged[it].1 as u64));
        let offsets = (0..merged[2].1).flat_map(|i| (0..merged[3].1).map(move |j| (i, j)));
        let offsets = offsets.map(|(i, j)| i * merged[2].0 + j * merged[3].0);
        let region = |offset: usize| {
            let start = Region::new(name, access, address.wrapping_add(offset as u64), width);
            (offset, start.rows(rows, pitch).layers(layers, layer_pitch).aligned(self.element as u32))
        };
        offsets.map(region).collect()
    }
}

/// A layout in the host's memory.
#[derive(Clone, Copy)]
pub(crate) struct Array {
    pub start: *mut u8,
    pub layout: Layout,
}

// SAFETY: it is only an address. Each part of a transform uses lines of its own.
unsafe impl Sync for Array {}

impl Array {
    pub(crate) fn overlaps(&self, other: &Self) -> bool {
        let (ours, theirs) = (self.start.addr(), other.start.addr());
        ours < theirs + other.layout.extent() && theirs < ours + self.layout.extent()
    }

    /// Whether each row of one overlaps only the same row of the other.
    pub(crate) fn has_the_rows_of(&self, other: &Self) -> bool {
        let (ours, theirs) = (self.layout, other.layout);
        let is_dense = |it: Layout| it.sizes[3] == 1 || it.strides[3] == it.element;
        self.start == other.start
            && (0..3).all(|axis| ours.sizes[axis] == 1 || ours.strides[axis] == theirs.strides[axis])
            && (is_dense(ours) && is_dense(theirs)
                || ours.element == theirs.element && ours.strides[3] == theirs.strides[3])
    }
}
