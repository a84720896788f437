//! Programs that use the runtime's features get the right results.

use crate::{ARCHITECTURES, passes, run};

#[test]
fn the_tutorial_program_prints_what_arithmetic_says() {
    for arch in ARCHITECTURES {
        let report = [0, 4, 8, 12].map(|wave: u32| {
            let sum: u32 = (64 * wave..64 * (wave + 1)).sum();
            format!(
                "wave {wave:2}: sum {sum}, mean {:.1}\n",
                f64::from(sum) / 64.0
            )
        });
        let expected = format!(
            "Software {arch}: 16 compute units, waves of 64, 64 KiB of LDS\n\
             4 workgroups with 16 KiB of LDS fit a compute unit\n\
             4096 MiB of memory, of which a buffer took 4\n\
             divergence is right\nshared memory is right\nshuffle is right\n\
             {}the events are in order\n",
            report.concat()
        );
        assert_eq!(run(arch, "tutorial", &[]).succeeds().stdout, expected);
    }
}

#[test]
fn streams_events_graphs_and_launches() {
    for gpu in ["gfx90a", "gfx942,seed=1"] {
        passes(
            gpu,
            "runtime",
            &["streams", "events", "graphs", "cu_mask", "work_item_ids"],
        );
    }
}

#[test]
fn every_kind_of_memory() {
    let cases = [
        "host_memory",
        "copies",
        "pools",
        "device_heap",
        "dynamic_lds",
        "scratch",
    ];
    for gpu in ["gfx90a", "gfx942", "gfx90a,seed=2,icache=stale"] {
        passes(gpu, "runtime", &cases);
    }
}

pub const MEMORY_CASES: [&str; 7] = [
    "remapping",
    "sharing",
    "peer_mapping",
    "own_pool",
    "graph_allocation",
    "managed_variable",
    "advice",
];

#[test]
fn virtual_memory_pools_and_managed_memory() {
    passes("gfx90a,count=2", "memory", &MEMORY_CASES);
}

#[test]
fn a_product_by_matrix_instructions_is_right() {
    for arch in ARCHITECTURES {
        assert_eq!(run(arch, "stream_k", &[]).succeeds().stdout, "right\n");
    }
}

#[test]
fn peers() {
    passes("gfx90a,count=2", "runtime", &["peer_copies", "peer_access"]);
    passes("gfx942+gfx90a", "runtime", &["peer_copies"]);
}

#[test]
fn every_work_item_prints_its_line_once() {
    for gpu in ["gfx90a,seed=3", "gfx942"] {
        let printed = run(gpu, "runtime", &["printing"]).succeeds().stdout;
        let mut lines: Vec<_> = printed.lines().collect();
        assert_eq!(lines.pop(), Some("ok printing"));
        lines.sort_unstable();
        let expected: Vec<_> = (0..300)
            .map(|item| format!("item {item:03} of the grid"))
            .collect();
        assert_eq!(lines, expected);
    }
}

#[test]
fn grid_barriers_open_for_every_grid_that_hip_accepts() {
    for gpu in [
        "gfx90a,count=2",
        "gfx942,count=2,seed=4",
        "gfx90a+gfx942,cus=12,gws=keep",
    ] {
        passes(
            gpu,
            "cooperative",
            &["geometries", "largest_grid", "two_gpus"],
        );
    }
}
