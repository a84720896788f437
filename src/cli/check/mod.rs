//! `waveprobe check`: the conformance suite for amd-dbgapi.

mod args;

use std::fs::{self, File};
use std::path::Path;
use std::process::ExitCode;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use serde_json::json;

pub(super) use args::{Args, Reports};

use super::global::write_report;
use super::{Global, INTERRUPTED};
use crate::check::{self, Build, KnownFailures, Reproducer, Runner, Test};
use crate::model::suite::{Comparison, Status, Suite};
use crate::output::{self, Stream};
use crate::report::suite::{self, Ending, Heading, Line};
use crate::{Error, Result};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);
const NOTHING_RAN: u8 = 77;

pub(super) fn run(args: Args, global: &Global) -> Result<ExitCode> {
    if let Some(job) = crate::agent::child::Job::of(check::child::ROLE) {
        match check::child::run(job)? {}
    }
    let load = |folder| check::scripts::load(folder, global.placement(), super::check_launch);
    let own = args.cases.as_deref().map(load).transpose()?;
    let tests = check::select(own, &args.filters, &args.skip, args.shard)?;
    if args.list {
        return list(&tests, global);
    }
    let stop = crate::agent::end::catch_interrupts()?;
    let runner = runner(&args, global, &stop)?;

    // Both are surveyed first, so that a wrong path is found before any long work.
    let options = std::iter::once(global.options());
    let options = options.chain(args.baseline.iter().map(|lib| global.options().dbgapi(lib)));
    let builds = options.map(|options| Build::survey(options, args.seeds, runner.deadline, &stop));
    let Some(builds) = builds.collect::<Result<Option<Vec<Build>>>>()? else {
        return Ok(INTERRUPTED.into());
    };
    global.print(Heading(&builds[0].empty_suite()));
    let bar = ProgressBar::new((tests.len() * builds.len()) as u64);
    let style = ProgressStyle::with_template("{pos}/{len} {wide_bar} {elapsed} {msg}");
    bar.set_style(style.map_err(Error::failed)?);
    let (mut gave_up, mut programs) = (false, Vec::new());
    let mut suite = runner.run(&builds[0], &tests, |case, program| {
        programs.push((case.name.clone(), case.status, program.cloned()));
        bar.suspend(|| global.print(Line(case)));
        if args.fail_fast && case.status.is_failure() {
            gave_up |= !stop.swap(true, Ordering::Relaxed);
        }
        bar.inc(1);
    })?;
    if let Some(build) = builds.get(1) {
        bar.set_message("baseline");
        let baseline = runner.run(build, &tests, |_, _| bar.inc(1))?;
        suite.interrupted |= baseline.interrupted;
        // Without the whole baseline, no failure can be excused by it.
        suite.comparison = (!suite.interrupted).then(|| Comparison::of(&baseline, &suite));
        suite.baseline = Some(Box::new(baseline));
    }
    bar.finish_and_clear();

    global.print(Ending {
        suite: &suite,
        all: args.all,
    });
    let reported = args.reports.write(&suite).and(global.write_json(&suite));
    if let Some(folder) = &args.reproducer {
        for (name, status, program) in programs {
            save_reproducer(folder, &name, status, program, global)?;
        }
    }
    reported?;
    Ok(if gave_up {
        ExitCode::FAILURE
    } else {
        exit_code(&suite)
    })
}

fn save_reproducer(
    folder: &Path,
    case: &str,
    status: Status,
    program: Option<Reproducer>,
    global: &Global,
) -> Result<()> {
    match program.unwrap_or_else(|| {
        Err(format!(
            "its status is {status}, with no call or result to show"
        ))
    }) {
        Err(why) => global.print(format_args!("no reproducer for {case}: {why}")),
        Ok(program) => {
            let path = folder.join(&program.file);
            fs::create_dir_all(folder).map_err(|error| output::cannot_write(folder, &error))?;
            write_report(&path, program.text.trim_end())?;
            global.print(format_args!(
                "wrote {}; build it there with\n  {}",
                path.display(),
                program.build
            ));
        }
    }
    Ok(())
}

fn runner<'a>(args: &Args, global: &Global, stop: &'a AtomicBool) -> Result<Runner<'a>> {
    let known = KnownFailures::load(!args.no_known, &args.known)?;
    let trace = args.trace.as_ref().map(|path| {
        File::create(path)
            .map(|file| Stream::new(file, path))
            .map_err(|error| Error::input(format!("cannot write {}: {error}", path.display())))
    });
    let mut rerun_options = global.placement();
    if let Some(timeout) = args.timeout {
        let time = humantime::format_duration(timeout).to_string();
        rerun_options.extend(["--timeout".into(), time]);
    }
    rerun_options.extend(args.allow_faults.then(|| "--allow-faults".into()));
    rerun_options.push("--no-known".into());
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    Ok(Runner {
        known,
        jobs: args.jobs.map_or(cores, usize::from),
        repeat: args.repeat,
        deadline: args.timeout.unwrap_or(DEFAULT_TIMEOUT),
        allow_faults: args.allow_faults,
        coverage: args.coverage,
        trace: trace.transpose()?.map(Mutex::new),
        reproducers: args.reproducer.is_some(),
        rerun_options,
        stop,
    })
}

fn exit_code(suite: &Suite) -> ExitCode {
    let nothing_compared = suite.comparison.as_ref().is_some_and(|it| it.compared == 0);
    ExitCode::from(if suite.interrupted {
        INTERRUPTED
    } else if suite.cases.iter().any(|case| suite.is_failed_by(case)) {
        1
    } else if suite.ran_nothing() || nothing_compared {
        NOTHING_RAN
    } else {
        0
    })
}

fn list(tests: &[Test], global: &Global) -> Result<ExitCode> {
    let width = tests.iter().map(|it| it.name.len()).max().unwrap_or(0);
    for test in tests {
        global.print(format_args!("{:width$}  {}", test.name, test.about()));
    }
    let entry = |it: &Test| json!({ "name": it.name, "summary": it.about() });
    global.write_json(&json!({ "cases": tests.iter().map(entry).collect::<Vec<_>>() }))?;
    Ok(ExitCode::SUCCESS)
}

/// `waveprobe compare`, for two results of `check`.
pub(super) fn compare(before: &Suite, after: &Suite, global: &Global) -> Result<ExitCode> {
    let comparison = Comparison::of(before, after);
    global.print(suite::compared(before, after, &comparison));
    global.write_json(&json!({
        "environment": after.environment,
        "baseline_environment": before.environment,
        "comparison": comparison,
    }))?;
    Ok(ExitCode::from(match comparison {
        Comparison { compared: 0, .. } => NOTHING_RAN,
        Comparison { regressions, .. } => (!regressions.is_empty()).into(),
    }))
}
