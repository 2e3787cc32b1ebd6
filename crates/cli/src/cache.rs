//! `anywarp cache`: shows and clears what anywarp keeps on disk.

use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use anywarp_jit::cache::{self, Cache, Usage};

use crate::libraries::CONTENT_HASH;
use crate::run::caches;
use crate::store::Store;

#[derive(clap::Subcommand)]
pub enum Action {
    /// Remove the compiled kernels, and the libraries of other versions of anywarp
    Clear,
}

pub fn cache(action: Option<&Action>) -> Result<ExitCode> {
    let limit = cache::limit()?;
    let (found, passed_over) = Cache::find(limit);
    for reason in passed_over {
        eprintln!("anywarp: {reason}");
    }
    let Some(kernels) = found else {
        bail!("there is no cache\n  help: set ANYWARP_CACHE_DIR to a folder that only you can write to")
    };
    let store = cache::roots().iter().find_map(|root| Store::open(root).ok());
    let mut out = io::stdout();
    match action {
        None => {
            writeln!(out, "{}", describe(&kernels, limit))?;
            if let Some(store) = store {
                writeln!(out, "{} of libraries, in {}", size(store.bytes()), store.folder().display())?;
            }
        }
        Some(Action::Clear) => {
            let failed = |folder: &Path| format!("cannot clear {}", folder.display());
            writeln!(out, "removed {}", count(kernels.clear().with_context(|| failed(kernels.folder()))?))?;
            if let Some(folder) = caches::folder() {
                std::fs::remove_dir_all(&folder).with_context(|| failed(&folder))?;
            }
            if let Some(store) = store {
                let bytes =
                    store.remove_others(CONTENT_HASH, None).with_context(|| failed(store.folder()))?;
                if bytes > 0 {
                    writeln!(out, "removed {} of other versions' libraries", size(bytes))?;
                }
            }
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// One line on the compiled kernels.
pub fn describe(cache: &Cache, limit: u64) -> String {
    format!("{} of at most {}, in {}", count(cache.usage()), size(limit), cache.folder().display())
}

fn count(Usage { entries, bytes }: Usage) -> String {
    format!("{entries} compiled kernel{}, {}", if entries == 1 { "" } else { "s" }, size(bytes))
}

fn size(bytes: u64) -> String {
    let units = [("GiB", 1u64 << 30), ("MiB", 1 << 20), ("KiB", 1 << 10)];
    match units.into_iter().find(|&(_, unit)| bytes >= unit) {
        Some((name, unit)) => format!("{} {name}", (bytes as f64 / unit as f64 * 10.0).round() / 10.0),
        None => format!("{bytes} bytes"),
    }
}
