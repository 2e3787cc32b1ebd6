//! No input takes time or memory out of proportion. Each test runs in a process of its own, under caps.

mod growth;
mod refusals;

use std::process::Command;
use std::{env, thread};

use anywarp_lower::{Globals, lower_annotated};
use anywarp_ptx::{Image, Module};

const MEMORY: u64 = 2 << 30;
/// Several times what the slowest case needs. Work that grew with the square of a case's size would need minutes.
const CPU_SECONDS: u64 = 45;
/// What musl gives a thread.
const STACK: usize = 128 << 10;

/// Runs each of `count` cases in a process of its own.
fn capped(count: usize, case: impl Fn(usize) + Sync) {
    const CASE: &str = "ANYWARP_TEST_CASE";
    if let Ok(number) = env::var(CASE) {
        for (resource, most) in
            [(libc::RLIMIT_AS, MEMORY), (libc::RLIMIT_CPU, CPU_SECONDS), (libc::RLIMIT_CORE, 0)]
        {
            let limit = libc::rlimit { rlim_cur: most, rlim_max: most };
            // SAFETY: the call only reads its argument.
            assert_eq!(unsafe { libc::setrlimit(resource, &limit) }, 0);
        }
        let small = thread::Builder::new().stack_size(STACK);
        return thread::scope(|scope| {
            drop(small.spawn_scoped(scope, || case(number.parse().unwrap())).unwrap())
        });
    }
    for number in 0..count {
        let mut child = Command::new(env::current_exe().unwrap());
        child
            .args([thread::current().name().unwrap(), "--exact", "--nocapture"])
            .env(CASE, number.to_string());
        let output = child.output().unwrap();
        let [out, err] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
        assert!(
            output.status.success() && out.contains("1 passed"),
            "case {number}: {}\n{err}",
            output.status
        );
    }
}

/// Loads each module in a file, and lowers its kernel `k` for the checker, which asks the most of the lowering.
fn read(file: impl AsRef<[u8]>) -> Result<(), Box<dyn std::error::Error>> {
    for image in Image::all_in_file(file.as_ref())? {
        let module = Module::load(&image, 90)?;
        lower_annotated(&module, &Globals::new(&module), "k", 1024)?;
    }
    Ok(())
}
