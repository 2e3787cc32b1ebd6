//! A Vulkan layer that provides `VK_NV_cuda_kernel_launch`, and checks every launch.
//!
//! A physical device has a [route](route::Route): to the CPU device over lavapipe, and to one of two extensions
//! over NVIDIA's driver. Only a logical device that enables the extension has its commands intercepted.
//!
//! Each `extern "system"` function here stands in for a Vulkan command, and its safety contract is that command's
//! valid usage: pointers are good, handles are alive, and external synchronisation is kept.
//!
//! This crate may depend on `anywarp-driver`, `anywarp-launch`, `anywarp-ptx` and `anywarp-sys`.
#![warn(unreachable_pub)]

#[macro_use]
mod dispatch;

mod annotate;
mod cache;
mod chain;
mod commands;
mod cpu;
mod device;
mod function;
mod instance;
mod launch;
mod loader;
mod module;
mod pools;
mod record;
mod report;
mod route;
