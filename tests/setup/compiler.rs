//! `waveprobe hipcc` and `waveprobe header`.

use std::fs;
use std::path::Path;

use crate::common::{self, waveprobe};
use crate::machine::Machine;

fn in_repository(path: &str) -> String {
    fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(path)).unwrap()
}

#[test]
fn a_program_builds_in_a_folder_with_spaces_and_runs_outside_it() {
    common::compiler_bin();
    let folder = tempfile::TempDir::with_prefix("a project ").unwrap();
    let source = in_repository("tests/setup/programs/sum.hip");
    // Under AMD's hipcc, C++ sources are HIP too.
    fs::write(folder.path().join("the sum.cpp"), source).unwrap();
    let run = |args: &[&str]| {
        let mut command = common::command();
        command
            .current_dir(&folder)
            .env("WAVEPROBE_GPU", "soft")
            .args(args);
        common::finish(&mut command).succeeds()
    };
    assert_eq!(
        run(&["hipcc", "-O2", "-c", "the sum.cpp", "-o", "the sum.o"]).stderr,
        ""
    );
    assert_eq!(
        run(&["hipcc", "--", "the sum.o", "-o", "the sum"]).stderr,
        ""
    );
    run(&["soft", "./the sum"]).says("whose path has a space");

    let plain = tempfile::tempdir().unwrap();
    let program = plain.path().join("sum");
    fs::rename(folder.path().join("the sum"), &program).unwrap();
    let moved = run(&["soft", program.to_str().unwrap()]);
    assert_eq!(moved.stdout, format!("{}\n", 99 * 100 / 2));
    assert_eq!(moved.stderr, "");
}

#[test]
fn a_missing_compiler_says_how_to_get_it() {
    Machine::new()
        .run(&["hipcc", "a.hip"])
        .exits(3)
        .says("setup --compiler");
}

#[test]
fn the_header_is_printed_whole() {
    assert_eq!(
        waveprobe(["header"]).succeeds().stdout,
        in_repository("kernels/waveprobe.h")
    );
}
