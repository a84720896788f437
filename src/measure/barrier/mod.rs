//! `measure barrier`: what a debugger does to a grid barrier.

pub(super) mod condition;
pub(super) mod disturb;
pub(super) mod grids;
mod observe;
pub(super) mod trial;

use std::time::Duration;

pub(crate) use self::condition::{At, Held, How};
use self::condition::{Condition, Hold};
use self::disturb::Bench;
use self::grids::{Grids, KERNEL};
use self::trial::Point;
use super::clock::Clocks;
use super::rig::{Rig, Shape};
use super::sweep::{Readings, Samples, Sweep, Trials, distinct};
use super::{Method, Status, fit, or};
use crate::launch::Module;
use crate::model::measure::timeline::Timeline;
use crate::model::measure::{Barrier, Experiment, Measurement, metric};
use crate::rocm::platform::Options;
use crate::{Error, Result};

const WAVES: [u32; 4] = [16, 128, 1024, 3072];
const HOWS: [How; 5] = [
    How::Idle,
    How::Wave,
    How::Queue,
    How::Breakpoint,
    How::Periodic,
];
const ATS: [At; 3] = [At::Before, At::Inside, At::After];
const HELD: [Held; 3] = [Held::Waves(1), Held::Workgroup, Held::All];
const HOLD: Duration = Duration::from_millis(5);
/// The timelines are of the largest grid up to this size.
const DRAWN_WAVES: usize = 256;
/// The kernel needs fewer.
const MOST_VGPRS: u32 = 64;

/// What to sweep. An empty list stands for its default.
#[derive(Debug, Clone)]
pub(crate) struct Plan {
    pub(crate) waves: Vec<u32>,
    pub(crate) gpus: Vec<usize>,
    pub(crate) hows: Vec<How>,
    pub(crate) ats: Vec<At>,
    pub(crate) held: Vec<Held>,
    pub(crate) holds: Vec<Duration>,
    pub(crate) period: Duration,
    pub(crate) workgroup_waves: u32,
    /// A control: the check that nobody leaves early must then fail.
    pub(crate) skip_barrier: bool,
}

impl Default for Plan {
    fn default() -> Self {
        Self {
            waves: Vec::new(),
            gpus: Vec::new(),
            hows: Vec::new(),
            ats: Vec::new(),
            held: Vec::new(),
            holds: Vec::new(),
            period: Duration::from_millis(1),
            workgroup_waves: 4,
            skip_barrier: false,
        }
    }
}

/// The kernel with a grid barrier, and with a multi-grid one if the sweep has several GPUs.
struct Kernels {
    grid: Vec<Module>,
    multi_grid: Vec<Module>,
}

impl Kernels {
    fn of(&self, shape: Shape) -> &[Module] {
        if shape.gpus > 1 {
            &self.multi_grid
        } else {
            &self.grid
        }
    }
}

impl Plan {
    fn shapes(&self) -> Vec<Shape> {
        let on = |&gpus| {
            let waves = or(&self.waves, &WAVES).iter();
            waves.map(move |&waves| Shape::new(waves, self.workgroup_waves, gpus))
        };
        or(&self.gpus, &[1]).iter().flat_map(on).collect()
    }

    fn most_gpus(&self) -> usize {
        self.gpus.iter().copied().fold(1, usize::max)
    }

    /// `options`, with room for the whole sweep.
    pub(crate) fn sized(&self, options: Options) -> Options {
        let shapes = self.shapes().into_iter();
        let units = shapes.map(|shape| shape.compute_units(MOST_VGPRS, 0));
        options
            .gpus_needed(self.most_gpus())
            .cus_wanted(units.fold(0, usize::max))
    }

    /// The baseline comes first. Unless the plan names the waves to hold, they are `for_wave` and
    /// `for_queue`.
    pub(super) fn conditions(&self, for_wave: &[Held], for_queue: &[Held]) -> Vec<Condition> {
        let mut conditions = Vec::new();
        for &how in [How::None].iter().chain(or(&self.hows, &HOWS)) {
            let held = match how {
                How::Wave => or(&self.held, for_wave),
                How::Queue => or(&self.held, for_queue),
                _ => {
                    conditions.push(Condition { how, hold: None });
                    continue;
                }
            };
            for &at in or(&self.ats, &ATS) {
                for &held in held {
                    let holds = or(&self.holds, &[HOLD])
                        .iter()
                        .map(|&time| Some(Hold { held, at, time }));
                    conditions.extend(holds.map(|hold| Condition { how, hold }));
                }
            }
        }
        distinct(conditions)
    }

    fn compile(&self, rig: &Rig) -> Result<Kernels> {
        let compile = |scope| {
            let defines = [scope, self.skip_barrier.then_some("NO_SYNC")];
            rig.compile(
                self.workgroup_waves,
                &defines.into_iter().flatten().collect::<Vec<_>>(),
            )
        };
        if let Some(gpu) = rig
            .gpus
            .iter()
            .find(|gpu| rig.gpus.len() > 1 && !gpu.supports_multi_device())
        {
            return Err(Error::unsupported(format!(
                "GPU {} has no multi-device launch",
                gpu.index()
            )));
        }
        Ok(Kernels {
            grid: compile(None)?,
            multi_grid: match rig.gpus.len() {
                1 => Vec::new(),
                _ => compile(Some("MULTI_GRID"))?,
            },
        })
    }

    fn points(&self, kernels: &Kernels, notes: &mut Vec<String>) -> Result<Vec<Point>> {
        let mut shapes = self.shapes();
        for shape in &mut shapes {
            let capacity = shape.capacity(kernels.of(*shape), KERNEL, 0)?;
            let what = format!("in workgroups of {}", shape.workgroup_waves);
            shape.waves = fit(shape.waves, capacity, !self.waves.is_empty(), &what, notes)?;
        }
        let (conditions, mut points) = (self.conditions(&HELD, &[Held::All]), Vec::new());
        for shape in distinct(shapes) {
            let (grids, waves) = (Grids::new(kernels.of(shape), shape)?, shape.all_waves());
            for &condition in &conditions {
                match condition.hold {
                    Some(Hold { held, .. }) if held.count(shape) > waves => {
                        notes.push(format!(
                            "{held} waves cannot be held where {waves} are resident"
                        ));
                    }
                    Some(Hold { at: At::Inside, .. }) if shape.waves == 1 => {
                        notes.push("a grid's only wave never waits inside the barrier".into());
                    }
                    _ => points.push(Point {
                        params: condition.params(shape, self.period),
                        grids: grids.clone(),
                        condition,
                        repeats: 0,
                    }),
                }
            }
        }
        if conditions.len() > 1 && points.iter().all(|point| point.condition.how == How::None) {
            return Err(Error::input(format!(
                "nothing is left to measure: {}",
                notes.join("; ")
            )));
        }
        Ok(points)
    }
}

impl Trials for (Bench<'_>, Vec<Point>) {
    fn count(&self) -> usize {
        self.1.len()
    }

    /// Attaching is slow, so a round does it or undoes it once: next to the idle trials, which are
    /// the ones that must be closest to their baseline.
    fn arrange(&self, round: u32, order: &mut [usize]) {
        order.sort_by_key(|&trial| match self.1[trial].condition.how {
            How::None => 0,
            How::Idle => 1,
            _ => 2,
        });
        if round % 2 == 1 {
            order.reverse();
        }
    }

    fn run(&mut self, trial: usize, _: &mut fastrand::Rng) -> Result<Readings> {
        self.0.run(&self.1[trial])
    }
}

fn calibrate(bench: &mut Bench<'_>, points: &mut [Point]) -> Result<()> {
    for points in points.chunk_by_mut(|a, b| a.grids.shape == b.grids.shape) {
        let repeats = bench.calibrate(&points[0].grids)?;
        points.iter_mut().for_each(|point| point.repeats = repeats);
    }
    Ok(())
}

/// A timeline for each place at which waves are held, and one of the suspended queue.
fn draw(bench: &mut Bench<'_>, points: &[Point]) -> Result<Vec<Timeline>> {
    let kinds = ATS
        .map(|at| (How::Wave, Some(at)))
        .into_iter()
        .chain([(How::Queue, None)]);
    let best = |(how, at): (How, Option<At>)| {
        let holds = points
            .iter()
            .filter_map(|point| Some((point, point.condition.hold?)));
        holds
            .filter(|(point, hold)| point.condition.how == how && at.is_none_or(|at| at == hold.at))
            .min_by_key(|(point, hold)| {
                let waves = point.grids.shape.all_waves();
                let size = (waves > DRAWN_WAVES, waves.abs_diff(DRAWN_WAVES));
                (
                    size,
                    std::cmp::Reverse(hold.time),
                    hold.held != Held::Workgroup,
                    hold.at != At::Inside,
                )
            })
    };
    kinds
        .filter_map(best)
        .map(|(point, hold)| bench.draw(point, hold))
        .collect()
}

fn subtract_baselines(samples: &mut Samples, points: &[Point]) {
    for points in points.chunk_by(|a, b| a.grids.shape == b.grids.shape) {
        let baseline = &points[0].params;
        for Point { params, .. } in &points[1..] {
            let totals = [(metric::NET_DELAY, params), (metric::TOTAL, baseline)];
            samples.pair(totals, metric::NET_DELAY, |a, b| a - b);
            let passes = [(metric::PASS, params), (metric::PASS, baseline)];
            samples.pair(passes, metric::VS_NONE, |a, b| a / b);
        }
    }
}

/// Runs the sweep in this process, which the [sized](Plan::sized) options have prepared.
pub(crate) fn run(
    plan: &Plan,
    method: &Method,
    report: &mut dyn FnMut(Status),
) -> Result<Measurement> {
    let mut sweep = Sweep::begin(method);
    let rig = Rig::open(plan.most_gpus())?.for_barriers()?;
    let kernels = plan.compile(&rig)?;
    let mut notes = Vec::new();
    let mut points = plan.points(&kernels, &mut notes)?;
    let code = kernels.grid[0].code();
    let mechanism = code.syncs_grid(code.find_kernel(KERNEL)?);
    let primer = Grids::new(&kernels.grid, Shape::new(1, 1, 1))?;
    let probe = disturb::attach(&primer)?;
    let (environment, machine) = (rig.environment(&probe)?, rig.machine());
    notes.extend(crate::agent::dbgapi::library::caveat(
        probe.dbgapi_version(),
    ));
    let mut bench = Bench {
        clocks: Clocks::new(&kernels.grid)?,
        rig,
        method,
        period: plan.period,
        probe: Some(probe),
        primer,
        stale_waves: false,
        launches: 0,
        launches_out_of_order: 0,
    };

    let (mut halted_arrival, mut observations) = (None, Vec::new());
    if let Some(arrival) =
        sweep.attempt(|| observe::halted_arrival(&mut bench, &kernels.grid, mechanism))
    {
        observations = observe::of_arrival(arrival.as_ref(), mechanism);
        halted_arrival = arrival;
    }
    for test in [observe::workgroup_barrier, observe::clock_through_suspend] {
        observations.extend(sweep.attempt(|| test(&mut bench, &kernels.grid)));
    }
    let timelines = sweep.attempt(|| draw(&mut bench, &points));
    sweep.attempt(|| calibrate(&mut bench, &mut points));
    let mut trials = (bench, points);
    let mut samples = sweep.run(&mut trials, report);
    let (mut bench, points) = trials;
    sweep.attempt(|| bench.detach());

    subtract_baselines(&mut samples, &points);
    let clocks = bench.clocks.describe();
    observations.extend(observe::of_clocks(&bench, &clocks));
    Ok(Measurement {
        series: samples.into_series(environment.gpu.kind),
        environment,
        experiment: Experiment::Barrier,
        subject: None,
        machine,
        method: sweep.describe(),
        clocks,
        barrier: Some(Barrier {
            mechanism,
            launches_verified: bench.launches,
            halted_arrival,
        }),
        observations,
        notes: distinct(notes),
        failure: sweep.failure,
        timelines: timelines.unwrap_or_default(),
    })
}
