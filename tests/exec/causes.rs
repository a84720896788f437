//! Faults name their cause.

use std::path::PathBuf;

use serde_json::{Value as Json, json};

use crate::common::{self, scale};
use crate::support::{Scratch, line, source};

const FILE: &str = "causes.hip";

pub fn built(level: &str) -> PathBuf {
    let targets = ["--offload-arch=gfx90a", "--offload-arch=gfx942"];
    common::build_hip(source(FILE), &[level, "-g", targets[0], targets[1]])
}

/// The verdict on `case`, for each build and GPU.
fn verdicts(case: &str, short: (&'static str, &'static str)) -> Vec<Json> {
    let all = ["-O0", "-O2"].map(|level| [(level, "gfx90a"), (level, "gfx942")]);
    let verdict = |(level, gpu): (&str, &str)| {
        let scratch = Scratch::new();
        let options = format!("--gpu soft:{gpu},cus=4 --expect fault --json out.json");
        common::finish(&mut scratch.exec(&options, &built(level), case)).succeeds();
        scratch.json("out.json")["verdict"].take()
    };
    scale(vec![short], all.concat())
        .into_iter()
        .map(verdict)
        .collect()
}

#[track_caller]
fn expect(verdict: &Json, cause: &str, workgroups: Json, texts: &[&str]) {
    assert_eq!(
        (&verdict["cause"], &verdict["workgroups"]),
        (&json!(cause), &workgroups),
        "{verdict}"
    );
    let summary = verdict["summary"].as_str().unwrap();
    assert!(texts.iter().all(|text| summary.contains(text)), "{summary}");
}

#[test]
fn a_call_through_a_null_pointer_has_the_callers_line() {
    for verdict in verdicts("call", ("-O2", "gfx942")) {
        let text = format!(
            "apply at {} called through a null pointer",
            line(FILE, "call")
        );
        expect(&verdict, "bad-call", json!([[3, 0, 0]]), &[&text]);
    }
}

#[test]
fn a_stack_overflow_has_its_recursion_depth_and_limit() {
    for verdict in verdicts("recursion", ("-O2", "gfx90a")) {
        let recursion = format!("recursion of fold at {}", line(FILE, "recursion"));
        let texts = [&recursion, "calls deep", "the limit is 1024"];
        expect(&verdict, "stack-overflow", json!([[1, 0, 0]]), &texts);
    }
}

#[test]
fn a_grid_sync_in_a_plain_launch_blames_no_workgroup() {
    let short = [("-O2", "gfx90a"), ("-O2", "gfx942")];
    for verdict in short[..scale(2, 1)]
        .iter()
        .flat_map(|&it| verdicts("sync", it))
    {
        let texts = [&line(FILE, "sync"), "hipLaunchCooperativeKernel"];
        expect(&verdict, "plain-launch", json!([]), &texts);
    }
    for verdict in verdicts("before-sync", ("-O2", "gfx942")) {
        assert_eq!(verdict["cause"], "bad-address", "{verdict}");
    }
}

#[test]
fn a_bad_address_has_its_lane_and_its_distance_from_the_buffer() {
    for verdict in verdicts("far", ("-O2", "gfx90a")) {
        let distance = format!("{} bytes past the end", (4_u64 << 31) - 4096);
        let texts = [
            "lane 5 writes",
            &distance,
            "out (argument 0), which has 4096 bytes",
        ];
        expect(&verdict, "bad-address", json!([[1, 0, 0]]), &texts);
    }
    for verdict in verdicts("host", ("-O2", "gfx90a")) {
        let summary = verdict["summary"].as_str().unwrap();
        assert!(
            verdict["cause"].is_null() && summary.contains("host memory"),
            "{verdict}"
        );
    }
    for verdict in verdicts("null", ("-O2", "gfx90a")) {
        let text = "lane 0 writes 0x0, through a null pointer";
        expect(&verdict, "bad-address", json!([[0, 0, 0]]), &[text]);
    }
}
