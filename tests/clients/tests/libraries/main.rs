//! cuBLAS, cuFFT, cuRAND and NVML, as programs that were written for NVIDIA's use them.

mod fft;
mod files;
mod nvml;
mod random;
mod replacing;
