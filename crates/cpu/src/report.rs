//! What the device writes: its own messages to standard error, and kernels' `printf` to C's standard output.

use std::io::Write;
use std::sync::LazyLock;

use anywarp_launch::Folder;
use parking_lot::Mutex;

static QUIET: LazyLock<bool> = LazyLock::new(|| crate::platform::switch("ANYWARP_QUIET"));
static FOLDER: Mutex<Folder> = Mutex::new(Folder::new());

/// Whether `ANYWARP_QUIET` is set.
pub(crate) fn is_quiet() -> bool {
    *QUIET
}

/// Prints a message unless `ANYWARP_QUIET` is set. Repeats are folded.
pub fn say(message: &str) {
    if !*QUIET && let Some(text) = FOLDER.lock().fold(message) {
        write_error(&format!("anywarp: {text}"));
    }
}

/// Writes a line in one piece. A closed standard error is no reason to fail.
pub(crate) fn write_error(line: &str) {
    crate::progress::erase();
    let _ = std::io::stderr().write_all(format!("{}\n", line.trim_end()).as_bytes());
}

/// Writes through C's buffer, so that the text keeps its place among the program's own `printf` calls.
pub(crate) fn write_output(text: &[u8]) {
    unsafe extern "C" {
        static mut stdout: *mut libc::FILE;
    }
    crate::progress::erase();
    // SAFETY: `text` is readable for its length, and the C library locks the stream itself.
    unsafe {
        libc::fwrite(text.as_ptr().cast(), 1, text.len(), stdout);
        libc::fflush(stdout);
    }
}
