//! What the environment says about the cache.

use std::env;
use std::path::PathBuf;

use super::private::user;

pub(super) const DEFAULT_LIMIT: u64 = 512 << 20;

/// The folders in which anywarp may keep files, best first: the one that the user chose or else the user's cache
/// folder, then private ones among the temporary files. None need exist yet.
pub fn roots() -> Vec<PathBuf> {
    let path = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let user_cache = || path("XDG_CACHE_HOME").or_else(|| Some(path("HOME")?.join(".cache")));
    let chosen = path("ANYWARP_CACHE_DIR").or_else(|| Some(user_cache()?.join("anywarp")));
    let temporary = path("TMPDIR").into_iter().chain(["/tmp".into(), "/var/tmp".into()]);
    let mut roots: Vec<_> =
        chosen.into_iter().chain(temporary.map(|tmp| tmp.join(format!("anywarp-{}", user())))).collect();
    roots.dedup();
    roots
}

/// `ANYWARP_CACHE_LIMIT` is set to something that is not a size.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "ANYWARP_CACHE_LIMIT is `{0}`, which is not a size\n  \
     help: give a number of bytes, or a size such as 200M or 2G; 0 keeps no kernels"
)]
pub struct BadLimit(String);

/// How many bytes of compiled kernels to keep: `ANYWARP_CACHE_LIMIT`, or 512 MiB.
pub fn limit() -> Result<u64, BadLimit> {
    let Some(value) = env::var_os("ANYWARP_CACHE_LIMIT").filter(|value| !value.is_empty()) else {
        return Ok(DEFAULT_LIMIT);
    };
    let text = value.to_string_lossy();
    size(&text).ok_or_else(|| BadLimit(text.into_owned()))
}

/// Every spelling of a unit means a power of 1,024.
fn size(text: &str) -> Option<u64> {
    let text = text.trim().to_ascii_lowercase();
    let (number, unit) =
        text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len()));
    let power = match unit.trim_start() {
        "" | "b" => 0,
        "k" | "kb" | "kib" => 1,
        "m" | "mb" | "mib" => 2,
        "g" | "gb" | "gib" => 3,
        "t" | "tb" | "tib" => 4,
        _ => return None,
    };
    Some((number.parse::<f64>().ok()? * 1024f64.powi(power)) as u64)
}

#[cfg(test)]
mod tests {
    use super::size;

    #[test]
    fn a_size_is_a_number_with_an_optional_unit() {
        for (text, bytes) in
            [("0", 0), ("4096", 4096), ("200M", 200 << 20), ("1.5 GiB", 3 << 29), ("2kb", 2048)]
        {
            assert_eq!(size(text), Some(bytes), "{text}");
        }
        for text in ["M", "-1", "lots", "2X", "1e9", "1.2.3", "2 G B", "２G"] {
            assert_eq!(size(text), None, "{text}");
        }
    }
}
