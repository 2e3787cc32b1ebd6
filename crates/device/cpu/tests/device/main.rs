//! The device through its Rust interface. Each test has a context of its own, and none depends on timing:
//! a kernel that spins on a [`Gate`] holds its stream until the test opens it.

mod graphs;
mod memory;
mod streams;

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use anywarp_cpu::*;
use anywarp_launch::{Arguments, LaunchConfig};
use anywarp_sys::driver::*;

struct Bench {
    context: Arc<Context>,
    module: Arc<Module>,
    memory: &'static Memory,
}

/// A zeroed word that both the host and kernels use.
#[derive(Clone, Copy)]
struct Cell(u64);

impl Cell {
    fn atomic(&self) -> &AtomicU32 {
        // SAFETY: the word is aligned, and its pinned memory is never freed.
        unsafe { AtomicU32::from_ptr(self.0 as *mut u32) }
    }

    fn get(self) -> u32 {
        self.atomic().load(SeqCst)
    }
}

/// Holds a stream until it is dropped, which a failing test does too.
struct Gate(Cell);

impl Drop for Gate {
    fn drop(&mut self) {
        self.0.atomic().store(1, SeqCst);
    }
}

impl Bench {
    fn new() -> Self {
        let platform = Platform::start().unwrap();
        let context = Context::create(&platform.devices[0], anywarp_sys::interface::CTX_ISOLATED).unwrap();
        let image = anywarp_ptx::Image::from_bytes(include_bytes!("kernels.ptx")).unwrap();
        Self { module: Module::load(context.clone(), &image).unwrap(), context, memory: &platform.memory }
    }

    fn cell(&self) -> Cell {
        let cell = Cell(self.memory.allocate_pinned(&self.context, 4, 0).unwrap());
        cell.atomic().store(0, SeqCst);
        cell
    }

    fn stream(&self, flags: u32) -> Stream {
        Stream::create(self.context.clone(), flags, 0).unwrap()
    }

    fn legacy(&self) -> Stream {
        Stream::legacy(self.context.clone())
    }

    fn event(&self) -> Arc<Event> {
        Event::create(self.context.clone(), 0).unwrap()
    }

    fn shaped(&self, kernel: &str, config: LaunchConfig, address: u64, value: u32) -> Launch {
        let function = self.module.function(kernel).unwrap();
        let bytes = [&address.to_ne_bytes()[..], &value.to_ne_bytes()].concat();
        let arguments = Arguments::from_buffer(&function.info().signature, bytes.len(), || &bytes).unwrap();
        Launch::new(function, config, arguments).unwrap()
    }

    fn kernel(&self, kernel: &str, address: u64, value: u32) -> Launch {
        self.shaped(kernel, LaunchConfig::new(1, 1), address, value)
    }

    fn append(&self, stream: &Stream, cell: Cell, digit: u32) {
        stream.launch(self.kernel("append", cell.0, digit)).unwrap();
    }

    fn gate(&self, stream: &Stream) -> Gate {
        let gate = Gate(self.cell());
        stream.launch(self.kernel("await", gate.0.0, 1)).unwrap();
        gate
    }

    fn finished(&self, cell: Cell) -> u32 {
        self.context.synchronize().unwrap();
        cell.get()
    }

    fn read(&self, address: u64, size: usize) -> Vec<u8> {
        let mut bytes = vec![0; size];
        self.legacy().copy(transfer(bytes.as_mut_ptr() as u64, address, size as u64).unwrap()).unwrap();
        bytes
    }
}

fn transfer(target: u64, source: u64, size: u64) -> Result<Transfer> {
    // SAFETY: each test keeps its host memory for as long as a copy may use it.
    unsafe {
        Transfer::new(
            Side::linear(Place::Unified, target),
            Side::linear(Place::Unified, source),
            [size, 1, 1],
        )
    }
}

fn fill(dst: u64, value: u8, width: usize) -> Fill {
    Fill::new(CUDA_MEMSET_NODE_PARAMS {
        dst,
        pitch: 0,
        value: value.into(),
        elementSize: 1,
        width,
        height: 1,
    })
    .unwrap()
}

/// A host function that appends the digit 7 to a cell.
fn host_seven(cell: Cell) -> HostCall {
    unsafe extern "C" fn append(address: *mut std::ffi::c_void) {
        let cell = Cell(address as u64);
        cell.atomic().store(cell.get() * 10 + 7, SeqCst);
    }
    // SAFETY: the function only touches the cell, which stays mapped.
    unsafe { HostCall::new(append, cell.0 as *mut _) }
}

fn code<T>(result: Result<T>) -> CUresult {
    result.map_or_else(|error| error.code(), |_| CUDA_SUCCESS)
}
