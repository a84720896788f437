//! The files that `check` writes, and reading its results back.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use crate::common::{BINARY, Finished, finish};
use crate::support::{names, run, sabotaged, source};

/// `check library/version errors/stale-queue architecture/no-dwarf-number freeze/twice` on each.
const OLD: &str = "tests/check/fixtures/0.70.json";
const NEW: &str = "tests/check/fixtures/0.77.json";

/// A command that must work with no ROCm.
fn offline(command: &str, files: &[&Path]) -> Command {
    let mut waveprobe = Command::new(BINARY);
    waveprobe.env_clear().arg(command).args(files);
    waveprobe
}

fn compare(before: &Path, after: &Path) -> Finished {
    run(&mut offline("compare", &[before, after]))
}

#[test]
fn junit_and_sum_hold_each_result_and_keep_text_as_text() {
    let folder = tempfile::tempdir().unwrap();
    let [junit, sum, saved] = ["junit", "sum", "json"].map(|name| folder.path().join(name));
    let mut command = sabotaged(
        "exit",
        "library/version library/status-strings errors/stale-queue",
    );
    command.arg("--junit").arg(&junit).arg("--sum").arg(&sum);
    let finished = finish(command.arg("--json").arg(&saved)).exits(1);
    assert!(
        finished.stdout.contains(r"\u{1b}[2J<gone>"),
        "{}",
        finished.stdout
    );

    let (xml, summary) = (
        fs::read_to_string(&junit).unwrap(),
        fs::read_to_string(&sum).unwrap(),
    );
    for part in [
        r#"tests="3" failures="0" errors="1" skipped="1""#,
        r#"<testcase name="library/version" classname="waveprobe.library""#,
        r#"<error message="unresolved: the process ended"#,
        r"\u{1b}[2J&lt;gone&gt; &amp; away",
        "it&#39;s &lt;sabotaged&gt;.so",
    ] {
        assert!(xml.contains(part), "no {part} in {xml}");
    }
    let results =
        "PASS: library/version\nUNRESOLVED: library/status-strings\nXFAIL: errors/stale-queue\n";
    let totals =
        "# of expected passes\t\t1\n# of expected failures\t\t1\n# of unresolved testcases\t1\n";
    assert!(
        summary.contains(results) && summary.ends_with(totals),
        "{summary}"
    );

    // The saved result is enough to make both again.
    let [junit, sum] = ["junit2", "sum2"].map(|name| folder.path().join(name));
    finish(
        offline("show", &[&saved])
            .arg("--junit")
            .arg(&junit)
            .arg("--sum")
            .arg(&sum),
    )
    .succeeds();
    assert_eq!(
        [junit, sum].map(|path| fs::read_to_string(path).unwrap()),
        [xml, summary]
    );
}

#[test]
fn a_stored_result_can_be_shown() {
    let text = finish(offline("show", &[&source(OLD)]).arg("--all"))
        .succeeds()
        .stdout;
    for part in [
        "software GPU gfx90a, dbgapi 0.70.1\nnote: ",
        "expected: INVALID_QUEUE_ID\n    observed: FATAL\n",
        "4 cases: 1 pass, 2 xfail, 1 unsupported",
    ] {
        assert!(text.contains(part), "no {part} in {text}");
    }
}

#[test]
fn a_known_failure_is_still_a_regression() {
    let forward = compare(&source(OLD), &source(NEW)).succeeds().json();
    assert_eq!(
        names(&forward["comparison"]["fixes"]),
        ["architecture/no-dwarf-number"]
    );
    assert_eq!(names(&forward["comparison"]["other"]), ["freeze/twice"]);
    let backward = compare(&source(NEW), &source(OLD)).exits(1);
    backward.says("regression    architecture/no-dwarf-number: pass -> xfail");
}

#[test]
fn a_case_that_stops_running_regresses_and_no_common_case_is_no_success() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let mut result: Value = serde_json::from_slice(&fs::read(source(NEW)).unwrap()).unwrap();
    for (name, code) in [("library/version", 1), ("another/case", 77)] {
        result["cases"] = json!([{ "name": name, "status": "unsupported" }]);
        fs::write(&file, result.to_string()).unwrap();
        compare(&source(NEW), file.path()).exits(code);
    }
}
