//! From a kernel's fault to CUDA's sticky error, with what the launch's arguments say about its cause.

use anywarp_check::source_lines;
use anywarp_exec::Fault;
use anywarp_findings::SourceLine;
use anywarp_ir::{Space, Stop};
use anywarp_launch::ParamNumber;

use crate::{Error, Function, Launch, Platform, host, report};

/// An address this far from every argument is not taken to come from one.
const REACH: u64 = 1 << 32;

pub(crate) fn explain(launch: &Launch, fault: &Fault) -> Error {
    if let Stop::Assert(message) = &fault.reason {
        // This is the program's own output, so it is neither folded nor silenced.
        report::write_error(message);
    }
    let help = match fault.reason {
        Stop::IllegalAddress { space: Space::Global | Space::Generic, address, write, .. } => {
            let barred = Platform::started().memory.why_barred(launch.function.context(), address, write);
            barred.or_else(|| blame(launch, address))
        }
        Stop::StackOverflow => Some("raise cudaLimitStackSize with cudaDeviceSetLimit".into()),
        _ => None,
    };
    let help = help.map_or(String::new(), |help| format!("\n  help: {help}"));
    let (name, account) =
        (launch.function.info().display_name(), with_sources(&launch.function, &fault.to_string()));
    Error::explained(fault.code(), format_args!("kernel `{name}` failed: {account}{help}"))
}

/// Follows each "PTX line N" in `text` with its source line, where the kernel was built with `-lineinfo`.
pub(crate) fn with_sources(function: &Function, text: &str) -> String {
    const MENTION: &str = "PTX line ";
    let mut pieces = text.split(MENTION);
    let mut result = String::from(pieces.next().unwrap_or_default());
    for piece in pieces {
        let (number, rest) = piece.split_at(piece.find(|c: char| !c.is_ascii_digit()).unwrap_or(piece.len()));
        let lines = number.parse().map(|line| source_lines(function.ptx(), &function.info().name, line));
        let lines: Vec<_> = lines.iter().flatten().map(SourceLine::quoted).collect();
        let source = if lines.is_empty() { String::new() } else { format!(" ({})", lines.join(" or ")) };
        result.extend([MENTION, number, &source, rest]);
    }
    result
}

/// Names the argument that an illegal address most likely came from.
fn blame(launch: &Launch, address: u64) -> Option<String> {
    let memory = &Platform::started().memory;
    // Indices are rarely negative, so an argument above the address is a poorer match than one below it.
    let distance = |&(_, value): &(usize, u64)| (value > address, value.abs_diff(address));
    let near = launch.pointers().filter(|(_, value)| value.abs_diff(address) < REACH);
    let (index, value) = near.min_by_key(distance)?;
    let number = ParamNumber(index);
    match memory.find(value) {
        Some(found) if found.is_read_only() && (found.address..found.end()).contains(&address) => {
            Some(format!("parameter {number} points to host memory that is registered as read-only"))
        }
        Some(found) => Some(format!(
            "parameter {number} points into an allocation of {} bytes, and the access is at its byte {}",
            found.size,
            address.wrapping_sub(found.address) as i64
        )),
        None if value == 0 => Some(format!("parameter {number} is null")),
        None if memory.is_ours(value) => Some(format!("parameter {number} points to memory that was freed")),
        None => host::accessible(value..value.checked_add(1)?, false)?.then(|| {
            format!(
                "parameter {number} is {value:#x}, which is host memory: allocate it with cudaMalloc or \
                 cudaMallocManaged, or register it with cudaHostRegister"
            )
        }),
    }
}
