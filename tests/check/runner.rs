//! Choosing cases, surviving them, and judging them by lists and baselines.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use crate::common::{BINARY, DEADLINE, Running, finish, wait_until};
use crate::support::{cases, check, names, real, run, sabotaged, saboteur, with_status};

/// Three cases that need no kernel. The sabotages for the runner strike in the second.
const THREE: &str = "library/version library/status-strings library/initialize";
const STRUCK: &str = "library/status-strings";

fn listed(args: &str) -> Vec<String> {
    let result = run(check(args).arg("--list")).succeeds().json();
    names(&result["cases"])
        .into_iter()
        .map(String::from)
        .collect()
}

#[test]
fn filters_and_shards_choose_cases() {
    assert_eq!(listed("barrier/step-across"), ["barrier/step-across"]);
    assert_eq!(listed("memory/*-O0"), ["memory/read-O0", "memory/write-O0"]);
    assert_eq!(listed("memory/*-O0 --skip read"), ["memory/write-O0"]);
    let mut all = listed("");
    let mut sharded: Vec<_> = (1..=3)
        .flat_map(|k| listed(&format!("--shard {k}/3")))
        .collect();
    all.sort();
    all.dedup();
    sharded.sort();
    assert_eq!(sharded, all);
}

#[test]
fn bad_arguments_are_named() {
    for (args, message) in [
        ("--shard 4/3", "K from 1 to N"),
        ("--shard 0/0", "K from 1 to N"),
        ("--jobs 0", "--jobs"),
        ("--repeat 0", "--repeat"),
        ("--timeout 0s", "above zero"),
        (
            "--junit /no/such/folder/a.xml",
            "cannot write /no/such/folder/a.xml",
        ),
        (
            "--trace /no/such/folder/trace",
            "cannot write /no/such/folder/trace",
        ),
        ("--known /no/such/list", "/no/such/list"),
        ("--baseline /no/such/library", "/no/such/library"),
    ] {
        finish(&mut check(args)).exits(2).says(message);
    }
}

/// Runs [`THREE`], of which the two that are not struck must pass, and returns the other.
fn struck(command: &mut Command) -> Value {
    let result = run(command).exits(1).json();
    assert_eq!(
        with_status(&result, "pass"),
        ["library/initialize", "library/version"]
    );
    cases(&result)[1].clone()
}

#[test]
fn a_crash_costs_one_result_and_its_command_repeats_it() {
    let case = struck(&mut sabotaged("crash", THREE));
    assert_eq!(case["status"], "fail");
    assert_eq!(case["findings"][0]["what"], "amd_dbgapi_get_status_string");
    assert_eq!(case["findings"][0]["observed"], "a crash (SIGABRT)");

    let script = format!(
        "waveprobe() {{ \"$0\" \"$@\"; }}; {}",
        case["rerun"].as_str().unwrap()
    );
    let again = finish(
        Command::new("sh")
            .args(["-c", &script, BINARY])
            .env("SABOTAGE", "crash"),
    );
    assert!(again.exits(1).stdout.contains("1 case: 1 fail"));
}

#[test]
fn fail_fast_runs_nothing_after_a_failure() {
    let mut command = sabotaged("crash", "library/status-strings registers/");
    let result = run(command.args(["--fail-fast", "--jobs", "1"]))
        .exits(1)
        .json();
    assert_eq!(names(&result["cases"]), [STRUCK]);
}

#[test]
fn an_exit_with_success_is_no_pass() {
    let case = struck(&mut sabotaged("exit", THREE));
    assert_eq!(case["status"], "unresolved");
    assert_eq!(case["output"], json!(["\u{1b}[2J<gone> & away"]));
}

/// The two processes that the sabotage `hang` leaves.
fn hung(mark: &Path) -> Vec<String> {
    let pids = fs::read_to_string(mark).unwrap_or_default();
    pids.lines().map(String::from).collect()
}

#[track_caller]
fn assert_ended(mark: &Path) {
    assert_eq!(hung(mark).len(), 2);
    for pid in hung(mark) {
        let stat = || fs::read_to_string(format!("/proc/{pid}/stat"));
        wait_until("the case's processes end", || {
            stat().map_or(true, |stat| stat.contains(") Z "))
        });
    }
}

#[test]
fn a_hang_costs_one_result_and_names_its_call() {
    let mark = tempfile::NamedTempFile::new().unwrap();
    let case = struck(
        sabotaged("hang", THREE)
            .args(["--timeout", "5s"])
            .env("MARK", mark.path()),
    );
    assert_eq!(case["status"], "unresolved");
    assert_eq!(
        case["reason"],
        "timed out after 5s, inside amd_dbgapi_get_status_string"
    );
    assert_ended(mark.path());
}

#[test]
fn an_interrupt_keeps_the_results_so_far_and_leaves_nothing() {
    let (mark, scratch) = (
        tempfile::NamedTempFile::new().unwrap(),
        tempfile::tempdir().unwrap(),
    );
    let mut command = sabotaged("hang", THREE);
    command.args(["--jobs", "1", "--timeout", "1h", "--json", "-"]);
    let running = Running::start(
        command
            .env("MARK", mark.path())
            .env("TMPDIR", scratch.path()),
    );
    wait_until("the second case hangs", || hung(mark.path()).len() == 2);
    finish(Command::new("sh").args(["-c", "kill -INT $0", &running.id().to_string()])).succeeds();

    let result = running
        .finish(DEADLINE)
        .exits(130)
        .says("interrupted")
        .json();
    assert_eq!(result["interrupted"], true);
    assert_eq!(names(&result["cases"]), ["library/version"]);
    assert_ended(mark.path());
    assert_eq!(fs::read_dir(scratch.path()).unwrap().count(), 0);
}

#[test]
fn a_failure_under_one_seed_names_it() {
    let finished =
        run(sabotaged("seed-3", STRUCK).args(["--seeds", "4", "--repeat", "2"])).exits(1);
    let result = finished.says("(2 of 8 runs)").says("seed: 3").json();
    let case = &cases(&result)[0];
    assert_eq!(case["failed_seeds"], json!(["3"]));
    assert!(
        case["rerun"]
            .as_str()
            .unwrap()
            .contains("--gpu soft:gfx90a,seed=3 "),
        "{case}"
    );
}

#[test]
fn a_known_failure_excuses_only_itself() {
    for (fault, status, code) in [
        ("none", "xfail", 0),
        ("mended", "xpass", 0),
        ("worse", "fail", 1),
    ] {
        let finished = run(&mut sabotaged(fault, "errors/stale-queue")).exits(code);
        finished.says(&format!("1 case: 1 {status}"));
    }
}

#[test]
fn a_users_list_is_keyed_by_version_and_architecture() {
    let list = tempfile::NamedTempFile::new().unwrap();
    let with = |text: String| {
        fs::write(&list, text).unwrap();
        run(sabotaged("crash", STRUCK)
            .arg("--no-known")
            .arg("--known")
            .arg(list.path()))
    };
    let entry = |keys: &str| {
        format!(
            r#"{{"schema": 1, "known": [{{ {keys}, "reason": "ours", "source": "our tracker" }}]}}"#
        )
    };
    let matching =
        r#""case": "library/s*", "since": "0.77.2", "before": "0.78", "arch": ["gfx9*"]"#;
    with(format!("\u{feff}{}", entry(matching)))
        .succeeds()
        .says("xfail       library/status-strings: ours");
    with(entry(r#""case": "*", "before": "0.77.2""#)).exits(1);
    with(entry(r#""case": "*", "arch": ["gfx942"]"#)).exits(1);
    for (text, message) in [
        (
            entry(r#""case": "library/typo""#),
            "no case is called `library/typo`",
        ),
        (
            entry(r#""case": "*", "since": "new""#),
            "`new` is not a version",
        ),
        (
            entry(r#""case": "*", "until": "0.78""#),
            "unknown field `until`",
        ),
        (r#"{"schema": 2, "known": []}"#.into(), "its schema is 2"),
        (String::new(), "not a JSON object"),
    ] {
        with(text).exits(2).says(message);
    }
}

#[test]
fn against_a_baseline_only_a_regression_fails() {
    let args = format!("{THREE} errors/stale-queue --no-known");
    let finished = run(sabotaged("crash", &args).arg("--baseline").arg(real())).exits(1);
    let result = finished
        .says("regression    library/status-strings: pass -> fail")
        .json();
    assert_eq!(names(&result["comparison"]["regressions"]), [STRUCK]);
    assert_eq!(
        names(&result["comparison"]["still_failing"]),
        ["errors/stale-queue"]
    );

    let mut reversed = check(&args);
    let result = run(reversed
        .env("SABOTAGE", "crash")
        .arg("--baseline")
        .arg(saboteur()))
    .succeeds()
    .json();
    assert_eq!(names(&result["comparison"]["fixes"]), [STRUCK]);
}

#[test]
fn coverage_counts_the_calls_that_were_made() {
    let finished = run(check(STRUCK).arg("--coverage")).succeeds();
    let result = finished.says("coverage: 2 of 67 functions called").json();
    let mut rows = result["coverage"].as_array().unwrap().iter();
    let row = rows
        .find(|row| row["function"] == "amd_dbgapi_get_status_string")
        .unwrap();
    // The statuses from 0 to -49; then an unknown one, and a null result.
    assert_eq!(
        row["statuses"],
        json!({ "SUCCESS": 50, "INVALID_ARGUMENT": 2 })
    );
}

#[test]
fn a_trace_has_each_calls_ioctls_under_it() {
    let trace = tempfile::NamedTempFile::new().unwrap();
    let lines = |command: &mut Command| {
        finish(command.arg("--trace").arg(trace.path())).succeeds();
        let text = fs::read_to_string(&trace).unwrap();
        // Without the times.
        let lines = text
            .lines()
            .map(|line| line.trim_start().split_once(' ').unwrap().1);
        let lines = lines.map(|line| line.split(" (").next().unwrap());
        (lines.collect::<Vec<_>>().join("\n"), text)
    };
    let (bare, text) = lines(&mut check("driver/eintr"));
    assert!(text.starts_with("# driver/eintr on soft:gfx90a"), "{text}");
    assert_eq!(
        text.matches("Interrupted system call (os error 4) [injected]")
            .count(),
        8
    );
    let thrice = |name| format!("  ioctl DBG_TRAP {name}\n").repeat(3);
    let ioctls = ["GET_QUEUE_SNAPSHOT", "SUSPEND_QUEUES", "RESUME_QUEUES"]
        .map(thrice)
        .concat();
    assert!(
        bare.contains(&format!(
            "amd_dbgapi_process_wave_list(process_1)\n{ioctls}  = SUCCESS"
        )),
        "{bare}"
    );

    let (bare, _) = lines(crate::common::command().args(["run", "grid-sync", "--gpu", "soft"]));
    assert!(
        bare.contains("amd_dbgapi_process_attach\n  ioctl"),
        "{bare}"
    );
}
