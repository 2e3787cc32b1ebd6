//! Seeded random kernels, which must give the same bytes on the JIT as on the interpreter.
//!
//! `SEEDS=1000..2000` tries other seeds. A kernel that fails is shrunk and printed.

mod control;
mod generator;
mod hostile;
mod memory;

use std::collections::HashSet;
use std::ops::Range;

use anywarp_engine_tests::{Engine, TestDevice, chosen_seeds, run};
use anywarp_exec::{Fault, Program};
use anywarp_ir::{BasicBlock, Kernel, Terminator, Var};
use anywarp_launch::Dim3;
use generator::{Flavour, Generator};
use memory::{INPUT_SIZE, ROW_SIZE};

const GRID: u32 = 2;
const BLOCKS: [(u32, u32, u32); 10] = [
    (32, 1, 1),
    (64, 1, 1),
    (96, 1, 1),
    (128, 1, 1),
    (40, 1, 1),
    (16, 4, 1),
    (8, 4, 2),
    (32, 2, 1),
    (5, 3, 3),
    (1, 64, 1),
];

/// A device with a seed's input and room for the output.
struct Scene {
    device: TestDevice,
    params: Vec<u8>,
    output: (u64, usize),
}

impl Scene {
    fn new(block: Dim3, seed: u64) -> Self {
        let output_size = ROW_SIZE * (GRID as usize) * block.volume() as usize;
        let device = TestDevice::new(INPUT_SIZE + output_size + 4096);
        let mut random = fastrand::Rng::with_seed(seed);
        let input: Vec<u8> =
            (0..INPUT_SIZE).map(|_| [random.u8(..), 0, 0xff, 0x40][random.usize(..4)]).collect();
        let addresses = [device.upload(&input), device.upload(&vec![0; output_size])];
        let params = [addresses[0], addresses[1], random.u64(..70)].map(u64::to_le_bytes).concat();
        Self { device, params, output: (addresses[1], output_size) }
    }

    fn run(&self, program: &dyn Program) -> Result<Vec<u8>, Fault> {
        run(program, self.device.job(GRID.into(), &self.params), 1)?;
        Ok(self.device.download(self.output.0, self.output.1))
    }
}

/// A seed's kernel, its block, and the way to compile it.
fn case(flavour: Flavour, seed: u64) -> (Kernel, Dim3, Engine) {
    let mut random = fastrand::Rng::with_seed(seed * 8 + flavour as u64);
    let block = BLOCKS[random.usize(..BLOCKS.len())].into();
    let engine = Engine::COMPILED[random.usize(..Engine::COMPILED.len())];
    println!("seed {seed}, block {block}, {engine:?}");
    (Generator::kernel(random, flavour, block), block, engine)
}

/// Removes the blocks and accesses that the failure does not need, and then whatever is unused.
fn shrink(mut kernel: Kernel, fails: impl Fn(&Kernel) -> bool) -> Kernel {
    for index in 0..kernel.blocks.len() {
        let mut attempt = |change: &dyn Fn(&mut BasicBlock)| {
            let mut smaller = kernel.clone();
            change(&mut smaller.blocks[index]);
            if smaller != kernel && fails(&smaller) {
                kernel = smaller;
            }
            kernel.blocks[index].insts.len()
        };
        let count = attempt(&|block| *block = BasicBlock::empty(Terminator::Exit));
        for position in (0..count).rev() {
            attempt(&|block| {
                if !block.insts[position].op.is_pure() && !block.insts[position].op.waits() {
                    block.insts.remove(position);
                }
            });
        }
    }
    loop {
        let conditions = kernel.blocks.iter().filter_map(|block| block.end.condition());
        let used: HashSet<Var> =
            kernel.insts().flat_map(|inst| inst.args.clone()).chain(conditions).collect();
        let before = kernel.insts().count();
        for block in &mut kernel.blocks {
            block.insts.retain(|inst| !inst.op.is_pure() || used.contains(&inst.outs[0]));
        }
        if kernel.insts().count() == before {
            return kernel;
        }
    }
}

fn compare(flavour: Flavour, seeds: Range<u64>) {
    let mut finished = 0;
    for seed in chosen_seeds(seeds) {
        let (kernel, block, engine) = case(flavour, seed);
        let both = |kernel: &Kernel| {
            [Engine::Interp, engine]
                .map(|engine| Scene::new(block, seed).run(&*engine.prepare(kernel, block)))
        };
        let differ = |kernel: &Kernel| matches!(both(kernel), [Ok(a), Ok(b)] if a != b);
        match both(&kernel) {
            [Ok(expected), Ok(actual)] => {
                assert!(
                    expected == actual,
                    "seed {seed}: the outputs differ for\n{}",
                    shrink(kernel, differ)
                );
                finished += u32::from(expected.iter().any(|&byte| byte != 0));
            }
            outcomes => panic!("seed {seed}: {:?}", outcomes.map(Result::err)),
        }
    }
    assert!(finished > 0);
}

#[test]
fn independent_threads_agree() {
    compare(Flavour::Independent, 0..40);
}

#[test]
fn converged_barriers_and_collectives_agree() {
    compare(Flavour::Converged, 0..30);
}

#[test]
fn barriers_in_divergent_code_agree() {
    compare(Flavour::BarriersAnywhere, 0..20);
}

#[test]
fn collectives_in_divergent_code_agree() {
    compare(Flavour::CollectivesAnywhere, 0..20);
}
