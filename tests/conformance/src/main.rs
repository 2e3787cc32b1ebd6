//! Records a device's results, and explains how two devices differ.

use std::collections::HashMap;
use std::error::Error;
use std::fs;
use std::path::Path;

use anywarp_conformance::{Device, Family, Results, differences, record, record_path};
use anywarp_driver::Driver;
use anywarp_engine_tests::Engine;

const USAGE: &str = "usage: anywarp-conformance COMMAND
  run gpu|interp|jit FOLDER [FAMILY...]   run the forms, and keep every result in FOLDER
  record FOLDER                           write the digests in recorded/ from a GPU's results
  compare FOLDER FOLDER                   show the operands on which two runs differ
  ptx FOLDER                              write the kernels, for ptxas to check";

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

/// A family's file holds, for each form, its key, the size of its results, a newline and the results.
fn read(folder: &str, family: &Family) -> Outcome<HashMap<String, Results>> {
    let bytes = fs::read(Path::new(folder).join(family.name)).unwrap_or_default();
    let (mut rest, mut results) = (&bytes[..], HashMap::new());
    while let Some(head) = rest.iter().position(|&byte| byte == b'\n').and_then(|end| rest.split_off(..=end))
    {
        let (key, size) = str::from_utf8(head)?.trim_end().split_once(' ').ok_or("a damaged file")?;
        results.insert(key.into(), rest.split_off(..size.parse()?).ok_or("a damaged file")?.into());
    }
    Ok(results)
}

fn run(device: &Device, folder: &str, names: &[&str]) -> Outcome {
    fs::create_dir_all(folder)?;
    for family in Family::all().iter().filter(|family| names.is_empty() || names.contains(&family.name)) {
        let mut file = Vec::new();
        for (form, results) in family.forms.iter().zip(device.run(family)?) {
            file.extend(format!("{} {}\n", form.key(), results.len()).bytes().chain(results));
        }
        fs::write(Path::new(folder).join(family.name), file)?;
        println!("{}: {} forms", family.name, family.forms.len());
    }
    Ok(())
}

fn compare(left: &str, right: &str, family: &Family) -> Outcome {
    let (left, right) = (read(left, family)?, read(right, family)?);
    for form in &family.forms {
        let Some((left, right)) = left.get(&form.key()).zip(right.get(&form.key())) else { continue };
        let found = if left == right { Vec::new() } else { differences(form, left, right) };
        if !found.is_empty() {
            println!("{}: {} differ in {}", family.name, found.len(), form.text);
            found.iter().step_by(found.len().div_ceil(4)).for_each(|line| println!("    {line}"));
        }
    }
    Ok(())
}

fn main() -> Outcome {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let each = |action: &dyn Fn(&Family) -> Outcome| Family::all().iter().try_for_each(action);
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["run", "gpu", folder, ref names @ ..] => run(&Device::Gpu(Driver::load()?.into()), folder, names),
        ["run", "interp", folder, ref names @ ..] => run(&Device::Cpu(Engine::Interp), folder, names),
        ["run", "jit", folder, ref names @ ..] => run(&Device::Cpu(Engine::Jit), folder, names),
        ["compare", left, right] => each(&|family| compare(left, right, family)),
        ["record", folder] => each(&|family| {
            let all = read(folder, family)?;
            let results: Option<Vec<_>> =
                family.forms.iter().map(|form| all.get(&form.key()).cloned()).collect();
            match results {
                Some(results) => fs::write(record_path(family), record(family, &results))?,
                None => println!("{}: left as it was, because the run lacks some of its forms", family.name),
            }
            Ok(())
        }),
        ["ptx", folder] => each(&|family| {
            fs::create_dir_all(folder)?;
            let path = |index| Path::new(folder).join(format!("{}-{index}.ptx", family.name));
            Ok(family.kernels().enumerate().try_for_each(|(index, ptx)| fs::write(path(index), ptx))?)
        }),
        _ => {
            eprintln!("{USAGE}");
            std::process::exit(2)
        }
    }
}
