//! The options with which a GPU's assembler would get a PTX text, which decide its registers, and whether it fuses
//! `mul` and `add`.
//!
//! Wherever PTX stands in for machine code, its last line is a comment with the options that made that code. So they
//! survive linking, and any cache that a program keeps.

use std::borrow::Cow;

/// Triton's stand-in for ptxas writes this too.
const MARK: &str = "// anywarp assembles this with:";

/// `text`, with a last line that gives these options of ptxas, unless it has such a line already.
pub fn assembled_with<'a>(text: Cow<'a, [u8]>, options: &str) -> Cow<'a, [u8]> {
    if recorded_options(&text).is_some() {
        return text;
    }
    let mut text = text.into_owned();
    text.extend(format!("\n{MARK} {}\n", options.replace(char::is_control, " ")).bytes());
    text.into()
}

/// The options that the last line of `text` gives.
pub fn recorded_options(text: &[u8]) -> Option<Cow<'_, str>> {
    let last = text.trim_ascii_end().rsplit(|byte| matches!(byte, b'\n' | b'\r')).next()?;
    last.strip_prefix(MARK.as_bytes()).map(String::from_utf8_lossy)
}

/// The options of ptxas that bear on results. The last of each counts.
#[derive(Default)]
pub(crate) struct Assembly {
    pub debugs: bool,
    /// Whether the level of optimisation is above 0, if one is given.
    pub optimises: Option<bool>,
    hurries: bool,
    forbids_fusing: bool,
}

impl Assembly {
    pub fn read(options: &str) -> Self {
        let mut assembly = Self::default();
        let mut words = options.split([' ', '=', ',']).filter(|word| !word.is_empty());
        while let Some(word) = words.next() {
            match word {
                "-g" | "--device-debug" => assembly.debugs = true,
                "-fmad" | "--fmad" => assembly.forbids_fusing = matches!(words.next(), Some("false" | "0")),
                "-O" | "--opt-level" => assembly.optimises = Some(words.next() != Some("0")),
                "-O0" | "-O1" | "-O2" | "-O3" | "-O4" => assembly.optimises = Some(word != "-O0"),
                "-Ofc" | "--Ofast-compile" => assembly.hurries = words.next() == Some("max"),
                _ => {}
            }
        }
        assembly
    }

    /// ptxas fuses only when it optimises.
    pub fn fuses(&self) -> bool {
        !(self.debugs || self.optimises == Some(false) || self.hurries || self.forbids_fusing)
    }
}
