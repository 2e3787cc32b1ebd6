//! Programs and libraries that were built with no thought of anywarp.

mod cubins;
mod lost_kernels;
mod static_runtime;

use anywarp_clients::{Run, file};

/// PyCUDA ends its contexts in this way.
#[test]
fn attaching_to_contexts_and_detaching_gives_a_gpus_answers() {
    let outcome = Run::new(&[], "python3").arg(file("driver/attachments.py")).finish();
    outcome.printed(include_str!("../../driver/attachments.tsv")).said_nothing();
}
