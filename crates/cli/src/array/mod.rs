//! An array on the host, as the command line reads, shows and writes it.

pub mod npy;
pub mod picture;

use std::fmt;

use anyhow::{Context, Result};
use anywarp::{Scalar, bf16, f16};
use npyz::DType;

/// Each number type, with its code in a .npy file. NumPy has no bfloat16, and its extensions save it as two
/// raw bytes.
pub const SCALARS: [(Scalar, &str); 13] = [
    (Scalar::Bool, "b1"),
    (Scalar::I8, "i1"),
    (Scalar::U8, "u1"),
    (Scalar::I16, "i2"),
    (Scalar::U16, "u2"),
    (Scalar::I32, "i4"),
    (Scalar::U32, "u4"),
    (Scalar::I64, "i8"),
    (Scalar::U64, "u8"),
    (Scalar::F16, "f2"),
    (Scalar::BF16, "V2"),
    (Scalar::F32, "f4"),
    (Scalar::F64, "f8"),
];

/// Evaluates `$body` with `$T` as the Rust type that holds a scalar, or `$other` if there is none.
macro_rules! with_type {
    ($scalar:expr, $T:ident => $body:expr, _ => $other:expr) => {
        with_type!(@ $scalar, $T, $body, $other, Bool u8, I8 i8, U8 u8, I16 i16, U16 u16, I32 i32, U32 u32,
            I64 i64, U64 u64, F16 anywarp::f16, BF16 anywarp::bf16, F32 f32, F64 f64)
    };
    (@ $scalar:expr, $T:ident, $body:expr, $other:expr, $($variant:ident $type:ty),*) => {
        match $scalar {
            $(Some(anywarp::Scalar::$variant) => {
                type $T = $type;
                $body
            })*
            _ => $other,
        }
    };
}
pub(crate) use with_type;

/// The type of an array's elements.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Element {
    /// The number that it is, or is a pair of if it is complex. A record has none.
    pub scalar: Option<Scalar>,
    pub size: usize,
    /// NumPy's description of it in little-endian order.
    dtype: DType,
}

impl From<Scalar> for Element {
    fn from(scalar: Scalar) -> Self {
        let code = SCALARS.iter().find(|(known, _)| *known == scalar).map_or("", |(_, code)| code);
        let dtype = DType::Plain(format!("<{code}").parse().expect("each scalar has a code"));
        Self { scalar: Some(scalar), size: scalar.size(), dtype }
    }
}

/// Elements in C order and little-endian.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Array {
    pub element: Element,
    pub shape: Vec<usize>,
    pub bytes: Vec<u8>,
}

fn byte_count(element: &Element, shape: &[usize]) -> Result<usize> {
    let count = shape.iter().try_fold(element.size, |bytes, length| bytes.checked_mul(*length));
    count.with_context(|| format!("an array of shape {shape:?} has more bytes than an address can count"))
}

impl Array {
    pub fn zeros(element: Element, shape: Vec<usize>) -> Result<Self> {
        let count = byte_count(&element, &shape)?;
        let bytes = bytemuck::allocation::try_zeroed_vec(count).ok();
        Ok(Self {
            bytes: bytes.with_context(|| format!("there is no memory for {count} bytes"))?,
            element,
            shape,
        })
    }

    /// The bytes of each element.
    pub fn elements(&self) -> impl ExactSizeIterator<Item = &[u8]> + DoubleEndedIterator {
        self.bytes.chunks_exact(self.element.size)
    }

    /// The index, in each dimension, of an element.
    pub fn position(&self, mut index: usize) -> Vec<usize> {
        let mut position = vec![0; self.shape.len()];
        for (coordinate, length) in position.iter_mut().zip(&self.shape).rev() {
            (*coordinate, index) = (index % length, index / length);
        }
        position
    }
}

impl Element {
    /// The numbers in some elements, to the nearest `f64`. Records have none.
    pub fn numbers<'a>(&self, bytes: &'a [u8]) -> impl Iterator<Item = f64> + use<'a> {
        let scalar = self.scalar;
        let numbers = scalar.into_iter().flat_map(|scalar| bytes.chunks_exact(scalar.size()));
        numbers.map(
            move |it| with_type!(scalar, T => bytemuck::pod_read_unaligned::<T>(it).widen(), _ => f64::NAN),
        )
    }

    /// One element, exactly.
    pub fn show(&self, bytes: &[u8]) -> String {
        let parts = bytes.chunks_exact(self.scalar.map_or(1, Scalar::size));
        let show = |part: &[u8]| with_type!(self.scalar, T => format!("{:?}", bytemuck::pod_read_unaligned::<T>(part)), _ => format!("{:02x}", part[0]));
        parts.map(show).collect::<Vec<_>>().join(if self.scalar.is_some() { ";" } else { "" })
    }
}

trait Widen {
    fn widen(self) -> f64;
}

macro_rules! widen {
    ($($exact:ty),*; $($rounded:ty),*) => {
        $(impl Widen for $exact { fn widen(self) -> f64 { self.into() } })*
        $(impl Widen for $rounded { fn widen(self) -> f64 { self as f64 } })*
    };
}
widen!(i8, u8, i16, u16, i32, u32, f16, bf16, f32, f64; i64, u64);

/// Its type and shape, as `out:` takes them.
impl fmt::Display for Array {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.element.scalar {
            Some(scalar) if scalar.size() == self.element.size => write!(f, "{scalar}")?,
            Some(scalar) => write!(f, "complex {scalar}")?,
            None => f.write_str("record")?,
        }
        f.write_str(&format!("{:?}", self.shape).replace(' ', ""))
    }
}
