//! Device memory that the library owns.

use anywarp_library::sys::curand::*;
use anywarp_library::{Driver, Error, Result};

/// It is freed when dropped, so it must not be given to work on a stream.
pub(crate) struct Allocation {
    driver: &'static Driver,
    pub address: u64,
    pub bytes: usize,
}

impl Allocation {
    /// In the current context. A message says that it was for `purpose`.
    pub(crate) fn new(driver: &'static Driver, bytes: usize, purpose: &str) -> Result<Self> {
        let mut address = 0;
        // SAFETY: the pointer is to a local.
        unsafe { driver.cuMemAlloc_v2(&mut address, bytes) }.map_err(|error| {
            let message = format!("cannot allocate {bytes} bytes for {purpose}: {error}");
            Error::new(CURAND_STATUS_ALLOCATION_FAILED, message)
        })?;
        Ok(Self { driver, address, bytes })
    }

    /// Fills it from its start.
    pub(crate) fn write(&self, bytes: &[u8]) -> Result {
        // SAFETY: the source is a slice of that size.
        Ok(unsafe { self.driver.cuMemcpyHtoD_v2(self.address, bytes.as_ptr().cast(), bytes.len()) }?)
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        // SAFETY: the address is only looked up. If the context has failed or gone, so has the memory.
        let _ = unsafe { self.driver.cuMemFree_v2(self.address) };
    }
}
