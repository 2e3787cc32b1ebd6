//! Seeded random kernels in C++, built by nvcc with and without `-G`, which must give what the host's compiler gives.
//!
//! `SEEDS=1000..2000` tries other seeds, and `ANYWARP_LLVM` another LLVM. The source of a kernel that fails is printed.

mod expression;
mod program;

use std::fs::{self, File};
use std::path::Path;
use std::process::Command;

use anywarp_engine_tests::{Engine, TestDevice, chosen_seeds, load, run};
use anywarp_exec::Job;
use anywarp_ptx::Module;
use program::{BLOCKS, Program};

/// How many kernels share a file, since a compiler is slow to start.
const BATCH: usize = 12;
/// Seeds that meet LLVM's defects, and one whose lanes read their own memory through one pointer.
const RARE: [u64; 6] = [5032, 10022, 15034, 9001, 31445, 21485];
const BUILDS: [&str; 2] = ["-G", "-O3"];

/// The bytes that the programs store when they run on the host, one after another.
fn on_the_host(programs: &[Program], source: &str, folder: &Path) -> Vec<u8> {
    let launch = |Program { seed, block, argument, .. }: &Program| {
        format!(
            "launch(n{seed}::k{seed}, {BLOCKS}, {{{}, {}, {}}}, {argument});\n",
            block.x, block.y, block.z
        )
    };
    let launches: String = programs.iter().map(launch).collect();
    fs::write(folder.join("host.cpp"), format!("{source}int main() {{\n{launches}}}\n")).unwrap();
    let inputs: Vec<u8> = programs.iter().flat_map(|program| program.input.clone()).collect();
    fs::write(folder.join("inputs"), inputs).unwrap();
    let flags = ["-w", "-ffp-contract=off", "host.cpp", "-o", "host"];
    xtask::run(Command::new("c++").current_dir(folder).args(flags)).unwrap();
    let output = Command::new(folder.join("host")).stdin(File::open(folder.join("inputs")).unwrap()).output();
    output.ok().filter(|output| output.status.success()).expect("the host's program runs").stdout
}

fn compile(source: &str, build: &str, folder: &Path) -> Module {
    fs::write(folder.join("device.cu"), source).unwrap();
    let flags = [build, "-w", "-fmad=false", "-arch=sm_90", "-ptx", "device.cu"];
    xtask::run(Command::new(xtask::cuda_toolkit().join("bin/nvcc")).current_dir(folder).args(flags)).unwrap();
    Module::parse(fs::read_to_string(folder.join("device.ptx")).unwrap()).unwrap()
}

/// How an engine's results differ from the expected ones, if they do.
fn difference(module: &Module, program: &Program, engine: Engine, expected: &[u8]) -> Option<String> {
    let device = TestDevice::new(1 << 16);
    let (kernel, module_base) = load(module, &format!("k{}", program.seed), &device);
    let [input, output] = [&program.input, &vec![0; expected.len()]].map(|bytes| device.upload(bytes));
    let params = [input, output, program.argument.into()].map(u64::to_le_bytes).concat();
    let job = Job { module_base, ..device.job(BLOCKS.into(), &params) };
    if let Err(fault) = run(&*engine.prepare(&kernel, program.block), job, 1) {
        return Some(fault.to_string());
    }
    let actual = device.download(output, expected.len());
    let wrong = actual.chunks(8).zip(expected.chunks(8)).filter(|(a, b)| a != b).count();
    (wrong > 0).then(|| format!("{wrong} threads have other results than on the host"))
}

#[test]
fn random_cxx_kernels_give_the_hosts_results() {
    let (folder, seeds) = (tempfile::tempdir().unwrap(), chosen_seeds(0..6).chain(RARE).collect::<Vec<_>>());
    let mut failures = Vec::new();
    for batch in seeds.chunks(BATCH) {
        let programs: Vec<Program> = batch.iter().copied().map(Program::new).collect();
        let source = programs.iter().fold(include_str!("prelude.h").to_owned(), |all, it| all + &it.source);
        let host = on_the_host(&programs, &source, folder.path());
        for build in BUILDS {
            let (module, mut rest) = (compile(&source, build, folder.path()), &host[..]);
            for program in &programs {
                let expected =
                    rest.split_off(..8 * BLOCKS as usize * program.block.volume() as usize).unwrap();
                let compiled = Engine::COMPILED[program.seed as usize % Engine::COMPILED.len()];
                for engine in [Engine::Interp, compiled] {
                    let context =
                        format!("seed {}, {build}, block {}, {engine:?}", program.seed, program.block);
                    println!("{context}");
                    if let Some(difference) = difference(&module, program, engine, expected) {
                        println!("{}FAILED {context}: {difference}", program.source);
                        failures.push(context);
                    }
                }
            }
        }
    }
    assert!(failures.is_empty(), "{failures:#?}");
}
