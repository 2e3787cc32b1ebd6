//! An image in the form in which a driver takes it.

use std::borrow::Cow;
use std::ops::Range;

use super::Image;
use crate::lex::{Lexer, Token};

/// A copy of an image for CUDA's or Vulkan's driver. NVIDIA's wants PTX to have a final NUL and no byte order mark,
/// and anything else to be aligned. There is a NUL after it in any case.
pub struct Loadable {
    room: Vec<u8>,
    code: Range<usize>,
}

impl Loadable {
    /// Whatever is not PTX text is copied as it is, since it may be something that only the driver can read.
    pub fn new(image: &[u8]) -> Self {
        let text = only_text(image);
        let bytes = text.as_deref().unwrap_or(image);
        let mut room = vec![0; bytes.len() + 8];
        let start = room.as_ptr().addr().wrapping_neg() % 8;
        room[start..][..bytes.len()].copy_from_slice(bytes);
        Self { room, code: start..start + bytes.len() + usize::from(text.is_some()) }
    }

    /// Its bytes, with the NUL of a text.
    pub fn bytes(&self) -> &[u8] {
        &self.room[self.code.clone()]
    }
}

fn only_text(image: &[u8]) -> Option<Cow<'_, [u8]>> {
    let image =
        Image::from_bytes(image).ok().filter(|it| it.contents().all(|code| code.capability.is_none()))?;
    let [text] = image.ptx(u32::MAX).ok()?.try_into().ok()?;
    let is_ptx = matches!(Lexer::new(&text).next(), Ok(Token::Dotted("version")));
    is_ptx.then_some(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn given_to_the_driver(image: &[u8]) -> Vec<u8> {
        let loadable = Loadable::new(image);
        assert_eq!((loadable.bytes().as_ptr().addr() % 8, loadable.room.last()), (0, Some(&0)));
        loadable.bytes().into()
    }

    #[test]
    fn ptx_ends_in_one_nul_and_has_no_byte_order_mark() {
        for image in ["/**/.version 8.0", "/**/.version 8.0\0", "\u{feff}/**/.version 8.0\0\0"] {
            assert_eq!(given_to_the_driver(image.as_bytes()), b"/**/.version 8.0\0");
        }
    }

    #[test]
    fn a_drivers_own_cache_is_left_as_it_is() {
        for image in [&b"cache\0.version 8.0"[..], b"\xff\xfe\x01\0\0\0\x07"] {
            assert_eq!(given_to_the_driver(image), image);
        }
    }
}
