//! Packs the `anywarp` executable as a tarball and as a Python wheel. The same input gives the same bytes.
//!
//! It knows the product only as an executable. It is apart from `xtask` so that tests need not build its dependencies.

mod notices;
mod platform;
mod tarball;
mod wheel;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use xtask::workspace;

use platform::Platform;

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Each shell, and where under `share` it looks for completions.
const COMPLETIONS: [(&str, &str); 3] = [
    ("bash", "bash-completion/completions/anywarp"),
    ("zsh", "zsh/site-functions/_anywarp"),
    ("fish", "fish/vendor_completions.d/anywarp.fish"),
];

/// A relative path, and what the file holds.
type File = (String, Vec<u8>);

/// What both archives hold.
pub struct Release {
    executable: Vec<u8>,
    platform: Platform,
    licences: Vec<File>,
    /// Completions and the manual, which go under the prefix's `share`.
    share: Vec<File>,
}

impl Release {
    /// Gathers the release of this executable, which must be able to run here.
    pub fn of(executable: &Path) -> Result<Self> {
        let cache = tempfile::tempdir()?;
        let ask = |arguments: &[&str]| {
            let mut anywarp = Command::new(executable);
            output(anywarp.args(arguments).env("ANYWARP_CACHE_DIR", cache.path()))
        };

        let executable = read(executable)?;
        let mut platform = Platform::of(&executable)?;
        // The libraries that it carries are linked separately, and may need more than it does.
        for entry in fs::read_dir(ask(&["lib-dir", "--device", "cpu"])?.trim_end())? {
            let path = entry?.path();
            if let Some(name) =
                path.file_name().and_then(|name| name.to_str()).filter(|it| it.contains(".so"))
            {
                platform.carry(name, &read(&path)?)?;
            }
        }

        let from_checkout = |name: &str| Ok((name.to_owned(), read(&workspace().join(name))?));
        let mut licences: Vec<File> =
            ["LICENSE-APACHE", "LICENSE-MIT"].into_iter().map(from_checkout).collect::<Result<_>>()?;
        licences.push(("LICENSE-THIRD-PARTY".into(), notices::gather()?.into_bytes()));

        let mut share = Vec::new();
        for (shell, path) in COMPLETIONS {
            share.push((path.to_owned(), ask(&["completions", shell])?.into_bytes()));
        }
        let mut manual = licences.clone();
        manual.push(from_checkout("README.md")?);
        add_folder(&mut manual, "docs")?;
        share.extend(manual.into_iter().map(|(name, bytes)| (format!("doc/anywarp/{name}"), bytes)));
        share.sort();
        Ok(Self { executable, platform, licences, share })
    }

    /// Writes the tarball into `folder`, and gives its path.
    pub fn tarball(&self, folder: &Path) -> Result<PathBuf> {
        tarball::write(self, folder).context("cannot write the tarball")
    }

    /// Writes the wheel into `folder`, and gives its path.
    pub fn wheel(&self, folder: &Path) -> Result<PathBuf> {
        wheel::write(self, folder).context("cannot write the wheel")
    }
}

/// Adds every file below a folder of the checkout.
fn add_folder(files: &mut Vec<File>, folder: &str) -> Result<()> {
    for entry in fs::read_dir(workspace().join(folder))? {
        let entry = entry?;
        let name = format!("{folder}/{}", entry.file_name().display());
        if entry.path().is_dir() {
            add_folder(files, &name)?;
        } else {
            files.push((name, read(&entry.path())?));
        }
    }
    Ok(())
}

fn read(path: &Path) -> Result<Vec<u8>> {
    fs::read(path).with_context(|| format!("cannot read {}", path.display()))
}

/// What a command prints. It must succeed.
fn output(command: &mut Command) -> Result<String> {
    let output =
        command.stderr(Stdio::inherit()).output().with_context(|| format!("cannot run {command:?}"))?;
    ensure!(output.status.success(), "{command:?} failed: {}", output.status);
    Ok(String::from_utf8(output.stdout)?)
}
