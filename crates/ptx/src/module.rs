//! Parsed units, and the module that they link into.

use std::collections::{BTreeSet, HashMap};
use std::fmt;

use anywarp_launch::KernelInfo;

use crate::error::{Error, Result};
use crate::image::Image;
use crate::syntax::{Function, Linkage, Space, Symbol, Variable};

/// A version of the PTX language.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[allow(missing_docs)]
pub struct Version {
    pub major: u32,
    pub minor: u32,
}

impl Version {
    /// The last version that this crate reads.
    pub const LATEST: Self = Self { major: 9, minor: 0 };
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.major, self.minor)
    }
}

/// The architecture that `.target` names.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Target {
    /// The compute capability as major × 10 + minor: 86 for `sm_86`.
    pub capability: u32,
    /// The `a` of `sm_90a`, or the `f` of `sm_100f`.
    pub suffix: Option<char>,
}

impl Target {
    pub(crate) fn from_name(name: &str) -> Option<Self> {
        let number = name.strip_prefix("sm_").or(name.strip_prefix("compute_"))?;
        let bare = number.strip_suffix(['a', 'f']);
        Some(Self {
            capability: bare.unwrap_or(number).parse().ok()?,
            suffix: bare.and(number.chars().last()),
        })
    }

    /// Whether a device of this compute capability (major × 10 + minor) runs PTX for this target.
    pub fn runs_on(self, capability: u32) -> bool {
        match self.suffix {
            None => self.capability <= capability,
            Some('f') => self.capability <= capability && self.capability / 10 == capability / 10,
            Some(_) => self.capability == capability,
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "sm_{}", self.capability)?;
        self.suffix.map_or(Ok(()), |suffix| write!(f, "{suffix}"))
    }
}

/// One PTX text, parsed and checked. It may use names that another unit defines.
#[derive(Clone, Debug, Default)]
pub struct Unit {
    pub(crate) version: Version,
    pub(crate) target: Target,
    pub(crate) functions: Vec<Function>,
    pub(crate) variables: Vec<Variable>,
    /// Each alias, with the function that it stands for.
    pub(crate) aliases: Vec<(usize, usize)>,
    pub(crate) files: Vec<String>,
}

impl Unit {
    /// Parses PTX text. A byte order mark is allowed, and a NUL ends the text.
    pub fn parse(text: impl AsRef<[u8]>) -> Result<Self> {
        crate::parse::unit(text.as_ref())
    }
}

/// What a function's body names.
#[derive(Clone, Debug, Default)]
pub(crate) struct Uses {
    /// Variables, and functions that it calls by name.
    pub symbols: Vec<Symbol>,
    pub calls_pointer: bool,
}

/// Where a kernel's `.shared` variables are.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SharedLayout {
    /// The offset of each variable that the kernel can reach, by its index in the module.
    pub offsets: HashMap<usize, u64>,
    /// The bytes that variables of a known size take, padded to where dynamic shared memory starts.
    pub size: u64,
}

/// Kernels, functions and variables whose names are all resolved.
#[derive(Clone, Debug)]
pub struct Module {
    pub(crate) linked: Unit,
    pub(crate) uses: Vec<Uses>,
    pub(crate) address_taken: Vec<usize>,
    pub(crate) kernels: HashMap<String, usize>,
}

impl Module {
    /// Parses PTX text that needs no other unit.
    pub fn parse(text: impl AsRef<[u8]>) -> Result<Self> {
        Self::link(vec![Unit::parse(text)?])
    }

    /// Parses and links the PTX in `image` that best suits a device of this compute capability
    /// (major × 10 + minor).
    pub fn load(image: &Image<'_>, capability: u32) -> Result<Self> {
        let module = Self::link(image.ptx(capability)?.iter().map(Unit::parse).collect::<Result<_>>()?)?;
        let target = module.target();
        if !target.runs_on(capability) {
            return Err(Error::ptx(format!(
                "this PTX is for {target}, and the device is sm_{capability}: compile it with `-arch=compute_{capability}`"
            )));
        }
        Ok(module)
    }

    /// Links units. Private names stay apart, and a visible definition replaces a weak one.
    pub fn link(units: Vec<Unit>) -> Result<Self> {
        crate::link::link(units)
    }

    /// The latest `.version` among its units.
    pub fn version(&self) -> Version {
        self.linked.version
    }

    /// The latest `.target` among its units.
    pub fn target(&self) -> Target {
        self.linked.target
    }

    /// Its kernels, in the order of their declarations.
    pub fn kernels(&self) -> impl Iterator<Item = &KernelInfo> {
        let defined = self.functions().iter().filter(|function| function.defined);
        defined.filter_map(|function| function.kernel.as_ref())
    }

    /// The kernel with this symbol name.
    pub fn kernel(&self, name: &str) -> Option<&KernelInfo> {
        self.functions()[self.kernel_index(name)?].kernel.as_ref()
    }

    /// Where the kernel with this symbol name is in [`Self::functions`].
    pub fn kernel_index(&self, name: &str) -> Option<usize> {
        self.kernels.get(name).copied()
    }

    /// Its kernels and functions.
    pub fn functions(&self) -> &[Function] {
        &self.linked.functions
    }

    /// Its variables, apart from those that last only as long as a call.
    pub fn variables(&self) -> &[Variable] {
        &self.linked.variables
    }

    /// The source files that `.loc` refers to. A name is empty if `.file` did not give it.
    pub fn files(&self) -> &[String] {
        &self.linked.files
    }

    /// The functions that a pointer can lead to, as increasing indices.
    pub fn address_taken(&self) -> &[usize] {
        &self.address_taken
    }

    /// Every function that these can call, themselves included, and every variable that those name.
    pub fn reachable(&self, roots: impl IntoIterator<Item = usize>) -> BTreeSet<Symbol> {
        let mut pending: Vec<_> = roots.into_iter().map(Symbol::Function).collect();
        let (mut seen, mut pointers_followed) = (BTreeSet::new(), false);
        while let Some(symbol) = pending.pop() {
            if let (true, Symbol::Function(index)) = (seen.insert(symbol), symbol) {
                pending.extend(&self.uses[index].symbols);
                if self.uses[index].calls_pointer && !std::mem::replace(&mut pointers_followed, true) {
                    pending.extend(self.address_taken.iter().copied().map(Symbol::Function));
                }
            }
        }
        seen
    }

    /// Lays out the shared memory of the kernel at this index.
    pub fn shared_layout(&self, kernel: usize) -> SharedLayout {
        let shared = self.reachable([kernel]).into_iter().filter_map(|symbol| match symbol {
            Symbol::Variable(index) => Some((index, &self.variables()[index])),
            _ => None,
        });
        let (dynamic, fixed): (Vec<_>, Vec<_>) = shared
            .filter(|(_, variable)| variable.space == Space::Shared)
            .partition(|(_, variable)| variable.linkage == Linkage::Extern);
        let mut layout = SharedLayout::default();
        for (index, variable) in fixed {
            let offset = layout.size.next_multiple_of(variable.align.into());
            layout.offsets.insert(index, offset);
            layout.size = offset + variable.size;
        }
        // Programs cast dynamic shared memory to any type, whatever alignment they declare.
        if let Some(align) = dynamic.iter().map(|(_, variable)| variable.align.max(16)).max() {
            layout.size = layout.size.next_multiple_of(align.into());
        }
        layout.offsets.extend(dynamic.iter().map(|&(index, _)| (index, layout.size)));
        layout
    }
}
