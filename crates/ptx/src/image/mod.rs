//! The containers that hold device code, and the choice of PTX from them.

mod elf;
mod fatbin;
mod loadable;
mod pointer;

use std::borrow::Cow;

pub use self::loadable::Loadable;
use crate::error::{Error, ErrorKind, Result};
use crate::input::{plain_text, stray_nul};
use crate::limits::{TEXT, UNITS};

/// The first line of [`Image::join`]'s output starts with this, and goes on with the length of each unit.
const JOINED: &str = "// anywarp units:";

/// What a piece of [`Code`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CodeKind {
    /// PTX text.
    Ptx,
    /// Machine code for one generation of GPU.
    Cubin,
    /// Something else, such as the bitcode of link-time optimisation.
    Other,
}

/// One rendering of a unit's code.
#[derive(Clone, Debug)]
pub struct Code<'a> {
    /// What it is.
    pub kind: CodeKind,
    /// The compute capability (major × 10 + minor) that its container gives. Bare PTX has none.
    pub capability: Option<u32>,
    bytes: &'a [u8],
    packing: fatbin::Packing,
}

impl<'a> Code<'a> {
    fn bare(kind: CodeKind, capability: Option<u32>, bytes: &'a [u8]) -> Self {
        Self { kind, capability, bytes, packing: fatbin::Packing::None }
    }

    /// Its size once it is unpacked.
    fn size(&self) -> usize {
        self.packing.plain_size().unwrap_or(self.bytes.len())
    }

    fn text(&self) -> Result<Cow<'a, [u8]>> {
        Ok(match self.packing.unpack(self.bytes)? {
            Cow::Borrowed(bytes) => plain_text(bytes),
            Cow::Owned(bytes) => Cow::Owned(plain_text(&bytes).into_owned()),
        })
    }
}

/// Device code as a program hands it to the driver: one or more units to link, each in one or more renderings.
#[derive(Clone, Debug)]
pub struct Image<'a> {
    units: Vec<Vec<Code<'a>>>,
}

impl<'a> Image<'a> {
    /// Reads PTX text, a fatbin, a cubin, or the output of [`Self::join`].
    ///
    /// Whatever is not recognised is taken for PTX, and refused when it is parsed.
    pub fn from_bytes(bytes: &'a [u8]) -> Result<Self> {
        let units = if bytes.starts_with(&fatbin::MAGIC) {
            vec![fatbin::read(bytes)?.0]
        } else if bytes.starts_with(&elf::MAGIC) {
            vec![vec![elf::cubin(bytes)?]]
        } else if let Some(rest) = bytes.strip_prefix(JOINED.as_bytes()) {
            split(rest)?
        } else {
            vec![vec![Code::bare(CodeKind::Ptx, None, bytes)]]
        };
        Ok(Self { units })
    }

    /// Reads any file with device code: each image in a host executable, shared library or object file, or else
    /// the one image that [`Self::from_bytes`] finds.
    pub fn all_in_file(bytes: &'a [u8]) -> Result<Vec<Self>> {
        if elf::is_host(bytes) {
            return elf::embedded(bytes);
        }
        if let Some(at) = stray_nul(bytes) {
            let message =
                "a NUL ends the PTX here, and text follows it: remove it, or save the file as UTF-8";
            return Err(Error::image(message).at(bytes, at));
        }
        Ok(vec![Self::from_bytes(bytes)?])
    }

    /// Makes one image out of PTX texts that are to be linked, as `cuLinkComplete` must. It ends with a NUL.
    pub fn join(texts: &[impl AsRef<[u8]>]) -> Vec<u8> {
        let texts: Vec<_> = texts.iter().map(|text| plain_text(text.as_ref())).collect();
        let lengths: String = texts.iter().map(|text| format!(" {}", text.len())).collect();
        [format!("{JOINED}{lengths}\n").as_bytes(), &texts.concat(), b"\0"].concat()
    }

    /// Every rendering of every unit.
    pub fn contents(&self) -> impl Iterator<Item = &Code<'a>> {
        self.units.iter().flatten()
    }

    /// The text of each unit: the latest PTX that a device of this compute capability (major × 10 + minor) runs.
    ///
    /// A unit with no such PTX is left out if another has some, so that linking names whatever is then missing.
    pub fn ptx(&self, capability: u32) -> Result<Vec<Cow<'a, [u8]>>> {
        let best = self.units.iter().filter_map(|unit| {
            let usable =
                unit.iter().filter(|code| code.kind == CodeKind::Ptx && code.capability <= Some(capability));
            // Plain PTX is preferred to `sm_90a` and the like, which exist for instructions that we refuse.
            usable.max_by_key(|code| (!code.packing.is_specific(), code.capability))
        });
        TEXT.check(best.clone().map(Code::size).fold(0, usize::saturating_add)).map_err(Error::image)?;
        let texts = best.map(Code::text).collect::<Result<Vec<_>>>()?;
        if texts.is_empty() { Err(self.no_ptx(capability)) } else { Ok(texts) }
    }

    fn no_ptx(&self, capability: u32) -> Error {
        let mut found: Vec<_> = self
            .contents()
            .map(|code| match (code.kind, code.capability.unwrap_or(0)) {
                (CodeKind::Ptx, capability) => format!("PTX for compute_{capability}"),
                (CodeKind::Cubin, capability) => format!("machine code for sm_{capability}"),
                (CodeKind::Other, _) => "intermediate code for link-time optimisation".into(),
            })
            .collect();
        found.sort();
        found.dedup();
        let found = if found.is_empty() { "no code".into() } else { format!("only {}", found.join(", ")) };
        let message = format!(
            "there is no PTX here for a device of sm_{capability}: the image has {found}\n  \
             help: add `-gencode arch=compute_{capability},code=compute_{capability}` to the nvcc command"
        );
        Error::new(ErrorKind::NoPtx, message)
    }
}

/// Whether a file is a fatbin, an ELF file or an archive. Its first four bytes tell.
pub(crate) fn is_container(start: &[u8]) -> bool {
    [&fatbin::MAGIC[..], &elf::MAGIC, b"!<ar"].iter().any(|magic| start.starts_with(magic))
}

fn split(joined: &[u8]) -> Result<Vec<Vec<Code<'_>>>> {
    let damaged = || Error::image("this linked image is cut short or damaged");
    let end = joined.iter().position(|&byte| byte == b'\n').ok_or_else(damaged)?;
    let lengths = std::str::from_utf8(&joined[..end]).map_err(|_| damaged())?.split_whitespace();
    UNITS.check(lengths.clone().count()).map_err(Error::image)?;
    let mut rest = &joined[end + 1..];
    let unit = |length: &str| {
        let text;
        (text, rest) = rest.split_at_checked(length.parse().ok()?)?;
        Some(vec![Code::bare(CodeKind::Ptx, None, text)])
    };
    lengths.map(unit).collect::<Option<_>>().ok_or_else(damaged)
}

/// The little-endian integer of `size` bytes at `offset`.
fn field(bytes: &[u8], offset: usize, size: usize) -> Option<u64> {
    Some(bytes.get(offset..offset + size)?.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte)))
}
