//! The releases that came with CUDA 12.9 and 13.0.

use anywarp_library::sys::cufft::*;
use anywarp_library::{Error, Out, Result};

use crate::Api;

fn release(cuda: u32) -> [c_int; 3] {
    if cuda == 12 { [11, 4, 1] } else { [12, 0, 0] }
}

impl Api {
    pub(crate) fn cufftGetVersion(&self, cuda: u32, version: Out<c_int>) -> Result {
        let [major, minor, patch] = release(cuda);
        if version.is_null() { Ok(()) } else { version.write(major * 1000 + minor * 100 + patch) }
    }

    pub(crate) fn cufftGetProperty(
        &self,
        cuda: u32,
        property: libraryPropertyType,
        value: Out<c_int>,
    ) -> Result {
        let unknown = || {
            Error::new(
                CUFFT_INVALID_TYPE,
                format_args!("type is {property}, which is no libraryPropertyType"),
            )
        };
        value.required("value")?.write(*release(cuda).get(property as usize).ok_or_else(unknown)?)
    }
}
