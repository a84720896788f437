//! Holding a workgroup before the grid barrier, with the queue running.

use serde_json::json;
use waveprobe::{Breakpoint, Gpu, Place, Probe, Reason, Result, Show, Source, Stop};

use crate::common::options;
use crate::support::{DEADLINE, Ring, compile, kernel, line_of, run, snapshot_until, stops};

const POLICIES: [&str; 2] = ["soft:gfx90a,gws=replay", "soft:gfx90a,gws=keep"];

/// Whether the three free workgroups of two waves are all in the barrier.
fn all_wait(stops: &[Stop]) -> bool {
    let count = |test: fn(Place) -> bool| stops.iter().filter(|stop| test(stop.place())).count();
    count(Place::is_grid_step) == 3 && count(Place::is_workgroup_barrier) == 3
}

#[test]
fn nobody_passes_while_one_workgroup_is_held() -> Result<()> {
    for (gpu, level) in POLICIES.into_iter().flat_map(|gpu| [(gpu, 0), (gpu, 3)]) {
        options().gpu(gpu).isolated(|| {
            let (mut probe, module) = (Probe::attach()?, compile("ring.hip", level)?);
            probe.set(Breakpoint::at("before")?.when("wg.x == 2")?)?;
            probe.set(Breakpoint::at("after")?.passing())?;
            let ring = Ring::start(&module, 4, 128)?;
            let held = probe.wait_for(2, DEADLINE)?;

            // The others got here after the hold began, so the queue is running.
            let waiting = snapshot_until(&probe, &Show::default(), all_wait)?;
            for stop in waiting
                .iter()
                .filter(|stop| stop.workgroup() != Some([2, 0, 0]))
            {
                assert_eq!(
                    stop.source(),
                    Some(&*line_of("ring.hip", "sync();")),
                    "{:?}",
                    stop.frames()
                );
                if stop.wave() == Some(0) {
                    assert_eq!((stop.place(), stop.exec()), (Place::Gws, 1));
                    assert!(stop.instruction().unwrap().starts_with("ds_gws_barrier"));
                }
            }
            // A whole kernel on another queue shows that the GPU had every chance to run them.
            let other = compile("spaces.hip", 3)?;
            let out = other.gpu().buffer::<u32>(64, waveprobe::Memory::Host)?;
            for _ in 0..5 {
                other
                    .launch("pinned")
                    .grid(1)
                    .block(64)
                    .arg(&out)
                    .start()?
                    .wait(DEADLINE)?;
                assert_eq!(probe.snapshot(&Show::default())?, waiting);
            }
            assert_eq!(probe.passed()?, []);
            assert_eq!(ring.out.read::<u32>()?, [0; 512]);
            assert!(!ring.running.is_done());

            probe.resume(held)?;
            ring.finish()?;
            let after = probe.passed()?;
            assert_eq!(
                after
                    .iter()
                    .filter(|stop| stop.reason() == Reason::Breakpoint)
                    .count(),
                8
            );
            Ok(())
        })?;
    }
    Ok(())
}

#[test]
fn without_the_sync_the_others_pass_and_the_result_is_wrong() -> Result<()> {
    options().isolated(|| {
        let mut probe = Probe::attach()?;
        let module =
            Gpu::open(0)?.compile(&Source::from_file(kernel("ring.hip"))?.define("NO_SYNC"))?;
        probe.set(Breakpoint::at("before")?.when("wg.x == 2")?)?;
        let ring = Ring::start(&module, 4, 128)?;
        let held = probe.wait_for(2, DEADLINE)?;
        snapshot_until(&probe, &Show::default(), |stops| {
            stops.len() == 2 && ring.slots.read::<u32>().unwrap()[511] != 0
        })?;
        probe.resume(held)?;
        ring.running.wait(DEADLINE)?;
        // Workgroup 1 read the slots of workgroup 2 before they were written.
        assert_eq!(ring.out.read::<u32>()?[128..256], [0; 128]);
        assert_ne!(ring.out.read::<u32>()?, ring.expected());
        Ok(())
    })
}

#[test]
fn run_shows_who_waits_under_both_policies() {
    for gpu in POLICIES {
        let result = run(
            "grid-sync",
            "--grid 3 --block 192 --hold-workgroup 1,0,0 --gpu",
            &[gpu],
        )
        .succeeds()
        .json();
        assert_eq!(result["barrier"]["mechanism"], "gws");
        let workgroups = result["barrier"]["workgroups"].as_array().unwrap();
        let states: Vec<_> = workgroups
            .iter()
            .map(|workgroup| json!([workgroup["id"], workgroup["state"]]))
            .collect();
        assert_eq!(
            json!(states),
            json!([
                [[0, 0, 0], "grid-barrier"],
                [[1, 0, 0], "held"],
                [[2, 0, 0], "grid-barrier"]
            ])
        );
        assert_eq!(stops(&result, "location", "barrier").len(), 6);
        assert_eq!(result["verdict"]["kind"], "completed");
    }
}

#[test]
fn run_fails_the_control() {
    let finished = run("no-sync", "", &[]).exits(1).says("wrong-result");
    let result = finished.json();
    assert_eq!(result["barrier"]["workgroups"][0]["state"], "exited");
    assert_eq!(result["verdict"]["workgroups"], json!([[0, 0, 0]]));
    run("no-sync", "--expect wrong-result", &[]).succeeds();
    run("grid-sync", "--expect wrong-result", &[]).exits(1);
}

#[test]
fn a_hold_is_part_of_the_completion_time() {
    let finished = run("grid-sync", "--hold 150ms", &[]).succeeds();
    let finished = finished
        .says("tid = 64..127")
        .says("waiting in GWS")
        .says("undisturbed");
    let barrier = &finished.json()["barrier"];
    // A lower bound, which no load on the machine can break.
    assert!(
        barrier["completion_ns"].as_u64().unwrap() >= 150_000_000,
        "{barrier}"
    );
    assert!(barrier["undisturbed_ns"].as_u64().unwrap() > 0, "{barrier}");
}

#[test]
fn each_of_two_gpus_stops_on_its_own() {
    let result = run("multi-grid-sync", "--hold-workgroup 1", &[])
        .succeeds()
        .json();
    let workgroups = result["barrier"]["workgroups"].as_array().unwrap();
    let states: Vec<_> = workgroups
        .iter()
        .map(|workgroup| json!([workgroup["gpu"], workgroup["state"]]))
        .collect();
    assert_eq!(
        json!(states),
        json!([
            [0, "grid-barrier"],
            [0, "held"],
            [1, "grid-barrier"],
            [1, "grid-barrier"]
        ])
    );
}

#[test]
fn every_scenario_gives_its_verdict() {
    let listed = crate::common::waveprobe(["run", "--list", "--json", "-"])
        .succeeds()
        .json();
    for scenario in listed["scenarios"].as_array().unwrap() {
        let name = scenario["name"].as_str().unwrap();
        let verdict = match name {
            "no-sync" => "wrong-result",
            "out-of-bounds" => "fault",
            _ => "completed",
        };
        let result = run(name, "--expect", &[verdict]).succeeds().json();
        assert!(!stops(&result, "reason", "breakpoint").is_empty(), "{name}");
    }
}

/// Left to itself, HIP 6.3 overwrites the counter of the first such launch.
#[test]
fn an_unoptimised_atomic_barrier_holds_and_releases() {
    let result = run("grid-sync", "-O0 --gpu soft:gfx942", &[])
        .succeeds()
        .json();
    assert_eq!(result["barrier"]["mechanism"], "atomic");
    assert_eq!(result["barrier"]["workgroups"][0]["state"], "grid-barrier");
}

#[test]
fn a_clock_whose_rate_is_unknown_is_calibrated() {
    let start = std::time::Instant::now();
    let result = run("grid-sync", "--gpu soft,clock=unknown --hold 300ms", &[])
        .succeeds()
        .json();
    let completion = u128::from(result["barrier"]["completion_ns"].as_u64().unwrap());
    // Each of two launches was held for that long. A busy machine calibrates only roughly.
    assert!((270_000_000..start.elapsed().as_nanos() - 270_000_000).contains(&completion));
}

#[test]
fn breakpoints_reach_code_that_a_stale_cache_holds() -> Result<()> {
    options().gpu("soft,icache=stale").isolated(|| {
        let (mut probe, module) = (Probe::attach()?, compile("ring.hip", 3)?);
        Ring::start(&module, 2, 64)?.finish()?;
        probe.set(Breakpoint::at("before")?)?;
        let ring = Ring::start(&module, 2, 64)?;
        drop(probe.wait_for(2, DEADLINE)?);
        ring.finish()?;
        // A trap that stayed in the cache would now end the process.
        probe.detach()?;
        Ring::start(&module, 2, 64)?.finish()
    })
}

#[test]
fn a_gpu_keeps_hips_number_when_others_are_hidden_or_different() {
    let mut command = crate::common::command();
    command.env("ROCR_VISIBLE_DEVICES", "2,0").args([
        "run",
        "grid-sync",
        "--json",
        "-",
        "--device",
        "0",
    ]);
    let result = crate::common::finish(command.args(["--gpu", "soft:gfx90a+gfx1100+gfx942"]))
        .succeeds()
        .json();
    assert_eq!(result["barrier"]["mechanism"], "atomic");
    assert_eq!(result["barrier"]["workgroups"][1]["state"], "held");
    assert!(
        result["stops"]
            .as_array()
            .unwrap()
            .iter()
            .all(|stop| stop["gpu"] == 0)
    );
}
