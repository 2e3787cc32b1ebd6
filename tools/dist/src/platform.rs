//! Which systems can run a set of binaries, read from what they import.

use std::collections::BTreeSet;
use std::env::consts::ARCH;

use anyhow::Result;
use object::elf::{DT_NEEDED, FileHeader64};
use object::read::elf::{Dyn, FileHeader};
use object::{Endianness, StringTable};

/// Libraries that every manylinux system has (PEP 599), besides the loader.
const EVERYWHERE: [&str; 7] = [
    "libc.so.6",
    "libm.so.6",
    "libdl.so.2",
    "librt.so.1",
    "libpthread.so.0",
    "libutil.so.1",
    "libgcc_s.so.1",
];
/// The oldest glibc that Rust supports.
const OLDEST_GLIBC: [u32; 2] = [2, 17];
/// The newest symbol version that libgcc_s has on systems with that glibc.
const NEWEST_GCC: [u32; 2] = [4, 8];

#[derive(Default)]
pub struct Platform {
    libraries: BTreeSet<String>,
    versions: BTreeSet<String>,
    /// The libraries that come with the binaries.
    carried: BTreeSet<String>,
}

impl Platform {
    pub fn of(elf: &[u8]) -> Result<Self> {
        let mut platform = Self::default();
        platform.include(elf)?;
        Ok(platform)
    }

    /// Adds the needs of a shared library, which the others may then need in turn.
    pub fn carry(&mut self, name: &str, elf: &[u8]) -> Result<()> {
        self.carried.insert(name.into());
        self.include(elf)
    }

    fn include(&mut self, elf: &[u8]) -> Result<()> {
        let header = FileHeader64::<Endianness>::parse(elf)?;
        let endian = header.endian()?;
        let sections = header.sections(endian, elf)?;
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        if let Some((entries, link)) = sections.dynamic(endian, elf)? {
            let strings: StringTable = sections.strings(endian, elf, link)?;
            for entry in entries.iter().filter(|entry| entry.tag32(endian) == Some(DT_NEEDED)) {
                self.libraries.insert(text(entry.string(endian, strings)?));
            }
        }
        if let Some((mut libraries, link)) = sections.gnu_verneed(endian, elf)? {
            let strings = sections.strings(endian, elf, link)?;
            while let Some((_, mut versions)) = libraries.next()? {
                while let Some(version) = versions.next()? {
                    self.versions.insert(text(version.name(endian, strings)?));
                }
            }
        }
        Ok(())
    }

    /// The wheel's platform tag. Plain `linux` promises nothing, and is for binaries that need more than glibc.
    pub fn tag(&self) -> String {
        match self.glibc() {
            Some([major, minor]) => format!("manylinux_{major}_{minor}_{ARCH}"),
            None => format!("linux_{ARCH}"),
        }
    }

    fn glibc(&self) -> Option<[u32; 2]> {
        let is_everywhere =
            |name: &String| EVERYWHERE.contains(&name.as_str()) || name.starts_with("ld-linux");
        if !self.libraries.contains("libc.so.6")
            || !self.libraries.difference(&self.carried).all(is_everywhere)
        {
            return None;
        }
        self.versions.iter().try_fold(OLDEST_GLIBC, |newest, version| match version.split_once('_')? {
            ("GLIBC", "ABI_DT_RELR") => Some(newest.max([2, 36])),
            ("GLIBC", number) => Some(newest.max(major_minor(number)?)),
            ("GCC", number) => (major_minor(number)? <= NEWEST_GCC).then_some(newest),
            _ => None,
        })
    }
}

fn major_minor(number: &str) -> Option<[u32; 2]> {
    let mut parts = number.split('.').map(str::parse);
    Some([parts.next()?.ok()?, parts.next()?.ok()?])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tag(libraries: &str, versions: &str) -> String {
        let set = |words: &str| words.split_whitespace().map(str::to_owned).collect();
        Platform { libraries: set(libraries), versions: set(versions), carried: set("libours.so") }
            .tag()
            .replace(ARCH, "ARCH")
    }

    #[test]
    fn the_tag_names_the_newest_glibc_that_is_needed() {
        let usual = "libc.so.6 libgcc_s.so.1 ld-linux-x86-64.so.2";
        assert_eq!(tag(usual, "GLIBC_2.9 GLIBC_2.34 GLIBC_2.3.4 GCC_4.2.0"), "manylinux_2_34_ARCH");
        assert_eq!(tag("libc.so.6 libours.so", "GLIBC_2.34"), "manylinux_2_34_ARCH");
        assert_eq!(tag(usual, "GLIBC_2.2.5"), "manylinux_2_17_ARCH");
        assert_eq!(tag(usual, "GLIBC_2.34 GLIBC_ABI_DT_RELR"), "manylinux_2_36_ARCH");
    }

    #[test]
    fn a_binary_that_needs_anything_else_is_not_manylinux() {
        assert_eq!(tag("libc.so.6 libzstd.so.1", "GLIBC_2.28"), "linux_ARCH");
        assert_eq!(tag("libc.musl-x86_64.so.1", ""), "linux_ARCH");
        assert_eq!(tag("libc.so.6", "GLIBC_2.28 GLIBC_PRIVATE"), "linux_ARCH");
        assert_eq!(tag("libc.so.6 libgcc_s.so.1", "GLIBC_2.28 GCC_12.0.0"), "linux_ARCH");
    }
}
