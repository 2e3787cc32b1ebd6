//! Folding, and that text from the program stays plain in every format.

use std::path::Path;

use anywarp_findings::{Finding, Kind, Report, Site, SourceLine};
use serde_json::Value;

fn site(kernel: &str, file: &str, line: u32, text: &str) -> Site {
    let mut site = Site::new("write", Some(kernel.into()));
    site.source.push(SourceLine::new(file.into(), line, 3, Some(text.into())));
    site
}

fn between(kind: Kind, lines: [u32; 2]) -> Finding {
    Finding::new(kind, "they race", lines.map(|line| site("f()", "a.cu", line, "x = 1;")))
}

#[test]
fn a_race_folds_with_itself_seen_from_the_other_side_and_hides_its_same_value_warning() {
    let findings =
        [(Kind::SameValue, [4, 9]), (Kind::Race, [4, 9]), (Kind::Race, [9, 4]), (Kind::SameValue, [5, 5])];
    let report = Report::new(findings.map(|(kind, lines)| between(kind, lines)), |_| false);
    let counts: Vec<_> = report.findings().iter().map(|finding| (finding.kind, finding.count)).collect();
    assert_eq!(counts, [(Kind::Race, 2), (Kind::SameValue, 1)]);
    assert_eq!(report.summary(), "1 error, 1 warning");
}

#[test]
fn names_from_the_program_stay_plain_text() {
    let name = "f\u{1b}[2J\nerror: forged \"[link](x)\" {0} \u{202e}é";
    let report =
        Report::new([Finding::new(Kind::Race, name, [site(name, "/src/a b#?.cu", 1, name)])], |_| false);

    let text = report.to_string();
    assert!(!text.contains(['\u{1b}', '\u{202e}']) && !text.contains("\nerror: forged"), "{text}");
    assert!(text.contains("f\\u{1b}[2J\\u{a}error: forged"), "{text}");

    let json: Value = serde_json::from_str(&report.to_json()).unwrap();
    assert_eq!(json["findings"][0]["sites"][0]["kernel"], name);

    let sarif: Value = serde_json::from_str(&report.to_sarif(Path::new("/elsewhere"))).unwrap();
    let result = &sarif["runs"][0]["results"][0];
    assert!(result["message"]["text"].as_str().unwrap().contains("\\[link\\](x)\" {{0}}"), "{result}");
    assert_eq!(
        result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"],
        "file:///src/a%20b%23%3F.cu"
    );
}

#[test]
fn a_line_that_was_cut_short_loses_no_other_finding() {
    let line = between(Kind::Race, [1, 2]).encode();
    assert_eq!(Finding::decode_all(&format!("\n{line}{}", &line[..20])).count(), 1);
}
