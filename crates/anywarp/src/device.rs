//! Finding a device.

use std::ffi::c_void;
use std::str::FromStr;
use std::sync::LazyLock;
use std::{env, fmt, ptr};

use anywarp_driver::{Driver, LoadError};

use crate::context::{Context, output};
use crate::{Error, ErrorKind, Result};

/// A GPU, or the CPU standing in for one. Buffers, modules, streams and graphs are made from it.
///
/// A `Device` is a cheap handle on the device's primary context, which it shares with the CUDA runtime
/// and with other libraries. Any call may leave that context current on the calling thread.
///
/// ```
/// let device = anywarp::Device::new()?;
/// println!("running on {device}");
/// assert!(device.multiprocessors() >= 1);
/// # Ok::<(), anywarp::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Device(pub(crate) &'static Context);

/// The driver that the dynamic loader finds: NVIDIA's, or anywarp's under `anywarp run`.
static LOADED: LazyLock<Result<Driver, LoadError>> = LazyLock::new(Driver::load);

impl Device {
    /// The first GPU if there is one, and otherwise the CPU.
    ///
    /// `ANYWARP_DEVICE` overrides the choice, with any text that [`Device::from_str`] takes.
    pub fn new() -> Result<Self> {
        match env::var_os("ANYWARP_DEVICE").filter(|choice| !choice.is_empty()) {
            Some(choice) => (choice.to_string_lossy().parse())
                .map_err(|error: Error| error.line("note: ANYWARP_DEVICE chose the device")),
            // A GPU that is there and fails is an error, and no reason to run a hundred times slower.
            None => Self::gpu(0).or_else(|error| {
                if error.kind() == ErrorKind::Unavailable { Self::cpu() } else { Err(error) }
            }),
        }
    }

    /// The CPU. Under `anywarp run` it is the device that every other CUDA library in the process sees.
    pub fn cpu() -> Result<Self> {
        Self::open(cpu_driver()?, "cpu", 0)
    }

    /// One of NVIDIA's GPUs, counted from 0.
    pub fn gpu(ordinal: u32) -> Result<Self> {
        match &*LOADED {
            Ok(driver) if driver.is_anywarp() => {
                Err(unavailable("there is no GPU: anywarp's libcuda stands in front of NVIDIA's")
                    .help("use `anywarp run --device gpu`, or run the program directly"))
            }
            Ok(driver) => Self::open(driver, "gpu", ordinal),
            Err(error) => Err(unavailable(format_args!("there is no GPU: {error}"))
                .help("install NVIDIA's driver, or use the CPU")),
        }
    }

    fn open(driver: &'static Driver, kind: &str, ordinal: u32) -> Result<Self> {
        // SAFETY: the only pointer is to a local.
        let count = unsafe { driver.cuInit(0).and_then(|()| output(|out| driver.cuDeviceGetCount(out))) };
        let failed = |kind_of_error, error: anywarp_driver::Error| {
            Error::new(kind_of_error, format_args!("cannot open {kind}:{ordinal}: {error}"))
                .with_code(error.code())
        };
        let count = count.map_err(|error| failed(ErrorKind::Unavailable, error))?;
        if i64::from(ordinal) >= count.into() {
            return Err(unavailable(format_args!("there is no {kind}:{ordinal}: the driver has {count}")));
        }
        Context::of(driver, ordinal).map(Self).map_err(|error| failed(ErrorKind::Driver, error))
    }

    /// Whether this is the CPU.
    pub fn is_cpu(&self) -> bool {
        self.0.driver.is_anywarp()
    }

    /// The name that the driver gives it.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// Its number among the devices of its kind.
    pub fn ordinal(&self) -> u32 {
        self.0.ordinal
    }

    /// The compute capability, such as `(9, 0)`.
    pub fn compute_capability(&self) -> (u32, u32) {
        (self.0.limits.major, self.0.limits.minor)
    }

    /// How many multiprocessors it has.
    pub fn multiprocessors(&self) -> u32 {
        self.0.limits.multiprocessors
    }

    /// The most shared memory that one block can have, in bytes.
    pub fn max_shared_memory(&self) -> u32 {
        self.0.limits.shared_per_block_opt_in
    }

    /// Waits for all work on the device, and reports a kernel that failed.
    pub fn synchronize(&self) -> Result<()> {
        // SAFETY: the call takes no arguments.
        self.0.call("wait for the device", |driver| unsafe { driver.cuCtxSynchronize() })
    }

    /// The primary `CUcontext`.
    pub fn as_raw(&self) -> *mut c_void {
        self.0.raw.0.cast()
    }
}

fn cpu_driver() -> Result<&'static Driver> {
    // A process has one CPU device, so a loaded one wins over the one that is linked in.
    if let Some(driver) = LOADED.as_ref().ok().filter(|driver| driver.is_anywarp()) {
        return Ok(driver);
    }
    #[cfg(feature = "cpu")]
    {
        // SAFETY: that crate gives the address of its function of each name.
        static LINKED: LazyLock<Driver> =
            LazyLock::new(|| unsafe { Driver::from_lookup(anywarp_libcuda::lookup) });
        Ok(&LINKED)
    }
    #[cfg(not(feature = "cpu"))]
    Err(unavailable("the CPU device is not linked into this program")
        .help("turn on the `cpu` feature of anywarp, or start the program with `anywarp run`"))
}

fn unavailable(message: impl fmt::Display) -> Error {
    Error::new(ErrorKind::Unavailable, message)
}

/// Opens `cpu`, `gpu`, `cpu:N` or `gpu:N`.
impl FromStr for Device {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (kind, ordinal) = text.split_once(':').unwrap_or((text, "0"));
        match (kind.to_ascii_lowercase().as_str(), ordinal.parse()) {
            ("cpu", Ok(ordinal)) => Self::open(cpu_driver()?, "cpu", ordinal),
            ("gpu", Ok(ordinal)) => Self::gpu(ordinal),
            _ => Err(Error::new(ErrorKind::Argument, format_args!("`{text}` does not name a device"))
                .help("write `cpu` or `gpu`, or `gpu:1` for the second GPU")),
        }
    }
}

impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        ptr::eq(self.0, other.0)
    }
}

impl Eq for Device {}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
