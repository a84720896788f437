//! Runs the child of one case, and makes a report whatever becomes of it.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use super::child::{Assignment, ROLE, Report};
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

/// Runs a child to its end; `None` if `stop` was set first.
pub(super) fn run(
    options: &Options,
    folder: &Folder,
    assignment: &Assignment,
    stop: &AtomicBool,
) -> Result<Option<Report>> {
    let mut command = options.same_program()?;
    let (start, limit) = (Instant::now(), assignment.deadline.saturating_add(GRACE));
    let give_up = || stop.load(Ordering::Relaxed) || start.elapsed() > limit;
    let exit = folder
        .ask(command.arg("check"), ROLE, assignment)
        .and_then(|()| folder.run(&mut command, false, give_up))
        .map_err(|error| Error::environment(format!("cannot run a case: {error}")))?;

    let cut = |line: &String| line.chars().take(OUTPUT_COLUMNS).collect();
    let output: Vec<String> = folder.last_lines(OUTPUT_LINES).iter().map(cut).collect();
    let mut report = match (folder.reply(), exit) {
        (Some(report), _) => report,
        _ if stop.load(Ordering::Relaxed) => return Ok(None),
        // All that the survey asks of the GPU is to run an empty kernel.
        (_, Some(exit)) if exit.code() == Some(LACKING) && assignment.case.is_none() => {
            Report::bare(
                Status::Unsupported,
                output.last().cloned().unwrap_or_default(),
            )
        }
        (_, Some(exit)) => Report::bare(Status::Unresolved, format!("the process ended ({exit})")),
        (_, None) => Report::bare(Status::Unresolved, "timed out, and had to be killed"),
    };
    report.evidence.output = output;
    Ok(Some(report))
}
