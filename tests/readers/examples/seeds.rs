//! Writes the fuzzer's starting points into `text` and `containers` in a folder.

use std::path::PathBuf;
use std::{env, fs, io};

use anywarp_reader_tests::samples::{containers, forms, programs};

fn main() -> io::Result<()> {
    let root = PathBuf::from(env::args_os().nth(1).ok_or_else(|| io::Error::other("name a folder"))?);
    for (name, samples) in [("text", [programs(), forms()].concat()), ("containers", containers())] {
        fs::create_dir_all(root.join(name))?;
        for (number, sample) in samples.iter().enumerate() {
            fs::write(root.join(name).join(number.to_string()), sample)?;
        }
    }
    Ok(())
}
