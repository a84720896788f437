//! Machines that differ from the plain one, as real ones do.

use serde_json::{Value, json};

use crate::common::{command, finish};
use crate::run_with;

const GFX90A: &str = "Software gfx90a, gfx90a:sramecc+:xnack-";
const GFX942: &str = "Software gfx942, gfx942:sramecc+:xnack-";

fn describe(environment: &[(&str, &str)], gpu: &str) -> Vec<String> {
    let printed = run_with(environment, gpu, "runtime", &["describe"])
        .succeeds()
        .stdout;
    printed.lines().map(String::from).collect()
}

#[test]
fn each_gpu_of_a_mixed_machine_has_its_own_properties() {
    assert_eq!(
        describe(&[], "gfx942+gfx1100+gfx90a"),
        [
            format!("{GFX942}, bus 1, 64 lanes, 100000 kHz"),
            "Software gfx1100, gfx1100, bus 2, 32 lanes, 100000 kHz".into(),
            format!("{GFX90A}, bus 3, 64 lanes, 25000 kHz"),
        ]
    );
}

#[test]
fn the_runtime_hides_and_reorders_gpus_and_may_not_know_their_clock() {
    assert_eq!(
        describe(
            &[("ROCR_VISIBLE_DEVICES", "3,0")],
            "gfx90a+gfx942,count=4,clock=unknown"
        ),
        [
            format!("{GFX942}, bus 4, 64 lanes, 0 kHz"),
            format!("{GFX90A}, bus 1, 64 lanes, 0 kHz")
        ]
    );
}

#[test]
fn the_partitions_of_a_device_are_on_one_bus() {
    let expected = [1, 1, 2, 2].map(|bus| format!("{GFX942}, bus {bus}, 64 lanes, 100000 kHz"));
    assert_eq!(describe(&[], "gfx942,partitions=2,count=4"), expected);
}

fn grid_sync(gpu: &str, visible: Option<&str>) -> Value {
    let mut command = command();
    command.args(["run", "grid-sync", "--json", "-", "--gpu", gpu]);
    command.envs(visible.map(|list| ("ROCR_VISIBLE_DEVICES", list)));
    finish(&mut command).succeeds().json()
}

#[test]
fn the_probe_sees_the_barrier_on_each() {
    for (gpu, visible, mechanism) in [
        ("soft:gfx90a,icache=stale,clock=unknown", None, "gws"),
        ("soft:gfx942,icache=stale,cus=304", None, "atomic"),
        ("soft:gfx90a+gfx1100", None, "gws"),
        ("soft:gfx90a+gfx942", Some("1"), "atomic"),
    ] {
        let result = grid_sync(gpu, visible);
        assert_eq!(result["verdict"]["kind"], "completed", "{gpu}");
        assert_eq!(result["barrier"]["mechanism"], mechanism, "{gpu}");
        let states = [0, 1].map(|index| &result["barrier"]["workgroups"][index]["state"]);
        assert_eq!(states, [&json!("grid-barrier"), &json!("held")], "{gpu}");
    }
}
