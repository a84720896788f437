//! `run --launcher hsa`.

use serde_json::json;

use crate::support::{RING, kernel, run, stops};

#[test]
fn every_hidden_argument_is_what_hip_gives() {
    // As hidden.hip writes them, from the last work-item of the last workgroup.
    let (grid, block) = ([3, 2, 2], [8, 4, 3]);
    let items = 12 * 96;
    let last = [items - 1, items, 1, 55];
    let expected = [&grid[..], &block, &last].concat();
    for options in [
        "--launcher hip",
        "--launcher hsa",
        "--launcher hsa -O0",
        "--launcher hsa --gpu soft:gfx942",
    ] {
        let geometry = "--grid 3,2,2 --block 8,4,3 --lds 384 --arg u32[10] --arg u32:10";
        let result = run(&kernel("hidden.hip"), &format!("{options} {geometry}"), &[])
            .succeeds()
            .json();
        assert_eq!(result["buffers"], json!([expected]), "{options}");
    }
}

#[test]
fn waves_stop_and_wait_in_the_barrier() {
    let options = format!("{RING} --launcher hsa --hold-workgroup 1");
    let result = run(&kernel("ring.hip"), &options, &[]).succeeds().json();
    assert_eq!(stops(&result, "location", "barrier")[0]["place"], "gws");
    let expected: Vec<u32> = (0..128).map(|tid| 3 * ((tid + 64) % 128) + 1).collect();
    assert_eq!(result["buffers"][1], json!(expected));
}

#[test]
fn scenarios_verify() {
    for (scenario, gpu) in [
        ("multi-grid-sync", "soft"),
        ("multi-grid-sync", "soft:gfx942"),
        ("shared-memory", "soft"),
    ] {
        let result = run(scenario, "--launcher hsa --gpu", &[gpu])
            .succeeds()
            .json();
        assert_eq!(result["verdict"]["kind"], "completed");
    }
}

#[test]
fn a_count_that_is_too_low_lets_workgroups_through_early() {
    let options =
        format!("{RING} --gpu soft:gfx942 --launcher hsa --gws-count 1 --hold-workgroup 1");
    let result = run(&kernel("ring.hip"), &options, &[]).json();
    assert_eq!(result["barrier"]["workgroups"][0]["state"], "exited");
}

#[test]
fn what_only_hip_can_do_is_named() {
    run("grid-sync", "--gws-count 3", &[])
        .exits(2)
        .says("--launcher hsa");
    for level in ["-O0", "-O3"] {
        let options = "--launcher hsa -DPRINT --grid 1 --block 1 --lds 4 --arg u32[10] --arg u32:0";
        run(&kernel("hidden.hip"), options, &[level])
            .exits(1)
            .says("printf");
    }
}

#[test]
fn a_wrong_launch_hangs_and_is_diagnosed() {
    let wrong = |options| {
        run(
            "grid-sync",
            options,
            &["--launcher", "hsa", "--hang-after", "1s"],
        )
        .exits(124)
        .json()
    };
    let oversized = wrong("--grid 2000 --no-hold-workgroup");
    assert_eq!(oversized["verdict"]["kind"], "not-co-resident");
    let miscounted = wrong("--gws-count 3");
    let workgroups = miscounted["barrier"]["workgroups"].as_array().unwrap();
    assert_eq!(
        Vec::from_iter(workgroups.iter().map(|it| &it["state"])),
        ["grid-barrier"; 2]
    );
}
