//! What people read, as the program renders it from stored results. No test here needs ROCm.
//!
//! After a change that is meant, run these with `INSTA_UPDATE=always`, and review the differences.

#[path = "../common/mod.rs"]
mod common;

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use common::{BINARY, finish};

const TESTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests");

/// Each stored result, by its name in a command.
const STORED: [(&str, &str); 14] = [
    ("audit.json", "manual/fixtures/audit.json"),
    ("barrier.json", "measure/fixtures/barrier.json"),
    ("capture.wpc", "exec/fixtures/capture-1.wpc"),
    ("check-0.70.json", "check/fixtures/0.70.json"),
    ("check-0.77.json", "check/fixtures/0.77.json"),
    ("exec.json", "manual/fixtures/exec.json"),
    ("fault.json", "snapshots/fixtures/fault.json"),
    ("held.json", "snapshots/fixtures/held.json"),
    ("regression.json", "snapshots/fixtures/regression.json"),
    ("run.json", "manual/fixtures/run.json"),
    ("sites.json", "manual/fixtures/sites.json"),
    ("steps.json", "snapshots/fixtures/steps.json"),
    ("suspend.json", "measure/fixtures/suspend.json"),
    ("wrong.json", "snapshots/fixtures/wrong.json"),
];

/// A folder with the stored results, and three that are derived from them.
fn folder() -> TempDir {
    let folder = TempDir::new().unwrap();
    for (name, path) in STORED {
        fs::copy(Path::new(TESTS).join(path), folder.path().join(name)).unwrap();
    }
    let derive = |from: &str, to: &str, edit: fn(&mut Value)| {
        let mut result =
            serde_json::from_slice(&fs::read(folder.path().join(from)).unwrap()).unwrap();
        edit(&mut result);
        fs::write(folder.path().join(to), result.to_string()).unwrap();
    };
    derive("audit.json", "doctor.json", |it| *it = it["doctor"].take());
    derive("run.json", "edited.json", |it| {
        it["stops"][1]["values"]["square"][2] = 7.into();
        it["buffers"][1][3] = 7.into();
    });
    derive("suspend.json", "slower.json", |it| {
        let series = it["series"].as_array_mut().unwrap().iter_mut();
        for series in series.filter(|series| series["metric"] == "cycle") {
            let slow = |value: &mut Value| *value = (value.as_f64().unwrap() * 10.0).into();
            series["samples"]
                .as_array_mut()
                .unwrap()
                .iter_mut()
                .for_each(slow);
            slow(&mut series["median"]);
        }
    });
    folder
}

/// The file `out` if the command names it, or else its standard output.
#[track_caller]
fn render(words: &str, code: i32) -> String {
    let folder = folder();
    let mut command = Command::new(BINARY);
    let ran = finish(command.current_dir(&folder).args(words.split(' '))).exits(code);
    assert_eq!(ran.stderr, "");
    match words.split(' ').find(|word| word.starts_with("out")) {
        Some(file) => fs::read_to_string(folder.path().join(file)).unwrap(),
        None => ran.stdout,
    }
}

macro_rules! snapshots {
    ($($name:ident: $words:literal $(exits $code:literal)?,)*) => {$(
        #[test]
        fn $name() {
            let text = render($words, [$($code,)? 0][0]);
            insta::with_settings!({
                description => concat!("waveprobe ", $words),
                omit_expression => true,
                prepend_module_to_snapshot => false,
                snapshot_path => "accepted",
            }, { insta::assert_snapshot!(stringify!($name), text) });
        }
    )*};
}

snapshots! {
    run: "show run.json",
    run_all: "show run.json --all",
    run_held: "show held.json",
    run_held_html: "show held.json --html out",
    run_workgroup: "show held.json --workgroup 1",
    run_steps: "show steps.json",
    run_wrong_result: "show wrong.json",
    run_fault: "show fault.json",
    exec: "show exec.json",
    exec_html: "show exec.json --html out",
    capture: "show capture.wpc",
    capture_all: "show capture.wpc --all",
    capture_html: "show capture.wpc --html out",
    capture_wave: "show capture.wpc --workgroup 2 --wave 0",
    capture_lane: "show capture.wpc --workgroup 2 --wave 0 --lane 5",
    sites: "show sites.json",
    sites_html: "show sites.json --html out",
    doctor: "show doctor.json",
    audit: "show audit.json",
    check: "show check-0.70.json",
    check_all: "show check-0.70.json --all",
    check_junit: "show check-0.70.json --junit out",
    check_sum: "show check-0.70.json --sum out",
    check_regression: "show regression.json",
    check_regression_html: "show regression.json --html out",
    check_regression_junit: "show regression.json --junit out",
    suspend: "show suspend.json",
    suspend_csv: "show suspend.json --csv out",
    suspend_html: "show suspend.json --html out",
    barrier: "show barrier.json",
    barrier_all: "show barrier.json --all",
    barrier_csv: "show barrier.json --csv out",
    barrier_html: "show barrier.json --html out",
    compare_same: "compare capture.wpc capture.wpc",
    compare_values: "compare run.json edited.json" exits 1,
    compare_runs: "compare held.json wrong.json" exits 1,
    compare_checks: "compare check-0.77.json check-0.70.json" exits 1,
    compare_measurements: "compare suspend.json slower.json --fail-over 10%" exits 1,
}
