//! Finds the kernels of an image: from its PTX, or failing that, by asking the driver.

use std::collections::HashMap;
use std::ffi::CStr;
use std::ptr;

use anywarp_driver::Driver;
use anywarp_launch::{Dim3, KernelInfo, Param, ParamKind};
use anywarp_ptx::isa::Memory::{Atom, CvtaTo, Ld, Red, St};
use anywarp_ptx::isa::{Control, Modifier, Opcode};
use anywarp_ptx::syntax::{Function, Instruction, Operand, Space, Symbol, Variable};
use anywarp_ptx::{Image, Module, Unit};
use anywarp_sys::driver::*;

use crate::context::{Answer, output};
use crate::declaration::Globals;
use crate::{Declaration, Error, ErrorKind, Result};

impl Declaration {
    /// The kernels in PTX text, or in the latest PTX of a fatbin. It needs no device.
    ///
    /// ```
    /// let ptx = ".version 8.0\n.target sm_80\n.entry _Z4fillPff(.param .u64 a, .param .f32 b) { ret; }";
    /// let kernels = anywarp::Declaration::read(ptx)?;
    /// assert_eq!(kernels[0].to_string(), "fill(float*, float)");
    /// assert_eq!(kernels[0].parameters()[1].offset(), 8);
    /// # Ok::<(), anywarp::Error>(())
    /// ```
    pub fn read(image: impl AsRef<[u8]>) -> Result<Vec<Self>> {
        let read = |image: Image| {
            let image = image.without_machine_code();
            let latest = image.contents().filter_map(|code| code.capability).max().unwrap_or(u32::MAX);
            Module::link(image.ptx(latest)?.iter().map(Unit::parse).collect::<Result<_, _>>()?)
        };
        Ok(from_ptx(&Image::from_bytes(image.as_ref()).and_then(read).map_err(unreadable)?))
    }
}

pub(crate) fn unreadable(error: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Image, error)
}

pub(crate) fn from_ptx(module: &Module) -> Vec<Declaration> {
    let globals = |symbol| match symbol {
        Symbol::Variable(variable) => use_of(&module.variables()[variable]),
        Symbol::Function(callee) => match &module.functions()[callee] {
            callee if callee.defined || callee.name == "__assertfail" => Globals::Unused,
            // Printing and the heap are state that launches share, as a variable is.
            _ => Globals::Written,
        },
        Symbol::Slot(_) => Globals::Unused,
    };
    let reaching = [Globals::Written, Globals::Read]
        .map(|usage| (usage, module.functions_reaching(|symbol| globals(symbol) == usage)));
    let waits = module.functions_reaching(|symbol| {
        let waits = |it: &Instruction| {
            it.form.opcode == Opcode::Control(Control::Griddepcontrol) && it.form.has(Modifier::Wait)
        };
        matches!(symbol, Symbol::Function(callee) if module.functions()[callee].body.iter().any(waits))
    });
    let describe = |(index, function): (usize, &Function)| {
        let mut info = function.kernel.clone().filter(|_| function.defined)?;
        for parameter in used_as_addresses(function) {
            info.signature.params[parameter].kind = ParamKind::Pointer;
        }
        let mut declaration = Declaration::new(info);
        declaration.globals =
            reaching.iter().find(|(_, reaches)| reaches[index]).map_or(Globals::Unused, |it| it.0);
        declaration.waits = Some(waits[index]);
        Some(declaration)
    };
    module.functions().iter().enumerate().filter_map(describe).collect()
}

fn use_of(variable: &Variable) -> Globals {
    // Compilers put string literals, array initialisers and the tables of `sin` in global memory.
    let literal = ["$str", "_$_str", "__unnamed_", "__const_$", "__cudart_"];
    match variable.space {
        Space::Global if literal.iter().any(|prefix| variable.name.starts_with(prefix)) => Globals::Unused,
        Space::Const if variable.relocations.is_empty() => Globals::Read,
        Space::Global | Space::Const => Globals::Written,
        _ => Globals::Unused,
    }
}

/// The parameters that the kernel plainly takes for addresses. PTX declares most pointers as integers.
fn used_as_addresses(kernel: &Function) -> Vec<usize> {
    let mut loaded = HashMap::new();
    let mut found = Vec::new();
    for instruction in &kernel.body {
        let (form, operands) = (&instruction.form, &instruction.operands[..]);
        let inside_brackets = operands.iter().find_map(|operand| match operand {
            Operand::Address(parts) => parts.first(),
            _ => None,
        });
        let address = match form.opcode {
            _ if !form.has(Modifier::Global) => None,
            Opcode::Memory(CvtaTo) => operands.get(1),
            Opcode::Memory(Ld | St | Atom | Red) => inside_brackets,
            _ => None,
        };
        if let Some(Operand::Reg(register) | Operand::Sum(register, _)) = address {
            found.extend(loaded.get(register).copied());
        }
        if let Some(Operand::Reg(result)) = operands.first() {
            // A kernel's parameters are its first slots.
            let parameter = match inside_brackets {
                Some(&Operand::Symbol(Symbol::Slot(slot), 0)) => Some(slot),
                _ => None,
            };
            match parameter.filter(|_| form.opcode == Opcode::Memory(Ld)) {
                Some(parameter) => loaded.insert(*result, parameter),
                None => loaded.remove(result),
            };
        }
    }
    let params = kernel.kernel.as_ref().map_or(&[][..], |info| &info.signature.params);
    found.retain(|index| params.get(*index).is_some_and(|p| p.size == 8 && p.kind != ParamKind::Aggregate));
    found
}

/// What the driver knows of machine code: names, sizes and limits, but no kinds or alignments.
///
/// # Safety
/// `module` is loaded in the current context.
pub(crate) unsafe fn from_driver(driver: &Driver, module: CUmodule) -> Answer<Vec<Declaration>> {
    // SAFETY: the module lives, the list has room for `count`, and the other pointers are to locals.
    // The name is a C string that the module owns.
    unsafe {
        let count = output(|out| driver.cuModuleGetFunctionCount(out, module))?;
        let mut functions = vec![ptr::null_mut(); count as usize];
        if count != 0 {
            driver.cuModuleEnumerateFunctions(functions.as_mut_ptr(), count, module)?;
        }
        let describe = |function: CUfunction| {
            driver.cuFuncLoad(function)?;
            let name = CStr::from_ptr(output(|out| driver.cuFuncGetName(out, function))?);
            let mut info = KernelInfo { name: name.to_string_lossy().into_owned(), ..KernelInfo::default() };
            let (mut offset, mut size) = (0, 0);
            let params = &mut info.signature.params;
            loop {
                match driver.cuFuncGetParamInfo(function, params.len(), &raw mut offset, &raw mut size) {
                    Err(error) if error.code() == CUDA_ERROR_INVALID_VALUE => break,
                    answer => answer?,
                }
                params.push(Param {
                    kind: ParamKind::Bits,
                    offset: offset as u32,
                    size: size as u32,
                    align: 1,
                });
            }
            let attribute =
                |which| output(|out| driver.cuFuncGetAttribute(out, which, function)).map(|n| n as u32);
            info.static_shared = attribute(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)?;
            info.max_block = Some(attribute(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?.into());
            let cluster = Dim3::new(
                attribute(CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH)?,
                attribute(CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT)?,
                attribute(CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH)?,
            );
            info.required_cluster = Some(cluster).filter(|cluster| cluster.volume() != 0);
            Ok(Declaration::new(info))
        };
        functions.into_iter().map(describe).collect()
    }
}
