//! Where a buffer goes once the kernel has run.

use std::fs::{self, Permissions};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use anywarp_launch::ParamNumber;
use tempfile::NamedTempFile;

use crate::array::{Array, npy, picture};

pub enum Output {
    Print,
    /// The path has no links in it.
    File {
        path: PathBuf,
        is_picture: bool,
    },
}

impl Output {
    /// Refuses now what could not be written after the launch.
    pub fn file(path: &Path, array: &Array) -> Result<Self> {
        let is_picture = match path.extension().map(|it| it.to_string_lossy().to_lowercase()).as_deref() {
            Some("npy") => false,
            Some("png") => picture::layout(array).map(|_| true)?,
            _ => bail!("an output's name ends in .npy or .png"),
        };
        let resolve = || {
            let absolute = std::path::absolute(path)?;
            let real = match (fs::canonicalize(&absolute), absolute.parent(), absolute.file_name()) {
                (Err(_), Some(folder), Some(name)) => fs::canonicalize(folder)?.join(name),
                (real, ..) => real?,
            };
            ensure!(!real.exists() || real.is_file(), "it is not an ordinary file");
            beside(&real).map(|_| real)
        };
        Ok(Self::File {
            path: resolve().with_context(|| format!("cannot write {}", path.display()))?,
            is_picture,
        })
    }
}

fn beside(path: &Path) -> Result<NamedTempFile> {
    let permissions = fs::metadata(path).map_or(Permissions::from_mode(0o666), |it| it.permissions());
    Ok(tempfile::Builder::new().permissions(permissions).tempfile_in(path.parent().unwrap_or(path))?)
}

/// Writes every file under a temporary name, and only then renames them. Each array comes with the number of
/// its argument.
pub fn deliver(outputs: &[(ParamNumber, &Output, &Array)], text: &mut impl Write) -> Result<()> {
    let mut written = Vec::new();
    for (_, output, array) in outputs {
        let Output::File { path, is_picture } = output else { continue };
        let write = || {
            let mut file = beside(path)?;
            file.write_all(&if *is_picture { picture::write(array)? } else { npy::write(array) })?;
            file.as_file().sync_all()?;
            anyhow::Ok(file)
        };
        written.push((write().with_context(|| format!("cannot write {}", path.display()))?, path));
    }
    for (file, path) in written {
        file.persist(path).with_context(|| format!("cannot write {}", path.display()))?;
    }
    for (number, _, array) in outputs.iter().filter(|(_, output, _)| matches!(output, Output::Print)) {
        writeln!(text, "argument {number}, {array}: {}", abridged(array))?;
    }
    Ok(())
}

fn abridged(array: &Array) -> String {
    const EACH_END: usize = 32;
    let show = |bytes| array.element.show(bytes);
    let mut words: Vec<String> = array.elements().take(EACH_END).map(show).collect();
    let resume = array.elements().len().saturating_sub(EACH_END).max(EACH_END);
    words.extend((resume > EACH_END).then(|| "...".into()));
    words.extend(array.elements().skip(resume).map(show));
    words.join(" ")
}
