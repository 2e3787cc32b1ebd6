//! The file of device code that `inspect` and `launch` are given.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fmt, fs};

use anyhow::{Context, Result, bail, ensure};
use anywarp_ptx::{CodeKind, Image, read_file};

#[derive(clap::Args)]
pub struct Source {
    /// PTX, a fatbin, a cubin, CUDA C++ (.cu), or an executable or library with device code
    file: PathBuf,
    /// Define a macro for a .cu file
    #[arg(short = 'D', value_name = "NAME[=VALUE]")]
    define: Vec<String>,
    /// Add a folder of headers for a .cu file
    #[arg(short = 'I', value_name = "FOLDER")]
    include: Vec<String>,
    /// Whether a .cu file's PTX is to say which source lines it came from.
    #[arg(skip)]
    pub line_info: bool,
}

impl Source {
    pub fn path(&self) -> &Path {
        &self.file
    }

    /// The file's bytes, or its PTX for this compute capability (major × 10 + minor) if it is CUDA C++.
    pub fn read(&self, capability: u32) -> Result<Vec<u8>> {
        let bytes = read_file(&self.file).with_context(|| format!("cannot read {self}"))?;
        if self
            .file
            .extension()
            .is_some_and(|it| it.eq_ignore_ascii_case("cu") || it.eq_ignore_ascii_case("cuh"))
        {
            let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
            // The parts between the bytes that were not UTF-8.
            let parts =
                text.trim_end_matches('\0').split(|c| is_malformed && c == char::REPLACEMENT_CHARACTER);
            return self.compile(&Vec::from_iter(parts), capability);
        }
        ensure!(
            self.define.is_empty() && self.include.is_empty(),
            "-D and -I are for a .cu file, and {self} is not one"
        );
        Ok(bytes)
    }

    /// What a device can load: the file itself, or the PTX of each image in a host program.
    pub fn images(&self, capability: u32) -> Result<Vec<Vec<u8>>> {
        let bytes = self.read(capability)?;
        if Image::from_bytes(&bytes).is_ok() {
            return Ok(vec![bytes]);
        }
        let images = Image::all_in_file(&bytes).with_context(|| self.to_string())?;
        let has_ptx = |image: &Image| image.contents().any(|code| code.kind == CodeKind::Ptx);
        // If none has PTX, the first one's error says how to add some.
        let usable = images.iter().filter(|image| has_ptx(image) || !images.iter().any(has_ptx));
        usable.map(|image| ptx(image, capability)).collect::<Result<_>>().with_context(|| self.to_string())
    }

    /// NVRTC is quick, but it has no host headers, so nvcc gets what it refuses.
    fn compile(&self, parts: &[&str], capability: u32) -> Result<Vec<u8>> {
        let mut options = vec![format!("-arch=compute_{capability}")];
        options.push(format!("-I{}", folder_of(&self.file).display()));
        options.extend(self.define.iter().map(|it| format!("-D{it}")));
        options.extend(self.include.iter().map(|it| format!("-I{it}")));
        options.extend(self.line_info.then(|| "-lineinfo".into()));
        let refusal = match self.compile_with_nvrtc(parts, &options) {
            Ok(ptx) => return Ok(ptx.into_bytes()),
            Err(refusal) => refusal,
        };

        let scratch = tempfile::tempdir()?;
        let (input, output) = (scratch.path().join("kernel.cu"), scratch.path().join("kernel.ptx"));
        fs::write(
            &input,
            as_if_in(&self.file, &Vec::from_iter(parts.iter().map(|it| it.as_bytes())).join(&0xff)),
        )?;
        let Some(nvcc) = crate::nvcc::find() else { return Err(refusal) };
        match Command::new(nvcc).arg("-ptx").args(options).arg(input).arg("-o").arg(&output).output() {
            Ok(nvcc) if nvcc.status.success() => Ok(fs::read(output)?),
            Ok(nvcc) => bail!("cannot compile {self}:\n{}", String::from_utf8_lossy(&nvcc.stderr).trim_end()),
            Err(_) => Err(refusal),
        }
    }

    /// nvcc allows bytes that are not UTF-8 only where they make no difference, as in a comment. So does this.
    fn compile_with_nvrtc(&self, parts: &[&str], options: &[String]) -> Result<String> {
        let options: Vec<&str> = options.iter().map(String::as_str).collect();
        let compile =
            |stand_in: &str| anywarp::compile_to_ptx(&self.to_string(), &parts.join(stand_in), &options);
        let ptx = compile("@")?;
        ensure!(
            parts.len() == 1 || compile("`")? == ptx,
            "cannot compile {self}: a string or a character in it is not UTF-8\n  \
             help: save the file as UTF-8, or write the byte as an escape, such as \\xe9"
        );
        Ok(ptx)
    }
}

/// The folder that a source file's own headers are in.
pub fn folder_of(file: &Path) -> &Path {
    file.parent().filter(|it| it != &Path::new("")).unwrap_or(Path::new("."))
}

/// Source that a compiler takes to be that of `file`, wherever it is put.
pub fn as_if_in(file: &Path, text: &[u8]) -> Vec<u8> {
    let escape = |&byte: &u8| match byte {
        b'"' | b'\\' | b'\n' => byte.escape_ascii().collect(),
        _ => vec![byte],
    };
    let name: Vec<u8> = file.as_os_str().as_bytes().iter().flat_map(escape).collect();
    [b"#line 1 \"", &name[..], b"\"\n", text].concat()
}

/// The PTX in `image` for this compute capability, as an image of its own.
pub fn ptx(image: &Image, capability: u32) -> Result<Vec<u8>> {
    Ok(match &image.ptx(capability)?[..] {
        [only] => only.to_vec(),
        units => Image::join(units),
    })
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.file.display().fmt(f)
    }
}
