//! `waveprobe run FILE`.

use serde_json::json;

use crate::common::build_hip;
use crate::support::{RING, kernel, line_of, run, stops};

#[test]
fn a_source_file_gives_its_stops_view_and_buffers() {
    let result = run(
        &kernel("ring.hip"),
        RING,
        &["--hold-workgroup", "0,0,0", "--show", "exec"],
    )
    .succeeds()
    .json();
    assert_eq!(
        (&result["schema"], &result["environment"]["gpu"]["kind"]),
        (&json!(1), &json!("software"))
    );
    let slots: Vec<_> = (0..128).map(|tid| 3 * tid + 1).collect();
    let out = [&slots[64..], &slots[..64]].concat();
    assert_eq!(result["buffers"], json!([slots, out]));

    let second = result["stops"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|stop| stop["workgroup"][0] == 1);
    let path: Vec<_> = second
        .map(|stop| json!([stop["location"], stop["reason"], stop["source"]]))
        .collect();
    let line = |text| line_of("ring.hip", text);
    let expected = json!([
        ["before", "breakpoint", line("\"before\"")],
        ["barrier", "requested", line("sync();")],
        ["after", "breakpoint", line("\"after\"")],
    ]);
    assert_eq!(json!(path), expected);
    assert_eq!(
        stops(&result, "location", "barrier")[0]["registers"],
        json!({ "exec": "0x1" })
    );
    assert_eq!(result["barrier"]["completion_ns"], json!(null));
    assert!(result["driver"]["suspends"].as_u64().unwrap() >= 3);
    assert_eq!(result["driver"]["suspends"], result["driver"]["resumes"]);
}

#[test]
fn a_code_object_runs_like_its_source() {
    let object = build_hip(
        "tests/probe/kernels/ring.hip",
        &[
            "--cuda-device-only",
            "-c",
            "-O2",
            "-include",
            "hip/hip_runtime.h",
        ],
    );
    let object = object.to_str().unwrap();
    let result = run(object, RING, &["--break", "after"]).succeeds().json();
    assert_eq!(stops(&result, "location", "after").len(), 2);
    assert_eq!(result["buffers"][1][64], 1);
    run(object, RING, &["-O0"])
        .exits(2)
        .says("compiled already");
}

#[test]
fn a_kernel_that_never_stops_is_still_listed() {
    let result = run(
        &kernel("spin.hip"),
        "--grid 2,2 --block 8 --arg u32[2]=1,0",
        &[],
    )
    .succeeds()
    .says("no sites")
    .json();
    assert_eq!(
        (
            &result["dispatches"][0]["kernel"],
            &result["dispatches"][0]["grid"]
        ),
        (&json!("spin"), &json!([2, 2, 1]))
    );
    assert_eq!(
        (&result["buffers"], &result["driver"]["suspends"]),
        (&json!([[1, 4]]), &json!(0))
    );
}
