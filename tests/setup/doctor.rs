//! `waveprobe doctor`.

use std::fs;

use serde_json::Value;

use crate::common::{self, waveprobe};
use crate::machine::Machine;

fn entry<'a>(list: &'a Value, name: &str) -> &'a Value {
    let found = list
        .as_array()
        .unwrap()
        .iter()
        .find(|entry| entry["name"] == name);
    found.unwrap_or_else(|| panic!("no {name} in {list}"))
}

#[test]
fn reports_the_libraries_that_were_loaded() {
    for build in common::setup()["dbgapi_installed"].as_array().unwrap() {
        let version = build["version"].as_str().unwrap();
        let run = waveprobe([
            "doctor",
            "--gpu",
            "soft,count=2",
            "--dbgapi",
            version,
            "--json",
            "-",
        ]);
        let result = run
            .succeeds()
            .says("software GPU gfx90a (count=2), one of 2")
            .json();
        for check in [
            "platform",
            "dbgapi",
            "runtime",
            "attach",
            "compile",
            "launch",
            "cooperative",
        ] {
            assert_eq!(entry(&result["checks"], check)["status"], "pass");
        }
        assert_eq!(result["environment"]["gpu"]["kind"], "software");
        assert_eq!(result["environment"]["dbgapi"], *build);
        assert!(
            result["dbgapi_installed"]
                .as_array()
                .unwrap()
                .contains(build)
        );
        assert_eq!(result["gpus"].as_array().unwrap().len(), 2);
        // ROCr 6.2 to 6.4 set it to 10, in amd_hsa_loader's `_amdgpu_r_debug`.
        assert_eq!(result["r_version"], 10);
        let hip = entry(&result["libraries"], "hip");
        assert!(
            hip["version"].as_str().unwrap().starts_with("6.3."),
            "{hip}"
        );

        let dbgapi = entry(&result["libraries"], "dbgapi");
        assert_eq!(dbgapi["path"], build["path"]);
        let mut readelf = std::process::Command::new(common::compiler_bin().join("llvm-readelf"));
        let notes = common::finish(readelf.arg("--notes").arg(build["path"].as_str().unwrap()));
        let line = format!("Build ID: {}\n", dbgapi["build_id"].as_str().unwrap());
        assert!(
            notes.stdout.contains(&line),
            "{line} is not in:\n{}",
            notes.stdout
        );
    }
}

#[test]
fn a_dbgapi_older_than_the_gpu_is_diagnosed() {
    let run = waveprobe([
        "doctor",
        "--gpu",
        "soft:gfx942",
        "--dbgapi",
        "0.70",
        "--json",
        "-",
    ]);
    let result = run
        .exits(3)
        .says("cannot debug this gfx942")
        .says("--dbgapi")
        .json();
    assert_eq!(entry(&result["checks"], "attach")["status"], "fail");
    assert_eq!(entry(&result["checks"], "runtime")["status"], "pass");
}

#[test]
fn a_library_that_does_not_load_is_named_with_the_reason() {
    let machine = Machine::new();
    let path = machine.path("broken.so");
    let source = "void absent(void); void amd_dbgapi_initialize(void) { absent(); }";
    crate::machine::library(&path, source, &[]);
    let run = waveprobe([
        "doctor",
        "--gpu",
        "soft",
        "--dbgapi",
        path.to_str().unwrap(),
    ]);
    run.exits(2)
        .says("broken.so")
        .says("undefined symbol: absent");
}

#[test]
fn a_platform_that_cannot_start_is_a_finding() {
    let machine = Machine::new();
    fs::write(machine.path("file"), "").unwrap();
    let mut command = machine.command(&["doctor", "--gpu", "soft", "--json", "-"]);
    let result = common::finish(command.env("WAVEPROBE_CACHE", "file"))
        .exits(3)
        .json();
    assert_eq!(result["environment"], Value::Null);
    assert_eq!(entry(&result["checks"], "platform")["status"], "fail");
}
