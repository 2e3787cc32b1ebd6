//! Holds the example and the benchmark that use cudarc, and has no code of its own.
//!
//! cudarc's features for CUDA's versions exclude each other, so no crate that users build may depend on it.
