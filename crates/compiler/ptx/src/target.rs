//! What a PTX text says that it needs: a version of the language, and an architecture.

use std::fmt;

use crate::isa::Need;

/// A version of the PTX language.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Version {
    pub major: u32,
    pub minor: u32,
}

impl Version {
    /// The last version that this crate reads.
    pub(crate) const LATEST: Self = Self { major: 9, minor: 5 };
    /// The last version whose rules it knows.
    pub(crate) const LAST_KNOWN: Self = Self { major: 9, minor: 0 };

    /// Whether it has been released, or is later than any that has.
    pub(crate) fn exists(self) -> bool {
        const LAST_MINORS: [u32; 8] = [5, 3, 2, 3, 1, 5, 8, 8];
        self.major > 0 && LAST_MINORS.get(self.major as usize - 1).is_none_or(|&last| self.minor <= last)
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.major, self.minor)
    }
}

/// The architecture that `.target` names.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Target {
    /// The compute capability as major × 10 + minor: 86 for `sm_86`.
    pub capability: u32,
    /// The `a` of `sm_90a`, or the `f` of `sm_100f`.
    pub suffix: Option<char>,
}

/// Each architecture, with the first version that has it.
#[rustfmt::skip]
const ARCHITECTURES: [(u32, f32); 32] = [
    (10, 1.0), (11, 1.0), (12, 1.2), (13, 1.2), (20, 2.0), (21, 2.0), (30, 3.0), (32, 4.0), (35, 3.1), (37, 4.1),
    (50, 4.0), (52, 4.1), (53, 4.2), (60, 5.0), (61, 5.0), (62, 5.0), (70, 5.1), (72, 6.1), (75, 6.3), (80, 7.0),
    (82, 6.2), (86, 7.1), (87, 7.4), (88, 7.3), (89, 7.8), (90, 7.8), (100, 8.6), (101, 8.6), (103, 8.8), (110, 9.0),
    (120, 8.7), (121, 8.8),
];

impl Target {
    /// The last compute capability whose rules this crate knows.
    pub(crate) const LAST_KNOWN: u32 = 90;

    /// The least version for it, or `None` if there is no such target.
    pub(crate) fn need(self) -> Option<Need> {
        let listed = ARCHITECTURES.iter().find(|it| it.0 == self.capability).map(|it| it.1);
        let version = listed.or((self.capability > Self::LAST_KNOWN).then_some(8.6))?;
        let for_suffix = match (self.suffix, self.capability) {
            (None, _) => version,
            (Some('a'), 90..) => 8.0,
            (Some(_), 100..) => 8.8,
            _ => return None,
        };
        Some(Need::new(0, version.max(for_suffix)))
    }

    pub(crate) fn from_name(name: &str) -> Option<Self> {
        let number = name.strip_prefix("sm_").or(name.strip_prefix("compute_"))?;
        let bare = number.strip_suffix(['a', 'f']);
        Some(Self {
            capability: bare.unwrap_or(number).parse().ok()?,
            suffix: bare.and(number.chars().last()),
        })
    }

    /// Its name as a virtual architecture, such as `compute_90a`.
    pub(crate) fn virtual_name(self) -> String {
        self.to_string().replace("sm_", "compute_")
    }

    /// Whether a device of this compute capability (major × 10 + minor) runs PTX for this target.
    pub(crate) fn runs_on(self, capability: u32) -> bool {
        match self.suffix {
            None => self.capability <= capability,
            Some('f') => self.capability <= capability && self.capability / 10 == capability / 10,
            Some(_) => self.capability == capability,
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "sm_{}", self.capability)?;
        self.suffix.map_or(Ok(()), |suffix| write!(f, "{suffix}"))
    }
}
