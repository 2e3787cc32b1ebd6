//! The tarball: one folder, laid out like a prefix such as `/usr/local`.

use std::env::consts::ARCH;
use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::Result;
use flate2::Compression;
use flate2::write::GzEncoder;

use crate::{Release, VERSION};

/// 1 January 1980, as in the wheel. GNU tar warns about a time of 0.
const TIME: u64 = 315_532_800;

pub fn write(release: &Release, folder: &Path) -> Result<PathBuf> {
    let name = format!("anywarp-{VERSION}-{ARCH}-linux");
    let path = folder.join(format!("{name}.tar.gz"));
    let mut archive = tar::Builder::new(GzEncoder::new(File::create(&path)?, Compression::default()));
    // Folders get no entries, so unpacking over a prefix leaves the modes of its own alone.
    let mut add = |file: &str, mode, bytes: &[u8]| {
        let mut header = tar::Header::new_gnu();
        header.set_size(bytes.len() as u64);
        header.set_mode(mode);
        header.set_mtime(TIME);
        header.set_uid(0);
        header.set_gid(0);
        archive.append_data(&mut header, format!("{name}/{file}"), bytes)
    };
    add("bin/anywarp", 0o755, &release.executable)?;
    for (file, bytes) in &release.share {
        add(&format!("share/{file}"), 0o644, bytes)?;
    }
    archive.into_inner()?.finish()?;
    Ok(path)
}
