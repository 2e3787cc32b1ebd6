//! Runs each file in `kernels/` on every engine. With `ANYWARP_DEVICE=gpu` it runs them on NVIDIA's driver instead,
//! which is how their expectations are checked; a fault there spoils the process, so run one test at a time.
//!
//! A file is PTX, with lines that start with `//!`:
//!
//! | Line | Meaning |
//! |---|---|
//! | `launch NAME grid=X[,Y,Z] block=X[,Y,Z] [cluster=X] [shared=BYTES]` | Starts a case |
//! | `arg TYPE VALUE` | A number. The types are `u8`, `u32`, `s32`, `u64`, `f32` and `f64` |
//! | `buffer TYPE[COUNT] VALUE... [-> VALUE...]` | A pointer to these values, repeated to fill it, and what it must hold afterwards |
//! | `prints TEXT` | A line of the `printf` output |
//! | `fails CODE TEXT` | The launch fails with this `CUresult`, and our message has this text. Code 0 is for a GPU's hang |
//!
//! A value may be `V*COUNT` or `START..END[/STEP]`. A line that starts with `+` continues the one before.

mod case;
mod gpu;

use std::path::Path;

use anywarp_engine_tests::{Engine, TestDevice, load, run};
use anywarp_exec::Job;
use anywarp_ir::Stop;
use anywarp_ptx::Module;
use case::Case;
use libtest_mimic::{Arguments, Trial};

const ENGINES: [(&str, Engine); 5] = [
    ("interp", Engine::Interp),
    ("jit", Engine::Jit),
    ("jit_scalar", Engine::JitWidth(1)),
    ("jit_8_lanes", Engine::JitWidth(8)),
    ("jit_sse2", Engine::JitBaseline),
];

type Check = Box<dyn Fn(&str, &Case) + Send>;

fn main() {
    let folder = std::env::var("KERNELS").unwrap_or(concat!(env!("CARGO_MANIFEST_DIR"), "/kernels").into());
    let mut files: Vec<_> =
        Path::new(&folder).read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    files.sort();
    let mut trials = Vec::new();
    for file in files {
        let text = std::fs::read_to_string(&file).unwrap();
        let cases = Case::parse_all(&text);
        assert!(!cases.is_empty(), "{} launches nothing", file.display());
        for (number, case) in cases.into_iter().enumerate() {
            let name = format!("{}::{number}_{}", file.file_stem().unwrap().display(), case.kernel);
            let mut add = |engine: &str, check: Check| {
                let (text, case) = (text.clone(), case.clone());
                trials.push(Trial::test(format!("{name}::{engine}"), move || {
                    check(&text, &case);
                    Ok(())
                }));
            };
            if std::env::var("ANYWARP_DEVICE").as_deref() != Ok("gpu") {
                ENGINES.into_iter().for_each(|(name, engine)| {
                    add(name, Box::new(move |text, case| check(text, case, engine)))
                });
            } else if !matches!(case.failure, Some((0, _))) {
                add("gpu", Box::new(gpu::check));
            }
        }
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}

fn check(text: &str, case: &Case, engine: Engine) {
    let module = Module::parse(text).unwrap_or_else(|error| panic!("{error}"));
    let device = TestDevice::new(1 << 20);
    let (kernel, module_base) = load(&module, &case.kernel, &device);

    let values = case.arguments(|bytes| device.upload(bytes));
    let mut params = vec![0; kernel.param_size as usize];
    for (param, value) in module.kernel(&case.kernel).unwrap().signature.params.iter().zip(&values) {
        params[param.offset as usize..][..param.size as usize]
            .copy_from_slice(&value.to_le_bytes()[..param.size as usize]);
    }
    let job = Job {
        cluster: case.cluster,
        dynamic_shared: case.shared,
        module_base,
        ..device.job(case.grid, &params)
    };
    match (run(&*engine.prepare(&kernel, case.block), job, 2), &case.failure) {
        (Ok(()), None) => case.check_buffers(&values, |address, size| device.download(address, size)),
        (Err(fault), Some((code, text))) => {
            let message =
                if let Stop::Assert(line) = &fault.reason { line.clone() } else { fault.to_string() };
            assert!(message.replace("\n ", "").contains(text), "{message}");
            assert_eq!(*code, if matches!(fault.reason, Stop::Deadlock(_)) { 0 } else { fault.code() });
        }
        (outcome, failure) => panic!("expected {failure:?}, but got {outcome:?}"),
    }
    assert_eq!(String::from_utf8_lossy(&device.printed.lock().unwrap()), case.printed);
}
