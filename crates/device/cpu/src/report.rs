//! What the device writes: its own messages to standard error, and kernels' `printf` to C's standard output.

use std::fs::File;
use std::io::Write;
use std::mem::ManuallyDrop;
use std::os::fd::FromRawFd;

use anywarp_launch::{Folder, is_quiet};
use parking_lot::Mutex;

static FOLDER: Mutex<Folder> = Mutex::new(Folder::new());

/// Prints a message unless `ANYWARP_QUIET` is set. Repeats are folded.
pub fn say(message: &str) {
    if !is_quiet()
        && let Some(text) = FOLDER.lock().fold(message)
    {
        write_error(&format!("anywarp: {text}"));
    }
}

/// The same without the folding, for a forked child.
pub(crate) fn say_without_locks(message: &str) {
    if !is_quiet() {
        write_error(&format!("anywarp: {message}"));
    }
}

/// Writes a line in one piece.
pub(crate) fn write_error(line: &str) {
    crate::progress::erase();
    write_raw(&format!("{}\n", line.trim_end()));
}

/// Writes to standard error. That it is closed is no reason to fail.
pub(crate) fn write_raw(text: &str) {
    // SAFETY: the descriptor is only written, and never closed. `std::io::stderr` would take a lock.
    let mut stderr = ManuallyDrop::new(unsafe { File::from_raw_fd(libc::STDERR_FILENO) });
    let _ = stderr.write_all(text.as_bytes());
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
