//! `cuLink*`: gathering PTX into one image.

use anywarp_ptx::{Image, Unit};
use anywarp_sys::driver::*;

use crate::{Error, Platform, Result};

/// A link in progress.
#[derive(Default)]
pub struct Linker {
    texts: Vec<Vec<u8>>,
    units: Vec<Unit>,
    /// Why an input was left out, in case the link then misses something.
    skipped: Option<Error>,
    /// The program may use each result until it destroys the linker.
    results: Vec<Box<[u8]>>,
}

impl Linker {
    /// Adds the PTX of an image.
    pub fn add(&mut self, image: &Image) -> Result {
        // What a link compiles is relocatable, which costs registers.
        let image = image.clone().with_driver_options("-c");
        for text in image.ptx(Platform::get()?.arch.number())? {
            self.units.push(Unit::parse(&text)?);
            self.texts.push(text.into_owned());
        }
        Ok(())
    }

    /// Adds what PTX there is in an object file or a library. These often hold machine code alone,
    /// and are often linked without need, so that is no error yet.
    pub fn add_optional<'a>(&mut self, bytes: &'a [u8], with_options: impl Fn(Image<'a>) -> Image<'a>) {
        let images = Image::all_in_file(bytes).map_err(|error| self.skipped = Some(error.into()));
        for image in images.into_iter().flatten() {
            if let Err(error) = self.add(&with_options(image)) {
                self.skipped = Some(error);
            }
        }
    }

    /// Links the inputs into an image that a module can be loaded from.
    pub fn complete(&mut self) -> Result<&[u8]> {
        if let Err(error) = anywarp_ptx::Module::link(self.units.clone()) {
            let note = self
                .skipped
                .as_ref()
                .map_or(String::new(), |why| format!("\n  an input was left out: {why}"));
            refuse!(CUDA_ERROR_INVALID_SOURCE, "cannot link device code: {error}{note}");
        }
        self.results.push(Image::join(&self.texts).into());
        Ok(&self.results[self.results.len() - 1])
    }
}
