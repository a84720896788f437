//! The times and the timelines that come from a stamped barrier.

use super::points::Point;
use crate::agent::experiment::stamps::Stamp;
use crate::measure::barrier::At;
use crate::measure::barrier::trial::title;
use crate::measure::calls::{span, track};
use crate::measure::rig::Shape;
use crate::model::measure::metric::{self, Metric};
use crate::model::measure::timeline::{Activity, Timeline, TrackKind};

pub(super) const MOST_TIMELINES: usize = 8;
/// A timeline has the first waves, up to this many.
const MOST_TRACKS: usize = 1024;

pub(super) struct Stamping {
    line: u64,
    tick_ns: f64,
    shape: Shape,
}

impl Stamping {
    pub(super) fn new(
        line: u32,
        clock_hz: u64,
        shape: Shape,
        notes: &mut Vec<String>,
    ) -> Option<Self> {
        if clock_hz == 0 {
            notes.push(
                "the stamps are not used, as the runtime gives no rate for their clock".into(),
            );
        }
        (clock_hz > 0).then(|| Self {
            line: line.into(),
            tick_ns: 1e9 / clock_hz as f64,
            shape,
        })
    }

    /// Those of the chosen barrier.
    pub(super) fn own(&self, mut stamps: Vec<Stamp>, notes: &mut Vec<String>) -> Vec<Stamp> {
        stamps.retain(|stamp| stamp.line == self.line);
        if stamps.len() < self.shape.all_waves() {
            notes.push(format!(
                "{} of {} waves have a stamp of this barrier: only a grid's first 16384 get one, \
                 at the first WAVEPROBE_BARRIER of their code object that they pass",
                stamps.len(),
                self.shape.all_waves()
            ));
        }
        stamps
    }

    pub(super) fn readings(&self, stamps: &[Stamp]) -> Vec<(Metric, f64)> {
        type Field = fn(&Stamp) -> u64;
        let (reached, arrival, release): (Field, Field, Field) =
            (|it| it.reached, |it| it.arrival, |it| it.release);
        let spans = [
            (metric::BARRIER_TIME, reached, release),
            (metric::COMPLETION, arrival, release),
            (metric::ARRIVAL_SKEW, arrival, arrival),
            (metric::RELEASE_SKEW, release, release),
        ];
        let reading = |(metric, first, last): (Metric, Field, Field)| {
            let (from, to) = (
                stamps.iter().map(first).min()?,
                stamps.iter().map(last).max()?,
            );
            Some((
                metric,
                (to.saturating_sub(from) as f64 * self.tick_ns).round(),
            ))
        };
        spans.into_iter().filter_map(reading).collect()
    }

    /// A track for each wave, of a point that has a hold.
    #[allow(clippy::cast_possible_truncation, reason = "the cast saturates")]
    pub(super) fn timeline(&self, point: &Point, stamps: &[Stamp]) -> Option<Timeline> {
        let (how, hold) = point.hold?;
        let origin = stamps.iter().map(|it| it.reached).min()?;
        let ns = |ticks: u64| (ticks.saturating_sub(origin) as f64 * self.tick_ns) as u64;
        // A wave is stopped only at the site that has the breakpoint.
        let (before, after) = match hold.at {
            At::After => (Activity::Running, Activity::Stopped),
            At::Before | At::Inside => (Activity::Stopped, Activity::Running),
        };
        let size = self.shape.workgroup_waves as usize;
        let wave = |it: &Stamp| {
            let spans = vec![
                span(Activity::Running, 0, ns(it.reached)),
                span(before, ns(it.reached), ns(it.arrival)),
                span(Activity::InBarrier, ns(it.arrival), ns(it.release)),
                span(after, ns(it.release), ns(it.left)),
            ];
            let name = format!("workgroup {} wave {}", it.wave / size, it.wave % size);
            track(TrackKind::Workgroup, name, spans)
        };
        Some(Timeline {
            title: title(how, hold, self.shape.all_waves()),
            params: point.params.clone(),
            clock_error_ns: 0,
            tracks: stamps.iter().take(MOST_TRACKS).map(wave).collect(),
        })
    }
}
