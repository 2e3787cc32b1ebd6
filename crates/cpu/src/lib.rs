//! The CPU device.

pub mod engine;
