//! The scenarios. Each row mirrors a kernel in `kernels/`.

use super::{Array, Grid, Item, LastArgument, Per, Scenario, Site, Variable};
use crate::launch::Dim;
use crate::model::value::Value::{Bool, U32};

macro_rules! kernel_file {
    ($name:literal) => {
        ($name, include_str!(concat!("../../kernels/", $name)))
    };
}

/// What an element holds until the kernel writes it.
const UNWRITTEN: u32 = 0xdead_beef;

/// An array in which each work-item writes `after`.
const fn output(name: &'static str, after: fn(Item) -> u32) -> Array {
    Array {
        name,
        per: Per::WorkItem,
        shared: false,
        before: |_| UNWRITTEN,
        after,
    }
}

/// A site that every work-item reaches.
const fn site(name: &'static str, values: &'static [Variable]) -> Site {
    Site {
        name,
        reaches: |_| true,
        values,
    }
}

const INPUT: Array = Array {
    before: Item::value,
    ..output("in", Item::value)
};
const SLOTS: Array = output("slots", Item::value);
const KEPT: Array = output("kept", Item::pinned);
const TID: Variable = ("tid", |i| U32(i.tid()));
const VALUE: Variable = ("value", |i| U32(i.value()));
const RANK: Variable = ("rank", |i| U32(i.rank));
const NEIGHBOUR: Variable = ("neighbour", |i| U32(i.neighbour().value()));

const GRID_SYNC: Scenario = Scenario {
    name: "grid-sync",
    summary: "Each work-item writes a slot, syncs the grid and reads the next workgroup's slot",
    kernel: "grid_sync",
    gpus: 1,
    cooperative: true,
    grid: Grid::Fixed(Dim([2, 1, 1])),
    block: Dim([64, 1, 1]),
    sites: &[
        site("before-sync", &[TID, VALUE]),
        site("after-sync", &[TID, NEIGHBOUR]),
    ],
    hold_site: Some("before-sync"),
    holds_last: true,
    faults: false,
    pinned: Some(47),
    file: kernel_file!("grid_sync.hip"),
    define: None,
    arrays: &[SLOTS, output("seen", |i| i.neighbour().value()), KEPT],
    last_argument: LastArgument::Stamps,
};

const NO_SYNC: Scenario = Scenario {
    name: "no-sync",
    summary: "The control: grid-sync without its sync, which goes wrong when a workgroup is held",
    define: Some("NO_SYNC"),
    ..GRID_SYNC
};

fn partial(item: Item) -> u32 {
    item.neighbour().sum(item.shape.size)
}

fn total(item: Item) -> u32 {
    item.shape.item(0).sum(item.shape.items())
}

const MULTI_GRID_SYNC: Scenario = Scenario {
    name: "multi-grid-sync",
    summary: "Two GPUs each sync their grid, share partial sums, sync together and add them up",
    kernel: "multi_grid_sync",
    gpus: 2,
    sites: &[
        site("before-sync", &[TID, VALUE, RANK]),
        site("after-sync", &[TID, NEIGHBOUR]),
        site("before-multi-sync", &[TID, RANK]),
        site("after-multi-sync", &[TID, ("total", |i| U32(total(i)))]),
    ],
    holds_last: false,
    file: kernel_file!("multi_grid_sync.hip"),
    arrays: &[
        SLOTS,
        Array {
            per: Per::Workgroup,
            shared: true,
            ..output("partials", partial)
        },
        output("totals", total),
        KEPT,
    ],
    ..GRID_SYNC
};

/// A word that all the GPUs share.
const fn word(name: &'static str, before: fn(Item) -> u32, after: fn(Item) -> u32) -> Array {
    Array {
        name,
        per: Per::Job,
        shared: true,
        before,
        after,
    }
}

const LATE_WORKGROUP: Scenario = Scenario {
    name: "late-workgroup",
    summary: "The last workgroup waits for a counter that the others raise, then the grid syncs",
    kernel: "late_workgroup",
    grid: Grid::Fixed(Dim([4, 1, 1])),
    sites: &[
        site(
            "before-wait",
            &[TID, ("late", |i| Bool(i.in_last_workgroup()))],
        ),
        site("before-sync", &[TID, VALUE]),
        site(
            "after-sync",
            &[TID, ("neighbour", |i| U32(i.successor().value()))],
        ),
    ],
    holds_last: false,
    file: kernel_file!("late_workgroup.hip"),
    arrays: &[
        Array {
            shared: true,
            ..SLOTS
        },
        output("seen", |i| i.successor().value()),
        word("counter", |_| 0, |i| i.shape.gpus * i.shape.groups),
        word(
            "late_ticket",
            |_| UNWRITTEN,
            |i| i.shape.gpus * i.shape.groups - 1,
        ),
        KEPT,
    ],
    ..GRID_SYNC
};

const LATE_WORKGROUP_MULTI: Scenario = Scenario {
    name: "late-workgroup-multi",
    summary: "The second GPU's last workgroup waits for all the others, then both GPUs sync",
    kernel: "late_workgroup_multi",
    gpus: 2,
    grid: GRID_SYNC.grid,
    define: Some("MULTI_GRID"),
    ..LATE_WORKGROUP
};

fn branched(item: Item) -> u32 {
    match item.tid() % 2 {
        0 => item.value().wrapping_mul(2),
        _ => item.value().wrapping_add(1000),
    }
}

const BRANCHED: &[Variable] = &[TID, ("value", |i| U32(branched(i)))];

const DIVERGENCE: Scenario = Scenario {
    name: "divergence",
    summary: "Even and odd lanes take different branches",
    kernel: "divergence",
    gpus: 1,
    cooperative: false,
    grid: Grid::Fixed(Dim([4, 1, 1])),
    block: Dim([256, 1, 1]),
    sites: &[
        Site {
            reaches: |i| i.tid() % 2 == 0,
            ..site("even", BRANCHED)
        },
        Site {
            reaches: |i| i.tid() % 2 == 1,
            ..site("odd", BRANCHED)
        },
        site("joined", BRANCHED),
    ],
    hold_site: None,
    holds_last: false,
    faults: false,
    pinned: None,
    file: kernel_file!("divergence.hip"),
    define: None,
    arrays: &[INPUT, output("out", branched)],
    last_argument: LastArgument::None,
};

const SPURIOUS_WAVES: Scenario = Scenario {
    name: "spurious-waves",
    summary: "More workgroups than fit, so that waves are still being created while others stop",
    kernel: "spurious_waves",
    grid: Grid::Overfull,
    sites: &[site("after-sleep", &[TID])],
    file: kernel_file!("spurious_waves.hip"),
    arrays: &[output("out", Item::value)],
    ..DIVERGENCE
};

fn triangle(item: Item) -> u32 {
    item.shape.size * (item.shape.size + 1) / 2
}

const SYNCTHREADS_COUNT: Scenario = Scenario {
    name: "syncthreads-count",
    summary: "__syncthreads_count of five predicates, and a sum of LDS across it",
    kernel: "syncthreads_count",
    grid: GRID_SYNC.grid,
    block: Dim([513, 1, 1]),
    sites: &[
        site("before-count", &[TID, ("local", |i| U32(i.local))]),
        site(
            "after-count",
            &[
                TID,
                ("none", |_| U32(0)),
                ("all", |i| U32(i.shape.size)),
                ("negative", |i| U32(i.shape.size)),
                ("odd", |i| U32(i.shape.size / 2)),
                ("nonzero", |i| U32(i.shape.size - 1)),
                ("sum", |i| U32(triangle(i))),
            ],
        ),
    ],
    file: kernel_file!("syncthreads_count.hip"),
    arrays: &[
        output("nones", |_| 0),
        output("alls", |i| i.shape.size),
        output("negatives", |i| i.shape.size),
        output("odds", |i| i.shape.size / 2),
        output("nonzeros", |i| i.shape.size - 1),
        output("sums", triangle),
    ],
    ..DIVERGENCE
};

fn doubled(item: Item) -> u32 {
    item.value().wrapping_mul(2)
}

const SHARED_MEMORY: Scenario = Scenario {
    name: "shared-memory",
    summary: "A tile of LDS is doubled between two workgroup barriers",
    kernel: "shared_memory",
    sites: &[
        site(
            "before-double",
            &[TID, ("mirrored", |i| U32(i.mirror().value()))],
        ),
        site("after-double", &[TID, ("doubled", |i| U32(doubled(i)))]),
    ],
    file: kernel_file!("shared_memory.hip"),
    arrays: &[INPUT, output("out", doubled)],
    ..DIVERGENCE
};

fn lane(item: Item) -> u32 {
    item.local % item.shape.lanes
}

fn rest_of_wave(item: Item) -> u32 {
    item.sum((item.shape.lanes - lane(item)).min(item.shape.size - item.local))
}

const SHUFFLE: Scenario = Scenario {
    name: "shuffle",
    summary: "Each wave sums its lanes with __shfl_down",
    kernel: "shuffle",
    sites: &[
        site(
            "before-reduce",
            &[TID, ("lane", |i| U32(lane(i))), ("sum", |i| U32(i.value()))],
        ),
        site("after-reduce", &[TID, ("sum", |i| U32(rest_of_wave(i)))]),
    ],
    file: kernel_file!("shuffle.hip"),
    arrays: &[INPUT, output("sums", rest_of_wave)],
    ..DIVERGENCE
};

const OUT_OF_BOUNDS: Scenario = Scenario {
    name: "out-of-bounds",
    summary: "The last work-item stores past the end of its buffer, and faults",
    kernel: "out_of_bounds",
    sites: &[site(
        "before-store",
        &[TID, ("last", |i| Bool(i.slot() + 1 == i.shape.items()))],
    )],
    faults: true,
    file: kernel_file!("out_of_bounds.hip"),
    arrays: &[output("out", Item::value)],
    last_argument: LastArgument::StrayIndex,
    ..DIVERGENCE
};

pub(super) static SCENARIOS: &[Scenario] = &[
    GRID_SYNC,
    NO_SYNC,
    MULTI_GRID_SYNC,
    SPURIOUS_WAVES,
    SYNCTHREADS_COUNT,
    LATE_WORKGROUP,
    LATE_WORKGROUP_MULTI,
    DIVERGENCE,
    SHARED_MEMORY,
    SHUFFLE,
    OUT_OF_BOUNDS,
];
