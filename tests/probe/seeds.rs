//! `run --seeds`.

use crate::support::{kernel, run};

const RACE: &str = "--grid 8 --block 64 --arg u32[1]";

#[test]
fn the_hunt_names_a_seed_that_fails_again() {
    let found = run(&kernel("race.hip"), RACE, &["--seeds", "50"]).exits(1);
    let result = found.json();
    assert_eq!(result["verdict"]["kind"], "fault");
    let spec = result["environment"]["gpu"]["spec"].as_str().unwrap();
    found.says(&format!("repeat it with --gpu {spec}"));
    run(&kernel("race.hip"), RACE, &["--gpu", spec])
        .exits(1)
        .says("assert-trap");
}

#[test]
fn a_kernel_with_no_race_passes_each_seed() {
    let more = ["-DFIXED", "--seeds", "3", "--gpu", "soft,seed=7"];
    let result = run(&kernel("race.hip"), RACE, &more)
        .succeeds()
        .says("seeds 7 to 9 pass")
        .json();
    assert_eq!(result["environment"]["gpu"]["spec"], "soft:gfx90a,seed=9");
}
