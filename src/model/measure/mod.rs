//! The result of `measure`, and of comparing two.

pub(crate) mod comparison;
pub(crate) mod metric;
mod series;
pub(crate) mod timeline;

use std::fmt;

use serde::{Deserialize, Serialize};

pub(crate) use self::series::{Param, Params, Series};
use self::timeline::Timeline;
use super::dispatch::Mechanism;
use super::environment::Environment;
use super::hex::Hex;
use super::stop::Place;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Experiment {
    Suspend,
    Barrier,
}

impl fmt::Display for Experiment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// The JSON of `measure`.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Measurement {
    pub(crate) environment: Environment,
    pub(crate) experiment: Experiment,
    pub(crate) machine: Machine,
    pub(crate) method: Method,
    pub(crate) clocks: Vec<Clock>,
    pub(crate) barrier: Option<Barrier>,
    pub(crate) observations: Vec<Observation>,
    /// What was left out of the sweep, and why.
    pub(crate) notes: Vec<String>,
    /// Why the sweep ended early, if it was not interrupted.
    pub(crate) failure: Option<String>,
    pub(crate) series: Vec<Series>,
    pub(crate) timelines: Vec<Timeline>,
}

impl Measurement {
    pub(crate) fn of<'a>(&'a self, metric: &'a str) -> impl Iterator<Item = &'a Series> {
        self.series.iter().filter(move |it| it.metric == metric)
    }
}

/// What a reader needs in order to repeat the run, beyond the environment.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Machine {
    pub(crate) gpu: String,
    pub(crate) compute_units: u32,
    /// Those that a cooperative grid may use while its queue can be suspended.
    pub(crate) cooperative_compute_units: u32,
    pub(crate) lanes: u32,
    pub(crate) cpu: String,
    pub(crate) cores: usize,
    pub(crate) linux: String,
    pub(crate) waveprobe: String,
    /// Whether waveprobe was built without debug assertions.
    pub(crate) release_build: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Method {
    /// When the sweep began, in RFC 3339.
    pub(crate) started: String,
    pub(crate) elapsed_ns: u64,
    pub(crate) warmup_rounds: u32,
    /// The whole rounds after the warm-up. A round takes one sample of every series.
    pub(crate) rounds: u32,
    /// The seed of each round's order.
    pub(crate) order_seed: u32,
    pub(crate) injected_delay_ns: u64,
    pub(crate) interrupted: bool,
}

/// How one GPU's `wall_clock64` was aligned with the host's clock.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Clock {
    pub(crate) gpu: usize,
    /// HIP's figure; `None` if it gives 0.
    pub(crate) reported_khz: Option<u32>,
    pub(crate) measured_khz: f64,
    /// The one of the two that was used.
    pub(crate) khz: f64,
    /// The bound on the offset's error, over all samples.
    pub(crate) median_error_ns: f64,
    pub(crate) worst_error_ns: f64,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Barrier {
    /// `None` if the kernel's code could not be read.
    pub(crate) mechanism: Option<Mechanism>,
    /// The launches in which every wave checked that it had not left early.
    pub(crate) launches_verified: u64,
    pub(crate) halted_arrival: Option<HaltedArrival>,
}

/// What came of halting a wave that had arrived at the grid barrier, before the last one arrived.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct HaltedArrival {
    pub(crate) holds_barrier: bool,
    /// The `gws=` policy that behaves like this; `None` unless the barrier uses GWS.
    pub(crate) gws_policy: Option<GwsPolicy>,
    pub(crate) pc: Hex,
    /// The pc as `function+offset`.
    pub(crate) location: String,
    pub(crate) instruction: Option<String>,
    pub(crate) place: Place,
    pub(crate) trials: u32,
    /// Those in which the other workgroups stayed in the barrier.
    pub(crate) trials_held: u32,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum GwsPolicy {
    Replay,
    Keep,
}

impl fmt::Display for GwsPolicy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// One of the software GPU's default assumptions, and what this GPU did.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Observation {
    pub(crate) name: String,
    pub(crate) assumed: String,
    pub(crate) observed: String,
    /// `None` if the experiment could not tell.
    pub(crate) agrees: Option<bool>,
}
