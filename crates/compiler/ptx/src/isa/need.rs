//! The least target and version in which something may be written.

use std::fmt;

use crate::target::{Target, Version};

/// What a module's `.target` and `.version` must at least be.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Need {
    /// The compute capability as major × 10 + minor.
    capability: u32,
    /// Whether the target must have a suffix, as `sm_90a` does.
    specific: bool,
    /// The version in tenths.
    version: u32,
}

impl Need {
    pub(crate) const NOTHING: Self = Self::new(10, 1.0);

    pub(crate) const fn new(capability: u32, version: f32) -> Self {
        Self { capability, specific: false, version: (version * 10.0 + 0.5) as u32 }
    }

    pub(crate) const fn specific(self) -> Self {
        Self { specific: true, ..self }
    }

    /// What meets both.
    pub(crate) fn and(self, other: Self) -> Self {
        Self {
            capability: self.capability.max(other.capability),
            specific: self.specific || other.specific,
            version: self.version.max(other.version),
        }
    }

    /// The least target.
    pub fn target(self) -> Target {
        Target { capability: self.capability, suffix: self.specific.then_some('a') }
    }

    fn version(self) -> Version {
        Version { major: self.version / 10, minor: self.version % 10 }
    }

    fn is_met_by_target(self, target: Target) -> bool {
        target.capability >= self.capability && (target.suffix.is_some() || !self.specific)
    }

    pub(crate) fn is_met(self, target: Target, version: Version) -> bool {
        self.is_met_by_target(target) && version >= self.version()
    }

    /// Says what `what` needs and the module lacks, if anything.
    pub(crate) fn check(
        self,
        what: impl fmt::Display,
        target: Target,
        version: Version,
    ) -> Result<(), String> {
        let (least, earliest) = (self.target(), self.version());
        let later = if self.specific { "" } else { " or later" };
        Err(match (self.is_met_by_target(target), version >= earliest) {
            (true, true) => return Ok(()),
            (true, false) => {
                format!("{what} needs `.version {earliest}` or later, and this module has {version}")
            }
            (false, true) => format!("{what} needs `.target {least}`{later}, and this module has {target}"),
            (false, false) => format!(
                "{what} needs `.target {least}`{later} and `.version {earliest}` or later, and this module has \
                 {target} and {version}"
            ),
        })
    }
}

impl fmt::Display for Need {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "since PTX {}", self.version())?;
        if self.capability > Self::NOTHING.capability {
            write!(f, " for {} and later", self.target())
        } else {
            Ok(())
        }
    }
}
