//! One description of a kernel launch, whichever API spelled it, and the rules that it must obey.
//!
//! This crate does no I/O and depends on no other crate of the project.
//!
//! ```
//! use anywarp_launch::{Arch, KernelInfo, KernelSettings, LaunchConfig, Limits};
//!
//! let kernel = KernelInfo { name: "_Z4blurPfi".into(), ..KernelInfo::default() };
//! let config = LaunchConfig::new((1, 65536), 256);
//! let refusal = config.check(&kernel, &KernelSettings::default(), &Limits::of(Arch::Sm90, 4)).unwrap_err();
//! assert_eq!(
//!     refusal.to_string(),
//!     "cannot launch `blur(float*, int)`: grid.y is 65536, and this device allows 65535\n  \
//!      help: put the large dimension in grid.x, which allows 2147483647"
//! );
//! ```
#![forbid(unsafe_code)]
#![warn(unreachable_pub)]

mod arguments;
mod attributes;
mod config;
mod dim3;
mod fold;
mod input_limit;
mod kernel;
mod limits;
mod occupancy;
mod refusal;
mod rules;
mod switch;

pub use arguments::{ArgumentSource, Arguments, ShortArguments};
pub use attributes::{AccessPolicyWindow, AttributeId, AttributeValue, Attributes, LaunchEvent};
pub use config::{KernelSettings, LaunchConfig};
pub use dim3::Dim3;
pub use fold::Folder;
pub use input_limit::InputLimit;
pub use kernel::{KernelInfo, Param, ParamKind, ParamNumber, Signature, demangle};
pub use limits::{Arch, Limits};
pub use occupancy::{BlockSuggestion, Occupancy};
pub use refusal::{Axis, Reason, Refusal, Shape};
pub use switch::{is_on, is_quiet};
