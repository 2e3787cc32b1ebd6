//! Three-dimensional sizes and positions.

use std::fmt;

/// A size or a position in three dimensions, laid out as CUDA's `dim3`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(C)]
pub struct Dim3 {
    /// The dimension that varies fastest.
    pub x: u32,
    /// The second dimension.
    pub y: u32,
    /// The dimension that varies slowest.
    pub z: u32,
}

impl Dim3 {
    /// The size of a single element.
    pub const ONE: Self = Self::new(1, 1, 1);

    /// A size or position from its components.
    #[inline]
    pub const fn new(x: u32, y: u32, z: u32) -> Self {
        Self { x, y, z }
    }

    /// How many elements this size holds, saturating at `u64::MAX`.
    #[inline]
    pub const fn volume(self) -> u64 {
        (self.x as u64 * self.y as u64).saturating_mul(self.z as u64)
    }

    /// The components in the order x, y, z.
    #[inline]
    pub const fn to_array(self) -> [u32; 3] {
        [self.x, self.y, self.z]
    }

    /// The position of element number `index` within this size, or `None` if there is no such element.
    #[doc(hidden)]
    #[inline]
    pub fn position(self, index: u64) -> Option<Self> {
        let (x, y) = (u64::from(self.x), u64::from(self.y));
        (index < self.volume())
            .then(|| Self::new((index % x) as u32, (index / x % y) as u32, (index / x / y) as u32))
    }
}

impl From<u32> for Dim3 {
    #[inline]
    fn from(x: u32) -> Self {
        Self::new(x, 1, 1)
    }
}

impl From<(u32, u32)> for Dim3 {
    #[inline]
    fn from((x, y): (u32, u32)) -> Self {
        Self::new(x, y, 1)
    }
}

impl From<(u32, u32, u32)> for Dim3 {
    #[inline]
    fn from((x, y, z): (u32, u32, u32)) -> Self {
        Self::new(x, y, z)
    }
}

impl From<[u32; 3]> for Dim3 {
    #[inline]
    fn from([x, y, z]: [u32; 3]) -> Self {
        Self::new(x, y, z)
    }
}

impl fmt::Display for Dim3 {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "({}, {}, {})", self.x, self.y, self.z)
    }
}
