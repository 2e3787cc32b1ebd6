//! The options of a call that loads or links code.

use std::time::Instant;

use anywarp_launch::{Arch, Limits, Occupancy};
use anywarp_ptx::Image;

use super::prelude::*;

pub(super) type Keys = List<CUjit_option>;

pub(super) type Values = *mut *mut c_void;

/// The JIT options that ask for something back or change the code. The others are ignored.
pub(super) struct Options {
    /// The caller's array of values, which CUDA writes the answers into.
    values: usize,
    wall_time: Option<usize>,
    /// Those that change results or registers, as options of ptxas.
    for_ptxas: Vec<String>,
    /// Whether one is `CU_JIT_FMA`, which a whole link takes and ignores, and one input of it does not take.
    pub(super) has_fma: bool,
    /// For the information and the error log: its buffer, its size, and the index of its size.
    logs: [(usize, usize, Option<usize>); 2],
}

impl Options {
    pub(super) fn read(count: c_uint, keys: List<CUjit_option>, values: *mut *mut c_void) -> Result<Self> {
        let mut options = Self {
            values: values as usize,
            wall_time: None,
            for_ptxas: Vec::new(),
            has_fma: false,
            logs: [(0, 0, None); 2],
        };
        for (index, (key, value)) in
            keys.read(count as usize)?.zip(options.values().read(count as usize)?).enumerate()
        {
            options.for_ptxas.extend(for_ptxas(key, value as u32));
            let log = &mut options.logs[usize::from(key >= CU_JIT_ERROR_LOG_BUFFER)];
            match key {
                CU_JIT_WALL_TIME => options.wall_time = Some(index),
                CU_JIT_FMA => options.has_fma = true,
                CU_JIT_INFO_LOG_BUFFER | CU_JIT_ERROR_LOG_BUFFER => log.0 = value,
                CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES | CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES => {
                    (log.1, log.2) = (value as u32 as usize, Some(index));
                }
                _ => ensure(key < CU_JIT_NUM_OPTIONS)?,
            }
        }
        Ok(options)
    }

    /// The image as it is compiled with these options.
    pub(super) fn apply<'a>(&self, image: Image<'a>) -> Image<'a> {
        image.with_driver_options(&self.for_ptxas.join(" "))
    }

    /// Loading a module refuses a limit of no registers.
    pub(super) fn check_for_module(&self) -> Result {
        ensure(!self.for_ptxas.iter().any(|option| option == "-maxrregcount=0"))
    }

    fn values(&self) -> List<usize> {
        // SAFETY: CUDA requires the array to last for the call, or for the life of a link.
        unsafe { List::new(self.values as *const usize) }
    }

    /// Does `work`, and reports its time and its error.
    pub(super) fn watch<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let (start, result) = (Instant::now(), work());
        if let Some(index) = self.wall_time {
            self.values().at(index)?.set((start.elapsed().as_secs_f32() * 1e3).to_bits() as usize)?;
        }
        let error = result.as_ref().err().and_then(Error::message).unwrap_or_default();
        for (&(buffer, size, index), text) in self.logs.iter().zip(["", error]) {
            // SAFETY: the caller gave this buffer with this size, to last as the array does.
            let written = unsafe { write_text(buffer as *mut c_char, size, text) };
            index.map_or(Ok(()), |index| self.values().at(index)?.set(written))?;
        }
        result
    }
}

fn for_ptxas(key: CUjit_option, value: u32) -> Option<String> {
    Some(match (key, value) {
        (CU_JIT_OPTIMIZATION_LEVEL, _) => format!("-O{}", value.min(3)),
        (CU_JIT_MAX_REGISTERS, _) => format!("-maxrregcount={value}"),
        (_, 0) => return None,
        (CU_JIT_GENERATE_DEBUG_INFO, _) => "-g".into(),
        (CU_JIT_THREADS_PER_BLOCK, _) => {
            // Every generation has the same registers.
            let registers = Occupancy::registers_for(value.into(), &Limits::of(Arch::default(), 1));
            format!("-maxrregcount={}", registers.min(255))
        }
        (CU_JIT_MAX_THREADS_PER_BLOCK, _) => format!("-maxntid={value}"),
        (CU_JIT_MIN_CTA_PER_SM, _) => format!("-minnctapersm={value}"),
        (CU_JIT_OVERRIDE_DIRECTIVE_VALUES, _) => "-override-directive-values".into(),
        _ => return None,
    })
}
