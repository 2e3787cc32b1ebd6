//! A transform in up to three dimensions, as passes of `rustfft` and `realfft` along each.

use std::sync::{Arc, OnceLock};

use anywarp_library::Running;
use parking_lot::Mutex;
use realfft::{ComplexToReal, RealFftPlanner, RealToComplex};
use rustfft::num_complex::Complex;
use rustfft::{Fft, FftDirection, FftNum, FftPlanner};

use crate::layout::{Array, Axes};
use crate::lines::{Tile, room, share};
use crate::shape::Kind;

/// The tables for one size. Each is made on its first use, when the data is known to exist and so to fit in memory.
pub(crate) struct Transform<T> {
    sizes: Axes,
    /// For each axis, forward and inverse.
    complex: [[OnceLock<Arc<dyn Fft<T>>>; 2]; 4],
    from_real: OnceLock<Arc<dyn RealToComplex<T>>>,
    to_real: OnceLock<Arc<dyn ComplexToReal<T>>>,
    /// Kept between runs, since fresh pages would cost as much as a long transform.
    buffers: Mutex<Vec<Buffers<T>>>,
}

#[derive(Default)]
struct Buffers<T> {
    real: Vec<T>,
    complex: Vec<Complex<T>>,
    scratch: Vec<Complex<T>>,
}

const LENGTHS: &str = "the lines have the plan's lengths";

impl<T: FftNum + Default> Transform<T> {
    pub(crate) fn new(sizes: Axes) -> Self {
        Self {
            sizes,
            complex: Default::default(),
            from_real: OnceLock::new(),
            to_real: OnceLock::new(),
            buffers: Mutex::default(),
        }
    }

    /// With more than one dimension, a transform to real numbers overwrites its input.
    ///
    /// # Safety
    /// The arrays must be aligned and valid, with this transform's sizes and the elements of `kind` in `T`.
    pub(crate) unsafe fn run(
        &self,
        running: &Running<'_>,
        kind: Kind,
        direction: FftDirection,
        input: Array,
        output: Array,
    ) {
        let outer = |array: Array| {
            for axis in [2, 1].into_iter().filter(|&axis| self.sizes[axis] > 1) {
                // SAFETY: the caller vouches for the array, which is the complex one.
                unsafe { self.complex_pass(running, [array; 2], axis, direction) }
            }
        };
        // SAFETY: the caller vouches for the arrays.
        unsafe {
            match kind {
                Kind::Complex => self.complex_pass(running, [input, output], 3, direction),
                Kind::FromReal => self.pass_from_real(running, [input, output]),
                Kind::ToReal => {
                    outer(input);
                    return self.pass_to_real(running, [input, output]);
                }
            }
        }
        outer(output);
    }

    fn each_tile(
        &self,
        running: &Running<'_>,
        arrays: [Array; 2],
        axis: usize,
        work: impl Fn([Tile; 2], &mut Buffers<T>) + Sync,
    ) {
        share(running, arrays, axis, &|tiles| {
            let mut buffers = self.buffers.lock().pop().unwrap_or_default();
            tiles.for_each(|tiles| work(tiles, &mut buffers));
            self.buffers.lock().push(buffers);
        });
    }

    unsafe fn complex_pass(
        &self,
        running: &Running<'_>,
        arrays: [Array; 2],
        axis: usize,
        direction: FftDirection,
    ) {
        let plan = || FftPlanner::new().plan_fft(self.sizes[axis], direction);
        let fft = self.complex[axis][usize::from(direction == FftDirection::Inverse)].get_or_init(plan);
        self.each_tile(running, arrays, axis, |[from, to], buffers| {
            let scratch = room(&mut buffers.scratch, fft.get_inplace_scratch_len());
            // SAFETY: the caller vouches for the arrays, and no other thread has these lines.
            unsafe {
                if let Some(lines) = to.as_slice() {
                    from.gather::<Complex<T>>(lines);
                    return fft.process_with_scratch(&mut *lines, scratch);
                }
                let lines = room(&mut buffers.complex, to.lines * to.length);
                from.gather(lines);
                fft.process_with_scratch(lines, scratch);
                to.scatter(lines);
            }
        });
    }

    unsafe fn pass_from_real(&self, running: &Running<'_>, arrays: [Array; 2]) {
        let fft = self.from_real.get_or_init(|| RealFftPlanner::new().plan_fft_forward(self.sizes[3]));
        self.each_tile(running, arrays, 3, |[from, to], buffers| {
            let scratch = room(&mut buffers.scratch, fft.get_scratch_len());
            let reals = room(&mut buffers.real, from.lines * from.length);
            // SAFETY: as above.
            unsafe {
                from.gather(reals);
                to.fill(&mut buffers.complex, |line, spectrum| {
                    fft.process_with_scratch(
                        &mut reals[line * from.length..][..from.length],
                        spectrum,
                        scratch,
                    )
                    .expect(LENGTHS);
                });
            }
        });
    }

    unsafe fn pass_to_real(&self, running: &Running<'_>, arrays: [Array; 2]) {
        let fft = self.to_real.get_or_init(|| RealFftPlanner::new().plan_fft_inverse(self.sizes[3]));
        self.each_tile(running, arrays, 3, |[from, to], buffers| {
            let scratch = room(&mut buffers.scratch, fft.get_scratch_len());
            let spectra = room(&mut buffers.complex, from.lines * from.length);
            // SAFETY: as above.
            unsafe {
                from.gather(spectra);
                to.fill(&mut buffers.real, |line, reals| {
                    let spectrum = &mut spectra[line * from.length..][..from.length];
                    // These two are real in the spectrum of real numbers.
                    spectrum[0].im = T::zero();
                    if to.length % 2 == 0 {
                        spectrum[to.length / 2].im = T::zero();
                    }
                    fft.process_with_scratch(spectrum, reals, scratch).expect(LENGTHS);
                });
            }
        });
    }
}
