//! The fatbin container: a header, then entries that each have a header and a payload.

use std::borrow::Cow;

use ruzstd::decoding::{BlockDecodingStrategy, FrameDecoder};

use super::{CodeKind, Rendering, field};
use crate::error::{Error, Result};

pub(super) const MAGIC: [u8; 4] = 0xBA55_ED50_u32.to_le_bytes();
pub(super) const HEADER_SIZE: usize = 16;

const LZ4: u64 = 0x2000;
const ZSTD: u64 = 0x8000;
/// Set for a target such as `compute_90a`.
const SPECIFIC: u64 = 0x10_0000;
/// Set for a target such as `compute_100f`.
const FAMILY: u64 = 0x20_0000;

/// An LZ4 block cannot grow by more than this factor.
const MAX_LZ4_RATIO: usize = 255;

/// How a payload is stored.
#[derive(Clone, Copy, Debug)]
pub(super) enum Packing {
    None,
    Entry { flags: u64, plain_size: usize },
}

impl Packing {
    /// The suffix of the entry's target.
    pub fn suffix(self) -> Option<char> {
        match self {
            Self::Entry { flags, .. } if flags & SPECIFIC != 0 => Some('a'),
            Self::Entry { flags, .. } if flags & FAMILY != 0 => Some('f'),
            _ => None,
        }
    }

    /// How many bytes a compressed payload says that it stands for.
    pub fn plain_size(self) -> Option<usize> {
        match self {
            Self::Entry { flags, plain_size } if flags & (ZSTD | LZ4) != 0 => Some(plain_size),
            _ => None,
        }
    }

    /// Makes little more than [`Self::plain_size`] bytes whatever the payload holds, so the caller checks that first.
    pub fn unpack(self, bytes: &[u8]) -> Result<Cow<'_, [u8]>> {
        let Some(size) = self.plain_size() else { return Ok(bytes.into()) };
        let plain = match self {
            Self::Entry { flags, .. } if flags & ZSTD != 0 => zstd(bytes, size),
            _ => lz4_flex::block::decompress(bytes, size.min(bytes.len().saturating_mul(MAX_LZ4_RATIO)))
                .map_err(|error| error.to_string()),
        };
        let why = match plain {
            Ok(plain) if plain.len() == size => return Ok(plain.into()),
            Ok(_) => format!("it does not have the {size} bytes that its header gives"),
            Err(why) => why,
        };
        Err(Error::image(format!("this fatbin's PTX does not unpack: {why}")))
    }
}

/// The decoder is stopped once it is past `size`. As a stream, it would first fill a window of the frame's choosing.
fn zstd(mut bytes: &[u8], size: usize) -> std::result::Result<Vec<u8>, String> {
    let mut decoder = FrameDecoder::new();
    decoder.set_max_window_size(u64::MAX);
    let ended = decoder
        .init(&mut bytes)
        .and_then(|()| decoder.decode_blocks(bytes, BlockDecodingStrategy::UptoBytes(size + 1)))
        .map_err(|error| error.to_string())?;
    let plain = ended.then(|| decoder.collect()).flatten();
    plain.ok_or_else(|| format!("it has more than the {size} bytes that its header gives"))
}

/// The size of the header, and of the whole fatbin.
pub(super) fn sizes(header: &[u8]) -> Option<(usize, usize)> {
    let header_size = field(header, 6, 2)? as usize;
    let total = usize::try_from(field(header, 8, 8)?).ok()?.checked_add(header_size)?;
    (header_size >= HEADER_SIZE && total <= isize::MAX as usize).then_some((header_size, total))
}

/// The entries of the fatbin that `bytes` starts with, and the bytes after it.
pub(super) fn read(bytes: &[u8]) -> Result<(Vec<Rendering<'_>>, &[u8])> {
    let read = || {
        let (header_size, total) = sizes(bytes)?;
        let mut rest = bytes.get(header_size..total)?;
        let mut entries = Vec::new();
        while !rest.is_empty() {
            let code;
            (code, rest) = entry(rest)?;
            entries.push(code);
        }
        Some((entries, &bytes[total..]))
    };
    read().ok_or_else(|| Error::image("this fatbin is cut short or damaged"))
}

fn entry(bytes: &[u8]) -> Option<(Rendering<'_>, &[u8])> {
    let (header, rest) = bytes.split_at_checked(field(bytes, 4, 4)? as usize)?;
    let (mut payload, rest) = rest.split_at_checked(usize::try_from(field(header, 8, 8)?).ok()?)?;
    let flags = field(header, 40, 8)?;
    let mut plain_size = 0;
    if flags & (ZSTD | LZ4) != 0 {
        payload = payload.get(..field(header, 16, 4)? as usize)?;
        plain_size = usize::try_from(field(header, 56, 8)?).ok()?;
    }
    let kind = match field(header, 0, 2)? {
        1 => CodeKind::Ptx,
        2 => CodeKind::Cubin,
        _ => CodeKind::Other,
    };
    let capability = Some(field(header, 28, 4)? as u32);
    let (packing, options) = (Packing::Entry { flags, plain_size }, options(header).unwrap_or_default());
    Some((Rendering { kind, capability, bytes: payload, packing, options }, rest))
}

/// What `fatbinary --cmdline` was given. The header says where the text's offset and length are.
fn options(header: &[u8]) -> Option<&[u8]> {
    let at = field(header, 20, 4).filter(|&at| at != 0)? as usize;
    header.get(field(header, at, 4)? as usize..)?.get(..field(header, at + 4, 4)? as usize)
}
