//! Measuring a kernel of the user's own, from its file and inside its program.

use serde_json::{Value, json};

use crate::common::{self, Finished};
use crate::support::{MS, Scratch, all, offline, samples};

const SOURCE: &str = "tests/measure/kernels/own.hip";
const TWO_BUFFERS: &str = "--grid 4 --block 128 --arg u32[512]=iota --arg u32[512]";

fn line_of(mark: &str) -> usize {
    let mut lines = include_str!("kernels/own.hip").lines();
    1 + lines.position(|line| line.ends_with(mark)).unwrap()
}

fn waveprobe(args: &str) -> Finished {
    let mut command = common::command();
    command.current_dir(env!("CARGO_MANIFEST_DIR"));
    common::finish(command.args(args.split(' ')))
}

fn of_file(experiment: &str, kernel: &str, args: &str) -> Finished {
    waveprobe(&format!(
        "measure {experiment} {SOURCE} --kernel {kernel} --warmup 0 --json - {args}"
    ))
}

fn of_program(args: &str) -> Finished {
    let program = common::build_hip(SOURCE, &["-g", "--offload-arch=gfx90a"]);
    let mut command = common::command();
    command.args(["measure", "barrier", "--json", "-"]);
    common::finish(command.args(args.split(' ')).arg("--").arg(program))
}

/// Every hold lies within the dispatch, and the derived series are what their definitions say.
#[track_caller]
fn assert_held_for(result: &Value, point: &Value, hold: f64) {
    let [time, held, delay, net, cost] = [
        "kernel_time",
        "hold",
        "delay",
        "net_delay",
        "breakpoint_cost",
    ]
    .map(|metric| samples(result, metric, point));
    let baseline = samples(result, "kernel_time", &json!({ "how": "none" }));
    for round in 0..baseline.len() {
        assert!(
            held[round] >= hold && time[round] >= held[round],
            "{point}: {time:?}"
        );
        assert_eq!(time[round], baseline[round] + cost[round] + delay[round]);
        assert_eq!(net[round], delay[round] - held[round]);
    }
}

#[test]
fn an_unmodified_kernel_is_held_at_each_place_and_starts_afresh_each_time() {
    let finished = of_file(
        "barrier",
        "ring",
        &format!("{TWO_BUFFERS} --hold 20ms --reps 2"),
    );
    let finished = finished
        .succeeds()
        .says("Holding one workgroup for 20 ms before the barrier");
    let result = finished.json();
    for how in ["wave", "queue"] {
        for at in ["before", "inside", "after"] {
            assert_held_for(&result, &json!({ "how": how, "at": at }), 20.0 * MS);
        }
    }
    let inside = |how| {
        samples(
            &result,
            "waves_held",
            &json!({ "how": how, "at": "inside" }),
        )
    };
    assert_eq!(
        (inside("wave"), inside("queue")),
        (vec![2.0; 2], vec![8.0; 2])
    );
    assert_eq!(
        samples(&result, "suspends", &json!({ "how": "idle" })),
        [0.0; 2]
    );
    let subject = &result["subject"];
    let source = format!("own.hip:{}", line_of("RING"));
    assert_eq!(
        subject["barrier"],
        json!({ "scope": "grid", "source": source, "stamped": false })
    );
    assert_eq!(
        (
            &subject["output"]["repeatable"],
            &subject["output"]["differing"]
        ),
        (&json!(true), &json!(0))
    );

    let scratch = Scratch::new();
    let saved = scratch.write("own.json", result.to_string());
    let text = offline(&["show", &saved, "--html", &scratch.path("own.html")])
        .succeeds()
        .stdout;
    assert!(
        text.starts_with("Holding") && text.lines().count() <= 40,
        "{text}"
    );
    assert!(
        scratch
            .read("own.html")
            .contains("<li>Holding one workgroup")
    );
    let tables = offline(&["show", &saved, "--all"]).succeeds().stdout;
    assert!(tables.contains("breakpoint_cost") && !text.contains("breakpoint_cost"));
}

#[test]
fn a_kernel_is_held_inside_its_program() {
    let result = of_program("--kernel ring --how queue --at inside --hold 90ms --reps 1")
        .succeeds()
        .json();
    assert_held_for(&result, &json!({ "how": "queue" }), 90.0 * MS);
    let subject = &result["subject"];
    assert_eq!(
        (&subject["grid"], &subject["block"]),
        (&json!([4, 1, 1]), &json!([128, 1, 1]))
    );
    assert_eq!(subject["output"]["differing"], 0);
    of_program("--reps 1")
        .exits(2)
        .says("--kernel: sleeper, ring, stamped");
}

#[test]
fn a_stamp_gives_each_waves_timeline() {
    let options = "--how wave --at before --hold 30ms --reps 1";
    let mut results = vec![of_file(
        "barrier",
        "stamped",
        &format!("{TWO_BUFFERS} {options}"),
    )];
    results.extend(
        common::scale(None, Some(())).map(|()| of_program(&format!("--kernel stamped {options}"))),
    );
    for finished in results {
        let result = finished.succeeds().json();
        assert_eq!(
            result["subject"]["barrier"]["source"],
            format!("own.hip:{}", line_of("STAMPED"))
        );
        assert!(samples(&result, "barrier_time", &json!({ "how": "wave" }))[0] >= 29.0 * MS);
        let tracks = result["timelines"][0]["tracks"].as_array().unwrap();
        let is_held = |span: &Value| {
            let time = span["end_ns"].as_f64().unwrap() - span["start_ns"].as_f64().unwrap();
            span["activity"] == "stopped" && time >= 29.0 * MS
        };
        let held = tracks
            .iter()
            .filter(|it| it["spans"].as_array().unwrap().iter().any(is_held));
        assert!(tracks.len() == 8 && held.count() >= 2, "{tracks:?}");
    }
}

#[test]
fn one_of_several_barriers_is_chosen_by_its_line() {
    let launch = "--grid 2 --block 128 --arg u32[256] --how wave --hold 10ms --reps 1";
    let [first, second] = ["FIRST", "SECOND"].map(line_of);
    of_file("barrier", "twice", launch).exits(2).says(&format!(
        "choose with --barrier: own.hip:{first} (workgroup barrier), own.hip:{second}"
    ));
    for level in common::scale(&["3"][..], &["0", "3"]) {
        let chosen = of_file(
            "barrier",
            "twice",
            &format!("{launch} --barrier {second} -O {level}"),
        );
        let result = chosen.succeeds().json();
        assert_eq!(
            result["subject"]["barrier"]["source"],
            format!("own.hip:{second}")
        );
        for (at, waves) in [("before", 2.0), ("inside", 1.0), ("after", 2.0)] {
            assert_held_for(&result, &json!({ "at": at }), 10.0 * MS);
            assert_eq!(
                samples(&result, "waves_held", &json!({ "at": at })),
                [waves]
            );
        }
    }
}

#[test]
fn a_barrier_of_the_users_making_is_found_and_its_variables_start_afresh() {
    let options = "--grid 4 --block 128 --arg u32[4] --how wave --at inside --held all --reps 2";
    let result = of_file("barrier", "homemade", options).succeeds().json();
    let barrier = &result["subject"]["barrier"];
    assert_eq!(
        barrier["source"],
        format!("own.hip:{}", line_of("HOMEMADE"))
    );
    assert_eq!(barrier["scope"], "grid");
    assert_eq!(samples(&result, "waves_held", &json!({})), [6.0; 2]);
    assert_eq!(result["subject"]["output"]["repeatable"], true);
}

#[test]
fn output_that_differs_is_blamed_on_the_kernel_or_the_debugger() {
    let options = "--grid 1 --block 128 --how wave --at before --reps 1";
    let result = of_file(
        "barrier",
        "tells_time",
        &format!("{options} --arg u64[128]"),
    );
    let result = result
        .succeeds()
        .says("The kernel is not repeatable")
        .json();
    assert_eq!(result["subject"]["output"]["repeatable"], false);
    // The software GPU's clock runs at 25 or 100 MHz, so this is at most 0.8 s.
    let options = format!("{options} --arg u32[128] --arg u64:20000000 --hold 1s");
    of_file("barrier", "impatient", &options)
        .exits(1)
        .says("buffer 0, with --how wave --at before");
}

#[test]
fn what_cannot_be_measured_is_said() {
    let launch = "--grid 1 --block 64 --arg u32[64] --arg u64:0";
    of_file("barrier", "sleeper", launch)
        .exits(2)
        .says("sleeper has no barrier");
    of_file("barrier", "faults", "--grid 1 --block 128 --arg u32[1]")
        .exits(1)
        .says("faulted at own.hip:");
    of_file("barrier", "ring", "--waves 4")
        .exits(2)
        .says("--waves shapes the built-in kernel");
    waveprobe("measure barrier --grid 4")
        .exits(2)
        .says("name its FILE");
    waveprobe("measure barrier --grid 4 -- true")
        .exits(2)
        .says("only --kernel applies");
    waveprobe("measure barrier -- true")
        .exits(2)
        .says("did not start the GPU's runtime");
}

#[test]
fn the_waves_of_a_users_kernel_are_cycled() {
    let options = "--grid 3 --block 128 --arg u32[128] --arg u64:8000000 --reps 1";
    let result = of_file("suspend", "sleeper", options).succeeds().json();
    for client in ["batched", "bare"] {
        let count = |metric| samples(&result, metric, &json!({ "client": client }));
        assert_eq!(
            (count("waves_seen"), count("suspends")),
            (vec![6.0], vec![1.0])
        );
    }
    assert_eq!(all(&result, "kernel_time", &json!({})).len(), 4);
}

#[test]
fn compare_fails_on_a_delay_injected_into_a_users_kernel() {
    let scratch = Scratch::new();
    let [a, b] = [("a", "0"), ("b", "400ms")].map(|(name, delay)| {
        let options =
            format!("{TWO_BUFFERS} --how wave --at before --reps 3 --inject-delay {delay}");
        scratch.write(name, of_file("barrier", "ring", &options).succeeds().stdout)
    });
    let compare = |a, b| offline(&["compare", a, b, "--fail-over", "10%"]);
    assert!(compare(&a, &b).exits(1).stdout.contains("kernel_time"));
    compare(&a, &a).succeeds();
}

#[test]
fn run_gives_the_dispatchs_time() {
    for launcher in ["hip", "hsa"] {
        let result = waveprobe(&format!(
            "run {SOURCE} --kernel stamped {TWO_BUFFERS} --hold 40ms --launcher {launcher} --json -"
        ));
        let time = &result.succeeds().json()["dispatches"][0]["duration_ns"];
        // Waves are held on both sides of the barrier.
        assert!(time.as_f64() >= Some(80.0 * MS), "{launcher}: {time}");
    }
}
