//! The findings of a run.

use std::collections::{HashMap, HashSet};

use serde_json::json;

use crate::{Finding, Kind};

/// The findings of a run, in the order in which they first happened. It displays as a compiler's report does.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Report {
    findings: Vec<Finding>,
    suppressed: u64,
}

impl Report {
    /// Folds the repeats among `findings`, and leaves out those that `suppress` picks.
    #[doc(hidden)]
    pub fn new(findings: impl IntoIterator<Item = Finding>, suppress: impl Fn(&Finding) -> bool) -> Self {
        let (mut folded, mut positions) = (Vec::<Finding>::new(), HashMap::new());
        for finding in findings {
            let position = *positions.entry((finding.kind, finding.places())).or_insert(folded.len());
            match folded.get_mut(position) {
                Some(first) => first.count += finding.count,
                None => folded.push(finding),
            }
        }
        // Stores that race will now and then agree, which is no news.
        let races: HashSet<_> =
            positions.into_keys().filter(|key| key.0 == Kind::Race).map(|key| key.1).collect();
        folded.retain(|finding| finding.kind != Kind::SameValue || !races.contains(&finding.places()));
        let all = folded.len();
        folded.retain(|finding| !suppress(finding));
        Self { suppressed: (all - folded.len()) as u64, findings: folded }
    }

    /// The errors and the warnings.
    pub fn findings(&self) -> &[Finding] {
        &self.findings
    }

    /// The findings that fail a run.
    pub fn errors(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| !finding.kind.is_warning())
    }

    /// How many findings were suppressed.
    pub fn suppressed(&self) -> u64 {
        self.suppressed
    }

    /// Whether there are no errors. There may be warnings.
    pub fn is_clean(&self) -> bool {
        self.errors().next().is_none()
    }

    /// For tests.
    ///
    /// # Panics
    /// With the report's text, if it has errors.
    #[track_caller]
    pub fn assert_clean(&self) {
        assert!(self.is_clean(), "\n{self}");
    }

    /// One JSON object.
    pub fn to_json(&self) -> String {
        let with_level = |finding: &Finding| {
            let mut object = json!(finding);
            object["level"] = finding.kind.level().into();
            object
        };
        let errors = self.errors().count();
        let report = json!({
            "version": 1,
            "errors": errors,
            "warnings": self.findings.len() - errors,
            "suppressed": self.suppressed,
            "findings": self.findings.iter().map(with_level).collect::<Vec<_>>(),
        });
        format!("{report:#}\n")
    }
}

impl std::fmt::Debug for Report {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "\n{self}")
    }
}
