//! `nvidia-smi`: the forms by which scripts find a GPU. As NVIDIA's does, it writes its errors to standard output.

mod fields;
mod pages;

use std::ffi::c_int;
use std::io::Write;
use std::panic::catch_unwind;

use crate::gpu::{Gpu, cuda_version};

/// An exit status, which is NVIDIA's, and what to print.
struct Failure(c_int, String);

const BAD_ARGUMENT: c_int = 2;
const NOT_AVAILABLE: c_int = 3;
const NOT_FOUND: c_int = 6;
const NO_DRIVER: c_int = 9;
const OTHER: c_int = 255;

const HELP: &str = "\
anywarp's nvidia-smi, for the CPU device

  nvidia-smi [-i ID,...]          a table of the devices; an ID is an index, a UUID or a PCI address
  nvidia-smi -L                   a line for each
  nvidia-smi -q [-d MEMORY]       a page for each
  nvidia-smi --query-gpu=FIELD,... --format=csv[,noheader][,nounits]
  nvidia-smi --query-compute-apps=FIELD,... --format=csv[,noheader][,nounits]
  nvidia-smi --help-query-gpu     the fields that have a value
  nvidia-smi --version
";

/// The `main` of the program.
///
/// # Safety
/// The arguments must be those of a `main`.
#[unsafe(no_mangle)]
unsafe extern "C" fn anywarp_nvidia_smi(count: c_int, words: *const *const std::ffi::c_char) -> c_int {
    // SAFETY: there are that many C strings.
    let word = |index| unsafe { std::ffi::CStr::from_ptr(*words.add(index)) }.to_string_lossy().into_owned();
    let words = Vec::from_iter((1..count as usize).map(word));
    let Ok(outcome) = catch_unwind(|| run(&words)) else { return OTHER };
    let (status, text) = outcome.map_or_else(|Failure(status, text)| (status, text + "\n"), |text| (0, text));
    if std::io::stdout().write_all(text.as_bytes()).is_ok() { status } else { OTHER }
}

fn run(words: &[String]) -> Result<String, Failure> {
    let (mut action, mut ids, mut format, mut sections) = (None, None, "csv", None);
    let mut words = words.iter();
    while let Some(word) = words.next() {
        let (option, attached) =
            word.split_once('=').map_or((&**word, None), |(option, value)| (option, Some(value)));
        let mut value = || {
            let missing = || Failure(BAD_ARGUMENT, format!("ERROR: Option {option} needs a value."));
            attached.or_else(|| words.next().map(String::as_str)).ok_or_else(missing)
        };
        match option {
            "-i" | "--id" => ids = Some(value()?),
            "-d" | "--display" => sections = Some(value()?),
            "--format" => format = value()?,
            "--query-gpu" | "--query-compute-apps" => action = Some((option, value()?)),
            "-L" | "--list-gpus" | "-q" | "--query" | "--version" => action = Some((option, "")),
            "-h" | "--help" => return Ok(HELP.into()),
            "--help-query-gpu" => return Ok(fields::names()),
            _ => return Err(Failure(OTHER, format!("ERROR: Option {word} is not recognized.\n\n{HELP}"))),
        }
    }

    let no_driver =
        |error: anywarp_library::Error| Failure(NO_DRIVER, format!("NVIDIA-SMI has failed: {error}"));
    let (all, cuda) = (Gpu::all().map_err(no_driver)?, cuda_version().map_err(no_driver)?);
    let (cuda, count) = (format!("{}.{}", cuda / 1000, cuda % 1000 / 10), all.len());
    let gpus = chosen(&all, ids)?;
    match action {
        None => Ok(pages::summary(&gpus, &cuda)),
        Some(("--version", _)) => Ok(pages::versions(&cuda)),
        Some(("--query-gpu", names)) => fields::of_gpus(&gpus, count, names, format),
        Some(("--query-compute-apps", names)) => fields::of_processes(names, format),
        Some(("-q" | "--query", _)) => match sections {
            None => Ok(pages::details(&gpus, count, &cuda, true)),
            Some(memory) if memory.eq_ignore_ascii_case("memory") => {
                Ok(pages::details(&gpus, count, &cuda, false))
            }
            Some(other) => Err(Failure(
                NOT_AVAILABLE,
                format!("ERROR: The CPU device has no section {other}, only MEMORY."),
            )),
        },
        Some(_) if ids.is_some() => Err(Failure(BAD_ARGUMENT, "ERROR: Option -i cannot go with -L.".into())),
        Some(_) => Ok(gpus
            .iter()
            .map(|gpu| format!("GPU {}: {} (UUID: {})\n", gpu.index, gpu.name(), gpu.uuid()))
            .collect()),
    }
}

fn chosen<'a>(all: &'a [Gpu], ids: Option<&str>) -> Result<Vec<&'a Gpu>, Failure> {
    let is = |gpu: &Gpu, id: &str| {
        id.parse() == Ok(gpu.index) || gpu.has_uuid(id) || gpu.has_bus_id(id) == Some(true)
    };
    let gpus =
        Vec::from_iter(all.iter().filter(|gpu| ids.is_none_or(|ids| ids.split(',').any(|id| is(gpu, id)))));
    if gpus.is_empty() { Err(Failure(NOT_FOUND, "No devices were found".into())) } else { Ok(gpus) }
}

/// The local time, as `strftime` writes it, and its milliseconds.
fn now(format: &std::ffi::CStr) -> (String, u32) {
    let time = std::time::UNIX_EPOCH.elapsed().unwrap_or_default();
    let mut text = [0_u8; 64];
    // SAFETY: zeros are a valid `tm`, and each call is given locals of the right types and sizes.
    let length = unsafe {
        let mut parts = std::mem::zeroed();
        libc::localtime_r(&(time.as_secs() as libc::time_t), &mut parts);
        libc::strftime(text.as_mut_ptr().cast(), text.len(), format.as_ptr(), &parts)
    };
    (String::from_utf8_lossy(&text[..length]).into_owned(), time.subsec_millis())
}
