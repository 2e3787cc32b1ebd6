//! Compiles CUDA C++ to PTX with NVRTC, which is found and loaded at run time.

use std::ffi::{CString, c_char, c_int, c_void};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::{env, fs, ptr};

use anywarp_driver::toolkits;
use libloading::Library;

use crate::{Error, ErrorKind, Result};

type Program = *mut c_void;
type Strings = *const *const c_char;
type Size = unsafe extern "C" fn(Program, *mut usize) -> c_int;
type Text = unsafe extern "C" fn(Program, *mut c_char) -> c_int;

struct Nvrtc {
    create:
        unsafe extern "C" fn(*mut Program, *const c_char, *const c_char, c_int, Strings, Strings) -> c_int,
    compile: unsafe extern "C" fn(Program, c_int, Strings) -> c_int,
    destroy: unsafe extern "C" fn(*mut Program) -> c_int,
    log: (Size, Text),
    ptx: (Size, Text),
    /// The toolkit's headers, such as `cuda_fp16.h`.
    includes: Vec<PathBuf>,
    _libraries: Vec<Library>,
}

const NAMES: [&str; 3] = ["libnvrtc.so.13", "libnvrtc.so.12", "libnvrtc.so"];

static NVRTC: LazyLock<Result<Nvrtc>> = LazyLock::new(|| {
    if let Some(path) = env::var_os("ANYWARP_NVRTC").filter(|path| !path.is_empty()) {
        return Nvrtc::open(Path::new(&path)).map_err(|error| {
            Error::new(ErrorKind::Unavailable, format_args!("ANYWARP_NVRTC does not name NVRTC: {error}"))
        });
    }
    let folders = toolkits().into_iter().flat_map(|root| [root.join("lib64"), root.join("lib")]);
    let paths = folders.flat_map(|folder| NAMES.map(|name| folder.join(name))).filter(|path| path.exists());
    NAMES.map(PathBuf::from).into_iter().chain(paths).find_map(|path| Nvrtc::open(&path).ok()).ok_or_else(
        || {
            Error::new(ErrorKind::Unavailable, "cannot compile CUDA C++: NVRTC is not installed").help(
            "run `pip install nvidia-cuda-nvrtc` in an active virtual environment, or set ANYWARP_NVRTC to \
             the path of libnvrtc.so, or compile to PTX with `nvcc -ptx`",
        )
        },
    )
});

impl Nvrtc {
    fn open(path: &Path) -> Result<Self, libloading::Error> {
        let folder = path.parent().filter(|folder| folder != &Path::new(""));
        let roots = folder.map(|folder| folder.join("..")).into_iter().chain(toolkits());
        let include = roots.map(|root| root.join("include")).find(|it| it.join("cuda_fp16.h").exists());
        // SAFETY: a library of this name is NVRTC, whose functions have the signatures in `nvrtc.h`.
        unsafe {
            let library = Library::new(path)?;
            // NVRTC opens these by bare name, which fails outside the loader's path unless they are loaded.
            let neighbours = folder.into_iter().flat_map(fs::read_dir).flatten().flatten();
            let builtins =
                neighbours.filter(|it| it.file_name().to_string_lossy().starts_with("libnvrtc-builtins.so."));
            Ok(Self {
                create: *library.get(b"nvrtcCreateProgram")?,
                compile: *library.get(b"nvrtcCompileProgram")?,
                destroy: *library.get(b"nvrtcDestroyProgram")?,
                log: (*library.get(b"nvrtcGetProgramLogSize")?, *library.get(b"nvrtcGetProgramLog")?),
                ptx: (*library.get(b"nvrtcGetPTXSize")?, *library.get(b"nvrtcGetPTX")?),
                includes: include.into_iter().flat_map(|include| [include.join("cccl"), include]).collect(),
                _libraries: builtins.filter_map(|it| Library::new(it.path()).ok()).chain([library]).collect(),
            })
        }
    }
}

/// Compiles CUDA C++ to PTX with NVRTC, as if it were the file `name`, and with NVRTC's `options`, such as
/// `-arch=compute_80` or `-DTILE=16`. Without NVRTC the error is [`ErrorKind::Unavailable`].
///
/// NVRTC is looked for in `ANYWARP_NVRTC`, the loader's path, `CUDA_HOME`, `CUDA_PATH`, the active Python or
/// conda environment, the program's own prefix, beside nvcc, and in `/usr/local/cuda`. That toolkit's headers
/// can be included.
pub fn compile_to_ptx(name: &str, source: &str, options: &[&str]) -> Result<String> {
    let options = options.iter().map(|option| option.to_string());
    let nvrtc = NVRTC.as_ref().map_err(Error::clone)?;
    let failed = |why: &str| Error::new(ErrorKind::Image, format_args!("cannot compile {name}:\n{why}"));
    let c_string = |text: &str| CString::new(text).map_err(|_| failed("it or an option holds a NUL"));
    let includes = nvrtc.includes.iter().map(|folder| format!("--include-path={}", folder.display()));
    let options = options.chain(includes).map(|option| c_string(&option)).collect::<Result<Vec<_>>>()?;
    let options: Vec<*const c_char> = options.iter().map(|option| option.as_ptr()).collect();
    // To NVRTC a lone carriage return does not end a line, so a comment would swallow the file.
    let source = source.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
    let (source, name) = (c_string(&source)?, c_string(name)?);

    let mut program = ptr::null_mut();
    // SAFETY: every string ends in a NUL and outlives the program. Each text is read into the room that
    // NVRTC asks for.
    unsafe {
        if (nvrtc.create)(&raw mut program, source.as_ptr(), name.as_ptr(), 0, ptr::null(), ptr::null()) != 0
        {
            return Err(failed("NVRTC cannot create a program"));
        }
        let compiled = (nvrtc.compile)(program, options.len() as c_int, options.as_ptr()) == 0;
        let (size, text) = if compiled { nvrtc.ptx } else { nvrtc.log };
        let mut length = 0;
        let mut bytes = Vec::new();
        if size(program, &raw mut length) == 0 {
            bytes.resize(length + 1, 0u8);
            text(program, bytes.as_mut_ptr().cast());
        }
        (nvrtc.destroy)(&raw mut program);
        let text = String::from_utf8_lossy(&bytes);
        let text = text.trim_end_matches(['\0', '\n']);
        if compiled { Ok(format!("{text}\n")) } else { Err(failed(text)) }
    }
}
