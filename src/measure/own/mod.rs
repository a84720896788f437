//! Both experiments on a kernel of the user's own, which is timed by its dispatch's timestamps.
//!
//! Only a breakpoint can find the moment at which such a kernel reaches its barrier, and a
//! breakpoint takes time. So every disturbance that needs one has a *control*, which catches the
//! same waves and lets them go at once. The disturbance is set against its control, and the control
//! against the launch with no debugger.

mod file;
mod points;
mod program;
mod stamps;

use std::sync::Arc;
use std::time::Duration;

pub(crate) use self::file::File;
use self::points::{Point, Role};
pub(crate) use self::program::Program;
use super::barrier::trial::SUSPENDS;
use super::rig::{self, Shape};
use super::sweep::{Readings, Samples, Sweep, Trials, distinct};
use super::{Method, Status, barrier, stats, suspend};
use crate::agent::experiment::stamps::Stamp;
use crate::agent::experiment::{Action, Choice, GpuFacts, Order, Report};
use crate::code::{CodeObject, Passage};
use crate::model::environment::Environment;
use crate::model::measure::timeline::Timeline;
use crate::model::measure::{self, ChosenBarrier, Experiment, Measurement, Output, metric};
use crate::report::units;
use crate::{Error, Result};

/// A wave that is waited for gets this long, and four times the kernel's undisturbed time.
const LEAST_PATIENCE: Duration = Duration::from_secs(2);
/// How often a cycle is tried before the kernel counts as too short for one.
const CYCLE_ATTEMPTS: usize = 4;

/// What to sweep.
pub(crate) enum Plan {
    Suspend(suspend::Plan),
    /// With the name of the barrier, if the user has chosen one.
    Barrier(barrier::Plan, Option<String>),
}

/// One dispatch that has ended.
pub(crate) struct Launched {
    duration_ns: u64,
    report: Report,
    /// Each part of the output, with its length and checksum.
    output: Vec<(String, (usize, u32))>,
    stamps: Vec<Stamp>,
}

fn digest(bytes: &[u8]) -> (usize, u32) {
    (bytes.len(), crc32fast::hash(bytes))
}

/// Whoever launches the kernel: waveprobe, or the user's program.
pub(crate) trait Launcher {
    /// The kernel's code and symbol.
    fn kernel(&self) -> (Arc<CodeObject>, String);

    /// The file or the command that the result names.
    fn origin(&self) -> (Option<String>, Option<Vec<String>>);

    /// Launches from the same start as every time. `None` if that was interrupted.
    fn launch(&mut self, order: &Order, method: &Method) -> Result<Option<Launched>>;

    /// Known after a launch with a debugger. The clock's rate is needed only if `is_stamped`.
    fn platform(&mut self, is_stamped: bool) -> Result<(Environment, GpuFacts)>;

    fn finish(&mut self) -> Result<()> {
        Ok(())
    }
}

struct Bench<'a> {
    launcher: &'a mut dyn Launcher,
    method: &'a Method,
    kernel: String,
    name: String,
    patience: Duration,
    /// The first output with no debugger.
    reference: Option<Vec<(String, (usize, u32))>>,
    output: Output,
    points: Vec<Point>,
    /// How to read the stamps, if the barrier has any.
    stamping: Option<stamps::Stamping>,
    timelines: Vec<Option<Timeline>>,
    notes: Vec<String>,
}

impl Bench<'_> {
    /// Launches once, and checks the output. `what` names the disturbance.
    fn launch(
        &mut self,
        action: Action,
        locations: &[String],
        delay: Duration,
        what: &str,
    ) -> Result<Option<Launched>> {
        let order = Order {
            kernel: self.kernel.clone(),
            action,
            locations: locations.into(),
            injected_delay: delay,
            patience: self.patience,
        };
        let Some(launched) = self.launcher.launch(&order, self.method)? else {
            return Ok(None);
        };
        let is_disturbed = action != Action::Nothing;
        if !is_disturbed {
            self.reference
                .get_or_insert_with(|| launched.output.clone());
        }
        if let Some(reference) = &self.reference {
            let mut parts = reference.iter().zip(&launched.output);
            let differing = parts.find(|(first, now)| first != now);
            self.output.launches += u64::from(is_disturbed);
            if let Some(((part, _), _)) = differing {
                self.output.repeatable &= is_disturbed;
                self.output.differing += u64::from(is_disturbed);
                let first = &mut self.output.first_difference;
                first.get_or_insert_with(|| format!("{part}, {what}"));
            }
        }
        Ok(Some(launched))
    }

    /// [`launch`](Self::launch), before the sweep has anything to show.
    fn prepare(&mut self, action: Action, locations: &[String]) -> Result<Launched> {
        let what = match action {
            Action::Nothing => "with no debugger",
            _ => "with a breakpoint",
        };
        let launched = self.launch(action, locations, Duration::ZERO, what)?;
        launched.ok_or_else(|| Error::failed("interrupted before the first sample"))
    }

    fn too_short(&self, duration_ns: f64) -> String {
        let time = units::time(duration_ns);
        format!("{} is too short to catch: it runs for {time}", self.name)
    }

    /// A launch in which the disturbance came about.
    fn sample(&mut self, point: &Point) -> Result<Option<Launched>> {
        let delay = match point.role {
            Role::Control => Duration::ZERO,
            _ => self.method.injected_delay,
        };
        for _ in 0..CYCLE_ATTEMPTS {
            let Some(launched) = self.launch(point.action, &point.locations, delay, &point.what)?
            else {
                return Ok(None);
            };
            let Report { waves, time_ns, .. } = launched.report;
            match point.action {
                Action::Cycle(Some(_)) if waves == 0 => continue,
                Action::Hold { .. } if waves == 0 => {
                    return Err(Error::failed(format!(
                        "no wave could be caught {}",
                        point.what
                    )));
                }
                // Half of it allows for any error in the clocks' rates.
                Action::Hold { .. } if launched.duration_ns < time_ns / 2 => {
                    return Err(Error::failed(format!(
                        "the waves that were held are not of the first dispatch of {}, which is the one that is timed",
                        self.name
                    )));
                }
                _ => return Ok(Some(launched)),
            }
        }
        let undisturbed = self.prepare(Action::Nothing, &[])?.duration_ns;
        Err(Error::input(format!(
            "{}, and its waves had ended before a cycle could stop them. Give it more work, or \
             use `measure barrier`, which catches any kernel at its barrier",
            self.too_short(undisturbed as f64)
        )))
    }
}

impl Trials for Bench<'_> {
    fn count(&self) -> usize {
        self.points.len()
    }

    /// Attaching is slow, so the launch with no debugger comes first or last.
    fn arrange(&self, round: u32, order: &mut [usize]) {
        order.sort_by_key(|&trial| match self.points[trial].action {
            Action::Nothing => 0,
            Action::Idle => 1,
            _ => 2,
        });
        if round % 2 == 1 {
            order.reverse();
        }
    }

    fn run(&mut self, trial: usize, _: &mut fastrand::Rng) -> Result<Readings> {
        let (point, mut readings) = (self.points[trial].clone(), Readings::default());
        let Some(launched) = self.sample(&point)? else {
            return Ok(readings);
        };
        let Report {
            waves,
            time_ns,
            suspends,
            ..
        } = launched.report;
        let [waves, time, suspends] = [waves as f64, time_ns as f64, suspends as f64];
        let mut values = vec![(metric::KERNEL_TIME, launched.duration_ns as f64)];
        match point.action {
            Action::Hold { .. } => {
                values.extend([(metric::HOLD, time), (metric::WAVES_HELD, waves)])
            }
            Action::Cycle(_) => values.extend([(metric::CYCLE, time), (metric::WAVES_SEEN, waves)]),
            _ => {}
        }
        values.push(match point.action {
            Action::Cycle(_) => (metric::SUSPENDS, suspends),
            _ => (SUSPENDS, suspends),
        });
        if let Some(stamping) = &self.stamping {
            let stamps = stamping.own(launched.stamps, &mut self.notes);
            values.extend(stamping.readings(&stamps));
            self.timelines[trial] = stamping.timeline(&point, &stamps);
        }
        readings.add(&point.params, values);
        Ok(readings)
    }
}

/// Sets each disturbance against its control, and drops the controls' own series.
fn derive(samples: &mut Samples, points: &[Point]) {
    let minus = |a: &[f64], b: &[f64]| Vec::from_iter(a.iter().zip(b).map(|(a, b)| a - b));
    let baseline = &points[0].params;
    for point in points {
        let Role::Disturbance { control } = point.role else {
            continue;
        };
        let (own, against) = (&point.params, &points[control.unwrap_or(0)].params);
        let change = |metric, from, to| minus(samples.get(metric, to), samples.get(metric, from));
        let delay = change(metric::KERNEL_TIME, against, own);
        let cost = control.map(|_| change(metric::KERNEL_TIME, baseline, against));
        let derived = [
            (
                metric::BARRIER_DELAY,
                change(metric::BARRIER_TIME, against, own),
            ),
            (metric::BREAKPOINT_COST, cost.unwrap_or_default()),
            (
                metric::NET_DELAY,
                match point.action {
                    Action::Hold { .. } => minus(&delay, samples.get(metric::HOLD, own)),
                    _ => delay.clone(),
                },
            ),
            (metric::DELAY, delay),
        ];
        for (metric, values) in derived {
            samples.set(metric, own, values);
        }
    }
    for point in points.iter().filter(|it| it.role == Role::Control) {
        for &metric in metric::ALL {
            samples.set(metric, &point.params, Vec::new());
        }
    }
}

fn locations(code: &CodeObject, addresses: &[u64]) -> Result<Vec<String>> {
    let located = addresses.iter().map(|&address| code.location_of(address));
    let located: Option<_> = located.collect();
    located.ok_or_else(|| {
        Error::input("the barrier is in a function that has no symbol; do not strip the code")
    })
}

/// The grid in waves. Workgroups at its edge may have fewer.
fn shape([grid, block]: [[u32; 3]; 2], lanes: u32) -> Shape {
    let workgroup_waves = block.iter().product::<u32>().div_ceil(lanes.max(1));
    Shape {
        waves: grid.into_iter().fold(workgroup_waves, u32::saturating_mul),
        workgroup_waves,
        gpus: 1,
    }
}

/// Runs the sweep.
pub(crate) fn run(
    launcher: &mut dyn Launcher,
    plan: &Plan,
    method: &Method,
    report: &mut dyn FnMut(Status),
) -> Result<Measurement> {
    let mut sweep = Sweep::begin(method);
    let (code, symbol) = launcher.kernel();
    let kernel = code.find_kernel(&symbol)?;
    let passage: Option<Passage> = match plan {
        Plan::Barrier(_, name) => Some(code.find_passage(kernel, name.as_deref())?),
        Plan::Suspend(_) => None,
    };
    let (before, after) = match &passage {
        Some(it) => (locations(&code, &it.before)?, locations(&code, &it.after)?),
        None => (vec![symbol.clone()], Vec::new()),
    };
    let mut bench = Bench {
        launcher,
        method,
        kernel: symbol,
        name: kernel.name.clone(),
        patience: LEAST_PATIENCE,
        reference: None,
        output: Output {
            repeatable: true,
            ..Output::default()
        },
        points: Vec::new(),
        stamping: None,
        timelines: Vec::new(),
        notes: Vec::new(),
    };

    // With a debugger first, so that a fault is reported and does not abort the process.
    let catch = Action::Hold {
        choice: Choice::Waves(1),
        inside: None,
        whole_queue: false,
        time: Duration::ZERO,
    };
    let caught = bench.prepare(catch, if before.is_empty() { &after } else { &before })?;
    let geometry = caught.report.geometry.ok_or_else(|| {
        let at = passage.as_ref().map_or("its start".into(), |it| {
            format!("the barrier at {}", it.label)
        });
        Error::input(format!(
            "no wave of the first dispatch of {} reached {at}",
            kernel.name
        ))
    })?;
    let undisturbed_ns = bench.prepare(Action::Nothing, &[])?.duration_ns;
    bench.patience += 4 * Duration::from_nanos(undisturbed_ns);
    let stamp = passage.as_ref().and_then(|it| it.stamp);
    let (environment, gpu) = bench.launcher.platform(stamp.is_some())?;
    let shape = shape(geometry, caught.report.lanes);
    bench.points = match (plan, &passage) {
        (Plan::Barrier(plan, _), Some(passage)) => points::of_barrier(
            plan,
            shape,
            passage.scope,
            [&before, &after],
            &mut bench.notes,
        )?,
        (Plan::Suspend(plan), _) => points::of_suspend(plan, shape, &before, &mut bench.notes)?,
        (Plan::Barrier(..), None) => unreachable!("a barrier's plan has a passage"),
    };
    bench.timelines = vec![None; bench.points.len()];
    bench.stamping =
        stamp.and_then(|line| stamps::Stamping::new(line, gpu.clock_hz, shape, &mut bench.notes));
    if let Some(cycle) = bench
        .points
        .iter()
        .find(|it| matches!(it.action, Action::Cycle(Some(_))))
    {
        bench.sample(&cycle.clone())?;
    }

    let mut samples = sweep.run(&mut bench, report);
    sweep.attempt(|| bench.launcher.finish());
    derive(&mut samples, &bench.points);
    suspend::add_ratios(&mut samples);
    for point in bench
        .points
        .iter()
        .filter(|it| matches!(it.action, Action::Periodic(_)))
    {
        let met = samples.get(SUSPENDS, &point.params);
        if !met.is_empty() && met.iter().all(|&count| count == 0.0) {
            let times = stats::sorted(samples.get(metric::KERNEL_TIME, &point.params));
            let why = bench.too_short(stats::percentile(&times, 50));
            bench.notes.push(format!(
                "`periodic` is left out, as no suspension met a wave. {why}"
            ));
            metric::ALL
                .iter()
                .for_each(|&it| samples.set(it, &point.params, Vec::new()));
        }
    }

    let (file, command) = bench.launcher.origin();
    let parts = bench.reference.into_iter().flatten();
    bench.output.compared = parts.map(|(name, _)| name).collect();
    Ok(Measurement {
        series: samples.into_series(environment.gpu.kind),
        environment,
        experiment: match plan {
            Plan::Suspend(_) => Experiment::Suspend,
            Plan::Barrier(..) => Experiment::Barrier,
        },
        barrier: passage.as_ref().map(|_| measure::Barrier {
            mechanism: code.syncs_grid(kernel),
            launches_verified: 0,
            halted_arrival: None,
        }),
        subject: Some(measure::Subject {
            kernel: bench.name,
            file,
            command,
            grid: geometry[0],
            block: geometry[1],
            barrier: passage.map(|it| ChosenBarrier {
                scope: it.scope,
                source: it.label,
                stamped: it.stamp.is_some(),
            }),
            output: bench.output,
        }),
        machine: rig::machine(gpu),
        method: sweep.describe(),
        clocks: Vec::new(),
        observations: Vec::new(),
        notes: distinct(bench.notes),
        failure: sweep.failure,
        timelines: bench
            .timelines
            .into_iter()
            .flatten()
            .take(stamps::MOST_TIMELINES)
            .collect(),
    })
}
