//! The samples and the timeline of one point.

use std::sync::Arc;

use super::condition::{At, Condition, Held, Hold, How};
use super::disturb::{Bench, Run};
use super::grids::{Grids, Record};
use crate::Result;
use crate::measure::calls::{Calls, span, track, workgroup_name};
use crate::measure::sweep::{Readings, between, nanoseconds};
use crate::model::measure::Params;
use crate::model::measure::metric::{self, Metric, Transfer};
use crate::model::measure::timeline::{Activity, Timeline, TrackKind};
use crate::report::units;
use crate::rocm::tap::Ioctl;

/// The fewest passes after the first in a loop, and all that a breakpoint's loop has.
const REPEATS: u32 = 2;
/// Keeps the count of arrivals within 32 bits.
const MOST_REPEATS: u32 = 50_000;
/// An undisturbed loop lasts this many periods of the periodic suspension.
const PERIODS: f64 = 8.0;

/// How many hits share a suspend depends on how fast the GPU delivers them.
pub(in crate::measure) const SUSPENDS: Metric = Metric {
    carries_over: Transfer::Partly,
    ..metric::SUSPENDS
};

pub(super) struct Point {
    pub(super) params: Params,
    pub(super) grids: Arc<Grids>,
    pub(super) condition: Condition,
    /// The passes after the first, in a loop.
    pub(super) repeats: u32,
}

impl Run {
    fn pass_ns(&self, repeats: u32) -> f64 {
        between(self.last(|it| it.first_release), self.last(|it| it.release)) / f64::from(repeats)
    }

    fn spans(&self) -> [(Metric, f64); 3] {
        let (arrival, release) = (self.first(|it| it.arrival), self.last(|it| it.release));
        [
            (metric::COMPLETION, between(arrival, release)),
            (
                metric::ARRIVAL_SKEW,
                between(arrival, self.last(|it| it.arrival)),
            ),
            (
                metric::RELEASE_SKEW,
                between(self.first(|it| it.release), release),
            ),
        ]
    }
}

impl Bench<'_> {
    /// The length of a loop that spans several periods on this GPU.
    #[allow(clippy::cast_possible_truncation, reason = "the cast saturates")]
    pub(super) fn calibrate(&mut self, grids: &Arc<Grids>) -> Result<u32> {
        let undisturbed = Condition {
            how: How::None,
            hold: None,
        };
        let pass_ns = self.launch(grids, undisturbed, REPEATS)?.pass_ns(REPEATS);
        let repeats = (PERIODS * nanoseconds(self.period) as f64 / pass_ns) as u32;
        Ok(repeats.clamp(REPEATS, MOST_REPEATS))
    }

    /// `net_delay` still includes the baseline here.
    pub(super) fn run(&mut self, point: &Point) -> Result<Readings> {
        let Point {
            params,
            grids,
            condition,
            ..
        } = point;
        let mut readings = Readings::default();
        if condition.how != How::Periodic {
            let run = self.launch(grids, *condition, 0)?;
            let (entry, release) = (run.first(|it| it.entry), run.last(|it| it.release));
            let total = between(entry, release);
            readings.add(params, run.spans());
            readings.add(
                params,
                [(metric::TOTAL, total), (SUSPENDS, run.suspends as f64)],
            );
            let mut overlap = 0.0;
            if let Some((pause, hold)) = run.pause.zip(condition.hold) {
                let going_again = match hold.at {
                    At::After => run.last(|it| it.exit),
                    At::Before | At::Inside => release,
                };
                overlap = between(pause.start_ns, pause.end_ns.min(release)).max(0.0);
                readings.add(
                    params,
                    [
                        (
                            metric::RESUME_TO_RELEASE,
                            between(pause.end_ns, going_again),
                        ),
                        (metric::HOLD, between(pause.start_ns, pause.end_ns)),
                        (metric::WAVES_HELD, pause.waves as f64),
                        (metric::RELEASED_IN_HOLD, pause.released as f64),
                    ],
                );
            }
            if condition.how != How::None {
                readings.add(params, [(metric::NET_DELAY, total - overlap)]);
            }
        }
        if condition.hold.is_none() {
            let repeats = match condition.how {
                How::Breakpoint => REPEATS,
                _ => point.repeats,
            };
            let run = self.launch(grids, *condition, repeats)?;
            if condition.how == How::Periodic {
                readings.add(params, run.spans());
            }
            let suspends = run.suspends as f64 / f64::from(repeats + 1);
            readings.add(
                params,
                [
                    (metric::PASS, run.pass_ns(repeats)),
                    (metric::SUSPENDS_PER_PASS, suspends),
                ],
            );
        }
        Ok(readings)
    }

    /// Runs a point with a hold once more, timing every call.
    pub(super) fn draw(&mut self, point: &Point, hold: Hold) -> Result<Timeline> {
        let (how, shape) = (point.condition.how, point.grids.shape);
        // A warm-up, whose waves are forgotten before the timeline begins.
        self.launch(&point.grids, point.condition, 0)?;
        self.forget_waves()?;
        let (run, calls) = Calls::during(self.rig.tap, shape.all_waves(), || {
            self.launch(&point.grids, point.condition, 0)
        });
        let run = run?;
        let (start_ns, end_ns) = run.pause.map_or((0, 0), |it| (it.start_ns, it.end_ns));
        let mut resumes = calls
            .ioctls()
            .iter()
            .filter(|it| it.is(Ioctl::RESUME_QUEUES));
        let stopped_ns = resumes
            .clone()
            .rfind(|it| it.end_ns <= start_ns)
            .map_or(start_ns, |it| it.start_ns);
        let resumed_ns = resumes
            .find(|it| it.start_ns >= end_ns)
            .map_or(end_ns, |it| it.end_ns);

        let size = shape.workgroup_waves as usize;
        let workgroup = |(index, waves): (usize, &[Record])| {
            let last = |stamp: fn(&Record) -> u64| waves.iter().map(stamp).max().unwrap_or(0);
            let entry = waves.iter().map(|it| it.entry).min().unwrap_or(0);
            let (arrival, release) = (last(|it| it.arrival), last(|it| it.release));
            let held = how == How::Wave && index * size < hold.held.count(shape);
            let doing = |at| match held && hold.at == at {
                true => Activity::Stopped,
                false => Activity::Running,
            };
            let (from, to) = match doing(At::Inside) {
                Activity::Stopped => (
                    stopped_ns.max(arrival).min(release),
                    resumed_ns.max(arrival).min(release),
                ),
                _ => (release, release),
            };
            let spans = vec![
                span(doing(At::Before), entry, arrival),
                span(Activity::InBarrier, arrival, from),
                span(Activity::Stopped, from, to),
                span(Activity::InBarrier, to, release),
                span(doing(At::After), release, last(|it| it.exit)),
            ];
            let each = shape.workgroups() as usize;
            let gpu = (shape.gpus > 1).then(|| self.rig.gpus[index / each].index());
            track(
                TrackKind::Workgroup,
                workgroup_name(gpu, index % each),
                spans,
            )
        };
        let workgroups = run
            .records
            .chunks(size)
            .enumerate()
            .map(workgroup)
            .collect();
        let heading = (title(how, hold, shape.all_waves()), point.params.clone());
        Ok(calls.timeline(
            heading,
            run.clock_error_ns,
            span(Activity::Hold, start_ns, end_ns),
            workgroups,
        ))
    }
}

pub(in crate::measure) fn title(how: How, hold: Hold, waves: usize) -> String {
    let who = match (how, hold.held) {
        (How::Queue, _) => "The queue suspended".into(),
        (_, Held::Waves(count)) => format!("{} held", units::count(count, "wave")),
        (_, Held::Workgroup) => "One workgroup held".into(),
        (_, Held::Percent(percent)) => format!("{percent}% of the waves held"),
        (_, Held::All) => "All waves held".into(),
    };
    let (at, waves) = (
        super::condition::name(&hold.at),
        units::count(waves, "wave"),
    );
    let time = units::time(nanoseconds(hold.time) as f64);
    format!("{who} for {time} {at} a barrier of {waves}")
}
