//! A pseudo-terminal, for what only a user at a keyboard sees and does.

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus};
use std::ptr::{null, null_mut};

/// Only a hang takes this long.
const PATIENCE_MS: i32 = 120_000;

pub struct Terminal {
    keyboard_and_screen: File,
    child: Child,
    shown: Vec<u8>,
}

impl Terminal {
    /// Starts `command` as the foreground job of a new terminal.
    pub fn start(mut command: Command) -> Self {
        let (mut ours, mut theirs) = (0, 0);
        // SAFETY: the call fills both descriptors, which nothing else owns.
        let (ours, theirs) = unsafe {
            assert_eq!(libc::openpty(&raw mut ours, &raw mut theirs, null_mut(), null(), null()), 0);
            (File::from_raw_fd(ours), File::from_raw_fd(theirs))
        };
        let copy = || theirs.try_clone().unwrap();
        command.env("TERM", "xterm").stdin(copy()).stdout(copy()).stderr(copy());
        // SAFETY: each call may be made between `fork` and `exec`.
        unsafe {
            command.pre_exec(|| {
                libc::setsid();
                libc::ioctl(0, libc::TIOCSCTTY, 0);
                libc::signal(libc::SIGINT, libc::SIG_DFL);
                Ok(())
            })
        };
        Self { keyboard_and_screen: ours, child: command.spawn().unwrap(), shown: Vec::new() }
    }

    /// Reads until `text` has been shown, and gives all that has been.
    pub fn wait_for(&mut self, text: &str) -> String {
        loop {
            let shown = String::from_utf8_lossy(&self.shown).into_owned();
            if shown.contains(text) {
                return shown;
            }
            let mut ready =
                libc::pollfd { fd: self.keyboard_and_screen.as_raw_fd(), events: libc::POLLIN, revents: 0 };
            // SAFETY: `ready` is one writable entry.
            let is_ready = unsafe { libc::poll(&raw mut ready, 1, PATIENCE_MS) } == 1;
            let mut bytes = [0; 4096];
            let count = if is_ready { self.keyboard_and_screen.read(&mut bytes).unwrap_or(0) } else { 0 };
            assert!(count > 0 && shown.len() < 1 << 16, "no {text:?} in {shown:?}");
            self.shown.extend(&bytes[..count]);
        }
    }

    pub fn press(&mut self, keys: &str) {
        self.keyboard_and_screen.write_all(keys.as_bytes()).unwrap();
    }

    pub fn finish(mut self) -> ExitStatus {
        self.child.wait().unwrap()
    }
}
