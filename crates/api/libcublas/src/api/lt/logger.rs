//! cuBLASLt's log. It has a line for each product and each choice of algorithm. Refusals go to standard error, as all do.

use std::ffi::CString;
use std::fs::File;
use std::io::Write;

use anywarp_library::Address;
use parking_lot::Mutex;

use super::super::prelude::*;

/// The levels that have lines.
#[derive(Clone, Copy, Debug)]
pub(super) enum Level {
    Trace = 2,
    Info = 4,
}

enum Sink {
    Stdout,
    Own(File),
    /// A `FILE *` of the program's.
    Lent(u64),
}

struct Logger {
    /// Bit 0 is for level 1.
    mask: c_int,
    disabled: bool,
    sink: Sink,
    callback: cublasLtLoggerCallback_t,
}

static LOGGER: Mutex<Logger> =
    Mutex::new(Logger { mask: 0, disabled: false, sink: Sink::Stdout, callback: None });

impl Api {
    pub(super) fn log(&self, level: Level, message: impl FnOnce() -> String) {
        let mut logger = LOGGER.lock();
        if logger.disabled || logger.mask >> (level as c_int - 1) & 1 == 0 {
            return;
        }
        let (message, c_text) = (message(), |text: &str| CString::new(text).unwrap_or_default());
        let line = format!("[cublasLt][{level:?}][{}] {message}\n", self.name);
        // A log that cannot be written is no reason for the call to fail.
        match (logger.callback, &mut logger.sink) {
            (Some(callback), _) => {
                drop(logger);
                // SAFETY: the program gave this function for two C strings.
                unsafe { callback(level as c_int, c_text(self.name).as_ptr(), c_text(&message).as_ptr()) }
            }
            (None, Sink::Stdout) => _ = std::io::stdout().write_all(line.as_bytes()),
            (None, Sink::Own(file)) => _ = file.write_all(line.as_bytes()),
            (None, Sink::Lent(stream)) => {
                // SAFETY: the program keeps its stream open for as long as it is the log.
                _ = unsafe { libc::fputs(c_text(&line).as_ptr(), *stream as *mut _) }
            }
        }
    }

    pub(crate) fn cublasLtLoggerSetLevel(&self, level: c_int) -> Result {
        require!((0..=6).contains(&level), INVALID, "level is {level}, and must be from 0 to 6");
        self.cublasLtLoggerSetMask((1 << level) - 1)
    }

    pub(crate) fn cublasLtLoggerSetMask(&self, mask: c_int) -> Result {
        LOGGER.lock().mask = mask;
        Ok(())
    }

    pub(crate) fn cublasLtLoggerForceDisable(&self) -> Result {
        LOGGER.lock().disabled = true;
        Ok(())
    }

    pub(crate) fn cublasLtLoggerSetCallback(&self, callback: cublasLtLoggerCallback_t) -> Result {
        LOGGER.lock().callback = callback;
        Ok(())
    }

    pub(crate) fn cublasLtLoggerSetFile(&self, Address(stream): Address) -> Result {
        LOGGER.lock().sink = if stream == 0 { Sink::Stdout } else { Sink::Lent(stream) };
        Ok(())
    }

    pub(crate) fn cublasLtLoggerOpenFile(&self, path: In<c_char>) -> Result {
        if path.is_null() {
            return self.cublasLtLoggerSetFile(Address(0));
        }
        let path = path.read_text()?;
        let file = File::create(&path)
            .map_err(|error| Error::new(INVALID, format_args!("cannot create {path:?}: {error}")))?;
        LOGGER.lock().sink = Sink::Own(file);
        Ok(())
    }
}
