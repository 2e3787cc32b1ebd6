//! The driver API.

pub use crate::errors::{driver_error_description as error_description, driver_error_name as error_name};
use crate::generated::driver_functions::ENTRY_POINTS;
pub use crate::generated::driver_functions::SYMBOLS;
pub use crate::generated::driver_types::*;

/// Why [`entry_point`] has no symbol to give.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NoEntryPoint {
    /// No version of CUDA has a function of that name.
    UnknownName,
    /// The function came after the version asked for.
    VersionTooOld,
}

/// The symbol that `cuGetProcAddress` means by a base name such as `cuMemAlloc` in a version such as 12080.
pub fn entry_point(base: &str, version: i32, per_thread_stream: bool) -> Result<&'static str, NoEntryPoint> {
    // The table is sorted by name, then by version.
    let rows = &ENTRY_POINTS[ENTRY_POINTS.partition_point(|&(name, ..)| name < base)..];
    let rows = &rows[..rows.partition_point(|&(name, ..)| name == base)];
    match rows.iter().rfind(|&&(_, since, ..)| since <= version) {
        Some(&(_, _, symbol, twin)) => Ok(twin.filter(|_| per_thread_stream).unwrap_or(symbol)),
        None if rows.is_empty() => Err(NoEntryPoint::UnknownName),
        None => Err(NoEntryPoint::VersionTooOld),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_base_name_means_the_newest_symbol_of_the_version_asked_for() {
        assert_eq!(entry_point("cuCtxCreate", 3010, false), Ok("cuCtxCreate"));
        assert_eq!(entry_point("cuCtxCreate", 3020, false), Ok("cuCtxCreate_v2"));
        assert_eq!(entry_point("cuCtxCreate", 12000, false), Ok("cuCtxCreate_v3"));
        assert_eq!(entry_point("cuCtxCreate", 13000, true), Ok("cuCtxCreate_v4"));
        assert_eq!(entry_point("cuMemcpyHtoD", 13000, true), Ok("cuMemcpyHtoD_v2_ptds"));
    }

    #[test]
    fn a_miss_tells_an_unknown_name_from_an_old_version() {
        assert_eq!(entry_point("cuLaunchKernelEx", 11000, false), Err(NoEntryPoint::VersionTooOld));
        assert_eq!(entry_point("cuMemAlloc_v2", 13000, false), Err(NoEntryPoint::UnknownName));
    }
}
