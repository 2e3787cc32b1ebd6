//! PTX that a cubin carries, in a gap that belongs to no section. A section of its own would crash NVIDIA's linker.
//!
//! The text, its length in 8 bytes and a mark come right before the table of sections. So they are within the file's size
//! as its header gives it, and can be looked for in any cubin of which only the address is known.

use object::elf::FileHeader64;
use object::read::elf::FileHeader;
use object::{LittleEndian as LE, bytes_of, bytes_of_slice};

use super::field;

const MARK: &[u8; 16] = b"anywarp carries\0";
/// Where the header has the offset of the table of sections.
const TABLE: u64 = std::mem::offset_of!(FileHeader64<LE>, e_shoff) as u64;

/// All that `cubin` has stays where it is. Then come the text, and copies of the two tables that end a cubin.
pub(super) fn add(cubin: &[u8], text: &[u8]) -> Option<Vec<u8>> {
    let mut header = *FileHeader64::<LE>::parse(cubin).ok()?;
    let sections = bytes_of_slice(header.section_headers(LE, cubin).ok()?);
    let segments = bytes_of_slice(header.program_headers(LE, cubin).ok()?);
    let padding = vec![0; (cubin.len() + text.len()).wrapping_neg() % 8];
    let mut bytes = [cubin, &padding, text, &(text.len() as u64).to_le_bytes(), MARK].concat();
    header.e_shoff.set(LE, bytes.len() as u64);
    bytes.extend(sections);
    if !segments.is_empty() {
        header.e_phoff.set(LE, bytes.len() as u64);
        bytes.extend(segments);
    }
    bytes[..size_of_val(&header)].copy_from_slice(bytes_of(&header));
    Some(bytes)
}

/// What [`add`] put in a cubin. `read` gives so many bytes from an offset in it.
pub(super) fn find<'a>(read: impl Fn(u64, u64) -> Option<&'a [u8]>) -> Option<&'a [u8]> {
    let number = |offset| field(read(offset, 8)?, 0, 8);
    let mark = number(TABLE)?.checked_sub(MARK.len() as u64)?;
    let end = mark.checked_sub(8).filter(|_| read(mark, MARK.len() as u64) == Some(MARK))?;
    let length = number(end)?;
    read(end.checked_sub(length)?, length)
}
