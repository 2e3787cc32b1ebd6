//! From a file to bytes, and from bytes in any editor's encoding to text.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::Path;

use encoding_rs::UTF_8;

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

/// Text in UTF-8, without a byte order mark or what follows a NUL.
pub fn plain_text(bytes: &[u8]) -> Cow<'_, [u8]> {
    let text = UTF_8.decode(bytes).0;
    let end = text.find('\0').unwrap_or(text.len());
    match text {
        Cow::Borrowed(text) => text.as_bytes()[..end].into(),
        Cow::Owned(text) => text.as_bytes()[..end].to_vec().into(),
    }
}

/// Where a NUL hides the rest of what is otherwise a text file.
pub(crate) fn stray_nul(bytes: &[u8]) -> Option<usize> {
    let at = bytes.iter().position(|&byte| byte == 0)?;
    let is_text = bytes.iter().all(|byte| !byte.is_ascii_control() || b"\0\t\r\n".contains(byte));
    let hides = is_text && !is_container(bytes) && bytes[at..].iter().any(u8::is_ascii_graphic);
    (hides && UTF_8.decode(bytes).1 == UTF_8).then_some(at)
}
