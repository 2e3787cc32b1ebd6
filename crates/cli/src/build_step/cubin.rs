//! Has a cubin carry its PTX, where that cubin is what the build asked for. It still runs on a GPU.

use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::process::ExitCode;
use std::{env, fs, io};

use anywarp_ptx::{Image, assembled_with, plain_text};

use super::{Tool, clang, is_for_the_cpu};

/// Tells nvcc's tools whether its output is a cubin, as `1` or `0`. Any other gets PTX in a fatbin.
pub(super) const IS_OUTPUT: &str = "ANYWARP_BUILD_STEP_CUBIN";

pub(super) fn is_wanted_of_nvcc() -> bool {
    anywarp_launch::is_on(IS_OUTPUT) && is_for_the_cpu()
}

pub(super) fn ptxas(tool: &Tool) -> ExitCode {
    let words = tool.arguments;
    let is_wanted = env::var_os(IS_OUTPUT).is_none_or(|it| it == "1") && is_for_the_cpu();
    let Some(output) = clang::value_of(words, "-o").filter(|_| is_wanted) else { return clang::ptxas(tool) };
    let is_input = |word: &&OsString| Path::new(word).extension() == Some("ptx".as_ref());
    let (inputs, others): (Vec<_>, Vec<_>) =
        words.iter().filter(|word| *word != "-o" && *word != output).partition(is_input);
    let options = others.iter().map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" ");
    anywarp_cpu::remember_toolkit(tool.file.as_ref());
    tool.run_then(words, || {
        let text = |input| Ok(assembled_with(plain_text(&fs::read(input)?), &options).into_owned());
        add(output, &inputs.into_iter().map(text).collect::<io::Result<Vec<_>>>()?)
    })
}

/// After nvlink. If an input that has no PTX was needed, loading names what is missing.
pub(super) fn add_ptx_of_inputs(words: &[OsString]) -> io::Result<()> {
    let Some(output) = clang::value_of(words, "-o") else { return Ok(()) };
    let arch = words.iter().find_map(|word| word.to_str()?.strip_prefix("--arch=sm_"));
    let capability = arch.and_then(|name| name.trim_end_matches(char::is_alphabetic).parse().ok());
    let is_input = |file: &&OsString| {
        *file != output
            && Path::new(file).extension().is_some_and(|it| it == "o" || it == "a" || it == "cubin")
    };
    let mut texts = Vec::new();
    for bytes in words.iter().filter(is_input).filter_map(|file| fs::read(file).ok()) {
        for image in Image::all_in_file(&bytes).unwrap_or_default() {
            let ptx = image.ptx(capability.unwrap_or(u32::MAX)).unwrap_or_default();
            texts.extend(ptx.into_iter().map(|text| text.into_owned()));
        }
    }
    add(output, &texts)
}

fn add(output: &OsStr, texts: &[Vec<u8>]) -> io::Result<()> {
    // The output may be a pipe or `/dev/null`.
    if texts.is_empty() || !Path::new(output).is_file() {
        return Ok(());
    }
    let cubin = Image::cubin_with_ptx(&fs::read(output)?, texts);
    fs::write(output, cubin.ok_or_else(|| io::Error::other("it is not a cubin"))?)
}
