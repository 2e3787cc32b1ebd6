//! ELF files: cubins, and host programs with device code inside.

use object::{Object, ObjectSection};

use super::{CodeKind, Image, Rendering, fatbin, field};
use crate::error::{Error, Result};
use crate::limits::UNITS;

pub(super) const MAGIC: [u8; 4] = *b"\x7fELF";
/// Enough of a file for [`cubin`].
pub(super) const HEADER_SIZE: usize = 52;
const MACHINE_CUDA: u64 = 190;
/// A cubin of more bytes than this is not unpacked to see whether it is empty.
const LARGEST_EMPTY_CUBIN: usize = 64 << 10;

pub(super) fn is_host(bytes: &[u8]) -> bool {
    bytes.starts_with(&MAGIC) && field(bytes, 18, 2) != Some(MACHINE_CUDA)
}

pub(super) fn is_64_bit_cubin(header: &[u8]) -> bool {
    !is_host(header) && header.get(4) == Some(&object::elf::ELFCLASS64)
}

pub(super) fn cubin(bytes: &[u8]) -> Result<Rendering<'_>> {
    if is_host(bytes) || bytes.len() < HEADER_SIZE {
        return Err(Error::image("this ELF file is not a cubin"));
    }
    // The architecture moved to the second byte of the flags in version 8 of the ABI.
    let capability = if bytes[8] >= 8 { bytes[49] } else { bytes[48] };
    Ok(Rendering::bare(CodeKind::Cubin, Some(capability.into()), bytes))
}

/// What a cubin says of how it was made.
#[derive(Default)]
pub(super) struct Origin {
    /// The compute capability of the PTX.
    pub capability: Option<u32>,
    /// The options of ptxas.
    pub options: String,
}

pub(super) fn origin(cubin: &[u8]) -> Origin {
    /// A note's three lengths, and the name of its owner.
    const NOTE_HEADER: usize = 24;
    let Ok(file) = object::File::parse(cubin) else { return Origin::default() };
    let note = |name| file.section_by_name(name)?.data().ok()?.get(NOTE_HEADER..);
    // Version 8 of the ABI moved it from the flags to a note.
    let capability = match note(".note.nv.cuinfo").or_else(|| note(".note.nv.cuver")) {
        Some(note) => field(note, 2, 2),
        None => field(cubin, 50, 1).filter(|_| cubin[8] < 8),
    };
    let strings = note(".note.nv.tkinfo").unwrap_or_default().split(|&byte| byte == 0);
    let options = strings.rev().find(|string| !string.is_empty()).unwrap_or_default();
    Origin {
        capability: capability.filter(|&number| number != 0).map(|number| number as u32),
        options: String::from_utf8_lossy(options).into(),
    }
}

/// The units in a section, which holds fatbins or, from clang, bare PTX, with zeros between.
fn units(mut section: &[u8]) -> Result<Vec<Vec<Rendering<'_>>>> {
    let mut units = Vec::new();
    while let Some(start) = section.iter().position(|&byte| byte != 0) {
        section = &section[start..];
        let unit;
        (unit, section) = if section.starts_with(&fatbin::MAGIC) {
            fatbin::read(section)?
        } else {
            let (text, rest) =
                section.split_at(section.iter().position(|&byte| byte == 0).unwrap_or(section.len()));
            (vec![Rendering::bare(CodeKind::Ptx, None, text)], rest)
        };
        units.push(unit);
        UNITS.check(units.len()).map_err(Error::image)?;
    }
    Ok(units)
}

pub(super) fn embedded(bytes: &[u8]) -> Result<Vec<Image<'_>>> {
    let (mut images, relocatable) = parts(bytes)?;
    images.extend((!relocatable.is_empty()).then(|| Image::of(relocatable)));
    Ok(images)
}

/// The images that are whole, and the units that must be linked.
pub(super) fn parts(bytes: &[u8]) -> Result<(Vec<Image<'_>>, Vec<Vec<Rendering<'_>>>)> {
    let damaged = |error| Error::image(format!("this ELF file is cut short or damaged: {error}"));
    let file = object::File::parse(bytes).map_err(damaged)?;
    let section =
        |name| units(file.section_by_name(name).map_or(Ok(&[][..]), |found| found.data()).map_err(damaged)?);
    let mut images: Vec<_> = section(".nv_fatbin")?.into_iter().map(|unit| Image::of(vec![unit])).collect();
    images.retain(|image| !image.contents().all(is_empty_cubin));
    // With `-rdc=true` the PTX is in units that must be linked, and the image above is the device linker's output.
    let relocatable = section("__nv_relfatbin")?;
    if !relocatable.is_empty() {
        images.retain(|image| image.contents().any(|code| code.kind == CodeKind::Ptx));
    }
    Ok((images, relocatable))
}

/// nvcc's link step adds a cubin with no functions to every program.
fn is_empty_cubin(code: &Rendering<'_>) -> bool {
    let has_no_functions = |bytes: &[u8]| {
        let is_code =
            |section: object::Section<'_, '_>| section.name().is_ok_and(|name| name.starts_with(".text."));
        object::File::parse(bytes).is_ok_and(|file| !file.sections().any(is_code))
    };
    code.kind == CodeKind::Cubin
        && code.size() <= LARGEST_EMPTY_CUBIN
        && code.packing.unpack(code.bytes).is_ok_and(|bytes| has_no_functions(&bytes))
}
