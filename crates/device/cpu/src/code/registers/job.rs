//! What the assembler is given for one kernel.

use std::borrow::Cow;
use std::collections::HashSet;
use std::sync::OnceLock;

use anywarp_launch::KernelInfo;
use anywarp_ptx::syntax::Symbol;
use anywarp_ptx::{CodeKind, Image, Outline, Target, recorded_options};

use super::options::Options;
use crate::Platform;
use crate::code::ModuleCode;

/// The PTX that a module was loaded from.
pub(in crate::code) struct Sources {
    units: Vec<Unit>,
    /// Whether a GPU's code for it is optimised across units, and so is not made from this PTX.
    is_optimised_whole: bool,
}

struct Unit {
    text: Vec<u8>,
    options: Options,
    outline: OnceLock<Outline>,
}

pub(super) struct Job<'a> {
    pub kernel: &'a str,
    /// Such as `sm_90`.
    pub arch: String,
    /// Each text, with its options.
    pub units: Vec<(Cow<'a, [u8]>, Vec<String>)>,
    /// Whether they are assembled apart and then linked.
    pub is_linked: bool,
    /// Whether they have any function that the kernel may call.
    pub has_callees: bool,
}

impl Unit {
    fn outline(&self) -> &Outline {
        self.outline.get_or_init(|| Outline::of(&self.text))
    }
}

impl Sources {
    pub fn new(image: &Image, texts: Vec<Cow<[u8]>>) -> Self {
        let unit = |text: Cow<[u8]>| Unit {
            options: Options::read(&recorded_options(&text).unwrap_or_default()),
            text: text.into_owned(),
            outline: OnceLock::new(),
        };
        let is_optimised_whole = image.contents().any(|code| code.kind == CodeKind::Other)
            && !image.contents().any(|code| code.kind == CodeKind::Cubin);
        Self { units: texts.into_iter().map(unit).collect(), is_optimised_whole }
    }

    fn unit_of(&self, kernel: &str) -> &Unit {
        let defines = |unit: &&Unit| self.units.len() == 1 || unit.outline().defines(|name| name == kernel);
        self.units.iter().find(defines).unwrap_or(&self.units[0])
    }

    pub(super) fn options_of(&self, kernel: &str) -> &Options {
        &self.unit_of(kernel).options
    }

    /// A kernel's declaration, with any bound that the options add.
    pub fn declare(&self, kernel: &KernelInfo) -> KernelInfo {
        match self.units.iter().any(|unit| unit.options.max_block(None).is_some()) {
            true => KernelInfo {
                max_block: self.options_of(&kernel.name).max_block(kernel.max_block),
                ..kernel.clone()
            },
            false => kernel.clone(),
        }
    }

    pub(super) fn is_linked(&self) -> bool {
        self.units.len() > 1 || self.units[0].options.is_relocatable()
    }
}

impl<'a> Job<'a> {
    /// The kernel at `index` with only what it uses, which is quick to assemble, and then with everything. The first can
    /// fail, as when debugging information refers to what is gone.
    pub fn both(code: &'a ModuleCode, index: usize) -> Result<[Self; 2], String> {
        let (sources, entry) = (&code.sources, &code.entries[index]);
        let (mut functions, mut variables) = (HashSet::new(), Vec::new());
        // A kernel that so much as takes an address is given room for whatever a pointer can lead to.
        for symbol in code.ptx.reached(&[&[entry.function], code.ptx.address_taken()].concat()) {
            match symbol {
                Symbol::Function(index) => _ = functions.insert(&*code.ptx.functions()[index].name),
                Symbol::Variable(index) => variables.push(&code.ptx.variables()[index].name),
                Symbol::Slot(_) => {}
            }
        }
        let is_used = |name: &str| functions.contains(name);
        let own = sources.unit_of(&entry.info.name);
        let is_callee = |name: &str| name != entry.info.name && is_used(name);
        let has_callees = sources.units.iter().any(|unit| unit.outline().defines(is_callee));
        let job = |units, is_linked| Self {
            kernel: &entry.info.name,
            arch: own.options.arch().map_or_else(|| arch_for(code.ptx.target()), str::to_owned),
            units,
            is_linked,
            has_callees,
        };
        let part =
            |unit: &Unit| (Cow::Owned(unit.outline().excerpt(&unit.text, is_used)), unit.options.words());
        let whole = |unit: &'a Unit| (Cow::Borrowed(&*unit.text), unit.options.words());
        if sources.is_optimised_whole {
            return match sources
                .units
                .iter()
                .all(|unit| std::ptr::eq(unit, own) || !has_own_code(unit, own, &functions))
            {
                true => Ok([job(vec![part(own)], false), job(vec![whole(own)], false)]),
                false => Err("it calls into another file, and is built with link-time optimisation".into()),
            };
        }
        let is_needed = |unit: &&Unit| {
            let names = |text: Cow<str>| variables.iter().any(|name| text.contains(*name));
            unit.outline().defines(is_used) || names(String::from_utf8_lossy(&unit.text))
        };
        Ok([
            job(sources.units.iter().filter(is_needed).map(part).collect(), sources.is_linked()),
            job(sources.units.iter().map(whole).collect(), sources.is_linked()),
        ])
    }

    /// All that decides its result, but for the assembler.
    pub fn subject(&self) -> Vec<Cow<'_, str>> {
        let head = ["registers", self.kernel, &self.arch, if self.is_linked { "linked" } else { "whole" }];
        let units = self
            .units
            .iter()
            .flat_map(|(text, words)| [String::from_utf8_lossy(text), words.join(" ").into()]);
        head.into_iter().map(Cow::from).chain(units).collect()
    }
}

/// Whether `unit` defines one of `functions` that `other` does not. Each unit has a copy of an inline function.
fn has_own_code(unit: &Unit, other: &Unit, functions: &HashSet<&str>) -> bool {
    unit.outline().defines(|name| functions.contains(name) && !other.outline().defines(|it| it == name))
}

/// The GPU that a driver would compile PTX for.
fn arch_for(target: Target) -> String {
    let device = Platform::started().arch;
    match target.suffix.is_some() || target.capability > device.number() {
        true => target.to_string(),
        false => device.to_string(),
    }
}
