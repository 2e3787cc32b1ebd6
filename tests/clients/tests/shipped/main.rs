//! Programs and libraries that were built with no thought of anywarp.

mod cubins;
mod lost_kernels;
mod static_runtime;
