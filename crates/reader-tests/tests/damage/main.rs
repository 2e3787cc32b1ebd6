//! Damaged input gets an error. It never causes a panic, a crash, or IR that breaks the engines' rules.
//!
//! `ANYWARP_SEED=N` tries other damage.

mod found;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::{env, fs};

use anywarp_engine_tests::Engine;
use anywarp_reader_tests::samples::{containers, forms, programs};
use anywarp_reader_tests::{Reached, exercise, mutate};
use fastrand::Rng;

fn damage(
    samples: &[Vec<u8>],
    rounds: usize,
    engine: Engine,
    mutate: impl Fn(&mut Rng, &[u8], &[u8]) -> Vec<u8>,
) -> Reached {
    let seed = env::var("ANYWARP_SEED").map_or(1, |seed| seed.parse().unwrap());
    let (mut random, mut reached) = (Rng::with_seed(seed), Reached::default());
    for round in 0..rounds {
        let mut file = samples[round % samples.len()].clone();
        for _ in 0..[1, 1, 2, 3][random.usize(..4)] {
            let donor = random.choice(samples).unwrap();
            file = mutate(&mut random, &file, donor);
        }
        if catch_unwind(AssertUnwindSafe(|| exercise(&file, engine, &mut reached))).is_err() {
            let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("damaged-{seed}-{round}"));
            fs::write(&path, file).unwrap();
            panic!("the input is in {}", path.display());
        }
    }
    reached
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
fn damaged_instructions_are_refused_or_run() {
    let reached = damage(&forms(100), 6000, Engine::Interp, mutate::text);
    assert!(reached.prepared > 500, "{reached:?}");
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
