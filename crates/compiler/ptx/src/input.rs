//! From a file to bytes, and from bytes in any editor's encoding to text.

use std::borrow::Cow;
use std::ffi::CStr;
use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::Path;

use crate::image::is_container;
use crate::limits::{FILE, TEXT};

/// Reads a file of device code. One that is too large is refused, even if it is a pipe or a device that never ends.
pub fn read_file(path: &Path) -> io::Result<Vec<u8>> {
    let (file, mut bytes) = (File::open(path)?, Vec::new());
    (&file).take(4).read_to_end(&mut bytes)?;
    let limit = if is_container(&bytes) { &FILE } else { &TEXT };
    let check = |size| limit.check(size).map_err(|limit| io::Error::new(ErrorKind::FileTooLarge, limit));
    let size = file.metadata()?.len() as usize;
    check(size)?;
    bytes.try_reserve_exact(size)?;
    file.take(limit.most as u64).read_to_end(&mut bytes)?;
    check(bytes.len())?;
    Ok(bytes)
}

/// Text as bytes that are ASCII where it matters: without a byte order mark or what follows a NUL, and in UTF-8 if it
/// was in UTF-16.
pub fn plain_text(bytes: &[u8]) -> Cow<'_, [u8]> {
    let decode = |units: &[u8], unit: fn([u8; 2]) -> u16| {
        let units = units.chunks_exact(2).map(|pair| unit([pair[0], pair[1]])).take_while(|&unit| unit != 0);
        Cow::Owned(String::from_utf16_lossy(&units.collect::<Vec<_>>()).into_bytes())
    };
    match bytes {
        [0xff, 0xfe, rest @ ..] => decode(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => decode(rest, u16::from_be_bytes),
        [0xef, 0xbb, 0xbf, rest @ ..] | rest => {
            Cow::Borrowed(CStr::from_bytes_until_nul(rest).map_or(rest, |text| text.to_bytes()))
        }
    }
}

/// Where a NUL hides the rest of what is otherwise a text file.
pub(crate) fn stray_nul(bytes: &[u8]) -> Option<usize> {
    let Cow::Borrowed(_) = plain_text(bytes) else { return None };
    let at = bytes.iter().position(|&byte| byte == 0)?;
    let is_text = bytes.iter().all(|byte| !byte.is_ascii_control() || b"\0\t\r\n".contains(byte));
    (is_text && !is_container(bytes) && bytes[at..].iter().any(u8::is_ascii_graphic)).then_some(at)
}
