//! Searches with libFuzzer for input that breaks a reader, the lowering or the interpreter. Whatever it finds belongs
//! in `tests/damage/found.rs`.
//!
//! ```sh
//! cargo run -p anywarp-reader-tests --example seeds target/corpus
//! RUSTFLAGS="-Cpasses=sancov-module -Cllvm-args=-sanitizer-coverage-level=4 \
//!   -Cllvm-args=-sanitizer-coverage-inline-8bit-counters -Cllvm-args=-sanitizer-coverage-pc-table" \
//!   cargo run -p anywarp-reader-tests --features fuzz --target x86_64-unknown-linux-gnu -- \
//!   target/corpus/text -max_total_time=300 -timeout=20
//! ```
//!
//! `target/corpus/containers` has the seeds for fatbins and programs.
#![no_main]

use anywarp_engine_tests::Engine;
use anywarp_reader_tests::{Reached, exercise, mutate};
use libfuzzer_sys::{fuzz_crossover, fuzz_mutator, fuzz_target, fuzzer_mutate};

fn give(new: &[u8], room: &mut [u8]) -> usize {
    let size = new.len().min(room.len());
    room[..size].copy_from_slice(&new[..size]);
    size
}

fuzz_target!(|file: &[u8]| exercise(file, Engine::Interp, &mut Reached::default()));

fuzz_mutator!(|data: &mut [u8], size: usize, most: usize, seed: u32| {
    if !data.starts_with(b".version") || seed.is_multiple_of(16) {
        return fuzzer_mutate(data, size, most);
    }
    let new = mutate::text(&mut fastrand::Rng::with_seed(seed.into()), &data[..size], &data[..size]);
    give(&new, &mut data[..most])
});

fuzz_crossover!(|first: &[u8], second: &[u8], room: &mut [u8], seed: u32| {
    give(&mutate::text(&mut fastrand::Rng::with_seed(seed.into()), first, second), room)
});
