use serde_json::{Value, json};

use crate::common::waveprobe;
use crate::support::{MS, all, measure, samples};

fn observation<'a>(result: &'a Value, name: &str) -> &'a Value {
    let mut observations = result["observations"].as_array().unwrap().iter();
    &observations.find(|it| it["name"] == name).unwrap()["agrees"]
}

#[test]
fn the_mechanism_and_the_policy_are_told_from_observation() {
    for (gpu, mechanism, holds, policy) in [
        ("soft:gfx90a,gws=replay", "gws", true, json!("replay")),
        ("soft:gfx90a,gws=keep", "gws", false, json!("keep")),
        ("soft:gfx90a,gws=keep,seed=5", "gws", false, json!("keep")),
        ("soft:gfx942", "atomic", false, Value::Null),
    ] {
        let result = measure(&format!(
            "barrier --gpu {gpu} --waves 16 --how wave --at inside --held wg --reps 1"
        ));
        let (barrier, halted) = (&result["barrier"], &result["barrier"]["halted_arrival"]);
        assert_eq!(barrier["mechanism"], mechanism, "{gpu}");
        assert_eq!(halted["holds_barrier"], holds, "{gpu}");
        assert_eq!(halted["gws_policy"], policy, "{gpu}");
        assert!(halted["pc"].as_str().unwrap().starts_with("0x"));
        if mechanism == "gws" {
            assert!(
                halted["instruction"]
                    .as_str()
                    .unwrap()
                    .starts_with("ds_gws_barrier")
            );
        } else {
            assert_eq!(halted["place"], "grid-poll");
        }
        assert_eq!(
            observation(&result, "halted-arrival"),
            policy != "keep",
            "{gpu}"
        );
        for name in [
            "halted-in-workgroup-barrier",
            "clock-runs-while-suspended",
            "clock-rate",
            "one-clock",
        ] {
            assert_eq!(observation(&result, name), true, "{gpu}: {name}");
        }
        let released = samples(&result, "released_in_hold", &json!({}))[0];
        assert!(
            released <= if holds { 0.0 } else { 12.0 },
            "{gpu}: {released}"
        );
    }
}

#[test]
fn a_hold_delays_the_barrier_unless_it_comes_after() {
    let result =
        measure("barrier --waves 16 --held 1,wg,50%,all --how wave,queue --hold 0,20ms --reps 1");
    assert_eq!(all(&result, "net_delay", &json!({})).len(), 4 * 2 * 2 * 3);
    let baseline = samples(&result, "total", &json!({ "how": "none" }))[0];
    for (held, count) in [
        (json!(1), 1.0),
        (json!("wg"), 4.0),
        (json!("50%"), 8.0),
        (json!("all"), 16.0),
    ] {
        for (how, at) in ["wave", "queue"]
            .into_iter()
            .flat_map(|how| ["before", "inside", "after"].map(|at| (how, at)))
        {
            let point = json!({ "held": held, "how": how, "at": at, "hold_ns": 20_000_000 });
            let of = |metric| samples(&result, metric, &point)[0];
            assert!(of("hold") >= 20.0 * MS, "{point}");
            if how == "wave" {
                // The last wave keeps the others inside, and is not held itself.
                let most = if at == "inside" { 15.0 } else { 16.0 };
                assert_eq!(of("waves_held"), f64::min(count, most), "{point}");
            } else {
                assert_eq!(of("suspends"), 1.0, "{point}");
            }
            if at == "after" {
                assert!(of("released_in_hold") >= count, "{point}");
                continue;
            }
            assert_eq!(of("released_in_hold"), 0.0, "{point}");
            assert!(
                of("total") >= of("hold") && of("total") >= of("completion"),
                "{point}"
            );
            if at == "inside" || held != "all" {
                assert!(
                    of("completion") >= 20.0 * MS || (how, at) == ("wave", "before"),
                    "{point}"
                );
            }
            let error = result["clocks"][0]["worst_error_ns"].as_f64().unwrap();
            let unexplained = of("total") - baseline - of("hold") - of("net_delay");
            assert!(unexplained.abs() <= error, "{point}: {unexplained}");
        }
    }
}

#[test]
fn an_injected_delay_is_the_net_delay() {
    let result = measure(
        "barrier --waves 8 --how queue --at before --hold 10ms --inject-delay 200ms --reps 3",
    );
    let error = result["clocks"][0]["worst_error_ns"].as_f64().unwrap();
    let baselines = samples(&result, "total", &json!({ "how": "none" }));
    let net = samples(&result, "net_delay", &json!({}))
        .into_iter()
        .zip(baselines);
    let least = net
        .map(|(net, baseline)| net + baseline)
        .fold(f64::MAX, f64::min);
    assert!((200.0 * MS..400.0 * MS).contains(&least), "{least}");
    let latencies = samples(&result, "resume_to_release", &json!({}));
    assert!(latencies.iter().all(|&it| it >= 200.0 * MS - error));
}

#[test]
fn an_idle_probe_never_suspends_and_hits_share_suspends() {
    let result =
        measure("barrier --waves 256 --how idle,breakpoint,periodic --period 200us --reps 2");
    for how in ["none", "idle"] {
        for metric in ["suspends", "suspends_per_pass"] {
            assert_eq!(samples(&result, metric, &json!({ "how": how })), [0.0; 2]);
        }
    }
    let suspends = samples(&result, "suspends", &json!({ "how": "breakpoint" }));
    assert!(suspends.iter().all(|count| (1.0..256.0).contains(count)));
    assert_eq!(
        samples(
            &result,
            "pass",
            &json!({ "how": "periodic", "period_ns": 200_000 })
        )
        .len(),
        2
    );
}

#[test]
fn a_wave_on_one_gpu_holds_a_multi_grid_barrier_on_both() {
    for arch in ["gfx90a", "gfx942"] {
        let result = measure(&format!(
            "barrier --gpu soft:{arch} --gpus 2 --waves 8 --held 1,all --reps 1"
        ));
        let of = |metric, held: Value, at| {
            samples(
                &result,
                metric,
                &json!({ "how": "wave", "held": held, "at": at }),
            )
        };
        assert_eq!(of("released_in_hold", json!(1), "before"), [0.0]);
        assert_eq!(of("waves_held", json!("all"), "after"), [16.0]);
        assert_eq!(of("waves_held", json!("all"), "inside"), [14.0]);
        let tracks = result["timelines"][0]["tracks"].as_array().unwrap();
        let names: Vec<_> = tracks
            .iter()
            .map(|it| it["name"].as_str().unwrap())
            .collect();
        let workgroups =
            [(0, 0), (0, 1), (1, 0), (1, 1)].map(|(gpu, id)| format!("GPU {gpu} workgroup {id}"));
        assert_eq!(names[..3], ["probe", "dbgapi", "driver"]);
        assert_eq!(names[3..], workgroups);
    }
}

#[test]
fn without_the_barrier_the_check_for_early_leavers_fails() {
    let run = waveprobe("measure barrier --waves 8 --skip-barrier --json -".split(' '));
    let result = run
        .exits(1)
        .says("left the barrier before every wave had arrived")
        .json();
    assert_eq!(result["series"], json!([]));
    assert!(result["failure"].is_string());
}
