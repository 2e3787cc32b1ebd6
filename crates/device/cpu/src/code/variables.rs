//! The memory of a module's variables. The `__managed__` ones are kept apart, since all contexts share a library's.

use std::sync::Arc;

use anywarp_lower::Global;

use super::ModuleCode;
use crate::memory::{Home, Piece};
use crate::{Allocation, Context, Handle, Kind, Platform, Result, tell};

/// A module's variable.
#[derive(Clone, Copy, Debug)]
pub struct Variable {
    /// Its address.
    pub address: u64,
    /// Its size in bytes.
    pub size: u64,
}

/// The managed variables of some code, or one copy of its others.
pub(super) struct Variables {
    code: Arc<ModuleCode>,
    managed: bool,
    /// There is none for no variables.
    piece: Option<Piece>,
}

impl Variables {
    /// Takes their memory, which [`Self::publish`] then fills. Without a context they are the managed ones.
    pub fn allocate(code: &Arc<ModuleCode>, context: Option<&Context>) -> Result<Self> {
        let (managed, home) = (context.is_none(), context.map_or(Home::Managed(Handle::NULL), Home::module));
        let part = code.globals.part(managed);
        let piece =
            (!part.is_empty()).then(|| Piece::aligned(home, part.end - part.start, code.globals.align()));
        Ok(Self { code: code.clone(), managed, piece: piece.transpose()? })
    }

    /// The address that their offsets count from.
    pub fn base(&self) -> u64 {
        let address = self.piece.as_ref().map_or(0, |piece| piece.address);
        address.wrapping_sub(self.code.globals.part(self.managed).start)
    }

    /// Gives them their first values, and makes each an allocation. `other` is the base of the other kind.
    pub fn publish(&mut self, other: u64, owner: Option<&Context>) {
        let bases = if self.managed { [other, self.base()] } else { [self.base(), other] };
        let Self { code, managed, piece: Some(piece) } = self else { return };
        code.globals.initialise_part(&code.ptx, *managed, bases, piece.zeroed());
        let device = owner.map_or(0, |context| context.device.ordinal);
        let owner = owner.filter(|_| !self.managed).map_or(Handle::NULL, |context| context.handle);
        for (name, Variable { address, size }) in self.named() {
            let kind = Kind::Variable { symbol: name.into(), managed: self.managed };
            Platform::started().memory.insert(Allocation::new(address, size, kind, owner, device));
        }
    }

    /// Ends those allocations. The memory stays for the launches that are queued.
    pub fn withdraw(&self) {
        for (_, variable) in self.named() {
            let _ = Platform::started().memory.remove(variable.address);
        }
    }

    /// The one with this symbol name.
    pub fn get(&self, name: &str) -> Option<Variable> {
        let Global { offset, size, managed } = self.code.globals.get(name)?;
        (managed == self.managed).then(|| Variable { address: self.base().wrapping_add(offset), size })
    }

    /// Those that have a name and bytes.
    fn named(&self) -> impl Iterator<Item = (&str, Variable)> {
        let names = self.code.ptx.variables().iter().map(|variable| &*variable.name);
        names.filter_map(|name| Some((name, self.get(name).filter(|variable| variable.size > 0)?)))
    }
}

impl Drop for Variables {
    fn drop(&mut self) {
        self.piece.as_ref().inspect(|piece| tell(|it| it.unloaded(piece.range())));
    }
}
