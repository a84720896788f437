//! `waveprobe run`: launch one kernel under the probe.

mod args;
mod seeds;
mod subject;

use std::io::Write;
use std::process::ExitCode;
use std::time::Duration;

pub(super) use args::Args;

use self::subject::{Kind, Subject};
use super::{Global, print_error};
use crate::Probe;
use crate::launch::Gpu;
use crate::model::barrier::Barrier;
use crate::model::dispatch::Coordinates;
use crate::model::outcome::{Outcome, VerdictKind};
use crate::observe::{Observer, Plan, Requests, Scribe, Sight};
use crate::report::outcome::Text;
use crate::rocm::platform::Platform;
use crate::rocm::tap::Tap;
use crate::{Error, Result, scenario};

/// A built-in kernel with no breakpoint takes a moment. One that takes this long has hung.
const UNDISTURBED_DEADLINE: Duration = Duration::from_secs(120);

pub(super) fn run(args: Args, global: &Global) -> Result<ExitCode> {
    if args.list {
        return list(global);
    }
    let kind = Kind::of(&args)?;
    args.plan.check()?;
    let options = global.options().gpus_needed(kind.gpus());
    let platform = match args.seeds {
        Some(_) if seeds::is_hunted() => Platform::current()?,
        Some(count) => return seeds::hunt(count, &options, global),
        None => options.enter()?,
    };
    if let Some(path) = &args.plan.trace {
        crate::dbgapi::trace::start(path)?;
    }
    let (outcome, ended, saved) = probe(&args, kind, platform, global)?;
    global.print(Text {
        outcome: &outcome,
        all: args.plan.all,
    });
    let written = saved.and(global.write_json(&outcome));
    let kind = outcome.verdict.kind;
    let status = args.plan.status(kind, ended);
    let status = status.unwrap_or((kind != VerdictKind::Completed).into());
    if !ended {
        // The runtime's exit handlers would wait for the kernel.
        if let Err(error) = &written {
            print_error(error);
        }
        let _ = std::io::stdout().flush();
        signal_hook::low_level::exit(if written.is_err() { 3 } else { status.into() });
    }
    written.map(|()| status.into())
}

fn list(global: &Global) -> Result<ExitCode> {
    let all = scenario::all();
    let width = all
        .iter()
        .map(|scenario| scenario.name.len())
        .max()
        .unwrap_or(0);
    for scenario in all {
        global.print(format_args!(
            "{:width$}  {}",
            scenario.name, scenario.summary
        ));
    }
    let entry = |scenario: &scenario::Scenario| serde_json::json!({ "name": scenario.name, "summary": scenario.summary, "gpus": scenario.gpus });
    global.write_json(
        &serde_json::json!({ "scenarios": all.iter().map(entry).collect::<Vec<_>>() }),
    )?;
    Ok(ExitCode::SUCCESS)
}

/// The result, whether the kernel has ended, and whether the capture could be saved.
fn probe(
    args: &Args,
    kind: Kind,
    platform: &Platform,
    global: &Global,
) -> Result<(Outcome, bool, Result<()>)> {
    let gpu = Gpu::open(platform.device())?;
    let subject = Subject::prepare(args, kind, &gpu, platform)?;
    let khz = subject.clock_rates()?;
    let mut probe = Probe::attach()?;
    let mut plan = args.plan.clone();
    plan.is_own_launch = true;
    if !args.no_hold_workgroup && !plan.attach_only && plan.steps().is_none() {
        plan.hold_workgroup = plan.hold_workgroup.or(subject.default_held());
    }
    check_held(&plan, &subject)?;
    let breakpoints = plan.breakpoints(true);

    let mut barrier = Barrier {
        mechanism: subject.mechanism(),
        ..Barrier::default()
    };
    plan.arm(&probe.agent, gpu.index(), breakpoints)?;
    let named = subject.named_buffers()?;
    let watched = plan
        .watch
        .iter()
        .map(|target| target.set(&probe.agent, &named));
    let widened = watched.collect::<Result<Vec<_>>>()?;
    let imprecise = plan.set_precision(&probe.agent)?;
    let version = probe.dbgapi_version().to_string();
    let environment = platform.environment(gpu.arch(), Gpu::count()?, &version);
    let mut scribe = Scribe::new(&plan, environment.clone(), global.out());
    scribe.buffers = &named;
    let _requests = (!plan.no_sigquit)
        .then(|| Requests::listen(&probe.agent, None))
        .transpose()?;
    let tap = Tap::find();
    let before = tap.map(Tap::counters);
    let running = subject.start()?;
    let sight = Sight::Look {
        gpus: subject.launches().len(),
    };
    let observer = Observer::new(&mut probe.agent, &plan, gpu.index(), sight);
    let mut seen = observer
        .reading_in_barrier(subject.pinned())
        .reporting_to(&mut scribe, plan.stops(global.json.is_some()))
        .follow(running.done())?;
    let driver = tap
        .zip(before)
        .map(|(tap, before)| crate::observe::driver_of(tap.counters().since(&before)));

    seen.warn_of(scribe.last_look(&probe.agent)?.into_iter().chain(imprecise));

    seen.warn_of(widened.into_iter().flatten());

    let mut ended = seen.failure.is_none();
    let (mut verdict, buffers) = match seen.failure.take() {
        Some(verdict) => (verdict, Vec::new()),
        None => {
            running.wait(Duration::ZERO)?;
            (subject.verify()?, subject.buffers()?)
        }
    };
    if let Some(job) = subject.timed_job().filter(|_| ended) {
        // Looking into the barrier takes time of its own, so time a launch that only stops and holds.
        if let (Some(held), Some(_)) = (plan.hold_workgroup, &seen.view) {
            let held = scenario::Workgroup {
                gpu: gpu.index(),
                id: held,
            };
            let others = job.workgroups().count() - 1;
            let arrived = || {
                job.arrived()
                    .iter()
                    .filter(|&&workgroup| workgroup != held)
                    .count()
                    >= others
            };
            plan.arm(&probe.agent, gpu.index(), Vec::new())?;
            let running = job.start()?;
            let observer =
                Observer::new(&mut probe.agent, &plan, gpu.index(), Sight::Blind(&arrived));
            if let Some(failure) = observer.follow(running.done())?.failure {
                (verdict, ended) = (failure, false);
            }
        }
    }
    if let Some(job) = subject.timed_job().filter(|_| ended) {
        barrier.completion_ns = job.completion_ns(&khz);
        // Last, so that a launch that hangs has been diagnosed by then.
        probe.link().batch(|engine| engine.disarm())?;
        job.start()?.wait(UNDISTURBED_DEADLINE)?;
        barrier.undisturbed_ns = job.completion_ns(&khz);
    }

    if ended {
        probe.detach()?;
    } else {
        // Once detached, the next wave to fault would have the runtime abort the process.
        std::mem::forget(probe);
    }
    let mut outcome = seen.outcome(environment, verdict);
    barrier.workgroups = std::mem::take(&mut outcome.barrier.workgroups);
    barrier.workgroups_omitted = outcome.barrier.workgroups_omitted;
    (outcome.barrier, outcome.buffers, outcome.driver) = (barrier, buffers, driver);
    subject.add_unseen(&mut outcome.dispatches);
    outcome.warnings.extend(subject.warnings(&plan));
    let saved = scribe.finish(&mut outcome);
    Ok((outcome, ended, saved))
}

fn check_held(plan: &Plan, subject: &Subject) -> Result<()> {
    let grid = subject.launches()[0].grid;
    match plan.hold_workgroup {
        Some(id) if grid.flatten(id).is_none() => Err(Error::input(format!(
            "cannot hold workgroup {}: the grid's last is {}",
            Coordinates(id),
            Coordinates(grid.0.map(|extent| extent - 1)),
        ))),
        _ => Ok(()),
    }
}
