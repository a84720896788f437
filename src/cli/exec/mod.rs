//! `waveprobe exec`: put the probe inside an unmodified program.
//!
//! The probe does the work, in each process that starts the HSA runtime. This process waits for
//! the program, and then makes one result of their reports and its exit status.

mod args;
mod child;

use std::collections::HashSet;
use std::env;
use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, ExitCode};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

pub(super) use args::Args;

use super::script::{Connection, Front};
use super::{Global, print_error};
use crate::agent::mailbox::{Mailbox, Report};
use crate::agent::options::OPTIONS_VARIABLE;
use crate::agent::plan::is_pattern;
use crate::model::dump::Trigger;
use crate::model::outcome::{Outcome, Program, Verdict, VerdictKind};
use crate::observe::Observation;
use crate::output::Stream;
use crate::report::escape::Terminal;
use crate::report::outcome::Closing;
use crate::rocm::platform::{self, ProgramPlatform};
use crate::{Error, Result, output};
use waveprobe_core::diagnose::defects;

const TOOLS_VARIABLE: &str = "HSA_TOOLS_LIB";
/// Since ROCm 6.2, a runtime that has found a profiler loads no other tool unless this is set.
const BESIDE_PROFILERS_VARIABLE: &str = "HSA_TOOLS_ROCPROFILER_V1_TOOLS";

pub(super) fn run(args: Args, global: &Global) -> Result<ExitCode> {
    let Some((program, arguments)) = args.command.split_first() else {
        global.refuse_json("exec --library")?;
        global.print(platform::library()?.display());
        return Ok(ExitCode::SUCCESS);
    };
    let (options, plan) = (&args.probe.options, &args.probe.options.probe.plan);
    plan.check()?;
    let script = args.script.read(global)?;
    let mut out = match options.output.as_ref().filter(|path| !is_pattern(path)) {
        Some(path) => Stream::new(start_output(path)?, path),
        None => Stream::stderr(),
    };

    let mut command = global.options().program(program)?;
    let platform = ProgramPlatform::of(&command)?;
    command.args(arguments);
    load_tool(&mut command, platform.library());
    command.env(
        OPTIONS_VARIABLE,
        args.probe.variable(global.json.as_deref())?,
    );
    let no_room = |error| output::cannot_write(&env::temp_dir(), &error);
    let folder = tempfile::Builder::new()
        .prefix("waveprobe-")
        .tempdir()
        .map_err(no_room)?;
    let mailbox = Mailbox::offer(folder.path(), &mut command).map_err(no_room)?;
    if global.json_to_stdout()
        && let Ok(stderr) = io::stderr().as_fd().try_clone_to_owned()
    {
        command.stdout(stderr);
    }
    let ctrl_c = Arc::new(AtomicBool::new(false));
    let diverted = script.as_ref().filter(|it| it.is_live()).map(|_| &*ctrl_c);
    let script = script.map(|script| {
        script.keep_from(&mut command);
        let replies = script.outlet(|| match options.output.as_ref() {
            Some(path) if !is_pattern(path) && !script.is_live() => {
                Ok(Stream::new(start_output(path)?, path))
            }
            _ => Ok(Stream::stderr()),
        })?;
        let offer = Connection::Offered(mailbox.offer_script().map_err(no_room)?);
        Ok::<_, Error>((script, offer, replies))
    });
    let (script, mut front) = (script.transpose()?, None);
    let start_script = || {
        let start =
            |(script, offer, replies)| Front::start(script, offer, replies, Arc::clone(&ctrl_c));
        front = script.map(start);
    };
    let status = child::run(command, start_script, diverted, || mailbox.ask_for_dumps())
        .map_err(|error| Error::input(format!("cannot run {}: {error}", program.display())))?;
    let ending = front.transpose()?.map(Front::finish).unwrap_or_default();

    let json = global.json.as_ref().filter(|path| !is_pattern(path));
    let mut stops = plan.stops(json.is_some());
    let reports = mailbox.collect(&mut stops)?;
    // A probe has printed its own.
    let mut failed = reports
        .iter()
        .find_map(Report::error)
        .map(|error| error.kind());
    let mut fail = |error: Error| {
        print_error(&error);
        failed.get_or_insert(error.kind());
    };
    if mailbox.was_bypassed() {
        fail(Error::environment(format!(
            "the program used a GPU, but its runtime did not load the probe; check that nothing \
             resets {TOOLS_VARIABLE}"
        )));
    }
    let is_absent = reports.is_empty() && !mailbox.was_bypassed();
    let (in_shutdown, why_ended) = (mailbox.has_risky_shutdown(), mailbox.why_ended());
    drop(folder);

    let program = Program {
        command: args
            .command
            .iter()
            .map(|word| word.to_string_lossy().into_owned())
            .collect(),
        exit_code: status.code(),
        signal: status.signal(),
    };
    let defect = defects::crash_in_shutdown(&program).filter(|_| in_shutdown);
    let ended = why_ended.map(|why| Verdict::new(VerdictKind::ProbeFailed, why, Vec::new()));
    let (mut outcome, is_final) = merge(reports, program, &platform);
    if let (Some(verdict), false) = (ended.or(defect), is_final) {
        outcome.verdict = verdict;
    }
    outcome.stops = stops;
    outcome.warnings.extend(is_absent.then(|| {
        "the probe was not loaded: the program started no HSA runtime, or ran it with another \
         environment"
            .to_owned()
    }));
    args.script.print(&mut outcome, plan.all, |outcome, all| {
        out.put(Terminal(Closing(outcome, all)).to_string())
    });
    output::take_failure().unwrap_or_else(&mut fail);
    if let Some(Err(error)) = json.map(|path| output::write_json(path, &outcome)) {
        fail(error);
    }

    let decided = plan.status(outcome.verdict.kind, !is_final);
    let own = status.code().and_then(|code| code.try_into().ok());
    Ok(match (ending.status(decided.or(own)).or(decided), failed) {
        (Some(0), Some(kind)) => super::exit_code(kind),
        (Some(code), _) => code.into(),
        (None, Some(kind)) if status.success() => super::exit_code(kind),
        (None, _) => child::end_as(status),
    })
}

/// Empties the file, to which the probes and we then append.
fn start_output(path: &Path) -> Result<File> {
    let file = File::options().create(true).append(true).open(path);
    // A pipe or a terminal has no length.
    file.inspect(|file| drop(file.set_len(0)))
        .map_err(|error| Error::input(format!("cannot write {}: {error}", path.display())))
}

/// Adds the library to the user's own tools.
pub(super) fn load_tool(command: &mut Command, library: &Path) {
    let mut tools: OsString = env::var_os(TOOLS_VARIABLE).unwrap_or_default();
    if !tools.is_empty() {
        tools.push(" ");
    }
    tools.push(platform::listed(library));
    command
        .env(TOOLS_VARIABLE, tools)
        .env(BESIDE_PROFILERS_VARIABLE, "1");
}

/// The result without its stops, and whether its verdict is a hang or a fault.
fn merge(reports: Vec<Report>, program: Program, platform: &ProgramPlatform) -> (Outcome, bool) {
    let processes = reports
        .iter()
        .map(|report| report.pid)
        .collect::<HashSet<_>>()
        .len();
    let outcomes = reports
        .into_iter()
        .filter_map(|report| Some((report.outcome?, report.is_final)));
    let mut outcomes: Vec<_> = outcomes.collect();
    outcomes.sort_by_key(|(outcome, is_final)| (!is_final, outcome.dump.is_none()));
    let mut outcomes = outcomes.into_iter();
    let Some((mut outcome, is_final)) = outcomes.next() else {
        let environment = platform.unobserved();
        let summary = format!("{}, unobserved", program.verdict().summary);
        let verdict = Verdict::new(VerdictKind::Unknown, summary, Vec::new());
        let mut outcome = Observation::default().outcome(environment, verdict);
        outcome.program = Some(program);
        return (outcome, false);
    };
    for (other, _) in outcomes {
        outcome.dispatches.extend(other.dispatches);
        for warning in other.warnings {
            if !outcome.warnings.contains(&warning) {
                outcome.warnings.push(warning);
            }
        }
    }
    if processes > 1 {
        outcome.warnings.push(format!(
            "this result mixes {processes} processes; with %p in a file's name, each has its own"
        ));
    }
    if !is_final {
        // Whoever ends a program after a dump has found it hung wants that diagnosis.
        let dump = outcome
            .dump
            .as_ref()
            .filter(|dump| dump.trigger == Trigger::Request);
        let found = dump
            .map(|dump| &dump.verdict)
            .filter(|verdict| program.signal.is_some() && verdict.kind != VerdictKind::Unknown);
        outcome.verdict = found.cloned().unwrap_or_else(|| program.verdict());
    }
    outcome.program = Some(program);
    (outcome, is_final)
}
