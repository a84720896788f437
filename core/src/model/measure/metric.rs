//! Every metric, one row each. A saved series names its metric, so a later one still loads.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Unit {
    Ns,
    Count,
    Bytes,
    Ratio,
}

impl fmt::Display for Unit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// How far a figure from the software GPU holds for hardware.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Transfer {
    /// A count, or CPU time in dbgapi or the probe.
    Yes,
    /// It mixes the two kinds.
    Partly,
    /// Time in the driver or on the device.
    No,
}

impl fmt::Display for Transfer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Metric {
    pub name: &'static str,
    pub unit: Unit,
    pub carries_over: Transfer,
    pub meaning: &'static str,
}

macro_rules! metrics {
    ($($constant:ident $name:literal $unit:ident $transfer:ident $meaning:literal)*) => {
        $(pub const $constant: Metric = Metric {
            name: $name,
            unit: Unit::$unit,
            carries_over: Transfer::$transfer,
            meaning: $meaning,
        };)*

        pub const ALL: &[Metric] = &[$($constant),*];
    };
}

metrics! {
    CYCLE "cycle" Ns Partly "Stop every wave, read it and resume it"
    VS_BARE "vs_bare" Ratio Partly "The batched cycle over the bare one of the same round"
    VS_BATCHED "vs_batched" Ratio Partly "The naive cycle over the batched one of the same round"
    SUSPENDS "suspends" Count Yes "SUSPEND_QUEUES ioctls"
    IOCTLS "ioctls" Count Yes "Debug ioctls of every kind"
    BYTES_SAVED "bytes_saved" Bytes Yes "Wave state and control stacks in the save areas, over all suspends"
    WAVES_SEEN "waves_seen" Count Yes "Resident waves that dbgapi listed"
    SUSPEND_IOCTL "suspend_ioctl" Ns No "Time in SUSPEND_QUEUES"
    RESUME_IOCTL "resume_ioctl" Ns No "Time in RESUME_QUEUES"
    DBGAPI "dbgapi" Ns Yes "Time in dbgapi, less its ioctls: the sum of the next five"
    LIST "list" Ns Yes "dbgapi's time in wave_list, decoding the save area"
    STOP "stop" Ns Yes "dbgapi's time in wave_stop"
    EVENTS "events" Ns Yes "dbgapi's time in fetching and acknowledging events"
    READ "read" Ns Yes "dbgapi's time in queries and register reads"
    RESUME "resume" Ns Yes "dbgapi's time in wave_resume and in writing the save area back"
    OWN "own" Ns Yes "The client's time outside dbgapi, the timing of each call included"
    FIRST_STOP_EVENT "first_stop_event" Ns Partly "From the cycle's start to the first stop event"
    LAST_STOP_EVENT "last_stop_event" Ns Partly "From the cycle's start to the last stop event"
    FIRST_INSTRUCTION "first_instruction" Ns No "From the start of the resume ioctl to a wave's first reading of the clock"
    QUEUE_CYCLE "queue_cycle" Ns Partly "Suspend the queues, list the waves and resume, with no wave_stop"
    FIRST_DISCOVERY "first_discovery" Ns Yes "dbgapi's time in the first wave_list of a dispatch"
    DISCOVERY "discovery" Ns Yes "dbgapi's time in a later wave_list"
    COMPLETION "completion" Ns No "From the first arrival to the last release"
    ARRIVAL_SKEW "arrival_skew" Ns No "From the first arrival to the last"
    RELEASE_SKEW "release_skew" Ns No "From the first release to the last"
    TOTAL "total" Ns No "From the first wave's entry to the last release"
    NET_DELAY "net_delay" Ns Partly "The delay beyond the hold itself, against the same round's launch that is not held"
    RESUME_TO_RELEASE "resume_to_release" Ns Partly "From the end of the hold to the last release; after the barrier, to the last held wave's next stamp"
    HOLD "hold" Ns No "The hold as it was timed"
    WAVES_HELD "waves_held" Count Yes "Waves that were stopped, or in the suspended queues"
    RELEASED_IN_HOLD "released_in_hold" Count No "Waves that had left the barrier when the hold ended"
    PASS "pass" Ns No "One pass through the barrier in a loop, the first left out"
    VS_NONE "vs_none" Ratio No "The pass over the same round's with no debugger"
    SUSPENDS_PER_PASS "suspends_per_pass" Count Partly "SUSPEND_QUEUES ioctls for each pass of the loop"
    KERNEL_TIME "kernel_time" Ns No "From the dispatch's start to its end, by the GPU's clock"
    BREAKPOINT_COST "breakpoint_cost" Ns Partly "What catching the waves and letting them go at once adds to kernel_time"
    DELAY "delay" Ns Partly "What the disturbance adds to the same round's kernel_time, without the breakpoint's cost"
    BARRIER_TIME "barrier_time" Ns No "From the first wave's reaching the stamped barrier to the last release"
    BARRIER_DELAY "barrier_delay" Ns Partly "What the disturbance adds to the same round's barrier_time, without the breakpoint's cost"
}

/// What `compare` judges. The others are parts of these, or can be zero or negative.
pub const HEADLINES: [Metric; 9] = [
    CYCLE,
    QUEUE_CYCLE,
    FIRST_DISCOVERY,
    SUSPENDS,
    COMPLETION,
    TOTAL,
    RESUME_TO_RELEASE,
    PASS,
    KERNEL_TIME,
];
