//! The result of `measure`, and of comparing two.

pub mod comparison;
pub mod metric;
mod series;
pub mod stats;
mod subject;
pub mod timeline;

use std::fmt;

use serde::{Deserialize, Serialize};

pub use self::series::{Param, Params, Series};
pub use self::subject::{ChosenBarrier, Output, Scope, Subject};
use self::timeline::Timeline;
use super::dispatch::Mechanism;
use super::environment::Environment;
use super::hex::Hex;
use super::stop::Place;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Experiment {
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
pub struct Measurement {
    pub environment: Environment,
    pub experiment: Experiment,
    /// The user's kernel; `None` for the built-in one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub subject: Option<Subject>,
    pub machine: Machine,
    pub method: Method,
    pub clocks: Vec<Clock>,
    pub barrier: Option<Barrier>,
    pub observations: Vec<Observation>,
    /// What was left out of the sweep, and why.
    pub notes: Vec<String>,
    /// Why the sweep ended early, if it was not interrupted.
    pub failure: Option<String>,
    pub series: Vec<Series>,
    pub timelines: Vec<Timeline>,
}

impl Measurement {
    pub fn of<'a>(&'a self, metric: &'a str) -> impl Iterator<Item = &'a Series> {
        self.series.iter().filter(move |it| it.metric == metric)
    }
}

/// What a reader needs in order to repeat the run, beyond the environment.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Machine {
    pub gpu: String,
    pub compute_units: u32,
    /// Those that a cooperative grid may use while its queue can be suspended.
    pub cooperative_compute_units: u32,
    pub lanes: u32,
    pub cpu: String,
    pub cores: usize,
    pub linux: String,
    pub waveprobe: String,
    /// Whether waveprobe was built without debug assertions.
    pub release_build: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Method {
    /// When the sweep began, in RFC 3339.
    pub started: String,
    pub elapsed_ns: u64,
    pub warmup_rounds: u32,
    /// The whole rounds after the warm-up. A round takes one sample of every series.
    pub rounds: u32,
    /// The seed of each round's order.
    pub order_seed: u32,
    pub injected_delay_ns: u64,
    pub interrupted: bool,
}

/// How one GPU's `wall_clock64` was aligned with the host's clock.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Clock {
    pub gpu: usize,
    /// HIP's figure; `None` if it gives 0.
    pub reported_khz: Option<u32>,
    pub measured_khz: f64,
    /// The one of the two that was used.
    pub khz: f64,
    /// The bound on the offset's error, over all samples.
    pub median_error_ns: f64,
    pub worst_error_ns: f64,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Barrier {
    /// `None` if the kernel's code could not be read.
    pub mechanism: Option<Mechanism>,
    /// The launches in which every wave checked that it had not left early.
    pub launches_verified: u64,
    pub halted_arrival: Option<HaltedArrival>,
}

/// What came of halting a wave that had arrived at the grid barrier, before the last one arrived.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct HaltedArrival {
    pub holds_barrier: bool,
    /// The `gws=` policy that behaves like this; `None` unless the barrier uses GWS.
    pub gws_policy: Option<GwsPolicy>,
    pub pc: Hex,
    /// The pc as `function+offset`.
    pub location: String,
    pub instruction: Option<String>,
    pub place: Place,
    pub trials: u32,
    /// Those in which the other workgroups stayed in the barrier.
    pub trials_held: u32,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum GwsPolicy {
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
pub struct Observation {
    pub name: String,
    pub assumed: String,
    pub observed: String,
    /// `None` if the experiment could not tell.
    pub agrees: Option<bool>,
}
