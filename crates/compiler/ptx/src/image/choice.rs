//! Which of a unit's renderings a GPU would run, and the PTX that stands for it.
//!
//! A GPU takes machine code that it can run before any PTX. Of each kind it takes the latest target, and a target
//! with a suffix before the plain one.
//!
//! Software is often shipped with machine code for each GPU, and PTX only for those to come. That PTX is then all there is
//! to run. Libraries such as CUB ask which it is, and so launch it as they would on the later GPU.

use std::borrow::Cow;

use super::{CodeKind, Rendering, elf};
use crate::assembly::assembled_with;
use crate::error::Result;
use crate::limits::UNITS;
use crate::target::Target;

/// The PTX to run for one unit.
#[derive(Clone, Debug)]
pub struct Choice<'i, 'a> {
    /// The PTX.
    pub ptx: &'i Rendering<'a>,
    /// The options of ptxas that its container records, and then those that made the machine code or that the driver
    /// was given.
    options: Option<String>,
}

impl<'a> Choice<'_, 'a> {
    /// Has its text give options in any case, by which it is still known for a compiler's when it is loaded alone.
    pub(super) fn stand_for_machine_code(&mut self) {
        self.options.get_or_insert_default();
    }

    /// There are several where `anywarp run` has put the units that clang linked into one entry of a fatbin.
    pub(super) fn texts(&self) -> Result<Vec<Cow<'a, [u8]>>> {
        let text = self.ptx.text()?;
        let starts = if self.ptx.capability.is_some() { later_starts(&text) } else { Vec::new() };
        let texts = match starts.is_empty() {
            true => vec![text],
            false => {
                let bounds = [&[0], &starts[..], &[text.len()]].concat();
                bounds.windows(2).map(|pair| text[pair[0]..pair[1]].to_vec().into()).collect()
            }
        };
        Ok(match &self.options {
            Some(options) => texts.into_iter().map(|text| assembled_with(text, options)).collect(),
            None => texts,
        })
    }
}

/// Where each unit but the first starts.
fn later_starts(text: &[u8]) -> Vec<usize> {
    let lines = text.split_inclusive(|&byte| byte == b'\n');
    let starts = lines.filter(|line| line.starts_with(b".version ")).skip(1).take(UNITS.most);
    starts.map(|line| line.as_ptr().addr() - text.as_ptr().addr()).collect()
}

fn rank(code: &Rendering<'_>) -> Option<(u32, u8)> {
    let suffix = |suffix| if suffix == 'a' { 2 } else { 1 };
    code.target().map(|target| (target.capability, target.suffix.map_or(0, suffix)))
}

/// The machine code that a GPU of this compute capability would run. Of equals it takes the first.
pub(super) fn machine_code<'i, 'a>(unit: &'i [Rendering<'a>], capability: u32) -> Option<&'i Rendering<'a>> {
    let runs = |target: Target| target.runs_on(capability) && target.capability / 10 == capability / 10;
    let usable = unit.iter().filter(|code| code.kind == CodeKind::Cubin && code.target().is_some_and(runs));
    usable.rev().max_by_key(|code| rank(code))
}

/// `None` if the unit has no PTX for the device. The error is the target of the PTX that its machine code came from,
/// where it has only other PTX, which may do something else. `room` is how many bytes of machine code may still be
/// unpacked to see where it came from.
pub(super) fn choose<'i, 'a>(
    unit: &'i [Rendering<'a>],
    capability: u32,
    machine_code: Option<&Rendering<'_>>,
    driver_options: &str,
    room: &mut usize,
) -> std::result::Result<Option<Choice<'i, 'a>>, Target> {
    let usable = unit.iter().filter(|code| {
        code.kind == CodeKind::Ptx && code.target().is_none_or(|target| target.runs_on(capability))
    });
    let Some(latest) = usable.clone().max_by_key(|code| rank(code)) else {
        let is_later =
            |code: &&Rendering<'_>| code.kind == CodeKind::Ptx && code.capability > Some(capability);
        let next = unit.iter().filter(is_later).min_by_key(|code| rank(code));
        return Ok(next.zip(machine_code).map(|(ptx, cubin)| {
            // ptxas refuses PTX for a later GPU than the one that it is to assemble for.
            let (made_with, target) = (origin(cubin, room).options, ptx.target().unwrap_or_default());
            Choice { ptx, options: Some(format!("{} {made_with} -arch {target}", ptx.options())) }
        }));
    };
    let Some((cubin, Some(built))) = machine_code.map(|code| (code, code.target())) else {
        let options = format!("{} {driver_options}", latest.options());
        return Ok(Some(Choice { ptx: latest, options: (!options.trim().is_empty()).then_some(options) }));
    };
    let origin = origin(cubin, room);
    let source = match origin.capability {
        Some(capability) if capability != built.capability => Target { capability, suffix: None },
        _ => built,
    };
    // Machine code for a family need not say that it is.
    let family = Target { suffix: source.suffix.or(Some('f')), ..source };
    let find = |target| usable.clone().rfind(|code| code.target() == Some(target));
    let ptx = find(source).or_else(|| find(family)).ok_or(source)?;
    Ok(Some(Choice { ptx, options: Some(format!("{} {}", ptx.options(), origin.options)) }))
}

fn origin(cubin: &Rendering<'_>, room: &mut usize) -> elf::Origin {
    let Some(left) = room.checked_sub(cubin.packing.plain_size().unwrap_or(0)) else {
        return elf::Origin::default();
    };
    *room = left;
    cubin.packing.unpack(cubin.bytes).map(|bytes| elf::origin(&bytes)).unwrap_or_default()
}
