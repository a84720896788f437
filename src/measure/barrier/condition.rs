//! What is done to a barrier.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use clap::ValueEnum;

use crate::measure::rig::Shape;
use crate::measure::sweep::nanoseconds;
use crate::model::measure::{Param, Params};

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum How {
    /// No debugger: the baseline, which is always measured
    None,
    /// Attached, with nothing to do
    Idle,
    /// Waves are stopped, and their queue runs on
    Wave,
    /// The whole queue is suspended
    Queue,
    /// Every wave is stopped, read and resumed on every pass
    Breakpoint,
    /// The queue is suspended and resumed once a period
    Periodic,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum At {
    Before,
    Inside,
    After,
}

pub(in crate::measure) fn name(value: &impl ValueEnum) -> String {
    let possible = value.to_possible_value();
    possible.map(|it| it.get_name().into()).unwrap_or_default()
}

/// How many waves are held, from the first grid's first.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Held {
    Waves(u32),
    Workgroup,
    Percent(f64),
    All,
}

impl Held {
    /// A share is rounded up.
    #[allow(clippy::cast_possible_truncation, reason = "at most all the waves")]
    pub(in crate::measure) fn count(self, shape: Shape) -> usize {
        match self {
            Self::Waves(count) => count as usize,
            Self::Workgroup => shape.workgroup_waves as usize,
            Self::Percent(percent) => (shape.all_waves() as f64 * percent / 100.0).ceil() as usize,
            Self::All => shape.all_waves(),
        }
    }
}

impl FromStr for Held {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let held = match (text, text.strip_suffix('%')) {
            ("wg", _) => Some(Self::Workgroup),
            ("all", _) => Some(Self::All),
            (_, Some(percent)) => {
                let percent = percent.parse().ok();
                percent
                    .filter(|&it| it > 0.0 && it <= 100.0)
                    .map(Self::Percent)
            }
            _ => text.parse().ok().filter(|&it| it > 0).map(Self::Waves),
        };
        held.ok_or("expected a count of waves from 1, a share up to 100%, `wg` or `all`")
    }
}

impl fmt::Display for Held {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Waves(count) => count.fmt(f),
            Self::Workgroup => f.write_str("wg"),
            Self::Percent(percent) => write!(f, "{percent}%"),
            Self::All => f.write_str("all"),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(in crate::measure) struct Hold {
    pub(in crate::measure) held: Held,
    pub(in crate::measure) at: At,
    pub(in crate::measure) time: Duration,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(in crate::measure) struct Condition {
    pub(in crate::measure) how: How,
    /// For [`How::Wave`] and [`How::Queue`].
    pub(in crate::measure) hold: Option<Hold>,
}

impl Condition {
    pub(in crate::measure) fn params(self, shape: Shape, period: Duration) -> Params {
        let held = match (self.how, self.hold.map(|hold| hold.held)) {
            (_, Some(Held::Waves(count))) => count.into(),
            (_, Some(held)) => Param::Text(held.to_string()),
            (How::Breakpoint | How::Periodic, None) => "all".into(),
            (_, None) => Param::Number(0),
        };
        let at = self.hold.map_or("none".into(), |hold| name(&hold.at));
        let time = self.hold.map_or(Duration::ZERO, |hold| hold.time);
        let params = Params::default()
            .with("waves", shape.waves)
            .with("workgroup_waves", shape.workgroup_waves)
            .with("gpus", Param::Number(shape.gpus as u64))
            .with("how", Param::Text(name(&self.how)))
            .with("at", Param::Text(at))
            .with("held", held)
            .with("hold_ns", Param::Number(nanoseconds(time)));
        match self.how {
            How::Periodic => params.with("period_ns", Param::Number(nanoseconds(period))),
            _ => params,
        }
    }
}
