//! Results that a release wrote open whole in every later one. Never write these files again.
//!
//! `check`, `measure` and captures have theirs beside their own tests.

use serde_json::Value;

use crate::common::waveprobe;

/// A later release may add keys, but must keep all that was there.
fn assert_kept(old: &Value, new: &Value, path: &str) {
    match old {
        Value::Object(old) => old
            .iter()
            .for_each(|(key, old)| assert_kept(old, &new[key], &format!("{path}.{key}"))),
        Value::Array(old) => {
            assert_eq!(new.as_array().map(Vec::len), Some(old.len()), "{path}");
            (0..).zip(old).for_each(|(index, old)| {
                assert_kept(old, &new[index], &format!("{path}[{index}]"))
            });
        }
        _ => assert_eq!(old, new, "{path}"),
    }
}

#[test]
fn results_of_schema_1_open_whole() {
    for (command, text) in [
        ("run", "square = 0, 1, 4"),
        ("exec", "not-co-resident"),
        ("sites", "written"),
        ("audit", "xcc-order"),
        ("measure-own", "Holding one workgroup for 5 ms"),
        ("waits", "which holds 0, until it is not 0"),
    ] {
        let file = format!(
            "{}/tests/manual/fixtures/{command}.json",
            env!("CARGO_MANIFEST_DIR")
        );
        let old = serde_json::from_slice(&std::fs::read(&file).unwrap()).unwrap();
        let shown = waveprobe(["show", &file, "--json", "-"])
            .succeeds()
            .says(text);
        assert_kept(&old, &shown.json(), command);
    }
}

#[test]
fn the_findings_of_doctor_are_shown_alone_and_in_an_audit() {
    let audit = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/tests/manual/fixtures/audit.json"
    );
    let stored: Value = serde_json::from_slice(&std::fs::read(audit).unwrap()).unwrap();
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, stored["doctor"].to_string()).unwrap();
    for file in [audit, file.path().to_str().unwrap()] {
        let shown = waveprobe(["show", file, "--all", "--json", "-"])
            .succeeds()
            .says("ok     launch       a kernel runs")
            .says("hsa    1.14.0, no build id")
            .json();
        assert_kept(
            &stored["doctor"],
            shown.get("doctor").unwrap_or(&shown),
            "doctor",
        );
    }
}
