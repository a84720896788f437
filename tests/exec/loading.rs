//! Getting into the program, and following its code as it comes and goes.

use std::path::Path;

use serde_json::json;

use crate::common;
use crate::support::*;

#[test]
fn stops_have_names_lines_and_inlined_frames() {
    let result = exec(
        "--break inner --if wg.x==1 --show exec --json -",
        &process(),
        "fill",
    );
    let result = result.succeeds().json();
    let [stop] = list(&result["stops"]) else {
        panic!("{result:#}")
    };
    assert_eq!(stop["kernel"], "work::fill<64>");
    assert_eq!(
        stop["values"]["value"],
        json!((64..128).collect::<Vec<_>>())
    );
    assert_eq!(stop["registers"]["exec"], "0xffffffffffffffff");
    let frames = list(&stop["frames"]);
    assert_eq!(
        frames[frames.len() - 2..],
        [
            json!({ "function": "work::tripled", "source": line("process.hip", "inlined") }),
            json!({ "function": "work::fill<64>", "source": line("process.hip", "calls") }),
        ]
    );
}

#[test]
fn a_breakpoint_waits_for_each_load_of_its_code() {
    let kinds: [&[&str]; 2] = [&["--no-gpu-bundle-output"], &["--offload-compress"]];
    for kind in kinds {
        let options = [&["-O1", "--offload-device-only"], kind].concat();
        let module = common::build_hip(source("module.hip"), &options);
        let scratch = Scratch::new();
        let options = format!("{SMALL} --break loaded --break nowhere --json -");
        let mut command = scratch.exec(&options, &process(), "modules");
        let result = common::finish(command.env("MODULE", module))
            .succeeds()
            .json();
        let last_lanes = list(&result["stops"])
            .iter()
            .map(|stop| &stop["values"]["twice"][63]);
        assert_eq!(last_lanes.collect::<Vec<_>>(), [2 * 63, 2 * 64]);
        let [warning] = list(&result["warnings"]) else {
            panic!("{result:#}")
        };
        assert!(warning.as_str().unwrap().contains("nowhere"));
    }
}

#[test]
fn watching_stepping_and_holding_work_as_in_run() {
    let result = exec("--watch total --json -", &process(), "fill")
        .succeeds()
        .json();
    assert_eq!(result["stops"][0]["reason"], "watchpoint");
    assert_eq!(result["stops"][0]["workgroup"], json!([1, 0, 0]));

    let result = exec("--step 3 --lock --json -", &process(), "fill")
        .succeeds()
        .json();
    let stops = list(&result["stops"]).iter();
    assert_eq!(stops.filter(|stop| stop["reason"] == "step").count(), 3);

    let result = exec("--hold-workgroup 1 --json -", &hangs(), "whole")
        .succeeds()
        .json();
    let waits = "grid-barrier";
    assert_eq!(states(&result), [waits, "held", waits, waits, waits, waits]);
}

/// `soft` only provides the GPU here.
fn by_variables(scratch: &Scratch, tools: &str, options: &str) -> common::Finished {
    let mut command = scratch.command(&format!("soft {SMALL} --"));
    command.arg(process()).args(["fill", "moves"]);
    common::finish(
        command
            .env("HSA_TOOLS_LIB", tools)
            .env("WAVEPROBE_OPTIONS", options),
    )
}

#[test]
fn the_library_works_from_two_variables() {
    let scratch = Scratch::new();
    let library = scratch.run("exec --library").succeeds().stdout;
    // A copy is not the preloaded one, so the runtime has to open it itself.
    std::fs::copy(library.trim_end(), scratch.path("my probe.so")).unwrap();
    let tools = format!("\"{}\"", scratch.path("my probe.so").display());
    let options = "--sites --if 'value == 3' --json 'a %h.%p.%%' --capture c.%p --output text";
    let finished = by_variables(&scratch, &tools, options).succeeds();
    assert_eq!(
        (&*finished.stdout, &*finished.stderr),
        ("ok fill\nok moves\n", "")
    );

    let names = scratch.names("");
    let origin = &scratch
        .run(&format!("show {} --json -", names[1]))
        .succeeds()
        .json()["capture"];
    let host = std::fs::read_to_string("/proc/sys/kernel/hostname").unwrap();
    let pid = &origin["pid"];
    assert_eq!(
        names[..2],
        [format!("a {}.{pid}.%", host.trim()), format!("c.{pid}")]
    );
    assert_eq!(list(&scratch.json(&names[0])["stops"]).len(), 1);

    let finished = by_variables(&scratch, &tools, "--brake here").succeeds();
    assert_eq!(
        finished
            .says("WAVEPROBE_OPTIONS: unexpected argument '--brake'")
            .stdout,
        "ok fill\nok moves\n"
    );
}

#[test]
fn a_runtime_that_does_not_load_the_probe_is_an_error() {
    let cases = format!("-u HSA_TOOLS_LIB {} fill", process().display());
    let finished = exec("", Path::new("env"), &cases).exits(3);
    assert_eq!(finished.says("did not load the probe").stdout, "ok fill\n");
}

#[test]
fn a_second_debugger_is_refused() {
    let scratch = Scratch::new();
    let library = scratch.run("exec --library").succeeds().stdout;
    std::fs::copy(library.trim_end(), scratch.path("other.so")).unwrap();
    let mut command = scratch.exec(SMALL, &process(), "fill");
    let finished = common::finish(command.env("HSA_TOOLS_LIB", "./other.so")).exits(3);
    assert_eq!(
        finished.says("A process admits one debugger").stdout,
        "ok fill\n"
    );
}

#[test]
fn a_runtime_that_starts_inside_dlopen_is_refused_and_does_not_hang() {
    let scratch = Scratch::new();
    for (file, option) in [("plugin.so", "-shared"), ("host", "-DHOST")] {
        let mut cc = std::process::Command::new("cc");
        cc.args(["-fPIC", option])
            .arg(crate::support::source("plugin.c"));
        crate::common::finish(cc.arg("-o").arg(scratch.path(file))).succeeds();
    }
    let finished = scratch
        .run("exec -- ./host")
        .exits(3)
        .says("library's constructor");
    assert_eq!(finished.stdout, "hsa_init gave 0\n");
}

/// A GPU has four watchpoints, and the program loads the variable six times.
#[test]
fn a_watchpoint_comes_and_goes_with_its_variable() {
    let options = ["-O1", "--offload-device-only", "--no-gpu-bundle-output"];
    let module = common::build_hip(source("module.hip"), &options);
    let scratch = Scratch::new();
    let options = format!("{SMALL} --watch last_round --trace trace --json -");
    let mut command = scratch.exec(&options, &process(), "many_modules");
    let result = common::finish(command.env("MODULE", module))
        .succeeds()
        .json();
    let locations = list(&result["stops"]).iter().map(|stop| &stop["location"]);
    assert_eq!(locations.collect::<Vec<_>>(), ["last_round"; 6]);
    let trace = std::fs::read_to_string(scratch.path("trace")).unwrap();
    assert_eq!(trace.matches("amd_dbgapi_remove_watchpoint").count(), 6);
}

#[test]
fn the_held_workgroup_is_on_the_gpu_that_hip_shows_first() {
    // The software GPUs' unique ids are in their `properties`, as on hardware.
    let second = "/sys/devices/virtual/kfd/kfd/topology/nodes/2/properties";
    let gpus = "--gpu soft:gfx90a,cus=4,count=2";
    let properties = Scratch::new()
        .run(&format!("soft {gpus} -- cat {second}"))
        .succeeds()
        .stdout;
    let id = properties
        .lines()
        .find_map(|line| line.strip_prefix("unique_id "));
    let id = format!("GPU-{:016x}", id.unwrap().parse::<u64>().unwrap());

    for (name, value) in [("HIP_VISIBLE_DEVICES", "1"), ("ROCR_VISIBLE_DEVICES", &id)] {
        let scratch = Scratch::new();
        let options = format!("{gpus} --hold-workgroup 1 --json -");
        let mut command = scratch.exec(&options, &hangs(), "whole");
        let result = common::finish(command.env(name, value)).succeeds().json();
        let held = &result["barrier"]["workgroups"][1];
        assert_eq!(
            (&held["gpu"], &held["state"]),
            (&json!(1), &json!("held")),
            "{name}"
        );
    }
}

#[test]
fn code_that_dbgapi_hears_of_late_keeps_its_names() {
    let options = ["-O1", "--offload-device-only", "--no-gpu-bundle-output"];
    let module = common::build_hip(source("module.hip"), &options);
    let program = common::build_hip(source("modules.hip"), &["-O1"]);
    let scratch = Scratch::new();
    let mut command = scratch.exec(&format!("{SMALL} --json result.json"), &program, "");
    common::finish(command.arg(module).args(["40", "fault"]));
    let result = scratch.json("result.json");
    assert_eq!(result["verdict"]["kind"], "fault");
    assert_eq!(result["stops"][0]["kernel"], "doubled");
    // The one that the fault and its dump need, and none for a load.
    assert!(
        result["driver"]["suspends"].as_u64() < Some(20),
        "{result:#}"
    );
}
