use std::process::Command;

use serde_json::{Value, json};

use crate::common::{self, DEADLINE, Running};
use crate::support::{MS, Scratch, all, measure, numbers, offline, samples};

#[test]
fn only_the_naive_client_suspends_for_each_wave() {
    for arch in ["gfx90a", "gfx942"] {
        let result = measure(&format!("suspend --gpu soft:{arch} --waves 1,24 --reps 3"));
        assert_eq!(result["environment"]["gpu"]["arch"], arch);
        for waves in [1, 24] {
            let of = |metric, client| {
                samples(
                    &result,
                    metric,
                    &json!({ "waves": waves, "client": client }),
                )
            };
            assert_eq!(of("suspends", "batched"), [1.0; 3]);
            assert_eq!(of("suspends", "bare"), [1.0; 3]);
            // One for the list, and one for each stop, register read and resume.
            assert_eq!(of("suspends", "naive"), [f64::from(1 + 3 * waves); 3]);
            for client in ["batched", "bare", "naive"] {
                assert_eq!(of("waves_seen", client), [f64::from(waves); 3]);
            }
            let ratios = of("cycle", "batched").into_iter().zip(of("cycle", "bare"));
            for ((batched, bare), ratio) in ratios.zip(of("vs_bare", "batched")) {
                assert!((batched / bare / ratio - 1.0).abs() < 1e-9);
            }
        }
        for series in result["series"].as_array().unwrap() {
            let mut sorted = numbers(&series["samples"]);
            sorted.sort_by(f64::total_cmp);
            assert_eq!(series["gpu"], "software");
            assert_eq!(series["median"], sorted[1], "{series}");
            // A quarter of all resamples of three have the smallest for their median.
            assert_eq!(numbers(&series["ci95"]), [sorted[0], sorted[2]]);
        }
    }
}

#[test]
fn the_phases_add_up_to_the_cycle_and_waves_run_only_after_the_resume() {
    // With no rate from the driver, the clock has to be measured. The model's is 25 MHz.
    let result = measure("suspend --gpu soft,clock=unknown --waves 8 --client naive --reps 3");
    let clock = &result["clocks"][0];
    assert_eq!(clock["reported_khz"], Value::Null);
    assert!((clock["khz"].as_f64().unwrap() / 25_000.0 - 1.0).abs() < 0.05);

    for round in 0..3 {
        let of = |metric| samples(&result, metric, &json!({ "client": "naive" }))[round];
        let phases = ["list", "stop", "events", "read", "resume"].map(of);
        assert!(phases.iter().all(|&time| time > 0.0));
        assert_eq!(phases.iter().sum::<f64>(), of("dbgapi"));
        // What is missing is the few ioctls that neither suspend nor resume.
        assert!(of("dbgapi") + of("own") + of("suspend_ioctl") + of("resume_ioctl") <= of("cycle"));
        assert!(
            of("first_stop_event") < of("last_stop_event") && of("last_stop_event") < of("cycle")
        );
        assert!(of("first_instruction") >= -clock["worst_error_ns"].as_f64().unwrap());
    }
}

#[test]
fn registers_and_lds_add_their_size_to_what_is_saved() {
    let result = measure(
        "suspend --waves 8 --workgroup-waves 2 --vgprs 32,128 --lds 0,8K --client bare --reps 1",
    );
    let saved = |vgprs, lds| {
        samples(
            &result,
            "bytes_saved",
            &json!({ "vgprs": vgprs, "lds": lds }),
        )[0]
    };
    assert_eq!(saved(128, 0) - saved(32, 0), f64::from(8 * 96 * 64 * 4));
    assert_eq!(saved(32, 8192) - saved(32, 0), f64::from(4 * 8192));
}

#[test]
fn one_suspend_serves_a_full_gpu_and_several_gpus() {
    let full = measure("suspend --waves 3072 --client batched --reps 1");
    assert_eq!(full["machine"]["compute_units"], 104);
    assert_eq!(samples(&full, "waves_seen", &json!({})), [3072.0]);
    assert_eq!(samples(&full, "suspends", &json!({})), [1.0]);

    let several = measure("suspend --waves 8 --gpus 1,3 --naive-limit 8 --reps 1");
    let three = json!({ "gpus": 3, "client": "batched" });
    assert_eq!(samples(&several, "waves_seen", &three), [24.0]);
    assert_eq!(samples(&several, "suspends", &three), [1.0]);
    assert_eq!(several["clocks"].as_array().unwrap().len(), 3);
    assert_eq!(
        all(&several, "cycle", &json!({ "client": "naive" })).len(),
        1
    );
    assert!(
        several["notes"][0]
            .as_str()
            .unwrap()
            .contains("left out at 24 waves")
    );
}

#[test]
fn an_injected_delay_is_recovered_and_compare_flags_it() {
    let scratch = Scratch::new();
    let run = |name, delay: &str| {
        let result = measure(&format!(
            "suspend --waves 1 --client bare --reps 5 --inject-delay {delay}"
        ));
        (scratch.write(name, result.to_string()), result)
    };
    let ((a, _), (again, _), (b, delayed)) =
        (run("a", "50ms"), run("again", "50ms"), run("b", "250ms"));
    let of = |metric| samples(&delayed, metric, &json!({ "client": "bare" }));
    for metric in ["cycle", "own"] {
        let least = of(metric).into_iter().fold(f64::MAX, f64::min);
        assert!(
            (250.0 * MS..500.0 * MS).contains(&least),
            "{metric}: {least}"
        );
    }

    let compare = |a, b| {
        offline(&[
            "compare",
            a,
            b,
            "--metric",
            "cycle,suspends",
            "--fail-over",
            "100%",
        ])
    };
    assert!(
        compare(&a, &b)
            .exits(1)
            .stdout
            .contains("1 worse and 0 better")
    );
    assert!(
        compare(&b, &a)
            .succeeds()
            .stdout
            .contains("0 worse and 1 better")
    );
    compare(&a, &again).succeeds();
}

#[test]
fn ctrl_c_keeps_the_samples() {
    let scratch = Scratch::new();
    let mut command = common::command();
    command.args("measure suspend --waves 16 --reps 1000000 --json -".split(' '));
    let running = Running::start(command.args(["--html", &scratch.path("page.html")]));
    common::wait_until("the first round is over", || {
        running.stderr().contains("round 2 of")
    });
    let mut kill = Command::new("sh");
    common::finish(kill.args(["-c", &format!("kill -INT {}", running.id())])).succeeds();

    let result = running
        .finish(DEADLINE)
        .exits(130)
        .says("was interrupted")
        .json();
    assert_eq!(result["method"]["interrupted"], true);
    let rounds = usize::try_from(result["method"]["rounds"].as_u64().unwrap()).unwrap();
    assert!(rounds >= 1);
    // The cycle that was cut short would have had fewer suspends.
    assert_eq!(
        samples(&result, "suspends", &json!({ "client": "naive" })),
        vec![49.0; rounds]
    );
    assert!(scratch.read("page.html").contains("was interrupted"));
}
