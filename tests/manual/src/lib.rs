//! Has no code of its own. Its doctests are the manual's Rust examples, and its tests run the manual's commands.
//!
//! `tests/manual/page.rs` lists the labels that a block of code may have.
#![allow(rustdoc::invalid_codeblock_attributes, reason = "those labels are not rustdoc's")]

#[cfg(doctest)]
#[doc = include_str!("../../../docs/checking.md")]
struct Checking;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/rust-api.md")]
struct RustApi;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/vulkan.md")]
struct Vulkan;
