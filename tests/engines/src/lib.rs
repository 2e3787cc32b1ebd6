//! A small device for running kernels on one chosen engine. The tests themselves are in `tests/`.

pub mod fenced;

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use anywarp_exec::{Device, Fault, Grid, Job, Mapping, Program};
use anywarp_interp::Interpreter;
use anywarp_ir::Kernel;
use anywarp_jit::{Compiled, Options};
use anywarp_launch::Dim3;
use anywarp_lower::{Globals, lower};
use anywarp_ptx::Module;

/// A way to run kernels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Engine {
    /// The interpreter.
    Interp,
    /// The JIT, as it is by default.
    Jit,
    /// The JIT, with this many lanes where the kernel allows it.
    JitWidth(u32),
    /// The JIT, for a processor without AVX-512.
    JitAvx2,
    /// The JIT, for a processor with nothing beyond SSE2.
    JitBaseline,
}

impl Engine {
    /// The ways to compile that random kernels choose from.
    pub const COMPILED: [Self; 9] = {
        use Engine::{Jit, JitAvx2, JitBaseline, JitWidth};
        [Jit, Jit, JitAvx2, JitWidth(1), JitWidth(8), JitWidth(16), JitWidth(32), JitWidth(4), JitBaseline]
    };

    /// Prepares a kernel, without the disk cache.
    ///
    /// # Panics
    ///
    /// If the JIT cannot compile it.
    pub fn prepare(self, kernel: &Kernel, block: Dim3) -> Box<dyn Program> {
        let mut options = Options::from_env();
        match self {
            Self::Interp => return Box::new(Interpreter::new(Arc::new(kernel.clone()), block)),
            Self::Jit => {}
            Self::JitWidth(width) => options.width = Some(width),
            Self::JitAvx2 => options.without = vec!["avx512"],
            Self::JitBaseline => options.without = vec![""],
        }
        Box::new(Compiled::new(kernel, block, &options).unwrap_or_else(|error| panic!("{error}")))
    }
}

/// How far the bytes of a test device's arena are from their addresses, which lie in the fence around them.
const SHIFT: u64 = 1 << 33;

/// An arena that is handed out from the start, and the output of `printf`.
pub struct TestDevice {
    arena: Range<u64>,
    next: AtomicU64,
    /// The other memory that kernels may read, and whether they may write it.
    pub others: Vec<(Mapping, bool)>,
    /// The same for memory that they reach only through the device.
    pub unmapped: Vec<(Mapping, bool)>,
    /// What kernels have printed.
    pub printed: Mutex<Vec<u8>>,
}

impl TestDevice {
    /// A device with at least this much zeroed memory.
    pub fn new(size: usize) -> Self {
        let size = size.next_multiple_of(4096);
        let bytes = fenced::map(size) as u64;
        assert_ne!(bytes, 0, "there is no room for a test device");
        let (start, (others, unmapped, printed)) = (bytes - SHIFT, Default::default());
        Self { arena: start..start + size as u64, next: start.into(), others, unmapped, printed }
    }

    /// The addresses of its arena. As on a GPU, the host cannot use them.
    pub fn arena(&self) -> Range<u64> {
        self.arena.clone()
    }

    /// Copies bytes into a new allocation.
    pub fn upload(&self, bytes: &[u8]) -> u64 {
        let address = self.malloc(bytes.len() as u64);
        assert_ne!(address, 0, "the test device is full");
        // SAFETY: the allocation is new and large enough.
        unsafe { std::ptr::copy_nonoverlapping(bytes.as_ptr(), (address + SHIFT) as *mut u8, bytes.len()) };
        address
    }

    /// Copies bytes out of the arena.
    pub fn download(&self, address: u64, size: usize) -> Vec<u8> {
        assert!(self.arena.start <= address && address + size as u64 <= self.arena.end);
        // SAFETY: the range is mapped, and no kernel outlives `run`.
        unsafe { std::slice::from_raw_parts((address + SHIFT) as *const u8, size) }.to_vec()
    }

    /// An ordinary launch on this device.
    pub fn job<'a>(&'a self, grid: Dim3, params: &'a [u8]) -> Job<'a> {
        Job {
            grid,
            cluster: None,
            dynamic_shared: 0,
            params,
            module_base: 0,
            managed_shift: 0,
            grid_workspace: 0,
            grid_id: 1,
            multiprocessors: 4,
            resident_blocks: 16,
            finished_blocks: None,
            device: self,
        }
    }
}

/// The seeds that `SEEDS=START..END` names, or else the usual ones.
pub fn chosen_seeds(usual: Range<u64>) -> Range<u64> {
    std::env::var("SEEDS").map_or(usual, |text| {
        let (start, end) = text.split_once("..").expect("SEEDS is START..END");
        start.parse().unwrap()..end.parse().unwrap()
    })
}

/// Puts a module's variables on a device that has no allocation yet, and gives one of its kernels and their address.
///
/// # Panics
///
/// If the kernel cannot be lowered.
pub fn load(module: &Module, name: &str, device: &TestDevice) -> (Kernel, u64) {
    let globals = Globals::new(module);
    let mut image = vec![0; globals.size() as usize];
    // The first allocation is at the arena's start.
    globals.initialise(module, device.arena.start, &mut image);
    (lower(module, &globals, name).unwrap_or_else(|error| panic!("{error}")), device.upload(&image))
}

/// Runs a launch on this many threads.
pub fn run(program: &dyn Program, job: Job<'_>, workers: usize) -> Result<(), Fault> {
    let grid = Grid::new(program, job, workers);
    std::thread::scope(|scope| {
        (1..workers).for_each(|_| _ = scope.spawn(|| grid.work()));
        grid.work();
    });
    grid.finish()
}

// SAFETY: the arena stays mapped until the device is dropped, and holds only test data. Tests vouch for the
// other memory.
unsafe impl Device for TestDevice {
    fn mapping(&self, address: u64, write: bool) -> Option<Mapping> {
        let arena = Mapping { addresses: self.arena(), host: self.arena.start + SHIFT };
        let others =
            self.others.iter().filter(|(_, writable)| *writable || !write).map(|(mapping, _)| mapping);
        [&arena].into_iter().chain(others).find(|mapping| mapping.addresses.contains(&address)).cloned()
    }

    fn access(&self, address: u64, size: u32, change: Option<&dyn Fn(u64) -> u64>) -> Option<u64> {
        let holds = |it: &Range<u64>| it.contains(&address) && u64::from(size) <= it.end - address;
        let (mapping, _) = self
            .unmapped
            .iter()
            .find(|(it, writable)| holds(&it.addresses) && (*writable || change.is_none()))?;
        let (host, mut old) = ((mapping.host + (address - mapping.addresses.start)) as *mut u8, 0);
        // SAFETY: the test vouches for the bytes, and uses them with one worker.
        unsafe {
            host.copy_to((&raw mut old).cast(), size as usize);
            change.inspect(|change| host.copy_from(change(old).to_le_bytes().as_ptr(), size as usize));
        }
        Some(old)
    }

    fn withdrawals(&self) -> u64 {
        0
    }

    fn print(&self, text: &[u8]) {
        self.printed.lock().unwrap().extend(text);
    }

    fn malloc(&self, size: u64) -> u64 {
        let after = |next: u64| {
            next.checked_add(size).filter(|&end| end <= self.arena.end).map(|end| end.next_multiple_of(256))
        };
        self.next.fetch_update(Ordering::Relaxed, Ordering::Relaxed, after).unwrap_or(0)
    }

    fn free(&self, address: u64) -> bool {
        self.arena.contains(&address)
    }

    fn cancelled(&self) -> bool {
        false
    }
}

impl Drop for TestDevice {
    fn drop(&mut self) {
        let size = (self.arena.end - self.arena.start) as usize;
        // SAFETY: this is the mapping that `new` made.
        unsafe { fenced::unmap((self.arena.start + SHIFT) as *mut u8, size) };
    }
}
