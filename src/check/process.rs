//! Runs the child of a few cases, and makes a report whatever becomes of it.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use super::child::{Assignment, ROLE, Report, report_file};
use super::sanitizer;
use crate::agent::child::Folder;
use crate::model::suite::Status;
use crate::rocm::platform::Options;
use crate::{Error, Result};

/// How long past its deadline a child's own watchdog has to report.
const GRACE: Duration = Duration::from_secs(5);
const OUTPUT_LINES: usize = 12;
const OUTPUT_COLUMNS: usize = 300;
/// The exit code of a process that needed something that its GPU lacks.
const LACKING: i32 = 3;

/// Runs a child to its end, and returns a report for each case that it came to. There is at least
/// one, unless `stop` was set.
pub(super) fn run(
    options: &Options,
    folder: &Folder,
    assignment: &Assignment,
    stop: &AtomicBool,
) -> Result<Vec<Report>> {
    let mut command = options.same_program()?;
    sanitizer::prepare(&mut command, folder.path())?;
    let (mut start, mut reported) = (Instant::now(), 0);
    let give_up = || {
        if folder.path().join(report_file(reported)).exists() {
            (start, reported) = (Instant::now(), reported + 1);
        }
        stop.load(Ordering::Relaxed) || start.elapsed() > assignment.deadline.saturating_add(GRACE)
    };
    let exit = folder
        .ask(command.arg("check"), ROLE, assignment)
        .and_then(|()| folder.run(&mut command, false, give_up))
        .map_err(|error| Error::environment(format!("cannot run a case: {error}")))?;

    let cut = |line: &String| line.chars().take(OUTPUT_COLUMNS).collect();
    let output: Vec<String> = folder.last_lines(OUTPUT_LINES).iter().map(cut).collect();
    let read = |index| serde_json::from_slice(&folder.read(&report_file(index))).ok();
    let mut reports: Vec<Report> = (0..).map_while(read).collect();
    let is_whole = folder.reply::<()>().is_some() || reports.len() >= assignment.cases.len().max(1);
    match exit {
        _ if is_whole => {}
        _ if stop.load(Ordering::Relaxed) => return Ok(reports),
        // All that the survey asks of the GPU is to run an empty kernel.
        Some(exit) if exit.code() == Some(LACKING) && assignment.cases.is_empty() => {
            let reason = output.last().cloned().unwrap_or_default();
            reports.push(Report::bare(Status::Unsupported, reason));
        }
        Some(exit) => reports.push(Report::bare(
            Status::Unresolved,
            format!("the process ended ({exit})"),
        )),
        None => reports.push(Report::bare(
            Status::Unresolved,
            "timed out, and had to be killed",
        )),
    }
    if reports.is_empty() {
        reports.push(Report::bare(Status::Unresolved, "its report is lost"));
    }
    if let Some(last) = reports
        .last_mut()
        .filter(|it| it.evidence.output.is_empty())
    {
        last.evidence.output = output;
        if !is_whole {
            sanitizer::judge(folder.path(), last);
        }
    }
    Ok(reports)
}
