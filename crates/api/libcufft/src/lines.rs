//! Shares the lines along one axis of an array among the device's threads, a few neighbours at a time.

use anywarp_library::Running;

use crate::layout::Array;

/// A cache line's worth of neighbouring columns is read at once, and more where that still fits the first cache.
const LEAST_COLUMNS: usize = 8;
const MOST_LINES: usize = 32;
const TILE_BYTES: usize = 32 << 10;
/// Less than this is not worth waking a thread for.
const PART_BYTES: usize = 128 << 10;

/// The start of a buffer that only grows.
pub(crate) fn room<T: Clone + Default>(buffer: &mut Vec<T>, length: usize) -> &mut [T] {
    buffer.resize(length.max(buffer.len()), T::default());
    &mut buffer[..length]
}

/// A few lines of one array.
#[derive(Clone, Copy)]
pub(crate) struct Tile {
    start: *mut u8,
    pub lines: usize,
    pub length: usize,
    /// The bytes between lines, and between the elements of one.
    pitch: usize,
    stride: usize,
}

impl Tile {
    fn at<T>(&self, line: usize, index: usize) -> *mut T {
        self.start.wrapping_add(line * self.pitch + index * self.stride).cast()
    }

    /// The tile as one slice, if its elements are adjacent and in order.
    pub(crate) fn as_slice<T>(&self) -> Option<*mut [T]> {
        let is_dense =
            self.stride == size_of::<T>() && (self.lines == 1 || self.pitch == self.length * self.stride);
        is_dense.then(|| std::ptr::slice_from_raw_parts_mut(self.start.cast(), self.lines * self.length))
    }

    /// Has `make` write each line, where it belongs if that is dense, and otherwise by way of `buffer`.
    ///
    /// # Safety
    /// As for [`Self::scatter`].
    pub(crate) unsafe fn fill<T: Copy + Default>(
        &self,
        buffer: &mut Vec<T>,
        mut make: impl FnMut(usize, &mut [T]),
    ) {
        if self.stride == size_of::<T>() {
            for line in 0..self.lines {
                // SAFETY: the caller vouches for the array.
                make(line, unsafe { std::slice::from_raw_parts_mut(self.at(line, 0), self.length) });
            }
        } else {
            let lines = room(buffer, self.lines * self.length);
            lines.chunks_mut(self.length).enumerate().for_each(|(index, line)| make(index, line));
            // SAFETY: likewise.
            unsafe { self.scatter(lines) }
        }
    }

    /// Copies the lines into `buffer`, one after another.
    ///
    /// # Safety
    /// The array must be readable, aligned and of `T`, and the buffer writable. It may be the tile itself.
    pub(crate) unsafe fn gather<T: Copy>(&self, buffer: *mut [T]) {
        assert_eq!(buffer.len(), self.lines * self.length);
        let buffer = buffer.cast::<T>();
        if buffer.cast() == self.start {
            return;
        }
        // SAFETY: the caller vouches for both, and the buffer has the tile's size.
        self.each(|place, index, count| unsafe { buffer.add(index).copy_from(place, count) });
    }

    /// The reverse.
    ///
    /// # Safety
    /// The array must be writable, aligned and of `T`.
    pub(crate) unsafe fn scatter<T: Copy>(&self, buffer: &[T]) {
        let buffer = buffer[..self.lines * self.length].as_ptr();
        // SAFETY: as above.
        self.each(|place: *mut T, index, count| unsafe { place.copy_from(buffer.add(index), count) });
    }

    /// Visits each run of adjacent elements in the order of memory, with its index in a buffer and its length.
    #[inline(always)]
    fn each<T>(&self, visit: impl Fn(*mut T, usize, usize)) {
        if self.stride == size_of::<T>() {
            (0..self.lines).for_each(|line| visit(self.at(line, 0), line * self.length, self.length));
        } else {
            for index in 0..self.length {
                for line in 0..self.lines {
                    visit(self.at(line, index), line * self.length + index, 1);
                }
            }
        }
    }
}

/// Calls `part` on some threads, each time with tiles of both arrays. Together they cover each line along `axis` once.
pub(crate) fn share(
    running: &Running<'_>,
    arrays: [Array; 2],
    axis: usize,
    part: &(dyn Fn(&mut dyn Iterator<Item = [Tile; 2]>) + Sync),
) {
    let [from, to] = arrays.map(|array| array.layout);
    // A tile's lines are neighbours along the axis where they lie closest.
    let mut others: Vec<_> = (0..4).filter(|&other| other != axis).collect();
    others.sort_by_key(|&other| (from.sizes[other] == 1, from.strides[other].min(to.strides[other])));
    let (near, middle, far) = (others[0], others[1], others[2]);

    let line_bytes = (from.sizes[axis] * from.element).max(to.sizes[axis] * to.element);
    let is_dense = from.strides[axis] == from.element && to.strides[axis] == to.element;
    let lines = (TILE_BYTES / line_bytes)
        .clamp(if is_dense { 1 } else { LEAST_COLUMNS }, MOST_LINES)
        .min(from.sizes[near]);
    let across = from.sizes[near].div_ceil(lines);
    let tiles = across * from.sizes[middle] * from.sizes[far];
    let tile = |index: usize| {
        let (first, rest) = (index % across * lines, index / across);
        arrays.map(|Array { start, layout }| {
            let strides = layout.strides;
            let offset = first * strides[near]
                + rest % from.sizes[middle] * strides[middle]
                + rest / from.sizes[middle] * strides[far];
            Tile {
                start: start.wrapping_add(offset),
                lines: lines.min(from.sizes[near] - first),
                length: layout.sizes[axis],
                pitch: strides[near],
                stride: strides[axis],
            }
        })
    };
    let parts = (tiles * lines * line_bytes / PART_BYTES).clamp(1, tiles.min(4 * running.threads()));
    running
        .parallel(parts, |index| part(&mut (index * tiles / parts..(index + 1) * tiles / parts).map(tile)));
}
