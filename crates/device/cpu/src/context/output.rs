//! Kernels' `printf` text. It appears when the host waits, or else a moment after it was printed.

use std::sync::Once;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use anywarp_sys::driver::*;

use crate::host::threads;
use crate::{Context, pace, process, report};

/// What the host prints just after a launch comes before the kernel's text, as it does on a GPU.
const DELAY: Duration = Duration::from_millis(50);

impl Context {
    pub(super) fn add_output(&self, text: &[u8]) {
        let mut output = self.output.lock();
        output.extend_from_slice(text);
        // A GPU overwrites the oldest text when its buffer is full. Printing early loses nothing.
        let is_full = self.limit(CU_LIMIT_PRINTF_FIFO_SIZE).is_ok_and(|limit| output.len() > limit);
        drop(output);
        if is_full {
            self.flush_output();
        } else if !process().flush_is_due.swap(true, SeqCst) {
            // Without a thread, the text waits for the host.
            let _ = threads::spawn("anywarp-printf", threads::optional, flush_soon);
        }
    }

    pub(crate) fn flush_output(&self) {
        let mut output = self.output.lock();
        match std::mem::take(&mut *output) {
            text if text.is_empty() => {}
            text if self.backlog.was_left_in_haste() => show_what_is_lost(&text),
            text => report::write_output(&text),
        }
    }
}

fn flush_soon() {
    let due = pace::now() + DELAY;
    while let Some(left) = due.checked_sub(pace::now()) {
        std::thread::sleep(left.max(DELAY / 10));
    }
    process().flush_is_due.store(false, SeqCst);
    if !process::is_shut_down() {
        Context::all().iter().for_each(|context| context.flush_output());
    }
}

fn show_what_is_lost(text: &[u8]) {
    static SAID: Once = Once::new();
    SAID.call_once(|| {
        report::say(
            "the program exited at once after its launches, so on a GPU they would not print what follows\n  \
             help: call cudaDeviceSynchronize before exiting",
        );
    });
    if !anywarp_launch::is_quiet() {
        report::write_error(&String::from_utf8_lossy(text));
    }
}
