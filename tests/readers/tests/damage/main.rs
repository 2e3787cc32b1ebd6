//! Damaged input gets an error. It never causes a panic, a crash, or IR that breaks the engines' rules.
//!
//! `ANYWARP_SEED=N` tries other damage.

mod found;
mod instructions;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::{env, fs};

use anywarp_engine_tests::Engine;
use anywarp_reader_tests::samples::{containers, programs};
use anywarp_reader_tests::{Reached, exercise, mutate};
use fastrand::Rng;

/// Exercises what `make` gives in each round.
fn try_each(rounds: usize, engine: Engine, make: impl Fn(&mut Rng) -> Vec<u8>) -> Reached {
    let seed = env::var("ANYWARP_SEED").map_or(1, |seed| seed.parse().unwrap());
    let (mut random, mut reached, mut broken) = (Rng::with_seed(seed), Reached::default(), Vec::new());
    for round in 0..rounds {
        let file = make(&mut random);
        if catch_unwind(AssertUnwindSafe(|| exercise(&file, engine, &mut reached))).is_err() {
            broken.push(
                Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("damaged-{engine:?}-{seed}-{round}")),
            );
            fs::write(&broken[broken.len() - 1], file).unwrap();
        }
    }
    assert!(broken.is_empty(), "these inputs caused a panic: {broken:#?}");
    reached
}

fn damage(
    samples: &[Vec<u8>],
    rounds: usize,
    engine: Engine,
    mutate: fn(&mut Rng, &[u8], &[u8]) -> Vec<u8>,
) -> Reached {
    try_each(rounds, engine, |random| {
        let mut file = random.choice(samples).unwrap().clone();
        for _ in 0..[1, 1, 2, 3][random.usize(..4)] {
            let donor = random.choice(samples).unwrap();
            file = mutate(random, &file, donor);
        }
        file
    })
}

#[test]
fn the_samples_are_sound_before_they_are_damaged() {
    for (number, sample) in [containers(), programs()].concat().iter().enumerate() {
        let mut reached = Reached::default();
        exercise(sample, Engine::Interp, &mut reached);
        assert!(reached.prepared > 0, "sample {number}: {:?}", anywarp_ptx::Module::parse(sample).err());
    }
}

#[test]
fn mismatched_instructions_are_refused_or_run() {
    let opcodes = instructions::by_opcode();
    for (engine, rounds) in [(Engine::Interp, 20_000), (Engine::Jit, 200)] {
        let reached = try_each(rounds, engine, |random| {
            let spellings = random.choice(&opcodes).unwrap();
            let [instruction, donor] = [(); 2].map(|()| random.choice(spellings).unwrap());
            instructions::kernel(random, instruction, donor)
        });
        assert!(reached.prepared > rounds / 10, "{reached:?}");
    }
}

#[test]
fn damaged_programs_are_refused_or_run() {
    let reached = damage(&programs(), 6000, Engine::Interp, mutate::text);
    assert!(reached.loaded > 500, "{reached:?}");
}

#[test]
fn damaged_programs_are_refused_or_compiled() {
    let reached = damage(&programs(), 200, Engine::Jit, mutate::text);
    assert!(reached.loaded > 15, "{reached:?}");
}

#[test]
fn text_with_damaged_bytes_is_refused_or_run() {
    let reached = damage(&programs(), 3000, Engine::Interp, |random, text, _| mutate::bytes(random, text));
    assert!(reached.loaded > 50, "{reached:?}");
}

#[test]
fn damaged_containers_are_refused_or_run() {
    let reached = damage(&containers(), 6000, Engine::Interp, |random, file, _| mutate::bytes(random, file));
    assert!(reached.loaded > 500, "{reached:?}");
}
