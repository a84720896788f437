//! The partitions of one MI300, which share a PCI bus and device.

use crate::common::{command, finish};

#[test]
fn a_stop_names_its_partition_as_hip_numbers_them() {
    for (visible, device) in [("3,1", 0), ("2,0,1", 2)] {
        let mut run = command();
        run.env("ROCR_VISIBLE_DEVICES", visible);
        run.args(["run", "grid-sync", "--json", "-", "--gpu"]);
        run.arg("soft:gfx942,partitions=4,count=4");
        let finished = finish(run.args(["--device", &device.to_string()]));
        let result = finished.succeeds().json();
        let stops = result["stops"].as_array().unwrap();
        assert!(!stops.is_empty() && stops.iter().all(|stop| stop["gpu"] == device));
        assert_eq!(result["barrier"]["workgroups"][1]["state"], "held");
    }
}
