//! How a plan for several devices divides its data among them.
//!
//! The orders are those of cuFFT's manual. The statuses and the factors of a line are an H200's, and some limits are what the
//! PantheonSim project measured on two GPUs.

use anywarp_library::sys::cufft::*;
use anywarp_library::{Error, Result, require};

use crate::shape::{Kind, Shape};

/// For a line of 64 points, 128, and so on.
const FACTOR2_SHIFTS: [u8; 22] = [2, 3, 3, 3, 4, 4, 4, 5, 5, 5, 6, 6, 6, 7, 8, 9, 9, 9, 8, 9, 9, 9];

#[derive(Clone, Copy)]
pub(crate) enum Division {
    /// Each device has whole transforms.
    Batch,
    /// One transform of several dimensions is cut along its first, or when shuffled along its second. The rest are `depth`.
    Slabs { x: usize, y: usize, depth: usize },
    /// One transform of `factor1 * factor2` points.
    Line { factor1: usize, factor2: usize, strings: usize },
}

/// The whole array as a matrix, which is cut into strips of columns. Each device has the next few strips, one after another.
#[derive(Clone, Copy)]
pub(crate) struct Order {
    pub rows: usize,
    columns: usize,
    /// The bytes of a column in one row.
    cell: usize,
    strips: usize,
    devices: usize,
}

/// In bytes.
pub(crate) struct Strip {
    pub in_whole: usize,
    pub in_part: usize,
    pub width: usize,
}

impl Order {
    pub(crate) fn pitch(self) -> usize {
        self.columns * self.cell
    }

    pub(crate) fn bytes(self) -> usize {
        self.rows * self.pitch()
    }

    /// Those of the device with this place in the plan. Where the columns do not divide evenly, the first strips are wider.
    pub(crate) fn strips(self, part: usize) -> impl Iterator<Item = Strip> {
        let edge = move |at: usize| {
            (self.columns / self.strips * at + at.min(self.columns % self.strips)) * self.cell
        };
        let count = self.strips / self.devices;
        (part * count..(part + 1) * count).map(move |at| Strip {
            in_whole: edge(at),
            in_part: (edge(at) - edge(part * count)) * self.rows,
            width: edge(at + 1) - edge(at),
        })
    }

    pub(crate) fn bytes_of(self, part: usize) -> usize {
        self.strips(part).map(|strip| strip.width * self.rows).sum()
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Spread {
    pub shape: Shape,
    pub division: Division,
    pub devices: usize,
}

impl Spread {
    pub(crate) fn new(shape: Shape, devices: usize) -> Result<Self> {
        require!(
            shape.types.complex() > 4,
            CUFFT_SETUP_FAILED,
            "a plan for several devices cannot have 16-bit numbers"
        );
        let why = "a plan for several devices cannot have strides, or gaps between its arrays";
        let shape = shape.without_strides().ok_or_else(|| Error::new(CUFFT_NOT_SUPPORTED, why))?;
        let dimensions =
            |sizes: [usize; 4]| Vec::from_iter(sizes[1..].iter().copied().filter(|&size| size > 1));
        let sizes = dimensions(shape.sizes);
        let spectrum = shape.layouts(true)[usize::from(shape.types.kind == Kind::FromReal)];
        let division = match dimensions(spectrum.sizes)[..] {
            _ if shape.sizes[0] > 1 => Division::Batch,
            [x, y, ref rest @ ..] => {
                require!(
                    sizes[..2].iter().all(|&size| size >= 32),
                    CUFFT_INVALID_SIZE,
                    "the sizes are {sizes:?}, and on several devices the first two must be at least 32"
                );
                Division::Slabs { x, y, depth: rest.iter().product() }
            }
            _ => line(shape.types.kind, sizes.iter().product(), devices)?,
        };
        Ok(Self { shape, division, devices })
    }

    fn lacks(&self, format: cufftXtSubFormat) -> Error {
        let formats = match self.division {
            Division::Batch => "a batch has INPUT (0), OUTPUT (1) or INPLACE (2)",
            Division::Slabs { .. } => {
                "one transform of several dimensions has INPLACE (2) or INPLACE_SHUFFLED (3)"
            }
            Division::Line { .. } => "one line has INPUT (0) to 1D_INPUT_SHUFFLED (4)",
        };
        let status = if format == CUFFT_XT_FORMAT_1D_INPUT_SHUFFLED {
            CUFFT_INVALID_PLAN
        } else {
            CUFFT_INVALID_VALUE
        };
        Error::new(status, format_args!("the format is {format}, and {formats}"))
    }

    /// Where a descriptor of this format has each element.
    pub(crate) fn order(&self, format: cufftXtSubFormat) -> Result<Order> {
        let (complex, devices) = (self.shape.types.complex(), self.devices);
        let (rows, columns, cell, strips) = match (self.division, format) {
            // CuPy gives a batch the format of a shuffled line, which then means the natural order.
            (Division::Batch, _) => {
                let layouts = self.shape.layouts(format >= CUFFT_XT_FORMAT_INPLACE);
                let cell = layouts[usize::from(format == CUFFT_XT_FORMAT_OUTPUT)].strides[0];
                (1, self.shape.sizes[0], cell, devices)
            }
            (Division::Slabs { x, y, depth }, CUFFT_XT_FORMAT_INPLACE) => {
                (1, x, y * depth * complex, devices)
            }
            (Division::Slabs { x, y, depth }, CUFFT_XT_FORMAT_INPLACE_SHUFFLED) => {
                (x, y, depth * complex, devices)
            }
            (Division::Line { factor1, factor2, .. }, ..=CUFFT_XT_FORMAT_INPLACE) => {
                (1, factor1 * factor2, complex, devices)
            }
            (Division::Line { factor1, factor2, strings }, CUFFT_XT_FORMAT_INPLACE_SHUFFLED) => {
                (factor2, factor1, complex, strings)
            }
            (Division::Line { factor1, factor2, strings }, CUFFT_XT_FORMAT_1D_INPUT_SHUFFLED) => {
                (factor1, factor2, complex, strings)
            }
            _ => return Err(self.lacks(format)),
        };
        Ok(Order { rows, columns, cell, strips, devices })
    }

    /// The status of a call that does not suit the plan or its descriptor's format.
    pub(crate) fn unsuitable(&self) -> cufftResult {
        match self.division {
            Division::Batch => CUFFT_EXEC_FAILED,
            Division::Slabs { .. } => CUFFT_INTERNAL_ERROR,
            Division::Line { .. } => CUFFT_INVALID_TYPE,
        }
    }

    /// Refuses a copy of this kind for a descriptor of this format: the target of an upload, or else the source.
    pub(crate) fn allows_copy(&self, kind: cufftXtCopyType, format: cufftXtSubFormat) -> Result {
        let [natural, shuffled] = [CUFFT_XT_FORMAT_INPLACE, CUFFT_XT_FORMAT_INPLACE_SHUFFLED];
        let (allowed, rule) = match (self.division, kind) {
            (Division::Batch, _) => return Ok(()),
            (_, CUFFT_COPY_DEVICE_TO_DEVICE) => (
                format == shuffled && !self.is_real_plane(),
                "a copy between descriptors is from INPLACE_SHUFFLED (3), and not for real numbers in two dimensions",
            ),
            (Division::Line { .. }, CUFFT_COPY_HOST_TO_DEVICE) => (
                [natural, CUFFT_XT_FORMAT_1D_INPUT_SHUFFLED].contains(&format),
                "a line is uploaded to INPLACE (2) or 1D_INPUT_SHUFFLED (4)",
            ),
            (Division::Line { .. }, _) => (
                [natural, shuffled].contains(&format),
                "a line is downloaded from INPLACE (2) or INPLACE_SHUFFLED (3)",
            ),
            (Division::Slabs { .. }, _) => (
                !self.is_real_plane() || self.is_planes_input(format) == (kind == CUFFT_COPY_HOST_TO_DEVICE),
                "a plan for real numbers in two dimensions uploads only its input, and downloads only its result",
            ),
        };
        require!(allowed, self.unsuitable(), "the format is {format}, and {rule}");
        Ok(())
    }

    fn is_planes_input(&self, format: cufftXtSubFormat) -> bool {
        (format == CUFFT_XT_FORMAT_INPLACE) == (self.shape.types.kind == Kind::FromReal)
    }

    fn is_real_plane(&self) -> bool {
        matches!(self.division, Division::Slabs { depth: 1, .. }) && self.shape.types.kind != Kind::Complex
    }

    /// The format in which a transform leaves a descriptor of this one.
    pub(crate) fn after(&self, format: cufftXtSubFormat) -> Result<cufftXtSubFormat> {
        match self.division {
            Division::Batch => Ok(format),
            Division::Line { .. } => {
                require!(
                    [CUFFT_XT_FORMAT_INPLACE, CUFFT_XT_FORMAT_1D_INPUT_SHUFFLED].contains(&format),
                    CUFFT_INVALID_TYPE,
                    "the format is {format}, and a line is transformed from INPLACE (2) or 1D_INPUT_SHUFFLED (4)\n  \
                     help: to transform a result, first copy it to another descriptor with cufftXtMemcpy"
                );
                Ok(CUFFT_XT_FORMAT_INPLACE_SHUFFLED)
            }
            Division::Slabs { .. } => {
                let is_natural = format == CUFFT_XT_FORMAT_INPLACE;
                require!(
                    !self.is_real_plane() || self.is_planes_input(format),
                    CUFFT_INTERNAL_ERROR,
                    "the format is {format}, and in two dimensions real numbers are transformed from INPLACE (2), \
                     and their spectrum from INPLACE_SHUFFLED (3)"
                );
                Ok(if is_natural { CUFFT_XT_FORMAT_INPLACE_SHUFFLED } else { CUFFT_XT_FORMAT_INPLACE })
            }
        }
    }

    /// The bytes of each part of a descriptor. Slabs need room for their order after a transform too.
    pub(crate) fn sizes(&self, format: cufftXtSubFormat) -> Result<Vec<usize>> {
        let before = self.order(format)?;
        let after = match self.division {
            Division::Batch if format > CUFFT_XT_FORMAT_INPLACE => return Err(self.lacks(format)),
            Division::Slabs { .. } => self.order(self.after(format)?)?,
            _ => before,
        };
        Ok((0..self.devices).map(|part| before.bytes_of(part).max(after.bytes_of(part))).collect())
    }

    /// For each device. One transform exchanges its data through the work areas, so it always has them.
    pub(crate) fn work_sizes(&self) -> Result<Vec<usize>> {
        let order = self.order(CUFFT_XT_FORMAT_INPLACE)?;
        let has_none = matches!(self.division, Division::Batch) && self.shape.work_size() == 0;
        Ok((0..self.devices).map(|part| if has_none { 0 } else { order.bytes_of(part) }).collect())
    }

    pub(crate) fn factors(&self) -> Option<cufftXt1dFactors> {
        let Division::Line { factor1, factor2, strings } = self.division else { return None };
        let [factor1, factor2, strings] = [factor1, factor2, strings].map(|it| it as i64);
        let (substring, string) = (factor1 / strings, factor1 / strings * factor2);
        Some(cufftXt1dFactors {
            size: factor1 * factor2,
            stringCount: strings,
            stringLength: string,
            substringLength: substring,
            factor1,
            factor2,
            stringMask: string - 1,
            substringMask: substring - 1,
            factor1Mask: factor1 - 1,
            factor2Mask: factor2 - 1,
            stringShift: string.ilog2() as c_int,
            substringShift: substring.ilog2() as c_int,
            factor1Shift: factor1.ilog2() as c_int,
            factor2Shift: factor2.ilog2() as c_int,
        })
    }
}

fn line(kind: Kind, size: usize, devices: usize) -> Result<Division> {
    require!(
        kind == Kind::Complex,
        CUFFT_INVALID_SIZE,
        "one line on several devices must be from complex to complex"
    );
    let least = match devices {
        2 | 4 => 64,
        8 => 128,
        16 => 1024,
        _ => {
            let why = format!("the plan has {devices} devices, and one line needs 2, 4, 8 or 16");
            return Err(Error::new(CUFFT_INVALID_SIZE, why));
        }
    };
    require!(
        size.is_power_of_two() && size >= least,
        CUFFT_INVALID_SIZE,
        "the size is {size}, and for one line on {devices} devices must be a power of two, and at least {least}"
    );
    let factor2 = 1 << FACTOR2_SHIFTS[((size / 64).ilog2() as usize).min(FACTOR2_SHIFTS.len() - 1)];
    Ok(Division::Line {
        factor1: size / factor2,
        factor2,
        strings: if factor2 >= 4 * devices { 4 * devices } else { devices },
    })
}
