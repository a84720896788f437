//! Variables in `--show`, `--if` and `--watch`, and at a fault.

use serde_json::{Value as Json, json};

use crate::common::{build_hip, waveprobe};
use crate::support::{kernel, line_of, run};

const FILE: &str = "variables.hip";
const LAUNCH: &str = "-O0 --kernel variables --grid 2 --block 64 --arg i32[128] --arg i32:7";

fn lanes(value: impl Fn(i32) -> i32) -> Json {
    (0..64).map(value).collect()
}

#[test]
fn a_condition_and_a_list_name_the_sources_variables() {
    let more = [
        "--break",
        &line_of(FILE, "the bottom"),
        "--if",
        "record.id > 70 && blockIdx.x == 1",
    ];
    let options = format!("{LAUNCH} --show tid,threadIdx.x,locals,bt,lds:i32,s33,later");
    let finished = run(&kernel(FILE), &options, &more).succeeds();
    let result = finished.json();
    let [stop] = &result["stops"].as_array().unwrap()[..] else {
        panic!("{result}");
    };
    assert_eq!(stop["values"]["tid"], lanes(|lane| 64 + lane));
    assert_eq!(stop["values"]["threadIdx.x"], lanes(|lane| lane));
    assert_eq!(stop["values"]["record.pair[1]"], lanes(|_| -2));
    assert_eq!(stop["matched"], format!("{:#x}", u64::MAX << 7));
    assert!(stop["unavailable"]["later"].is_string() && stop["registers"]["s33"].is_number());
    assert_eq!(stop["registers"].as_object().unwrap().len(), 1);
    finished
        .says("true in lanes 7..63")
        .says("mine = 64..127")
        .says("-64..-127 by -1")
        .says("#3 variables at");

    run(&kernel(FILE), LAUNCH, &["--show", "tdi"])
        .exits(2)
        .says("no variable of that name");
    run(
        &kernel(FILE),
        LAUNCH,
        &["--break", "descend", "--if", "tdi"],
    )
    .exits(2)
    .says("`tdi` is unknown; there are depth, ");
}

#[test]
fn a_watchpoint_gives_the_old_and_new_value_of_a_local_and_a_member() {
    let result = run(
        &kernel(FILE),
        LAUNCH,
        &["--watch", "sum", "--watch", "totals.rest[1]"],
    )
    .succeeds()
    .json();
    let of = |name| crate::support::stops(&result, "location", name);
    assert_eq!(
        of("totals.rest[1]")[0]["changes"],
        json!([{"of": "totals.rest[1]", "old": [0], "new": [77]}])
    );
    let stops = of("sum");
    let first = 64 * i32::try_from(stops[0]["workgroup"][0].as_i64().unwrap()).unwrap();
    let values =
        [(300, 3), (303, 3), (305, 4)].map(|(base, by)| lanes(|lane| base + by * (first + lane)));
    let seen = |key| {
        stops
            .iter()
            .map(|stop| stop["changes"][0][key].clone())
            .collect::<Vec<_>>()
    };
    assert_eq!(seen("new"), values);
    assert_eq!(seen("old")[1..], values[..2]);
}

#[test]
fn a_fault_gives_the_arguments_and_locals() {
    let options = "-O0 --kernel stray --grid 1 --block 64 --arg i32[64] --arg i32:100000";
    let finished = run(&kernel(FILE), options, &[]).exits(1);
    let result = finished.json();
    assert_eq!(result["stops"][0]["values"]["stride"], lanes(|_| 100_000));
    assert_eq!(
        result["dump"]["spots"][0]["values"]["index"][1],
        (2 * 100_000 * 4096_i64).to_string()
    );
    finished.says("index = 409600000..26214400000 by 409600000");

    let options = "-O0 --kernel divide --grid 1 --block 64 --arg f32[64] --arg f32:0";
    let finished = run(&kernel(FILE), options, &[]).exits(1);
    assert_eq!(
        finished.json()["stops"][0]["exceptions"],
        json!(["float-divide-by-zero"])
    );
    finished.says("math-error (float-divide-by-zero)");
}

#[test]
fn a_program_has_them_too_and_so_has_its_capture() {
    let program = build_hip(kernel("halves.hip"), &["-O2", "-g"]);
    let folder = tempfile::tempdir().unwrap();
    let capture = folder.path().join("hang.wpc");
    let (program, capture) = (program.to_str().unwrap(), capture.to_str().unwrap());
    let line = line_of("halves.hip", "out[tid] =");
    let exec = |options: &[&str]| {
        waveprobe([&["exec", "--json", "-"], options, &["--", program]].concat())
    };

    let result = exec(&["--break", &line, "--if", "tid > 70", "--watch", "out[3]"])
        .succeeds()
        .json();
    assert_eq!(
        crate::support::stops(&result, "reason", "breakpoint").len(),
        2
    );
    let hits = crate::support::stops(&result, "location", "out[3]");
    let new: Vec<_> = hits
        .iter()
        .map(|stop| stop["changes"][0]["new"][0].as_f64())
        .collect();
    assert_eq!(new, [Some(31.0), Some(32.0)], "one in each launch's buffer");
    assert!(!result["warnings"].to_string().contains("line table"));

    let finished = exec(&["--break", &line, "--if", "tid > n", "--watch", "out"]).succeeds();
    assert_eq!(
        crate::support::stops(&finished.json(), "location", "out").len(),
        4
    );
    finished.says("optimised out; NAME@entry");

    waveprobe([
        "exec",
        "--hang-after",
        "300ms",
        "--capture",
        capture,
        "--",
        program,
        "hang",
    ])
    .exits(124);
    let show = |more: &[&str]| {
        waveprobe([&["show", capture], more].concat())
            .succeeds()
            .stdout
    };
    let text = show(&[]) + &show(&["--workgroup", "1,0,0", "--wave", "0", "--lds", "f32"]);
    for wanted in [
        "n@entry = 99 x64",
        "256 bytes of dynamic LDS",
        "dynamic from byte 0",
        "[0] 32.0 32.5 33.0",
    ] {
        assert!(text.contains(wanted), "no `{wanted}` in {text}");
    }
}
