//! Code from newer compilers and device libraries: preloaded arguments, a grid sync in two halves,
//! and a launch record with another layout.

use serde_json::{Value as Json, json};

use crate::common::{self, Finished, build_hip, build_hip_7};
use crate::support::{hex, kernel, line_of, run, stops};

const CODE_OBJECT: [&str; 3] = ["--offload-device-only", "--no-gpu-bundle-output", "-g"];
const PRELOAD: [&str; 4] = [
    "--offload-arch=gfx942",
    "-O2",
    "-mllvm",
    "-amdgpu-kernarg-preload-count=4",
];

/// LLVM 22's header loads the arguments for old firmware; LLVM 19's only traps.
fn preloaded(is_llvm_22: bool) -> String {
    let build = if is_llvm_22 { build_hip_7 } else { build_hip };
    let built = build(
        kernel("preloaded.hip"),
        &[&CODE_OBJECT[..], &PRELOAD].concat(),
    );
    built.to_str().unwrap().into()
}

fn scale(code: &str, options: &str) -> Finished {
    let launch = "--grid 2 --block 64 --arg u32[128] --arg u32:3 --arg u32:128";
    run(code, &format!("{launch} --gpu soft:gfx942,{options}"), &[])
}

#[test]
fn each_wave_of_a_preloading_kernel_stops_once_under_either_firmware() {
    let [call, callee] = ["// the call", "// in the callee"].map(|it| line_of("preloaded.hip", it));
    for (is_llvm_22, options) in [
        (false, "preload=on"),
        (true, "preload=on --launcher hsa"),
        (true, "preload=off"),
    ] {
        let breaks = format!("--break scale --break {call} --break {callee}");
        let finished = scale(&preloaded(is_llvm_22), &format!("{options} {breaks}"));
        let result = finished.succeeds().json();
        let tripled: Vec<u32> = (0..128).map(|id| 3 * id).collect();
        assert_eq!(result["buffers"], json!([tripled]), "{options}");
        for location in ["scale", &call, &callee] {
            let found = stops(&result, "location", location);
            assert_eq!(found.len(), 2, "{location} with {options}");
        }
        // A kernel is aligned to 256 bytes, and so is the end of its header.
        assert_eq!(hex(&stops(&result, "location", "scale")[0]["pc"]) % 256, 0);
        let frames = &stops(&result, "location", &callee)[0]["frames"];
        assert_eq!(frames[1]["function"], "scale", "{options}");
    }
}

#[test]
fn a_breakpoint_in_the_header_is_moved_or_refused() {
    let (code, opening) = (preloaded(true), line_of("preloaded.hip", "void scale("));
    let result = scale(&code, &format!("preload=on --break {opening}"));
    let result = result.succeeds().json();
    assert_eq!(stops(&result, "location", &opening).len(), 2);
    scale(&code, "preload=on --break scale+8")
        .exits(2)
        .says("starts at +0x100");
}

fn split(arch: &str, options: &[&str]) -> String {
    let target = format!("--offload-arch={arch}");
    let options = [&CODE_OBJECT[..], &[&target], options].concat();
    let built = build_hip_7(kernel("split.hip"), &options);
    built.to_str().unwrap().into()
}

#[test]
fn a_split_sync_is_a_grid_barrier_at_its_wait() {
    let [before, between, waits] =
        ["// before", "// between", "// waits"].map(|it| line_of("split.hip", it));
    let builds: [(&str, &[&str]); 4] = [
        ("gfx90a", &["-O2"]),
        ("gfx942", &["-O0"]),
        ("gfx942", &["-O2", "-DSYNCTHREADS"]),
        ("gfx90a", &["-O0", "-DSYNCTHREADS"]),
    ];
    for (arch, options) in builds.into_iter().take(common::scale(3, 4)) {
        let (code, what) = (split(arch, options), format!("{arch} {options:?}"));
        let launch =
            format!("--gpu soft:{arch} --grid 2 --block 128 --arg u32[256] --arg u32[256] --arg");
        let held = format!("{launch} u32:0 --break {before} --break {between} --hold-workgroup 1");
        let result = run(&code, &held, &[]).succeeds().json();
        let expected = (0..256).map(|id| 1000 + 3 * ((id + 128) % 256) + 1);
        assert_eq!(result["buffers"][1], Json::from_iter(expected), "{what}");
        assert_eq!(result["barrier"]["mechanism"], "atomic", "{what}");
        let waiting = &result["barrier"]["workgroups"][0];
        assert_eq!(waiting["state"], "grid-barrier", "{what}");
        let places = [0, 1].map(|wave| &waiting["waves"][wave]["place"]);
        assert_eq!(places, ["grid-poll", "grid-workgroup-barrier"], "{what}");
        for stop in stops(&result, "location", &between) {
            assert_eq!(stop["place"], "outside", "{what}");
        }

        let hung = run(&code, &format!("{launch} u32:1 --hang-after 300ms"), &[]);
        let hung = hung.exits(124).says(&format!("in the barrier at {waits}"));
        assert_eq!(hung.json()["verdict"]["kind"], "exited-before-barrier");
    }
}

#[test]
fn the_hsa_launcher_lays_the_record_out_as_the_code_expects() {
    for gpu in ["soft:gfx90a", "soft:gfx942"] {
        let options = "--launcher hsa --grid 3 --block 1 --arg u32[3] --hang-after 5s --gpu";
        let result = run(&kernel("aligned_record.hip"), options, &[gpu]);
        let result = result.succeeds().json();
        assert_eq!(result["buffers"], json!([[11, 21, 1]]), "{gpu}");
        assert!(!result["warnings"].to_string().contains("assumed"), "{gpu}");
    }
}
