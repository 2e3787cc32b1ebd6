//! Argument bytes, gathered from either of the two ways in which C passes them.
//!
//! Reading C's pointers is the caller's job: it lends each piece as a slice.

use std::fmt;
use std::ops::{Deref, Range};

use smallvec::SmallVec;

use crate::{KernelInfo, Param, ParamKind, ParamNumber, Reason, Signature};

/// A launch's own copy of its arguments, laid out as the kernel's [`Signature`] says, with zeros for padding.
/// Up to 128 bytes need no allocation.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Arguments(SmallVec<[u8; 128]>);

impl Arguments {
    /// Gathers `kernelParams`. `read(index, size)` lends that many bytes of an argument, or `None` for null.
    pub fn gather<'a>(
        signature: &Signature,
        mut read: impl FnMut(usize, usize) -> Option<&'a [u8]>,
    ) -> Result<Self, Reason> {
        let mut bytes = SmallVec::from_elem(0, signature.size() as usize);
        for (index, param) in signature.params.iter().enumerate() {
            let size = param.size as usize;
            let value =
                read(index, size).ok_or(Reason::NullArgument { index, expected: signature.params.len() })?;
            bytes[param.offset as usize..][..size].copy_from_slice(value);
        }
        Ok(Self(bytes))
    }

    /// Copies a packed buffer of `size` bytes, which `read` lends once the size is known to be allowed.
    /// A GPU accepts a short buffer, so this does too: see [`ShortArguments`].
    pub fn from_buffer<'a>(
        signature: &Signature,
        size: usize,
        read: impl FnOnce() -> &'a [u8],
    ) -> Result<Self, Reason> {
        let expected = signature.size();
        if size > expected as usize {
            let align = signature.params.iter().map(|param| param.align).max().unwrap_or(1);
            let (padded, params) = (expected.next_multiple_of(align.max(1)), signature.params.len());
            let double = (0..params).find(|&suspect| {
                let end =
                    layout(
                        signature,
                        |index, param| if index == suspect { (8, 8) } else { (param.size, param.align) },
                    );
                let Param { kind, size: own, .. } = signature.params[suspect];
                (kind, own) == (ParamKind::Float, 4)
                    && end.last().is_some_and(|last| last.end as usize == size)
            });
            let double = double.map(ParamNumber);
            return Err(Reason::ArgumentsTooLong { given: size as u64, expected, padded, params, double });
        }
        let mut bytes = SmallVec::from_slice(read());
        bytes.resize(expected as usize, 0);
        Ok(Self(bytes))
    }
}

/// Where the parameters would be if each had the size and alignment that `shape` gives it.
fn layout(signature: &Signature, shape: impl Fn(usize, &Param) -> (u32, u32)) -> Vec<Range<u32>> {
    let mut end = 0_u32;
    let place = |(index, param)| {
        let (size, align) = shape(index, param);
        let start = end.next_multiple_of(align.max(1));
        end = start + size;
        start..end
    };
    signature.params.iter().enumerate().map(place).collect()
}

impl Deref for Arguments {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}

/// Where a launch's arguments are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ArgumentSource {
    /// In `kernelParams`, which is not read at all for a kernel without parameters.
    Pointers,
    /// In the buffer that `extra` describes.
    Buffer {
        /// Its address, which is not null.
        address: usize,
        /// Its size in bytes, which is not 0.
        size: usize,
    },
}

impl ArgumentSource {
    const END: usize = 0;
    const BUFFER_POINTER: usize = 1;
    const BUFFER_SIZE: usize = 2;

    /// Chooses, given whether there are `kernelParams` and the address of the `extra` list, which may be 0.
    /// `word(address)` reads a pointer-sized word of that list or the size that it points to, and never gets 0.
    pub fn choose(
        signature: &Signature,
        pointers: bool,
        extra: usize,
        word: impl Fn(usize) -> usize,
    ) -> Result<Self, Reason> {
        const WORD: usize = size_of::<usize>();
        let word = |address| if address == 0 { 0 } else { word(address) };
        let (mut address, mut size) = (0, 0);
        for entry in (extra..).step_by(2 * WORD) {
            match word(entry) {
                Self::END => break,
                Self::BUFFER_POINTER => address = word(entry + WORD),
                Self::BUFFER_SIZE => size = word(word(entry + WORD)),
                key => return Err(Reason::ExtraKey { key }),
            }
        }
        match (pointers, address, size, signature.params.len()) {
            (true, 1.., 1.., _) => Err(Reason::TwoArgumentSources),
            (false, 1.., 1.., _) => Ok(Self::Buffer { address, size }),
            (true, ..) | (.., 0) => Ok(Self::Pointers),
            (.., expected) if extra == 0 => Err(Reason::NoArguments { expected }),
            (_, 0, ..) => Err(Reason::ExtraIncomplete { missing: "buffer" }),
            _ => Err(Reason::ExtraIncomplete { missing: "size above 0" }),
        }
    }
}

/// The warning for a packed buffer that ends before the parameters do.
#[derive(Clone, Copy, Debug)]
pub struct ShortArguments<'a> {
    kernel: &'a KernelInfo,
    given: u32,
}

impl<'a> ShortArguments<'a> {
    /// The warning, if `size` bytes are too few for `kernel`.
    pub fn detect(kernel: &'a KernelInfo, size: usize) -> Option<Self> {
        (size < kernel.signature.size() as usize).then_some(Self { kernel, given: size as u32 })
    }

    /// The over-aligned structure that explains the size, if the host laid it out with a smaller alignment.
    fn underaligned(&self) -> Option<(usize, u32)> {
        let signature = &self.kernel.signature;
        [8, 4, 2, 1].into_iter().find_map(|cap| {
            let places = layout(signature, |_, param| {
                (
                    param.size,
                    if param.kind == ParamKind::Aggregate { param.align.min(cap) } else { param.align },
                )
            });
            let moved = places
                .iter()
                .zip(&signature.params)
                .position(|(place, param)| place.start != param.offset)?;
            (places.last()?.end == self.given).then_some((moved, places[moved].start))
        })
    }
}

impl fmt::Display for ShortArguments<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (signature, given) = (&self.kernel.signature, self.given);
        let (name, count, size) = (self.kernel.display_name(), signature.params.len(), signature.size());
        write!(
            f,
            "launching `{name}` with {given} bytes of arguments, and its {count} parameters take {size}"
        )?;
        if let Some((index, offset)) = self.underaligned() {
            let (number, param) = (ParamNumber(index), &signature.params[index]);
            return write!(
                f,
                "\n  help: parameter {number} is a structure aligned to {} bytes, at offset {}; the size suggests \
                 that the host put it at {offset}",
                param.align, param.offset
            );
        }
        let index = signature.params.partition_point(|param| param.offset + param.size <= given);
        let (number, param) = (ParamNumber(index), &signature.params[index]);
        write!(
            f,
            "\n  help: parameter {number} ({} bytes at offset {}) is missing or cut short; a GPU leaves the \
             missing bytes undefined",
            param.size, param.offset
        )
    }
}
