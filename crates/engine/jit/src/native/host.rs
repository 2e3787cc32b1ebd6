//! What the processor can do, found without LLVM so that a warm cache does not need it.

use crate::Error;

/// The host's vector registers.
#[derive(Clone, Copy)]
pub(crate) struct Registers {
    pub(crate) count: u32,
    /// How many 32-bit values each holds.
    pub(crate) words: u32,
}

pub(crate) struct Host {
    /// LLVM's feature list.
    pub(crate) features: String,
    pub(crate) avx: bool,
    pub(crate) avx2: bool,
    pub(crate) avx512: bool,
    pub(crate) half_conversions: bool,
    pub(crate) mask_registers: bool,
    pub(crate) registers: Registers,
}

impl Host {
    /// The host, without the features whose names start with any of `without`.
    pub(crate) fn detect(without: &[&str]) -> Result<Self, Error> {
        let mut names = detected().ok_or(Error::Architecture)?;
        names.retain(|name| !without.iter().any(|prefix| name.starts_with(prefix)));
        Ok(Self::having(&names))
    }

    /// A processor with these features.
    pub(crate) fn having(names: &[&str]) -> Self {
        let has = |name| names.contains(&name);
        let any = |family| names.iter().any(|name| name.starts_with(family));
        let (count, words) = if has("avx512f") { (32, 16) } else { (16, if has("avx") { 8 } else { 4 }) };
        Self {
            features: names.iter().map(|name| format!("+{name}")).collect::<Vec<_>>().join(","),
            avx: any("avx"),
            avx2: has("avx2"),
            avx512: any("avx512"),
            half_conversions: has("f16c"),
            mask_registers: has("avx512bw"),
            registers: Registers { count, words },
        }
    }
}

#[cfg(target_arch = "x86_64")]
fn detected() -> Option<Vec<&'static str>> {
    macro_rules! present {
        ($($name:tt)+) => { [$(is_x86_feature_detected!($name).then_some($name)),+] };
    }
    let names = present!("sse3" "ssse3" "sse4.1" "sse4.2" "popcnt" "lzcnt" "bmi1" "bmi2" "avx" "avx2" "fma" "f16c"
        "avx512f" "avx512vl" "avx512bw" "avx512dq" "avx512cd");
    Some(names.into_iter().flatten().map(|name| if name == "bmi1" { "bmi" } else { name }).collect())
}

#[cfg(not(target_arch = "x86_64"))]
fn detected() -> Option<Vec<&'static str>> {
    None
}
