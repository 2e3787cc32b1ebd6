//! The floating-point mode that kernels run in.
//!
//! A host program built with `-ffast-math` flushes subnormals, and threads that it starts inherit that.

/// Rounds to nearest, keeps subnormals and masks exceptions until it is dropped.
pub(crate) struct DefaultMode(u64);

impl DefaultMode {
    pub(crate) fn enter() -> Self {
        Self(swap(DEFAULT))
    }
}

impl Drop for DefaultMode {
    fn drop(&mut self) {
        swap(self.0);
    }
}

const DEFAULT: u64 = if cfg!(target_arch = "x86_64") { 0x1f80 } else { 0 };

#[cfg(target_arch = "x86_64")]
fn swap(mode: u64) -> u64 {
    let (new, mut old) = (mode as u32, 0u32);
    // SAFETY: this sets MXCSR to the mode that Rust assumes, or back to what the thread had before.
    unsafe {
        std::arch::asm!("stmxcsr [{}]", "ldmxcsr [{}]", in(reg) &mut old, in(reg) &new, options(nostack))
    };
    old.into()
}

#[cfg(target_arch = "aarch64")]
fn swap(mode: u64) -> u64 {
    let old;
    // SAFETY: this sets FPCR to the mode that Rust assumes, or back to what the thread had before.
    unsafe { std::arch::asm!("mrs {}, fpcr", "msr fpcr, {}", out(reg) old, in(reg) mode, options(nostack)) };
    old
}

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
fn swap(mode: u64) -> u64 {
    mode
}
