//! Finding NVIDIA's assembler, asking it, and keeping its answers.

use std::ffi::OsStr;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;
use std::{env, fs, io};

use anywarp_driver::process;
use anywarp_jit::cache::{self, Cache};

use super::jit_link;
use super::job::Job;
use super::usage::Usage;
use crate::code::ModuleCode;
use crate::progress::Task;
use crate::trace::{self, Work};

const VARIABLE: &str = "ANYWARP_PTXAS";
/// The newer one is first, since `anywarp run` has Triton write a recent version of PTX.
const OF_TRITON: [&str; 2] = ["backends/nvidia/bin/ptxas-blackwell", "backends/nvidia/bin/ptxas"];
const LAST_BUILD: [&str; 1] = ["the ptxas of the last build"];

/// The JIT says whatever is wrong with it.
static CACHE: LazyLock<Option<Cache>> = LazyLock::new(|| Cache::find(cache::limit().ok()?).0);

/// Notes the toolkit of a compiler that a build runs, so that its assembler is found when the program runs.
pub fn remember_toolkit(compiler: &Path) {
    let ptxas = compiler.with_file_name("ptxas");
    let path = ptxas.as_os_str().as_bytes();
    if let Some(cache) =
        CACHE.as_ref().filter(|it| ptxas.is_file() && it.read_note(&LAST_BUILD).as_deref() != Some(path))
    {
        cache.write_note(&LAST_BUILD, path);
    }
}

/// What the kernel at `index` uses, or why that cannot be counted.
pub(super) fn usage(code: &ModuleCode, index: usize) -> Result<Usage, String> {
    let (jobs, assemblers) = (Job::both(code, index)?, installed());
    let subject = jobs[0].subject();
    let subject: Vec<&str> = subject.iter().map(|part| &**part).collect();
    // A count is good until the assembler changes. With none here, it is still the best that there is.
    let identity = assemblers.first().map(|first| identity(first));
    let note = CACHE.as_ref().and_then(|cache| cache.read_note(&subject));
    if let Some(Ok((usage, by))) = note.map(|note| serde_json::from_slice::<(Usage, String)>(&note))
        && identity.as_ref().is_none_or(|it| *it == by)
    {
        return Ok(usage);
    }

    let (kernel, _pause) = (jobs[0].kernel, crate::pace::Pause::new());
    let (_span, _progress) =
        (trace::in_call(|| Work::Assemble { kernel: kernel.into() }), Task::compiling(kernel));
    let mut first_failure = None;
    for (assembler, job) in assemblers.iter().flat_map(|it| jobs.iter().map(move |job| (it, job))) {
        let log = if jit_link::is_library(assembler) {
            jit_link::assemble(assembler, job)
        } else {
            assemble(assembler, job)
        };
        let why = match log.as_ref().map(|log| (Usage::read(log, kernel), log)) {
            Ok((Some(usage), _)) => {
                let note = serde_json::json!([usage, identity]).to_string();
                CACHE.iter().for_each(|cache| cache.write_note(&subject, note.as_bytes()));
                return Ok(usage);
            }
            Ok((None, log)) => {
                format!("gave no count: {}", log.lines().next().unwrap_or("it printed nothing"))
            }
            Err(error) => format!("cannot be run: {error}"),
        };
        first_failure.get_or_insert_with(|| format!("{} {why}", assembler.display()));
    }
    let why = first_failure.unwrap_or_else(|| "ptxas is not installed".into());
    Err(format!("{why}\n  help: put a CUDA toolkit's `bin` on PATH, or set {VARIABLE} to its ptxas"))
}

/// Each ptxas and then each nvJitLink, the most deliberate choice first. An old one cannot read newer PTX.
fn installed() -> Vec<PathBuf> {
    if let Some(chosen) = env::var_os(VARIABLE).filter(|path| !path.is_empty()) {
        return vec![chosen.into()];
    }
    let on_path = env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect::<Vec<_>>();
    // A program that compiles at run time has its compiler's files beside the library that it loaded.
    let loaded = process::loaded("lib");
    let roots_of = |start: &'static str| {
        let is_it = move |file: &&PathBuf| {
            file.file_name().is_some_and(|it| it.as_bytes().starts_with(start.as_bytes()))
        };
        loaded.iter().filter(is_it).filter_map(|file| Some(file.parent()?.parent()?.to_owned()))
    };
    let libraries = env::split_paths(&env::var_os("LD_LIBRARY_PATH").unwrap_or_default()).collect::<Vec<_>>();
    let roots: Vec<PathBuf> = (anywarp_driver::toolkits().into_iter())
        .chain(roots_of("libnvrtc").chain(roots_of("libnvvm")).chain(roots_of("libnvJitLink")))
        .chain(libraries.iter().filter_map(|folder| Some(folder.parent()?.to_owned())))
        .collect();
    let last_build = CACHE.as_ref().and_then(|cache| cache.read_note(&LAST_BUILD));

    let mut found = Vec::new();
    let candidates = (roots_of("libtriton").flat_map(|root| OF_TRITON.map(|it| root.join(it))))
        .chain(on_path.iter().map(|folder| folder.join("ptxas")))
        .chain(last_build.map(|path| OsStr::from_bytes(&path).into()))
        .chain(roots.iter().flat_map(|root| ["bin/ptxas", "../cuda_nvcc/bin/ptxas"].map(|it| root.join(it))))
        .chain(roots.iter().flat_map(|root| jit_link::FILES.map(|it| root.join(it))));
    for file in candidates.filter(|file| file.is_absolute()).filter_map(|file| file.canonicalize().ok()) {
        if !found.contains(&file) {
            found.push(file);
        }
    }
    found
}

fn identity(assembler: &Path) -> String {
    let file = fs::metadata(assembler).ok();
    format!("{assembler:?} {:?}", file.map(|it| (it.len(), it.modified().ok())))
}

/// What ptxas prints for the job, and then nvlink if that is linked.
fn assemble(ptxas: &Path, job: &Job) -> io::Result<String> {
    let folder = tempfile::Builder::new().prefix("anywarp-registers-").tempdir()?;
    let (arch, mut cubins, mut logs) = (format!("-arch={}", job.arch), Vec::new(), String::new());
    for (index, (text, options)) in job.units.iter().enumerate() {
        let [input, output] = ["ptx", "cubin"].map(|it| folder.path().join(format!("{index}.{it}")));
        cache::check_file_size(text.len())?;
        fs::write(&input, text)?;
        let mut command = Command::new(ptxas);
        command.arg(&arch).args(options).arg(input).arg("-o").arg(&output).arg("-w");
        if !job.is_linked {
            return log_of(command.args(["-v", "-e", job.kernel]));
        }
        let log = log_of(command.args(["-c", "-v"]))?;
        if !output.exists() {
            return Ok(log.lines().filter(|line| !line.contains(" info ")).take(1).collect());
        }
        logs += &log;
        cubins.push(output);
    }
    let mut nvlink = Command::new(ptxas.with_file_name("nvlink"));
    let log = log_of(
        nvlink.args([&arch, "-v", "-w"]).args(cubins).arg("-o").arg(folder.path().join("linked.cubin")),
    )?;
    Ok(if log.contains(" registers") { logs + &log } else { log })
}

fn log_of(command: &mut Command) -> io::Result<String> {
    let mut child = command
        .env_remove("LD_PRELOAD")
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()?;
    let mut log = Vec::new();
    let read = child.stderr.take().map(|mut pipe| pipe.read_to_end(&mut log));
    // The program may ignore SIGCHLD, or collect children itself, so the status says nothing.
    let _ = child.wait();
    read.transpose().map(|_| String::from_utf8_lossy(&log).into())
}
