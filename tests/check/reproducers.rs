//! The programs of `--reproducer` show a defect with nothing of waveprobe in them.

use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};

use crate::builds::{IN_0_77, defects};
use crate::common::{Finished, command, finish, scale};
use crate::support::{check, real, run, sabotaged, saboteur};

/// Their evidence is what the driver tap saw or did.
const NEED_THE_TAP: [&str; 2] = ["driver/stop-as-queue-vanishes", "errors/failed-list"];

/// Builds the program of `case` with the line in its own header.
fn build(folder: &Path, case: &str) -> PathBuf {
    let name = case.replace('/', "-");
    let text = fs::read_to_string(folder.join(format!("{name}.hip"))).unwrap();
    assert!(!text.contains("waveprobe"), "{text}");
    let line = text.lines().find_map(|it| it.strip_prefix("// Build:"));
    let words = line.unwrap().split_whitespace();
    finish(command().args(words).current_dir(folder)).succeeds();
    folder.join(name)
}

fn soft(program: &Path, dbgapi: &Path, fault: &str) -> Finished {
    let mut command = command();
    let script = r#"LD_PRELOAD="$LD_PRELOAD:$1" exec "$0""#;
    command
        .env("SABOTAGE", fault)
        .args(["soft", "--", "sh", "-c", script]);
    finish(command.args([program, dbgapi]))
}

#[test]
fn each_known_defect_is_shown() {
    let folder = tempfile::tempdir().unwrap();
    let all = scale(vec!["errors/failed-list", "step/join"], defects(IN_0_77));
    let mut command = check(&all.join(" "));
    let written = run(command.arg("--reproducer").arg(folder.path())).succeeds();
    for case in all {
        if NEED_THE_TAP.contains(&case) {
            assert!(
                written
                    .stderr
                    .contains(&format!("no reproducer for {case}: "))
            );
            continue;
        }
        let shown = soft(&build(folder.path(), case), real(), "none");
        let crashes = ["arguments/null-count", "errors/null-dependency"].contains(&case);
        if crashes {
            assert_eq!(shown.status.signal(), Some(libc::SIGSEGV), "{case}");
        } else {
            assert!(shown.exits(1).stdout.contains("\nShown: "), "{case}");
        }
    }
}

#[test]
fn a_program_ends_with_0_once_the_fault_is_mended() {
    let folder = tempfile::tempdir().unwrap();
    let mut command = sabotaged("swapped-lanes", "registers/read");
    run(command.arg("--reproducer").arg(folder.path())).exits(1);
    let program = build(folder.path(), "registers/read");
    // LD_PRELOAD cannot quote a name.
    let dbgapi = folder.path().join("dbgapi.so");
    fs::copy(saboteur(), &dbgapi).unwrap();
    let shown = soft(&program, &dbgapi, "swapped-lanes").exits(1).stdout;
    assert!(shown.contains("\nShown: v10"), "{shown}");
    soft(&program, &dbgapi, "none").succeeds();
}
