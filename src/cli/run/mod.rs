//! `waveprobe run`: launch one kernel under the probe.

mod args;
mod replay;
mod seeds;
mod subject;

use std::process::ExitCode;
use std::time::Duration;

pub(super) use args::{Args, LaunchOptions};

use self::subject::{Kind, Subject};
use super::script::Front;
use super::{Global, print_error};
use crate::Probe;
use crate::agent::end;
use crate::agent::plan::Plan;
use crate::agent::session::{self, Session, Setting};
use crate::launch::{Gpu, Launch, Stopwatch};
use crate::model::dispatch::Coordinates;
use crate::model::elements::Elements;
use crate::model::outcome::{Verdict, VerdictKind};
use crate::report::outcome::Text;
use crate::rocm::platform::Platform;
use crate::{Error, Result, scenario};

/// A built-in kernel with no breakpoint takes a moment. One that takes this long has hung.
const UNDISTURBED_DEADLINE: Duration = Duration::from_secs(120);

pub(super) fn run(args: Args, global: &Global) -> Result<ExitCode> {
    if args.list {
        return list(global);
    }
    let kind = Kind::of(&args)?;
    args.probe.plan.check()?;
    // This much happens twice, and a pipe can be read only once.
    if !args.script.is_stream() {
        args.script.read(global)?;
    } else if args.seeds.is_some() {
        return Err(Error::input("--seeds needs the script in a file"));
    }
    let mut options = global.options().gpus_needed(kind.gpus());
    if let Kind::Capture(capture) = &kind {
        options = replay::place(capture, options)?;
    }
    let platform = match args.seeds {
        Some(_) if seeds::is_hunted() => Platform::current()?,
        Some(count) => return seeds::hunt(count, &options, global),
        None => options.enter()?,
    };
    let script = args.script.read(global)?.map(|script| {
        let out = script.outlet(|| Ok(global.out()));
        out.map(|out| (script, out))
    });
    let script = script.transpose()?;
    let gpu = Gpu::open(platform.device())?;
    let subject = Subject::prepare(&args, kind, &gpu, platform)?;
    if let Some(path) = &args.probe.plan.trace {
        crate::dbgapi::trace::start(path)?;
    }
    let plan = plan(&args, &subject)?;
    let khz = subject.clock_rates()?;
    let mut session = start(&plan, &subject, args.script.is_given(), platform, global)?;
    if let [launch] = subject.launches() {
        session.note_launch(launch.launched()?);
    }
    let front = script.map(|(script, out)| Front::in_process(script, out, &mut session));
    let front = front.transpose()?;
    if let Some(status) = front.as_ref().and_then(Front::early_status) {
        return session.detach().map(|()| status.into());
    }

    let mut found = Found {
        keeps_buffers: plan.all || global.json.is_some(),
        ..Found::default()
    };
    let followed = follow(&mut session, &subject, &plan, &khz, &mut found);
    let ending = front.map(Front::finish).unwrap_or_default();
    let verdict = match &followed {
        Ok(verdict) => verdict.clone(),
        Err(_) if !session.has_stops() => return followed.map(|_| ExitCode::FAILURE),
        Err(error) => Verdict::new(VerdictKind::Unknown, error.to_string(), Vec::new()),
    };
    let mut outcome = session.outcome(verdict);
    outcome.barrier.mechanism = subject.mechanism();
    outcome.barrier.completion_ns = found.completion_ns;
    outcome.barrier.undisturbed_ns = found.undisturbed_ns;
    outcome.buffers = found.buffers;
    subject.add_unseen(&mut outcome.dispatches);
    subject.add_durations(&found.durations_ns, &mut outcome.dispatches);
    outcome
        .warnings
        .extend(subject.warnings(&plan, args.script.is_given()));
    let saved = session.save(&mut outcome);
    args.script.print(&mut outcome, plan.all, |outcome, all| {
        global.print(Text { outcome, all })
    });
    let written = followed.and(saved.and(global.write_json(&outcome)));

    let (kind, has_ended) = (outcome.verdict.kind, session.failure().is_none());
    let status = plan.status(kind, has_ended);
    let status = status.unwrap_or((kind != VerdictKind::Completed).into());
    let status = ending.status(Some(status)).unwrap_or(status);
    if has_ended && end::interrupted_by().is_none() {
        return written.and(session.detach()).map(|()| status.into());
    }
    // Once detached, the next wave to fault would have the runtime abort the process.
    let written = written.and(crate::output::take_failure());
    let written = written.inspect_err(|error| print_error(error));
    match end::interrupted_by() {
        Some(signal) => end::by_signal(signal),
        None => end::now(
            written
                .map_or_else(|error| error.kind().exit_code(), |()| status)
                .into(),
        ),
    }
}

/// The launch that `run FILE` makes with these options, in a process that is prepared for it.
pub(super) fn launch_of(
    file: &std::path::Path,
    launch: &LaunchOptions,
    lds: Option<u32>,
    global: &Global,
) -> Result<Launch> {
    let command = <Args as clap::Args>::augment_args(clap::Command::new("run"));
    let words = ["run".as_ref(), "--".as_ref(), file.as_os_str()];
    let defaults = (command.try_get_matches_from(words))
        .and_then(|matches| clap::FromArgMatches::from_arg_matches(&matches));
    let args = Args {
        launch: launch.clone(),
        lds,
        ..defaults.map_err(|error| Error::input(error.to_string()))?
    };
    let kind = Kind::of(&args)?;
    if matches!(kind, Kind::Scenario(_)) {
        return Err(Error::input(format!(
            "{} is a scenario; leave it out to measure the built-in kernel, or name a file",
            file.display()
        )));
    }
    let platform = global.options().enter()?;
    let subject = Subject::prepare(&args, kind, &Gpu::open(platform.device())?, platform)?;
    Ok(subject.launches()[0].clone())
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

/// The probe options, with the workgroup that a scenario holds by default.
fn plan(args: &Args, subject: &Subject) -> Result<Plan> {
    let mut plan = args.probe.plan.clone();
    let is_free = args.no_hold_workgroup || args.script.is_given();
    if !is_free && !plan.attach_only && plan.steps().is_none() {
        plan.hold_workgroup = plan.hold_workgroup.or(subject.default_held());
    }
    let grid = subject.launches()[0].grid;
    match plan.hold_workgroup {
        Some(id) if grid.flatten(id).is_none() => Err(Error::input(format!(
            "cannot hold workgroup {}: the grid's last is {}",
            Coordinates(id),
            Coordinates(grid.0.map(|extent| extent - 1)),
        ))),
        _ => Ok(plan),
    }
}

fn start(
    plan: &Plan,
    subject: &Subject,
    has_script: bool,
    platform: &Platform,
    global: &Global,
) -> Result<Session> {
    let (agent, gpu) = (Probe::attach()?.agent, Gpu::open(platform.device())?);
    let version = agent.dbgapi_version().to_string();
    let setting = Setting {
        subject: session::Subject::Launch {
            buffers: subject.named_buffers()?,
            gpus: subject.launches().len(),
            in_barrier: subject.pinned(),
        },
        environment: platform.environment(gpu.arch(), Gpu::count()?, &version),
        device: gpu.index(),
        breakpoints: plan.breakpoints(!has_script),
        stops: plan.stops(global.json.is_some()),
        out: global.out(),
    };
    Session::start(agent, plan.clone(), setting)
}

/// What a launch that has ended leaves, beside its verdict.
#[derive(Default)]
struct Found {
    /// Whether any output has every element of the buffers.
    keeps_buffers: bool,
    buffers: Vec<Elements>,
    /// Of each GPU's dispatch.
    durations_ns: Vec<u64>,
    completion_ns: Option<u64>,
    undisturbed_ns: Option<u64>,
}

/// Launches the kernel, and again to time its barrier if it stamps that. Returns the verdict on
/// its result, which counts only if the session has found no failure.
fn follow(
    session: &mut Session,
    subject: &Subject,
    plan: &Plan,
    khz: &[u32],
    found: &mut Found,
) -> Result<Verdict> {
    let stopwatch = Stopwatch::start().ok();
    let running = subject.start()?;
    session.follow(running.done())?;
    if let Some(failure) = session.failure() {
        return Ok(failure.clone());
    }
    running.wait(Duration::ZERO)?;
    let durations_ns = stopwatch.and_then(|it| it.read(subject.launches()));
    found.durations_ns = durations_ns.unwrap_or_default();
    let verdict = subject.verify()?;
    found.buffers = subject.buffers(found.keeps_buffers)?;
    let Some(job) = subject.timed_job() else {
        return Ok(verdict);
    };
    // Looking into the barrier takes time of its own, so time a launch that only stops and holds.
    if let Some(id) = plan.hold_workgroup.filter(|_| session.has_barrier_view()) {
        let gpu = Platform::current()?.device();
        let (held, others) = (
            scenario::Workgroup { gpu, id },
            job.workgroups().count() - 1,
        );
        let arrived = || job.arrived().iter().filter(|&&one| one != held).count() >= others;
        session.follow_unrecorded(|| Ok(job.start()?.done().clone()), &arrived)?;
    }
    if session.failure().is_none() {
        found.completion_ns = job.completion_ns(khz);
        // Last, so that a launch that hangs has been diagnosed by then.
        session.disarm()?;
        job.start()?.wait(UNDISTURBED_DEADLINE)?;
        found.undisturbed_ns = job.completion_ns(khz);
    }
    Ok(verdict)
}
