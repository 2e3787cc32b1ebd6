//! Joins units into a module, and checks what can be known only of the whole.

use std::collections::hash_map::Entry;
use std::collections::{BTreeSet, HashMap};

use crate::error::{Error, Result};
use crate::module::{Module, Unit, Uses};
use crate::opcodes::is_built_in;
use crate::syntax::{Function, Linkage, Operand, Space, Symbol, Variable};

/// The most static shared memory that ptxas allows a kernel, unless its target has a suffix.
const MAX_STATIC_SHARED: u64 = 48 << 10;
const MAX_STATIC_SHARED_WITH_SUFFIX: u64 = 227 << 10;

/// How strongly a declaration claims its name.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Claim {
    Declared,
    Weak,
    /// With its size, and whether it has an initialiser.
    Common(u64, bool),
    Strong,
}

trait Linkable {
    /// Its name and its claim to it, if other units can use the name.
    fn export(&self) -> Option<(&str, Claim)>;
}

impl Linkable for Function {
    fn export(&self) -> Option<(&str, Claim)> {
        let claim = match self.linkage {
            Linkage::Private => return None,
            _ if !self.defined => Claim::Declared,
            Linkage::Weak => Claim::Weak,
            _ => Claim::Strong,
        };
        Some((&self.name, claim))
    }
}

impl Linkable for Variable {
    fn export(&self) -> Option<(&str, Claim)> {
        let claim = match self.linkage {
            Linkage::Private => return None,
            Linkage::Extern => Claim::Declared,
            Linkage::Weak => Claim::Weak,
            Linkage::Common => Claim::Common(self.size, !self.data.is_empty()),
            Linkage::Visible => Claim::Strong,
        };
        Some((&self.name, claim))
    }
}

/// For each item, the index of the one that its name stands for.
fn choose<T: Linkable>(items: &[T], aliases: &[(usize, usize)]) -> Result<Vec<usize>> {
    let aliases: HashMap<usize, usize> = aliases.iter().copied().collect();
    let mut best = HashMap::new();
    for (index, item) in items.iter().enumerate() {
        let Some((name, claim)) = item.export() else { continue };
        let claim = if aliases.contains_key(&index) { Claim::Weak } else { claim };
        match best.entry(name) {
            Entry::Vacant(entry) => drop(entry.insert((claim, index))),
            Entry::Occupied(entry) if claim == Claim::Strong && entry.get().0 == Claim::Strong => {
                return Err(Error::ptx(format!("`{name}` is defined by two of the units being linked")));
            }
            Entry::Occupied(mut entry) if claim > entry.get().0 => drop(entry.insert((claim, index))),
            Entry::Occupied(_) => {}
        }
    }
    let winner = |index: usize| items[index].export().map_or(index, |(name, _)| best[name].1);
    Ok((0..items.len())
        .map(winner)
        .map(|index| aliases.get(&index).map_or(index, |&to| winner(to)))
        .collect())
}

/// Drops the items that were not chosen, and returns where each old index now leads.
fn keep_chosen<T>(items: &mut Vec<T>, chosen: &[usize]) -> Vec<usize> {
    let kept: BTreeSet<usize> = chosen.iter().copied().collect();
    let position: HashMap<usize, usize> = kept.iter().copied().zip(0..).collect();
    let mut indices = 0..;
    items.retain(|_| indices.next().is_some_and(|index| kept.contains(&index)));
    chosen.iter().map(|index| position[index]).collect()
}

fn rename(unit: &mut Unit, function: impl Fn(usize) -> usize, variable: impl Fn(usize) -> usize) {
    let rename = |symbol| match symbol {
        Symbol::Function(index) => Symbol::Function(function(index)),
        Symbol::Variable(index) => Symbol::Variable(variable(index)),
        slot @ Symbol::Slot(_) => slot,
    };
    for instruction in unit.functions.iter_mut().flat_map(|function| &mut function.body) {
        instruction.operands.iter_mut().for_each(|operand| operand.rename(&rename));
    }
    for relocation in unit.variables.iter_mut().flat_map(|variable| &mut variable.relocations) {
        relocation.symbol = rename(relocation.symbol);
    }
}

fn concatenate(mut whole: Unit, mut unit: Unit) -> Unit {
    let (functions, variables) = (whole.functions.len(), whole.variables.len());
    rename(&mut unit, |index| index + functions, |index| index + variables);
    for Function { body, inlined_calls, .. } in &mut unit.functions {
        let sources = body.iter_mut().filter_map(|instruction| instruction.source.as_mut());
        sources.chain(inlined_calls).for_each(|source| source.file += whole.files.len() as u32);
    }
    whole.version = whole.version.max(unit.version);
    whole.target = whole.target.max(unit.target);
    whole.functions.extend(unit.functions);
    whole.variables.extend(unit.variables);
    whole.aliases.extend(unit.aliases.iter().map(|(alias, target)| (alias + functions, target + functions)));
    whole.files.extend(unit.files);
    whole
}

fn uses(function: &Function, address_taken: &mut BTreeSet<usize>) -> Uses {
    let (mut symbols, mut calls_pointer) = (BTreeSet::new(), false);
    for instruction in &function.body {
        let callee = instruction.as_call().map(|(_, callee, _)| callee);
        calls_pointer |= matches!(callee, Some(Operand::Reg(_)));
        for operand in &instruction.operands {
            operand.walk(&mut |part| match part.symbol() {
                Some(Symbol::Function(index)) if !callee.is_some_and(|callee| std::ptr::eq(callee, part)) => {
                    address_taken.insert(index);
                }
                Some(Symbol::Slot(_)) | None => {}
                Some(symbol) => drop(symbols.insert(symbol)),
            });
        }
    }
    Uses { symbols: symbols.into_iter().collect(), calls_pointer }
}

pub(crate) fn link(units: Vec<Unit>) -> Result<Module> {
    let mut linked = units.into_iter().reduce(concatenate).unwrap_or_default();
    let functions = choose(&linked.functions, &std::mem::take(&mut linked.aliases))?;
    let variables = choose(&linked.variables, &[])?;
    for (index, &chosen) in variables.iter().enumerate() {
        linked.variables[chosen].align = linked.variables[chosen].align.max(linked.variables[index].align);
    }
    let functions = keep_chosen(&mut linked.functions, &functions);
    let variables = keep_chosen(&mut linked.variables, &variables);
    rename(&mut linked, |index| functions[index], |index| variables[index]);

    let mut address_taken = BTreeSet::new();
    let uses = linked.functions.iter().map(|function| uses(function, &mut address_taken)).collect();
    for relocation in linked.variables.iter().flat_map(|variable| &variable.relocations) {
        if let Symbol::Function(index) = relocation.symbol {
            address_taken.insert(index);
        }
    }
    let callable = address_taken.into_iter().filter(|&index| linked.functions[index].kernel.is_none());
    let mut module = Module { address_taken: callable.collect(), linked, uses, kernels: HashMap::new() };
    let is_kernel = |function: &Function| function.defined && function.kernel.is_some();
    let kernels: Vec<_> =
        (0..module.functions().len()).filter(|&index| is_kernel(&module.functions()[index])).collect();
    check_defined(&module, &kernels)?;
    let any_shared = module.variables().iter().any(|variable| variable.space == Space::Shared);
    for index in kernels {
        let shared = if any_shared { module.shared_layout(index).size } else { 0 };
        finish_kernel(&mut module, index, shared)?;
    }
    Ok(module)
}

fn check_defined(module: &Module, kernels: &[usize]) -> Result<()> {
    for symbol in module.reachable(kernels.iter().copied()) {
        let (what, name, line) = match symbol {
            Symbol::Function(index) => match &module.functions()[index] {
                function if function.defined || is_built_in(&function.name) => continue,
                function => ("function", &function.name, function.line),
            },
            Symbol::Variable(index) => match &module.variables()[index] {
                variable if variable.linkage != Linkage::Extern || variable.space == Space::Shared => {
                    continue;
                }
                variable => ("variable", &variable.name, variable.line),
            },
            Symbol::Slot(_) => continue,
        };
        return Err(Error::ptx(format!(
            "PTX line {line}: the {what} `{name}` is declared and used, but never defined: link the unit that defines it"
        )));
    }
    Ok(())
}

fn finish_kernel(module: &mut Module, index: usize, size: u64) -> Result<()> {
    let limit =
        if module.target().suffix.is_some() { MAX_STATIC_SHARED_WITH_SUFFIX } else { MAX_STATIC_SHARED };
    let Function { name, line, kernel, .. } = &mut module.linked.functions[index];
    if size > limit {
        return Err(Error::ptx(format!(
            "PTX line {line}: `{name}` has {size} bytes of static shared memory, and the limit is {limit}: \
             use dynamic shared memory for the rest"
        )));
    }
    kernel.get_or_insert_default().static_shared = size as u32;
    module.kernels.entry(name.clone()).or_insert(index);
    Ok(())
}
