//! Telling `anywarp check` of the calls that leave a kernel unrun, and of the errors that the program reads.
//!
//! Outside it, each hook returns at once.

use std::cell::RefCell;
use std::sync::LazyLock;
use std::time::Duration;

use anywarp_check::{Caller, Journal, Refusal, Refusals};
use anywarp_findings::journal::Gap;
use anywarp_launch::KernelInfo;
use anywarp_sys::driver::*;
use parking_lot::Mutex;

use crate::{Error, Result, host, process, watch};

/// With the process that they are of, since a forked child starts afresh.
static REFUSALS: Mutex<Option<(u32, Refusals)>> = Mutex::new(None);

/// The process that made the first call.
static FIRST: LazyLock<u32> = LazyLock::new(std::process::id);

/// What is known of the call that a thread is in.
#[derive(Default)]
struct Call {
    /// The symbol of the kernel that it would launch.
    kernel: Option<String>,
    /// Whether it is a step of the runtime's launch, which then speaks for it.
    in_runtime: bool,
    error: Option<Error>,
}

thread_local!(static CALL: RefCell<Call> = RefCell::default());

/// Whether this process runs under `anywarp check`.
#[inline]
pub fn are_watched() -> bool {
    watch::journal_path().is_some()
}

/// A thread that is ending has lost its state, and its calls then count as direct ones of no known kernel.
fn call<T: Default>(change: impl FnOnce(&mut Call) -> T) -> T {
    if are_watched() {
        CALL.try_with(|call| change(&mut call.borrow_mut())).unwrap_or_default()
    } else {
        T::default()
    }
}

fn is_forked() -> bool {
    *FIRST != std::process::id()
}

pub(crate) fn exiting(failed: bool) {
    if let Some(mut held) = REFUSALS.try_lock_for(Duration::from_secs(1))
        && let Some((_, refusals)) = held.as_mut().filter(|own| own.0 == std::process::id())
    {
        refusals.exiting(failed);
    }
}

fn tell(change: impl FnOnce(&mut Refusals)) {
    let Some(path) = watch::journal_path() else { return };
    // A forked child may find the lock held for good.
    let Some(mut held) = (if is_forked() { REFUSALS.try_lock() } else { Some(REFUSALS.lock()) }) else {
        return;
    };
    let id = std::process::id();
    if held.as_ref().is_none_or(|own| own.0 != id) {
        *held = Journal::open(path).ok().map(|journal| (id, Refusals::new(journal)));
        process::expect_exit();
    }
    if let Some((_, refusals)) = &mut *held {
        change(refusals);
    }
}

/// Notes the kernel that this thread's call is to launch, or to make a node of.
#[inline]
pub fn attempt(kernel: &KernelInfo) {
    call(|call| call.kernel = Some(kernel.name.clone()));
}

pub(crate) fn is_attempting() -> bool {
    call(|call| call.kernel.is_some())
}

fn refused(kernel: Option<String>, code: CUresult, error: &Error, returned: bool) {
    // These only repeat a kernel's fault, which is a finding of its own.
    if let CUDA_ERROR_ILLEGAL_ADDRESS
    | CUDA_ERROR_LAUNCH_TIMEOUT
    | CUDA_ERROR_ASSERT
    | CUDA_ERROR_HARDWARE_STACK_ERROR..=CUDA_ERROR_LAUNCH_FAILED
    | CUDA_ERROR_DEVICE_UNAVAILABLE = code
    {
        return;
    }
    let unsupported =
        is_unloadable(code) || [CUDA_ERROR_NOT_SUPPORTED, CUDA_ERROR_OUT_OF_MEMORY].contains(&code);
    let caller = if is_forked() { Caller::default() } else { Caller::here() };
    let refusal = Refusal { kernel, code, reason: error.to_string(), unsupported, returned, caller };
    tell(|refusals| refusals.refused(refusal));
}

fn is_unloadable(code: CUresult) -> bool {
    [CUDA_ERROR_NO_BINARY_FOR_GPU, CUDA_ERROR_UNSUPPORTED_PTX_VERSION].contains(&code)
}

/// Notes how the driver's function `name` has ended.
pub fn ended(name: &str, outcome: &Result) {
    LazyLock::force(&FIRST);
    let (kernel, in_runtime) = call(|call| (call.kernel.take(), call.in_runtime));
    let launches = kernel.is_some()
        || name.starts_with("cuLaunch") && !name.starts_with("cuLaunchHostFunc")
        || name.starts_with("cuGraphAddKernelNode")
        || name == "cuGraphLaunch";
    let Err(error) = outcome else {
        if launches {
            tell(|refusals| refusals.accepted(kernel.as_deref()));
        }
        return;
    };
    let gap = |reason, fails| tell(|refusals| refusals.gap(Gap { reason, fails }));
    let summary = || error.to_string().lines().next().unwrap_or_default().to_owned();
    match (name, error.code()) {
        ("cuInit", CUDA_ERROR_NO_DEVICE | CUDA_ERROR_NOT_INITIALIZED) => {}
        ("cuInit", _) if error.message().is_some() => {
            gap(format!("the device could not start: {}", summary()), true)
        }
        _ if in_runtime => call(|call| call.error = call.error.take().or(Some(error.clone()))),
        (_, code) if launches || is_unloadable(code) => refused(kernel, code, error, true),
        ("cuFuncLoad" | "can_run", code @ CUDA_ERROR_NOT_SUPPORTED) => refused(None, code, error, true),
        ("cuStreamEndCapture", code) => tell(|refusals| refusals.spoiled_capture(code)),
        (_, CUDA_ERROR_OUT_OF_MEMORY) if host::Addresses::are_limited() => gap(
            "an allocation failed under `ulimit -v`, of which checking needs more than running".into(),
            false,
        ),
        (_, CUDA_ERROR_UNKNOWN) if error.message().is_some() => gap(summary(), true),
        _ => {}
    }
}

/// Notes that some of the program's kernels cannot reach the device at all.
pub fn out_of_reach(reason: &str) {
    if are_watched() {
        let code = CUDA_ERROR_NOT_SUPPORTED;
        refused(None, code, &Error::explained(code, reason), true);
    }
}

/// Notes that the runtime begins a launch, which may take several calls.
pub fn runtime_begins() {
    call(|call| *call = Call { in_runtime: true, ..Call::default() });
}

/// Notes its result, which has been `returned` to the program or dropped by `<<<>>>`. With no `reason`, that of
/// the first call that failed serves.
pub fn runtime_ends(code: CUresult, kernel: Option<String>, reason: Option<String>, returned: bool) {
    let error = call(|call| std::mem::take(call).error);
    let error = reason.map(|reason| Error::explained(code, reason)).or(error);
    if code != CUDA_SUCCESS && are_watched() {
        refused(kernel, code, &error.unwrap_or(code.into()), returned);
    }
}

/// Notes that the program has got this error as its thread's last, or has asked what it means.
pub fn read(code: CUresult) {
    if code != CUDA_SUCCESS {
        tell(|refusals| refusals.read(code));
    }
}
