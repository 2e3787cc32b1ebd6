//! Every library's code in one file, so that the executable carries one copy of it and of the standard library.
//!
//! The command line's build links this as `libanywarp_libraries.so`. The files with NVIDIA's names only jump into it.

extern crate anywarp_libcublas;
extern crate anywarp_libcufft;
extern crate anywarp_libcurand;
extern crate anywarp_libnvml;
