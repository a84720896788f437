//! Every lane of every wave of `grid-sync`, before, inside and after the barrier.

use std::collections::BTreeSet;

use serde_json::{Value as Json, json};

use crate::support::{hex, run, stops};

/// Checks a whole result against the arithmetic in `kernels/grid_sync.hip`.
fn check(grid: [u64; 3], block: [u64; 3], options: &str) {
    let text = |size: [u64; 3]| size.map(|n| n.to_string()).join(",");
    let options = format!("--grid {} --block {} {options}", text(grid), text(block));
    let result = run("grid-sync", &options, &[]).succeeds().json();
    assert_eq!(result["verdict"]["kind"], "completed");
    assert_eq!(
        (
            &result["dispatches"][0]["grid"],
            &result["dispatches"][0]["block"]
        ),
        (&json!(grid), &json!(block))
    );

    let (groups, size) = (grid.iter().product::<u64>(), block.iter().product::<u64>());
    // The last workgroup is held, so it is not read in the barrier.
    for (location, groups_there) in [
        ("before-sync", groups),
        ("barrier", groups - 1),
        ("after-sync", groups),
    ] {
        let mut seen = BTreeSet::new();
        for stop in stops(&result, "location", location) {
            let [x, y, z] = [0, 1, 2].map(|axis| stop["workgroup"][axis].as_u64().unwrap());
            let (group, wave) = (
                x + grid[0] * (y + grid[1] * z),
                stop["wave"].as_u64().unwrap(),
            );
            assert!(seen.insert((group, wave)), "{options}: {stop} twice");
            let locals = (0..64).map(|lane| Some(wave * 64 + lane).filter(|&local| local < size));
            let lanes = |value: &dyn Fn(u64) -> Json| {
                Json::from_iter(locals.clone().map(|local| local.map_or(Json::Null, value)))
            };
            let tid = |local| group * size + local;
            if location == "barrier" {
                let pinned = stop["registers"]["v47"].as_array().unwrap();
                assert_eq!(pinned.len(), 64);
                for (found, local) in pinned.iter().zip(locals.clone().flatten()) {
                    assert_eq!(*found, 1_000_000 + tid(local), "{options}: {stop}");
                }
                assert_eq!(
                    stop["place"],
                    if wave == 0 {
                        "gws"
                    } else {
                        "grid-workgroup-barrier"
                    },
                    "{options}"
                );
                continue;
            }
            let (name, value): (_, &dyn Fn(u64) -> Json) = match location {
                "before-sync" => ("value", &|local| json!(3 * tid(local) + 7)),
                _ => ("neighbour", &|local| {
                    json!(3 * ((tid(local) + size) % (groups * size)) + 7)
                }),
            };
            assert_eq!(
                stop["values"],
                json!({ "tid": lanes(&|local| json!(tid(local))), name: lanes(value) }),
                "{options}"
            );
            let item = |local| {
                json!([
                    local % block[0],
                    local / block[0] % block[1],
                    local / block[0] / block[1]
                ])
            };
            assert_eq!(stop["work_items"], lanes(&item), "{options}");
            assert_eq!(
                hex(&stop["exec"]),
                u64::MAX >> (64 - locals.flatten().count()),
                "{options}"
            );
        }
        let all = (0..groups_there)
            .flat_map(|group| (0..size.div_ceil(64)).map(move |wave| (group, wave)));
        assert_eq!(seen, all.collect(), "{options}: the waves at {location}");
    }
}

#[test]
fn one_wave_in_each_workgroup() {
    check([2, 1, 1], [64, 1, 1], "");
    check([9, 1, 1], [1, 1, 1], "");
}

#[test]
fn partial_waves() {
    check([3, 1, 1], [13, 1, 1], "");
    check([2, 1, 1], [513, 1, 1], "");
}

#[test]
fn sixteen_waves_in_each_workgroup() {
    check([4, 1, 1], [1024, 1, 1], "");
}

#[test]
fn three_dimensions() {
    check([2, 3, 2], [7, 5, 4], "");
}

#[test]
fn unoptimised() {
    check([3, 1, 1], [200, 1, 1], "-O0");
}

#[test]
fn with_the_older_dbgapi() {
    check([3, 1, 1], [100, 1, 1], "--dbgapi 0.70");
}
