//! The layer and the Rust API's `vulkan` feature, through the real loader and with Khronos's validation layer below.
//!
//! With `ANYWARP_DEVICE=gpu` the tests that do not depend on lavapipe run on NVIDIA's driver.

// Nearly every line here is a Vulkan call, whose validity is what the validation layer is there to check.
#![allow(clippy::undocumented_unsafe_blocks)]

mod bad_input;
mod checking;
mod gpu;
mod harness;
mod order;
mod pipelines;
mod programs;
mod queue;
mod rust_api;
mod state;
