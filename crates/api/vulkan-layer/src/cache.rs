//! The module cache: the module's own code, sealed so that damage is found before any driver sees it.
//!
//! Compiled code is not in it. The CPU device and NVIDIA's driver each keep that on disk already.

/// The first byte is one that no text starts with.
const MAGIC: &[u8] = b"\x89anywarp cache 1";

pub(crate) fn seal(code: &[u8]) -> Vec<u8> {
    [MAGIC, &(code.len() as u64).to_le_bytes(), &crc32fast::hash(code).to_le_bytes(), code].concat()
}

/// The code in a cache, or `data` itself if that is not one.
pub(crate) fn open(data: &[u8]) -> Result<&[u8], &'static str> {
    let differences = data.iter().zip(MAGIC).filter(|(found, expected)| found != expected).count();
    if differences > MAGIC.len().min(data.len()) / 4 {
        return Ok(data);
    }
    const SHORT: &str = "is cut short";
    let rest = data.get(MAGIC.len()..).ok_or(SHORT)?;
    let (length, rest) = rest.split_first_chunk().ok_or(SHORT)?;
    let (checksum, code) = rest.split_first_chunk().ok_or(SHORT)?;
    let length = u64::from_le_bytes(*length);
    if differences > 0 {
        Err("is damaged, or from another version of anywarp")
    } else if (code.len() as u64) < length {
        Err(SHORT)
    } else if code.len() as u64 > length || crc32fast::hash(code) != u32::from_le_bytes(*checksum) {
        Err("is damaged")
    } else {
        Ok(code)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CODE: &[u8] = b".version 8.0\n.target sm_80\n.entry k() { ret; }";

    #[test]
    fn a_cache_gives_its_code_back_and_code_is_left_alone() {
        assert_eq!(open(&seal(CODE)), Ok(CODE));
        assert_eq!(open(CODE), Ok(CODE));
    }

    #[test]
    fn every_changed_bit_and_every_other_length_is_refused() {
        let whole = seal(CODE);
        for bit in 0..whole.len() * 8 {
            let mut damaged = whole.clone();
            damaged[bit / 8] ^= 1 << (bit % 8);
            assert!(open(&damaged).is_err(), "bit {bit}");
        }
        for length in 1..whole.len() {
            assert_eq!(open(&whole[..length]), Err("is cut short"), "{length} bytes");
        }
        assert_eq!(open(&[&whole[..], b"\0"].concat()), Err("is damaged"));
    }
}
