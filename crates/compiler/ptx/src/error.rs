//! Why an image could not be loaded, and where in its text.

use std::fmt;

/// The class of an [`Error`], fine enough to choose the code that NVIDIA's driver returns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// Not PTX, a fatbin or a cubin, or a damaged one: `CUDA_ERROR_INVALID_IMAGE`.
    InvalidImage,
    /// PTX that breaks a rule of the language or does not link: `CUDA_ERROR_INVALID_PTX`.
    InvalidPtx,
    /// A `.version` after the last one that we read: `CUDA_ERROR_UNSUPPORTED_PTX_VERSION`.
    UnsupportedVersion,
    /// Only machine code, or only PTX for later devices: `CUDA_ERROR_NO_BINARY_FOR_GPU`.
    NoPtx,
}

/// A place in PTX text.
#[derive(Clone, Debug, PartialEq, Eq)]
struct Location {
    /// The line, from 1.
    line: u32,
    /// The column in characters, from 1.
    column: u32,
    /// The line's text, or the part of a long line around the column.
    excerpt: String,
    /// How many characters of the excerpt precede the column.
    caret: usize,
}

/// How many characters of a line are shown on either side of the column.
const CONTEXT: usize = 100;
/// A message can quote a name of any length, so only this many characters are kept at either end.
const MESSAGE_END: usize = 1000;

impl Location {
    fn find(text: &[u8], offset: usize) -> Self {
        let (before, after) = text.split_at(offset.min(text.len()));
        let is_break = |byte: &u8| matches!(byte, b'\n' | b'\r');
        let line = 1 + (0..before.len()).filter(|&at| crate::lex::ends_line(text, at)).count();
        let left = String::from_utf8_lossy(before.rsplit(is_break).next().unwrap_or_default());
        let right = String::from_utf8_lossy(after.split(is_break).next().unwrap_or_default());
        let column = left.chars().count();
        let caret = column.min(CONTEXT);
        let shown = left.chars().skip(column - caret).chain(right.chars().take(CONTEXT));
        let excerpt = shown.map(|c| if c.is_control() { ' ' } else { c }).collect();
        Self { line: line as u32, column: column as u32 + 1, excerpt, caret }
    }
}

/// Why an image could not be loaded. It displays as a message, then the line at fault if there is one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    kind: ErrorKind,
    message: String,
    location: Option<Box<Location>>,
}

pub(crate) type Result<T> = std::result::Result<T, Error>;

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl fmt::Display) -> Self {
        let mut message = message.to_string();
        let mut boundaries = message.char_indices().map(|(at, _)| at);
        if let Some((start, end)) = boundaries.nth(MESSAGE_END).zip(boundaries.nth_back(MESSAGE_END)) {
            message.replace_range(start..end, "...");
        }
        Self { kind, message, location: None }
    }

    pub(crate) fn image(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::InvalidImage, message)
    }

    pub(crate) fn ptx(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::InvalidPtx, message)
    }

    pub(crate) fn of_image(self) -> Self {
        Self { kind: ErrorKind::InvalidImage, ..self }
    }

    pub(crate) fn at(self, text: &[u8], offset: usize) -> Self {
        Self { location: Some(Box::new(Location::find(text, offset))), ..self }
    }

    /// The class of the error.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(at) = &self.location else { return f.write_str(&self.message) };
        writeln!(f, "PTX line {}, column {}: {}", at.line, at.column, self.message)?;
        let number = at.line.to_string();
        writeln!(f, "  {number} | {}", at.excerpt.trim_end())?;
        write!(f, "  {:width$} | {:caret$}^", "", "", width = number.len(), caret = at.caret)
    }
}

impl std::error::Error for Error {}
