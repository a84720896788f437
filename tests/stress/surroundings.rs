//! A full disk, a closed pipe, and a cache that many share.

use std::fs::File;
use std::process::Stdio;

use crate::common::{DEADLINE, Running, command, setup, wait_until, waveprobe};

#[test]
fn a_full_disk_is_an_error_that_names_the_file() {
    for job in ["run grid-sync", "run --list", "doctor"] {
        let finished = waveprobe(job.split(' ').chain(["--json", "/dev/full"]));
        finished
            .exits(3)
            .says("cannot write /dev/full")
            .says("No space left");
    }
}

#[test]
fn a_lost_output_does_not_cost_the_result() {
    let closed = || Stdio::from(std::io::pipe().unwrap().1);
    let full = || Stdio::from(File::create("/dev/full").unwrap());
    let outputs: [(&dyn Fn() -> Stdio, _, _, _); 2] = [
        (&closed, "no-sync", 1, "wrong-result"),
        (&full, "grid-sync", 3, "completed"),
    ];
    for (output, scenario, code, verdict) in outputs {
        let json = tempfile::NamedTempFile::new().unwrap();
        let mut command = command();
        command.args(["run", scenario, "--json"]).arg(json.path());
        let mut child = command.stdout(output()).stderr(output()).spawn().unwrap();
        wait_until("it has ended", || child.try_wait().unwrap().is_some());
        assert_eq!(child.wait().unwrap().code(), Some(code));
        let result: serde_json::Value =
            serde_json::from_reader(File::open(&json).unwrap()).unwrap();
        assert_eq!(result["verdict"]["kind"], verdict);
    }
}

/// In the long form they race to install ROCm too.
#[test]
fn eight_copies_fill_one_empty_cache() {
    let cache = tempfile::tempdir().unwrap();
    let rocm = ["--rocm", setup()["rocm"]["path"].as_str().unwrap()];
    let start = |_| {
        let mut command = command();
        command
            .args(["run", "grid-sync", "--json", "-"])
            .args(crate::scale(&rocm[..], &["--setup"]));
        Running::start(command.env("WAVEPROBE_CACHE", cache.path()))
    };
    for copy in (0..8).map(start).collect::<Vec<_>>() {
        let result = copy.finish(DEADLINE * 4).succeeds().json();
        assert_eq!(result["verdict"]["kind"], "completed");
    }
}
