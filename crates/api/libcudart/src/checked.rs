//! What `anywarp check` can learn only from the runtime: which launches drop their error, and which errors are read.

use std::cell::Cell;
use std::sync::LazyLock;

use anywarp_driver::Driver;

use crate::api::loaded_driver;
use crate::prelude::*;

static CHECKED: LazyLock<bool> = LazyLock::new(|| std::env::var_os("ANYWARP_CHECK_FILE").is_some());

thread_local!(static DROPS_ERROR: Cell<bool> = const { Cell::new(false) });

#[inline]
fn driver() -> Option<&'static Driver> {
    CHECKED.then(loaded_driver)?.ok()
}

/// Notes that this thread's next launch is that of a `<<<>>>`.
#[inline]
pub fn next_drops_its_error() {
    if *CHECKED {
        DROPS_ERROR.set(true);
    }
}

#[inline]
pub fn launch(function: *const c_void, launch: impl FnOnce() -> Result) -> Result {
    let Some(driver) = driver() else { return launch() };
    let returned = !DROPS_ERROR.take();
    driver.launch_begins();
    let answer = launch();
    let symbol = answer.is_err().then(|| crate::registry::kernel_symbol(function)).flatten();
    driver.launch_ends(
        answer.err().map_or(cudaSuccess, |Error(code)| code),
        returned,
        symbol.as_deref(),
        None,
    );
    answer
}

/// Notes that the program has this error in hand, and passes it on.
#[inline]
pub fn read(code: cudaError_t) -> cudaError_t {
    if code != cudaSuccess {
        driver().inspect(|driver| driver.error_read(code));
    }
    code
}
