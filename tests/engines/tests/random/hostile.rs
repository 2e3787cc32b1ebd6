//! Kernels in which some addresses are arbitrary. Their threads race, so only their faults can be compared.

use std::sync::{Arc, Mutex};

use anywarp_engine_tests::chosen_seeds;
use anywarp_exec::{Fault, Observer, Turn, lanes};
use anywarp_interp::{Interpreter, Observed};
use anywarp_ir::Inst;

use crate::generator::Flavour;
use crate::{Scene, case};

/// Notes each bad access and goes on, since which comes first depends on the order of the threads.
#[derive(Default)]
struct EveryFault(Vec<Fault>);

impl Observer for EveryFault {
    fn execute(
        &mut self,
        turn: &impl Turn,
        inst: &Inst,
        mut run: impl FnMut(u32) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        if inst.op.access().is_none() {
            return run(turn.mask());
        }
        self.0.extend(lanes(turn.mask()).filter_map(|lane| run(1 << lane).err()));
        Ok(())
    }
}

#[test]
fn compiled_code_faults_at_an_access_that_is_bad_whenever_there_is_one() {
    let (mut clean, mut faulty) = (0, 0);
    for seed in chosen_seeds(0..60) {
        let (kernel, block, engine) = case(Flavour::Hostile, seed);
        let scene = Scene::new(block, seed);
        let compiled = scene.run(&*engine.prepare(&kernel, block));
        let interpreter = &Interpreter::new(Arc::new(kernel), block);
        let observed = Observed { interpreter, observer: Mutex::<EveryFault>::default() };
        scene.run(&observed).unwrap();
        let EveryFault(bad) = observed.observer.into_inner().unwrap();
        match compiled {
            Ok(_) => assert_eq!(bad.first(), None, "seed {seed}: the compiled code missed this"),
            Err(fault) => assert!(bad.contains(&fault), "seed {seed}: no such access is made: {fault}"),
        }
        *if bad.is_empty() { &mut clean } else { &mut faulty } += 1;
    }
    assert!(clean >= 5 && faulty >= 5, "{clean} kernels had no bad access, and {faulty} had one");
}
