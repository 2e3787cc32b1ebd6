//! What a word on the command line passes for one parameter.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use anywarp::{Parameter, ParameterKind, Scalar, bf16, f16};

use super::output::Output;
use crate::array::{Array, SCALARS, npy};

/// Stands for the `-` of a negative number, which the parser of options would take for a flag.
pub const MINUS: char = '\u{2212}';

pub enum Argument {
    Number(Scalar, Vec<u8>),
    Struct(Vec<u8>),
    Null,
    Buffer(Array, Option<Output>),
}

impl Argument {
    pub fn parse(word: &str, parameter: &Parameter) -> Result<Self> {
        let argument = match word.split_once(':') {
            Some(("in", path)) => Self::Buffer(read(path)?, None),
            Some(("value", path)) => Self::Struct(read(path)?.bytes),
            Some(("inout", paths)) => {
                let (from, to) = split_paths(paths);
                with_output(read(from)?, to)?
            }
            Some(("out", rest)) => {
                let (array, to) = rest.split_once('=').map_or((rest, None), |(array, to)| (array, Some(to)));
                with_output(zeros(array)?, to)?
            }
            None if word == "null" => Self::Null,
            _ if parameter.kind() == ParameterKind::Pointer
                || word.contains(':')
                || word.ends_with(".npy") =>
            {
                bail!(
                    "a buffer is written `in:a.npy`, `inout:a.npy=b.npy`, `out:f32[1024,768]=c.npy` or `null`"
                )
            }
            _ => number(&word.replace(MINUS, "-"), parameter)?,
        };
        let is_output = matches!(argument, Self::Buffer(_, Some(_)));
        ensure!(
            !(is_output && parameter.is_read_only()),
            "the kernel only reads there, so pass it with `in:`"
        );
        Ok(argument)
    }
}

/// A file's name may have `=` in it, so the split comes after the first part that names a file.
fn split_paths(paths: &str) -> (&str, Option<&str>) {
    let mut splits =
        paths.match_indices('=').map(|(at, _)| (&paths[..at], Some(&paths[at + 1..]))).chain([(paths, None)]);
    splits.clone().find(|(from, _)| expand(from).is_file()).or(splits.next()).unwrap_or((paths, None))
}

/// A shell leaves `~` alone in the middle of a word.
fn expand(path: &str) -> PathBuf {
    let home = path.strip_prefix("~/").and_then(|rest| Some(std::env::home_dir()?.join(rest)));
    home.unwrap_or_else(|| Path::new(path).to_owned())
}

fn read(path: &str) -> Result<Array> {
    let read = || npy::read(&fs::read(expand(path))?);
    read().with_context(|| format!("cannot read {path}"))
}

fn with_output(array: Array, path: Option<&str>) -> Result<Argument> {
    let output = path.map_or(Ok(Output::Print), |path| Output::file(&expand(path), &array))?;
    Ok(Argument::Buffer(array, Some(output)))
}

fn zeros(text: &str) -> Result<Array> {
    let parts = text.strip_suffix(']').and_then(|text| text.split_once('['));
    let (name, sizes) = parts.context("an output is a type and a shape, as in `out:f32[1024,768]=c.npy`")?;
    let scalar = scalars().find(|scalar| scalar.to_string() == name).with_context(|| {
        format!(
            "`{name}` is not one of the types {}",
            scalars().map(|it| it.to_string()).collect::<Vec<_>>().join(", ")
        )
    })?;
    let size = |size: &str| size.trim().parse().with_context(|| format!("`{size}` is not a length"));
    Array::zeros(scalar.into(), sizes.split(',').map(size).collect::<Result<_>>()?)
}

fn scalars() -> impl DoubleEndedIterator<Item = Scalar> {
    SCALARS.into_iter().map(|(scalar, _)| scalar)
}

fn number(word: &str, parameter: &Parameter) -> Result<Argument> {
    let word = word.replace('_', "");
    let word = match word.as_str() {
        "true" | "false" if parameter.size() == 1 => u8::from(word == "true").to_string(),
        _ => word,
    };
    // In hexadecimal, `f32` is three digits.
    let suffixed = scalars()
        .rev()
        .filter(|it| !(it.is_float() && word.contains("0x")))
        .find_map(|scalar| word.strip_suffix(&scalar.to_string()).map(|digits| (digits, scalar)));
    let (digits, scalar) = match suffixed {
        Some(suffixed) => suffixed,
        None => (word.as_str(), implied(&word, parameter)?),
    };
    let bytes = if scalar.is_float() { float_bytes(digits, scalar)? } else { integer_bytes(digits, scalar)? };
    Ok(Argument::Number(scalar, bytes))
}

/// The type that a number with no suffix has for this parameter.
fn implied(word: &str, parameter: &Parameter) -> Result<Scalar> {
    let is_float = match (parameter.kind(), parameter.scalar()) {
        (ParameterKind::Struct, _) => {
            bail!("a structure is written `value:s.npy`, with a file that holds its bytes")
        }
        (_, Some(scalar)) => return Ok(scalar),
        (ParameterKind::Float, _) => true,
        (ParameterKind::Integer, _) => false,
        // Zero has the same bytes either way. Guessing at any other whole number would pass garbage.
        _ if parameter.size() == 4 || parameter.size() == 8 => match integer(word) {
            Some(0) => false,
            Some(_) => bail!(
                "the kernel does not say whether it is an integer: add a type, as in {word}i32 or {word}f32"
            ),
            None => true,
        },
        _ => false,
    };
    let letter = if is_float {
        'f'
    } else if word.starts_with('-') {
        'i'
    } else {
        'u'
    };
    let name = format!("{letter}{}", parameter.size() * 8);
    scalars()
        .find(|scalar| scalar.to_string() == name)
        .ok_or_else(|| anyhow!("no number has that size: use `value:s.npy`"))
}

fn integer(word: &str) -> Option<i128> {
    let (sign, digits) = word.strip_prefix('-').map_or((1, word), |digits| (-1, digits));
    let magnitude =
        digits.strip_prefix("0x").map_or_else(|| digits.parse(), |hex| u64::from_str_radix(hex, 16));
    magnitude.ok().map(|magnitude| sign * i128::from(magnitude))
}

fn integer_bytes(word: &str, scalar: Scalar) -> Result<Vec<u8>> {
    let bits = scalar.size() * 8;
    let (least, greatest): (i128, i128) = match scalar {
        Scalar::Bool => (0, 1),
        Scalar::I8 | Scalar::I16 | Scalar::I32 | Scalar::I64 => (-(1 << (bits - 1)), (1 << (bits - 1)) - 1),
        _ => (0, (1 << bits) - 1),
    };
    let value = integer(word).filter(|value| (least..=greatest).contains(value));
    let value = value.with_context(|| format!("it takes a whole number from {least} to {greatest}"))?;
    Ok(value.to_le_bytes()[..scalar.size()].to_vec())
}

fn float_bytes(word: &str, scalar: Scalar) -> Result<Vec<u8>> {
    let wide: f64 = word.parse().ok().context("it takes a number, such as 2, -0.5 or 1e-3")?;
    // Parsed again, since rounding twice can give another number.
    let single: f32 = word.parse()?;
    let (half, brain) = (f16::from_f64(wide), bf16::from_f64(wide));
    let (bytes, overflows) = match scalar {
        Scalar::F16 => (half.to_le_bytes().to_vec(), half.is_infinite()),
        Scalar::BF16 => (brain.to_le_bytes().to_vec(), brain.is_infinite()),
        Scalar::F32 => (single.to_le_bytes().to_vec(), single.is_infinite()),
        _ => (wide.to_le_bytes().to_vec(), wide.is_infinite()),
    };
    ensure!(!overflows || word.to_lowercase().contains("inf"), "it is too large for {scalar}");
    Ok(bytes)
}
