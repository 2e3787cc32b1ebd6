//! Runs each PTX instruction form on a device, and holds the results against a GPU's.
//!
//! `forms/` lists the forms, and `recorded/` has a digest of the results that an H200 gave for each.
//! This crate may use any other.
#![warn(unreachable_pub)]

mod device;
mod form;
mod judge;
mod kernel;
mod operands;

use std::collections::HashMap;
use std::path::PathBuf;

pub use device::Device;
pub use form::{Family, Form};
pub use judge::differences;
use judge::digest;

/// How many sets of operands each form runs on, one for each thread.
const SAMPLES: usize = 1024;

/// A form's results: for each output register in turn, its bytes from every sample.
pub type Results = Vec<u8>;

fn folder(name: &str) -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join(name)
}

/// The file with the GPU's digests for a family.
pub fn record_path(family: &Family) -> PathBuf {
    folder("recorded").join(family.name).with_extension("txt")
}

/// The text of that file. Each line has a digest of a form's text, and one of its results.
pub fn record(family: &Family, results: &[Results]) -> String {
    let line = |(form, results): (&Form, &Results)| format!("{} {}\n", form.key(), digest(form, results));
    family.forms.iter().zip(results).map(line).collect()
}

/// Runs a family, and panics with the forms whose results are not the GPU's.
pub fn replay(device: &Device, name: &str) {
    let family = Family::all().into_iter().find(|family| family.name == name).expect("a file in forms/");
    let recorded = std::fs::read_to_string(record_path(&family)).expect("a file in recorded/");
    let recorded: HashMap<_, _> = recorded.lines().filter_map(|line| line.split_once(' ')).collect();
    let results = device.run(&family).unwrap_or_else(|error| panic!("{error}"));
    let wrong: Vec<_> = (family.forms.iter().zip(&results))
        .filter_map(|(form, results)| match recorded.get(&*form.key()) {
            None => Some(format!("not recorded: {}", form.text)),
            Some(&wanted) => (wanted != digest(form, results)).then(|| format!("differs: {}", form.text)),
        })
        .collect();
    assert!(
        wrong.is_empty(),
        "{} of {} forms do not match the GPU:\n{}",
        wrong.len(),
        results.len(),
        wrong.join("\n")
    );
}

/// FNV-1a over words, with a final mix. It only has to notice a change.
fn hash(words: impl IntoIterator<Item = u64>) -> u64 {
    let step = |state: u64, word: u64| (state ^ word).wrapping_mul(0x0000_0100_0000_01b3).rotate_left(29);
    operands::mix(words.into_iter().fold(0xcbf2_9ce4_8422_2325, step))
}
