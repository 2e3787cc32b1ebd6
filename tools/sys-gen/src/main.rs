//! Rewrites the generated files of `anywarp-sys`.

use std::path::PathBuf;
use std::process::ExitCode;

const USAGE: &str =
    "usage: anywarp-sys-gen --cuda12 INCLUDE_DIR --cuda13 INCLUDE_DIR (either may be repeated)";

fn run() -> anywarp_sys_gen::Result<()> {
    let (mut cuda12, mut cuda13) = (Vec::new(), Vec::new());
    let mut args = std::env::args_os().skip(1);
    while let Some(flag) = args.next() {
        let folders = match flag.to_str() {
            Some("--cuda12") => &mut cuda12,
            Some("--cuda13") => &mut cuda13,
            _ => return Err(USAGE.into()),
        };
        folders.push(PathBuf::from(args.next().ok_or(USAGE)?));
    }
    if cuda12.is_empty() || cuda13.is_empty() {
        return Err(USAGE.into());
    }
    for (path, text) in anywarp_sys_gen::generate(&cuda12, &cuda13)? {
        std::fs::write(path, text)?;
    }
    Ok(())
}

fn main() -> ExitCode {
    match run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}
