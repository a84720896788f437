//! Output that cannot be written makes the exit code 3, and a closed pipe changes nothing.

use std::io;

use crate::Desk;
use crate::common::finish;

const FULL: &str = "No space left on device";
const MEASURE: &str = "measure suspend --waves 1 --client bare --reps 1 --warmup 0";

/// Each command, with its exit code.
const PRINTING: [(&str, i32); 17] = [
    ("--help", 0),
    ("--version", 0),
    ("setup", 0),
    ("doctor", 0),
    ("run --list", 0),
    ("run divergence", 0),
    ("run divergence --seeds 1", 0),
    (MEASURE, 0),
    ("check library/version", 0),
    ("exec --library", 0),
    ("sites late.hip", 0),
    ("show capture.wpc --all", 0),
    ("show run.json --json -", 0),
    ("compare run.json capture.wpc", 1),
    ("header", 0),
    ("completions bash", 0),
    ("man", 0),
];

#[test]
fn a_full_standard_output_is_reported() {
    let desk = Desk::new();
    for (words, _) in PRINTING {
        let finished = desk.run(&format!("{words} >/dev/full")).exits(3);
        finished.says("cannot write to standard output").says(FULL);
    }
    desk.run("show run.json --json - 2>/dev/full").exits(3);
}

#[test]
fn a_closed_pipe_is_quiet() {
    let desk = Desk::new();
    for (words, code) in PRINTING
        .into_iter()
        .chain([("show run.json --html /dev/stdout", 0)])
    {
        let mut command = desk.command(&format!("exec \"$W\" {words} 2>errors"));
        let mut child = command.stdout(io::pipe().unwrap().1).spawn().unwrap();
        crate::common::wait_until(words, || child.try_wait().unwrap().is_some());
        assert_eq!(child.wait().unwrap().code(), Some(code), "{words}");
        let errors = std::fs::read_to_string(desk.path("errors")).unwrap();
        assert!(
            !errors.contains("error:") && !errors.contains("pipe"),
            "{words}: {errors}"
        );
    }
}

#[test]
fn a_full_file_is_reported_and_the_other_results_are_kept() {
    let desk = Desk::new();
    for words in [
        "run divergence --trace",
        "run divergence --capture",
        "check library/version --trace",
    ] {
        let finished = desk.run(&format!("{words} /dev/full --json -")).exits(3);
        assert_eq!(finished.says("/dev/full").says(FULL).json()["schema"], 1);
    }
    for words in [
        "run.json --json",
        "run.json --html",
        "check.json --junit",
        "check.json --sum",
        "measure.json --csv",
        "measure.json --trace",
    ] {
        desk.run(&format!("show {words} /dev/full"))
            .exits(3)
            .says(FULL);
    }
}

#[test]
fn a_temporary_folder_that_is_missing_is_named() {
    let desk = Desk::new();
    for (setting, words) in [
        ("TMPDIR=gone", "run divergence"),
        ("TMPDIR=gone", "run divergence --seeds 1"),
        ("TMPDIR=gone", MEASURE),
        ("TMPDIR=gone", "check library/version"),
        ("TMPDIR=gone", "sites late.hip"),
        ("TMPDIR=gone", "exec -- true"),
        ("TMPDIR=gone", "soft -- true"),
        ("TMPDIR=gone", "doctor >&2"),
        ("unset TMPDIR; TMP=gone", "run divergence"),
    ] {
        let variable = setting
            .rsplit(' ')
            .next()
            .unwrap()
            .trim_end_matches("=gone");
        let finished = finish(&mut desk.command(&format!("{setting} \"$W\" {words}")));
        finished
            .exits(3)
            .says(&format!("in gone: it does not exist; set {variable} "));
    }
}
