//! Findings as SARIF 2.1.0, which code review tools read.

use std::path::Path;

use serde_json::{Value, json};

use crate::text::counted;
use crate::{Finding, Kind, Report, Site};

/// SARIF reads `[a](b)` in any message as a link, and `{0}` as a placeholder.
fn message(text: &str) -> Value {
    let escaped = text.replace('\\', "\\\\").replace('[', "\\[").replace(']', "\\]");
    json!({ "text": escaped.replace('{', "{{").replace('}', "}}") })
}

/// Relative to `root` where it can be, since that is how a review tool finds a file in a repository.
fn uri(file: &str, root: &Path) -> String {
    let path = Path::new(file).strip_prefix(root).unwrap_or(Path::new(file));
    let encode = |&byte: &u8| match byte.is_ascii_alphanumeric() || b"/-._~".contains(&byte) {
        true => char::from(byte).to_string(),
        false => format!("%{byte:02X}"),
    };
    let encoded: String = path.as_os_str().as_encoded_bytes().iter().map(encode).collect();
    if path.is_absolute() { format!("file://{encoded}") } else { encoded }
}

fn location(site: &Site, root: &Path) -> Value {
    let mut location = json!({ "message": message(&site.to_string()) });
    if let Some(at) = site.source.first() {
        let mut region = json!({ "startLine": at.line, "startColumn": at.column.max(1) });
        if let Some(text) = &at.text {
            region["snippet"] = json!({ "text": text });
        }
        location["physicalLocation"] =
            json!({ "artifactLocation": { "uri": uri(&at.file, root) }, "region": region });
    }
    if let Some(kernel) = &site.kernel {
        location["logicalLocations"] = json!([{ "fullyQualifiedName": kernel, "kind": "function" }]);
    }
    if let Some(ptx) = &site.ptx {
        location["properties"] = json!({ "ptx": ptx });
    }
    location
}

fn result(finding: &Finding, root: &Path) -> Value {
    let parts = [
        Some(finding.message.clone()),
        finding.memory.as_ref().map(ToString::to_string),
        (finding.count > 1).then(|| counted(finding.count, "time")),
        finding.help.clone(),
    ];
    let mut locations = finding.sites.iter().zip(0..).map(|(site, id)| {
        let mut location = location(site, root);
        location["id"] = id.into();
        location
    });
    json!({
        "ruleId": finding.kind,
        "level": finding.kind.level(),
        "message": message(&parts.into_iter().flatten().collect::<Vec<_>>().join("; ")),
        "occurrenceCount": finding.count,
        "locations": Vec::from_iter(locations.next()),
        "relatedLocations": Vec::from_iter(locations),
    })
}

impl Report {
    /// A SARIF 2.1.0 log, in which the paths of files under `root` are relative to it.
    pub fn to_sarif(&self, root: &Path) -> String {
        let rule = |kind: &Kind| {
            json!({
                "id": kind,
                "shortDescription": { "text": kind.summary() },
                "defaultConfiguration": { "level": kind.level() },
            })
        };
        let rules: Vec<_> = Kind::ALL.iter().map(rule).collect();
        let results: Vec<_> = self.findings().iter().map(|finding| result(finding, root)).collect();
        let driver = json!({ "name": "anywarp", "version": env!("CARGO_PKG_VERSION"), "rules": rules });
        let log = json!({
            "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
            "version": "2.1.0",
            "runs": [{ "tool": { "driver": driver }, "results": results }],
        });
        format!("{log:#}\n")
    }
}
