//! The one file that the owner of a GPU sends.

use serde_json::Value;

use crate::common::waveprobe;

/// The names in the manual's table of assumptions.
fn documented() -> Vec<&'static str> {
    let page = include_str!("../../docs/software-gpu.md");
    let section = page
        .split("\n## ")
        .find(|section| section.starts_with("Assumptions"))
        .unwrap();
    section
        .lines()
        .filter_map(|row| row.strip_prefix("| `")?.split('`').next())
        .collect()
}

#[test]
fn an_audit_answers_each_documented_assumption_and_sees_a_gpu_that_differs() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let file = file.path().to_str().unwrap();
    waveprobe(["audit", file, "--quick", "--gpu", "soft,gws=keep"]).succeeds();
    let shown = waveprobe(["show", file, "--json", "-"]).succeeds();
    let audit = shown.json();
    shown.says("DIFFERS   halted-arrival");

    assert_eq!(audit["check"]["cases"][0]["status"], "pass");
    assert_eq!(audit["suspend"]["environment"]["gpu"]["kind"], "software");
    let assumptions = audit["assumptions"].as_array().unwrap();
    assert_eq!(assumptions.len(), documented().len());
    for name in documented() {
        let found = assumptions
            .iter()
            .find(|it| it["name"] == name)
            .unwrap_or_else(|| panic!("no {name}"));
        match name {
            "halted-arrival" => assert_eq!(found["agrees"], false),
            "xcc-order" => assert_eq!(found["agrees"], Value::Null),
            // On a busy machine the clocks may be too rough to judge.
            _ if name.contains("clock") => assert_ne!(found["agrees"], false, "{found}"),
            _ => assert_eq!(found["agrees"], true, "{found}"),
        }
    }
}

#[test]
fn workgroups_are_seen_to_go_round_the_xccs() {
    let arguments = "audit --assumption xcc-order --gpu soft:gfx942,cus=8 --json -";
    let found = waveprobe(arguments.split(' ')).succeeds().json();
    assert_eq!(
        found["observed"],
        format!("48 workgroups went to{}", " 0 1".repeat(24))
    );
}
