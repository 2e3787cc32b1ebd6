//! Folders whose names have spaces and accents.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anywarp_clients::Run;

use crate::survival;

fn has_files(folder: &Path) -> bool {
    let mut entries = folder.read_dir().into_iter().flatten().map(|entry| entry.unwrap().path());
    entries.any(|path| path.is_file() || has_files(&path))
}

#[test]
fn every_folder_may_have_spaces_and_accents_in_its_name() {
    let Some((program, ptx)) = survival() else { return };
    // The last is Latin-1, and so not UTF-8.
    for name in ["Mes données d'été".as_bytes(), "José".as_bytes(), b"caf\xe9"] {
        let root = tempfile::tempdir_in(xtask::target_dir()).unwrap();
        let folder = root.path().join(OsStr::from_bytes(name));
        let inside = |part: &str| folder.join(OsStr::from_bytes(&[name, part.as_bytes()].concat()));
        let [temporary, anywarp, app, module, dot] = [".tmp", ".exe", ".app", ".ptx", ".dot"].map(inside);
        fs::create_dir_all(&temporary).unwrap();
        for (original, link) in [(xtask::anywarp(), &anywarp), (&program, &app), (&ptx, &module)] {
            fs::hard_link(original, link).or_else(|_| fs::copy(original, link).map(drop)).unwrap();
        }
        for (subcommand, driver) in [("run", false), ("run", true), ("check", false)] {
            let unset = ["LD_PRELOAD", "LD_LIBRARY_PATH", "ANYWARP_CACHE_DIR", "XDG_CACHE_HOME"];
            let set = [OsStr::new("TMPDIR="), temporary.as_os_str()].join(OsStr::new(""));
            let home = [OsStr::new("HOME="), folder.as_os_str()].join(OsStr::new(""));
            let run =
                Run::new(&[], "env").args(unset.map(|name| format!("--unset={name}"))).args([set, home]);
            let run = run.arg(&anywarp).args([subcommand, "--"]).arg(&app).arg("files");
            let run = run.env("DOT", &dot).inside(&folder);
            if driver { run.env("DRIVER_PTX", &module) } else { run }.finish().printed("passed\n");
            fs::remove_file(&dot).unwrap();
        }
        assert!(has_files(&folder.join(".cache/anywarp/kernels")), "nothing was cached in {folder:?}");
    }
}
