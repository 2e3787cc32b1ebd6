//! From LLVM text to code that can be called: the host's features, libLLVM, the disk cache and the object loader.

mod cache;
mod find;
mod host;
mod llvm;
mod loader;

pub(crate) use host::Host;
pub(crate) use loader::Code;

use crate::{Error, Options};

/// Compiles `text`, or finds it in the cache, and loads it.
pub(crate) fn build(text: &str, host: &Host, options: &Options) -> Result<Code, Error> {
    let candidates = find::candidates(options.llvm.as_deref());
    let cache = options.cache.as_deref().and_then(cache::Cache::open);
    // The text holds everything about the kernel and about how it calls Rust, so no entry can be stale.
    let key = cache::Key::of(&[text, &host.features, llvm::PASSES, &find::identity(&candidates)]);
    if let Some(code) = cache.as_ref().and_then(|cache| Code::load(&cache.read(key)?).ok()) {
        return Ok(code);
    }
    let object = llvm::Llvm::load(&candidates)?.compile(text, host)?;
    let code = Code::load(&object)?;
    if let Some(cache) = cache {
        cache.write(key, &object);
    }
    Ok(code)
}
