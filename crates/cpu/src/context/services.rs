//! What a context does for its running kernels: memory, `printf` and `malloc`.

use std::ops::Range;

use anywarp_sys::driver::*;

use crate::memory::Heap;
use crate::{Context, Platform, report};

impl Context {
    pub(crate) fn flush_output(&self) {
        let mut output = self.output.lock();
        if !output.is_empty() {
            report::write_output(&std::mem::take(&mut *output));
        }
    }
}

// SAFETY: the arena's pages stay mapped for the life of the process and hold only what programs and kernels put
// there. Whoever registers host memory vouches for it, and unregistering waits for all running work.
unsafe impl anywarp_exec::Device for Context {
    fn arena(&self) -> Range<u64> {
        Platform::started().memory.mapped()
    }

    fn mapping(&self, address: u64, write: bool) -> Option<Range<u64>> {
        // Once it has failed, the program may take the memory away without waiting.
        Platform::started().memory.registered(address, write).filter(|_| !self.failed())
    }

    fn print(&self, text: &[u8]) {
        let mut output = self.output.lock();
        output.extend_from_slice(text);
        // A GPU overwrites the oldest text when its buffer is full. Printing early loses nothing.
        if self.limit(CU_LIMIT_PRINTF_FIFO_SIZE).is_ok_and(|limit| output.len() > limit) {
            drop(output);
            self.flush_output();
        }
    }

    fn malloc(&self, size: u64) -> u64 {
        let mut heap = self.heap.lock();
        if heap.is_none() {
            *heap = self.limit(CU_LIMIT_MALLOC_HEAP_SIZE).and_then(|size| Heap::new(size as u64)).ok();
        }
        heap.as_mut().and_then(|heap| heap.allocate(size)).unwrap_or(0)
    }

    fn free(&self, address: u64) -> bool {
        self.heap.lock().as_mut().is_some_and(|heap| heap.free(address))
    }

    fn cancelled(&self) -> bool {
        self.failed()
    }
}
