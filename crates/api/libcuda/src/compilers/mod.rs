//! Makes the machine code of NVIDIA's run-time compilers carry the PTX that it came from, which the CPU can run.
//!
//! `anywarp run` preloads this library, so its exports come before the compilers' own. A program that looks in a
//! compiler with `dlsym` gets the same functions from the hook, which asks [`anywarpStandIn`].

use std::cell::Cell;
use std::ffi::{CStr, CString, c_char, c_void};
use std::panic::catch_unwind;
use std::ptr::null_mut;
use std::sync::OnceLock;

/// Calls a compiler's own function of a name, whose parameters have the types of the arguments.
macro_rules! theirs {
    (type of $argument:expr) => { _ };
    ($compiler:expr, $name:literal $(, $argument:expr)*) => {
        $compiler.find($name).map_or(INTERNAL_ERROR, |function| {
            let function: unsafe extern "C" fn($(theirs!(type of $argument)),*) -> c_int = std::mem::transmute(function);
            function($($argument),*)
        })
    };
}

/// Makes C functions of a module's own, which take a [`Compiler`] first. They are exported in each spelling, and
/// `stand_in` gives those for a compiler in [`OPENED`].
macro_rules! stand_ins {
    ($spellings:tt; $($name:literal => $function:ident $parameters:tt;)*) => {
        $(stand_ins!(@export $spellings, $name, $function $parameters);)*

        pub(super) fn stand_in(name: &str) -> Option<[*mut c_void; super::SLOTS]> {
            match name {
                $($name => Some(stand_ins!(@slots $function $parameters)),)*
                _ => None,
            }
        }
    };
    (@export [$(($prefix:literal, $suffix:expr)),*], $name:literal, $function:ident $parameters:tt) => {
        $(const _: () = {
            stand_ins!(
                @entry [#[unsafe(export_name = concat!($prefix, $name, $suffix))]] []
                Compiler { library: Library::Named(LIBRARIES), prefix: $prefix, suffix: $suffix }, $function $parameters
            );
        };)*
    };
    (@slots $function:ident $parameters:tt) => {{
        stand_ins!(@entry [] [<const SLOT: usize>] *super::OPENED[SLOT].wait(), $function $parameters);
        [entry::<0>, entry::<1>, entry::<2>, entry::<3>, entry::<4>, entry::<5>, entry::<6>, entry::<7>]
            .map(|entry| entry as *mut c_void)
    }};
    (@entry [$($attribute:tt)*] [$($generics:tt)*] $compiler:expr, $function:ident($($parameter:ident: $type:ty),*)) => {
        $($attribute)*
        unsafe extern "C" fn entry $($generics)* ($($parameter: $type),*) -> c_int {
            // SAFETY: the caller keeps to the compiler's API.
            let call = || unsafe { $function($compiler, $($parameter),*) };
            std::panic::catch_unwind(std::panic::AssertUnwindSafe(call)).unwrap_or(INTERNAL_ERROR)
        }
    };
}

mod nvjitlink;
mod nvrtc;

const SLOTS: usize = 8;

/// The compilers that the program has looked in. It may have several versions open, under any names.
static OPENED: [OnceLock<Compiler>; SLOTS] = [const { OnceLock::new() }; SLOTS];

thread_local! {
    /// Whether the `dlsym` in progress is ours, which must find the compiler's own function.
    static FINDING: Cell<bool> = const { Cell::new(false) };
}

/// One compiler, in one spelling of its functions: plain, or with the version that a C header puts in each name.
#[derive(Clone, Copy)]
struct Compiler {
    library: Library,
    prefix: &'static str,
    suffix: &'static str,
}

#[derive(Clone, Copy, PartialEq)]
enum Library {
    /// The one that the program is linked with, whose file has one of these names.
    Named([&'static CStr; 2]),
    /// A handle that is never closed.
    Opened(usize),
}

impl Compiler {
    fn find(self, function: &str) -> Option<*mut c_void> {
        let name = CString::new(format!("{}{function}{}", self.prefix, self.suffix)).ok()?;
        let look = |library| {
            FINDING.set(true);
            // SAFETY: each handle is valid, and the name is a C string.
            let found = unsafe { libc::dlsym(library, name.as_ptr()) };
            FINDING.set(false);
            (!found.is_null()).then_some(found)
        };
        match self.library {
            Library::Opened(handle) => look(handle as *mut c_void),
            // A library that a plugin brought in is not in the global scope, and is found only by its name.
            Library::Named(names) => {
                look(libc::RTLD_NEXT).or_else(|| names.into_iter().filter_map(loaded).find_map(look))
            }
        }
    }
}

fn loaded(name: &CStr) -> Option<*mut c_void> {
    // SAFETY: the name is a C string, and `RTLD_NOLOAD` loads nothing.
    let handle = unsafe { libc::dlopen(name.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD) };
    (!handle.is_null()).then_some(handle)
}

fn library_of(function: *const c_void) -> Option<*mut c_void> {
    // SAFETY: `dladdr` only fills `info`, with a name that lasts while the caller has the library open.
    unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        let found = libc::dladdr(function, &mut info) != 0 && !info.dli_fname.is_null();
        loaded(found.then(|| CStr::from_ptr(info.dli_fname))?)
    }
}

fn stand_in(name: &str, theirs: *mut c_void) -> Option<*mut c_void> {
    let (prefix, rest) = ["nvrtc", "nvJitLink", "__nvJitLink"]
        .into_iter()
        .find_map(|it| Some((it, name.strip_prefix(it)?)))?;
    let (function, suffix) = rest.split_at(rest.find('_').unwrap_or(rest.len()));
    let ours = if prefix == "nvrtc" { nvrtc::stand_in(function) } else { nvjitlink::stand_in(function) }?;
    let handle = library_of(theirs).filter(|it| Some(*it) != library_of(stand_in as *const c_void))?;
    let library = Library::Opened(handle as usize);
    let slot = OPENED.iter().position(|slot| {
        let known = slot.get_or_init(|| Compiler { library, prefix, suffix: suffix.to_owned().leak() });
        (known.library, known.prefix, known.suffix) == (library, prefix, suffix)
    })?;
    Some(ours[slot])
}

/// What to give a program in place of `theirs`, which `dlsym` found under `name`. Null if that will do.
///
/// # Safety
/// `name` is a C string.
#[unsafe(no_mangle)]
unsafe extern "C" fn anywarpStandIn(name: *const c_char, theirs: *mut c_void) -> *mut c_void {
    // SAFETY: the caller's promise.
    let name = unsafe { CStr::from_ptr(name) }.to_str().ok().filter(|_| !FINDING.get());
    catch_unwind(|| stand_in(name?, theirs)).ok().flatten().unwrap_or(null_mut())
}
