//! Programs that run short of something, end badly or work hard neither hang nor crash.

mod ending;
mod limits;
mod paths;

use std::path::PathBuf;

use anywarp_clients::{Nvcc, Run, Runtime};

const fn with_both_apis(sources: &'static [&'static str]) -> Nvcc<'static> {
    Nvcc { runtime: Runtime::Anywarp, ..Nvcc::new(sources) }
}

/// `survival.cu`, and the PTX that it loads when it is to use the driver API.
fn survival() -> Option<(PathBuf, PathBuf)> {
    let ptx = Nvcc { flags: &["-arch=compute_90", "-ptx"], ..Nvcc::new(&["survival.cu"]) };
    with_both_apis(&["survival.cu", "mock_machine.c"]).build().zip(ptx.build())
}

/// Gives `check` a run of one case through the runtime API, and then one through the driver API, each with a cache
/// that is empty. `setup` is a command for the shell that starts it.
fn through_both_apis(setup: &str, options: &[&str], case: &str, check: impl Fn(Run) + Sync) {
    let Some((program, ptx)) = survival() else { return };
    let script = format!("{setup} && export ANYWARP_CACHE_DIR=\"$2\" && exec \"$0\" \"$1\"");
    let attempt = |driver: bool| {
        let cache = tempfile::tempdir().unwrap();
        let run = Run::new(options, "sh").args(["-c", &script]).arg(&program).arg(case).arg(cache.path());
        check(if driver { run.env("DRIVER_PTX", &ptx) } else { run });
    };
    // Many cases mostly wait.
    std::thread::scope(|scope| [false, true].map(|driver| _ = scope.spawn(move || attempt(driver))));
}

#[test]
fn sixteen_threads_make_a_million_calls_with_exact_results_and_flat_memory() {
    let Some(program) = with_both_apis(&["stress.cu"]).build() else { return };
    let outcome = Run::new(&[], program).arg("stress").allow_minutes(10).finish();
    print!("{}", outcome.succeeded().said_nothing().stdout);
}
