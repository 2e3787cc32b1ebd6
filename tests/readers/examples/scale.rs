//! Times reading at two sizes, ten times apart: of each shape, or of the PTX files that are named.

use std::collections::HashSet;
use std::error::Error;
use std::{env, fs};

use anywarp_lower::{Globals, lower};
use anywarp_ptx::Module;
use anywarp_reader_tests::shapes;

/// In nanoseconds.
fn cpu_time() -> f64 {
    let mut now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the call writes only to `now`.
    unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut now) };
    now.tv_sec as f64 * 1e9 + now.tv_nsec as f64
}

/// The least nanoseconds for each byte that it takes to load `text`, and then to lower every kernel whose name passes.
fn time(text: &str, lowered: fn(&str) -> bool) -> Result<[f64; 2], Box<dyn Error>> {
    let mut least = [f64::INFINITY; 2];
    for _ in 0..2 {
        let start = cpu_time();
        let module = Module::parse(text)?;
        let (globals, loaded) = (Globals::new(&module), cpu_time());
        for kernel in module.kernels().filter(|kernel| lowered(&kernel.name)) {
            lower(&module, &globals, &kernel.name)?;
        }
        for (least, time) in least.iter_mut().zip([loaded - start, cpu_time() - loaded]) {
            *least = least.min(time / text.len() as f64);
        }
    }
    Ok(least)
}

/// One text with ten copies of each function and variable.
fn ten_times(text: &str) -> Result<String, Box<dyn Error>> {
    let module = Module::parse(text)?;
    let functions =
        module.functions().iter().filter(|function| function.defined).map(|function| &*function.name);
    let names: HashSet<_> =
        functions.chain(module.variables().iter().map(|variable| &*variable.name)).collect();
    let is_break = |c: char| !c.is_ascii_alphanumeric() && !"_$".contains(c);
    let body = &text[text.find(".target").unwrap_or(0)..];
    let mut whole = text.to_owned();
    for copy in 1..10 {
        for word in body.split_inclusive(is_break) {
            if names.contains(word.trim_end_matches(is_break)) {
                whole += &format!("copy{copy}");
            }
            whole += word;
        }
    }
    Ok(whole)
}

fn row(name: &str, texts: [String; 2], lowered: fn(&str) -> bool) -> Result<(), Box<dyn Error>> {
    let ([load, lower], [load_10, lower_10]) = (time(&texts[0], lowered)?, time(&texts[1], lowered)?);
    let megabytes = texts[0].len() as f64 / 1e6;
    println!("| {name} | {megabytes:.1} | {load:.0} | {load_10:.0} | {lower:.0} | {lower_10:.0} |");
    Ok(())
}

fn main() -> Result<(), Box<dyn Error>> {
    println!("| | MB | Load, ns a byte | at 10 times | Lower, ns a byte | at 10 times |");
    for path in env::args().skip(1) {
        let text = fs::read_to_string(&path)?;
        row(&path, [text.clone(), ten_times(&text)?], |_| true)?;
    }
    if env::args().len() == 1 {
        for (name, shape) in shapes::ALL {
            row(name, [shape(20_000), shape(200_000)], |kernel| kernel == "k")?;
        }
    }
    Ok(())
}
