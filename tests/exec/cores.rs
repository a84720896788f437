//! `show` opens the core that ROCr writes on a fault.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::json;

use crate::causes::built;
use crate::common::{self, scale};
use crate::support::{Scratch, line, source};

/// With these the runtime keeps its queues in the driver's memory, which it dumps.
const SELF_CONTAINED: [(&str, &str); 2] =
    [("HSA_USE_SVM", "0"), ("HSA_USERPTR_FOR_PAGED_MEM", "0")];

/// Lets `case` fault with no probe, and returns the name of the GPU's core.
fn crash(
    scratch: &Scratch,
    gpu: &str,
    program: &Path,
    case: &str,
    environment: &[(&str, &str)],
) -> String {
    common::setup();
    let mut command = Command::new("sh");
    command
        .current_dir(scratch.path(""))
        .envs(environment.iter().copied());
    command.args([
        "-c",
        "ulimit -c unlimited && exec \"$@\"",
        "sh",
        common::BINARY,
    ]);
    command.args(["soft", "--gpu", &format!("soft:{gpu},cus=4"), "--"]);
    assert!(
        !common::finish(command.arg(program).arg(case))
            .status
            .success()
    );
    let mut names = scratch.names("").into_iter();
    names.find(|name| name.starts_with("gpucore.")).unwrap()
}

fn host_core(scratch: &Scratch) -> Option<String> {
    scratch
        .names("")
        .into_iter()
        .find(|name| name.starts_with("core"))
}

#[test]
fn a_core_gives_the_fault_and_says_what_it_lacks() {
    let scratch = Scratch::new();
    let core = crash(&scratch, "gfx942", &built("-O2"), "call", &SELF_CONTAINED);
    // Whether Linux writes the host's core here depends on the machine's `core_pattern`.
    if let Some(host) = host_core(&scratch) {
        let result = scratch
            .run(&format!("show {core} --json -"))
            .succeeds()
            .json();
        assert_eq!(
            result["dump"]["spots"][0]["source"],
            line("causes.hip", "call")
        );
        assert_eq!(result["environment"]["gpu"]["kind"], "software");
        fs::remove_file(scratch.path(&host)).unwrap();
    }
    let result = scratch
        .run(&format!("show {core} --json -"))
        .succeeds()
        .json();
    let verdict = &result["verdict"];
    assert_eq!(
        (&verdict["cause"], &verdict["workgroups"]),
        (&json!("bad-call"), &json!([[3, 0, 0]]))
    );
    assert_eq!(result["dispatches"][0]["kernel"], "apply");
    assert!(
        result["warnings"].to_string().contains("no source lines"),
        "{result}"
    );
    let lane = scratch.run(&format!("show {core} --workgroup 3 --wave 0 --lane 40"));
    // The argument is the work-item's number less 32.
    let argument = format!("{:08x}", 8_f32.to_bits());
    assert!(lane.succeeds().stdout.contains(&argument));

    let file = fs::File::options()
        .write(true)
        .open(scratch.path(&core))
        .unwrap();
    for length in [file.metadata().unwrap().len() - 1, 4000, 100, 30] {
        file.set_len(length).unwrap();
        scratch
            .run(&format!("show {core}"))
            .exits(2)
            .says("truncated");
    }
}

#[test]
fn by_default_the_waves_are_in_the_hosts_core() {
    for gpu in scale(&["gfx90a"][..], &["gfx90a", "gfx942"]) {
        let scratch = Scratch::new();
        let core = crash(&scratch, gpu, &built("-O2"), "far", &[]);
        if let Some(host) = host_core(&scratch) {
            scratch
                .run(&format!("show {host}"))
                .exits(2)
                .says("give gpucore.PID");
            fs::rename(scratch.path(&host), scratch.path("host")).unwrap();
            let shown = scratch
                .run(&format!("show {core} --host-core host"))
                .succeeds()
                .stdout;
            let first = format!("fault: memory-violation at {}", line("causes.hip", "store"));
            assert!(
                shown.starts_with(&first) && shown.contains("lane 5 writes"),
                "{shown}"
            );
            assert_eq!(
                shown.contains("HSA_ENABLE_DEBUG"),
                *gpu == "gfx90a",
                "{shown}"
            );
        }
        scratch
            .run(&format!("show {core}"))
            .exits(2)
            .says("--host-core");
        scratch
            .run(&format!("show {core} --host-core {core}"))
            .exits(2)
            .says("not the host's core");
    }
}

#[test]
fn the_core_of_rocm_7_opens_although_its_offsets_are_wrong() {
    let options = ["-O2", "-g", "--offload-arch=gfx942"];
    let (program, scratch) = (
        common::build_hip_7(source("causes.hip"), &options),
        Scratch::new(),
    );
    let rocm = [
        ("WAVEPROBE_ROCM", "7.2"),
        ("HSA_COREDUMP_PATTERN", "gpucore.%p"),
    ];
    let core = crash(
        &scratch,
        "gfx942",
        &program,
        "recursion",
        &[SELF_CONTAINED, rocm].concat(),
    );
    for _ in 0..2 {
        let result = scratch
            .run(&format!("show {core} --json -"))
            .succeeds()
            .json();
        assert_eq!(result["verdict"]["cause"], "stack-overflow");
        host_core(&scratch).inspect(|host| fs::remove_file(scratch.path(host)).unwrap());
    }
}

#[test]
fn a_foreign_core_is_refused() {
    let scratch = Scratch::new();
    for (class, machine, why) in [
        (2, 62, "host's core"),
        (2, 224, "lacks the note"),
        (1, 3, "32-bit"),
    ] {
        let mut header = [0; 64];
        header[..7].copy_from_slice(&[0x7f, b'E', b'L', b'F', class, 1, 1]);
        (header[16], header[18], header[20]) = (4, machine, 1);
        fs::write(scratch.path("gpucore.1"), header).unwrap();
        scratch.run("show gpucore.1").exits(2).says(why);
    }
}
