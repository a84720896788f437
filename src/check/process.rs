//! Starts a child, and sees that it ends.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, ExitStatus, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process_group, waitid};

use super::child::{Assignment, REPORT, Report};
use crate::model::suite::Status;
use crate::rocm::platform::{Options, end_with_this_thread};
use crate::{Error, Result};

const POLL: Duration = Duration::from_millis(3);
/// How long past its deadline a child's own watchdog has to report.
const GRACE: Duration = Duration::from_secs(5);
const OUTPUT: &str = "output";
const OUTPUT_LINES: usize = 12;
const OUTPUT_COLUMNS: usize = 300;
const OUTPUT_BYTES: u64 = 64 << 10;
/// The exit code of a process that needed something that its GPU lacks.
const LACKING: i32 = 3;

/// Runs a child to its end; `None` if `stop` was set first.
pub(super) fn run(
    options: &Options,
    assignment: &Assignment,
    stop: &AtomicBool,
) -> Result<Option<Report>> {
    let folder = &assignment.folder;
    // Whatever a killed compiler leaves goes with the folder.
    let mut command = options.clone().env("TMPDIR", folder).same_program()?;
    let mut supervise = || {
        let output = File::create(folder.join(OUTPUT))?;
        command
            .args(["check", "--child", &serde_json::to_string(assignment)?])
            .stdin(Stdio::null())
            .stdout(output.try_clone()?)
            .stderr(output)
            // The terminal's Ctrl-C is for the runner alone, or it would pass for a crash.
            .process_group(0);
        end_with_this_thread(&mut command);
        wait(
            command.spawn()?,
            assignment.deadline.saturating_add(GRACE),
            stop,
        )
    };
    let exit =
        supervise().map_err(|error| Error::environment(format!("cannot run a case: {error}")))?;

    let report = fs::read(folder.join(REPORT)).unwrap_or_default();
    let output = tail(&folder.join(OUTPUT)).unwrap_or_default();
    let mut report = match (serde_json::from_slice(&report), exit) {
        (Ok(report), _) => report,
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

/// Waits for the child, and kills whatever is left of its group. `None` if that included the child.
fn wait(mut child: Child, limit: Duration, stop: &AtomicBool) -> io::Result<Option<ExitStatus>> {
    let (pid, start) = (Pid::from_child(&child), Instant::now());
    // Until the child is reaped, its id cannot pass to another process group.
    let peek = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
    let ended = loop {
        if !matches!(waitid(WaitId::Pid(pid), peek), Ok(None)) {
            break true;
        }
        if stop.load(Ordering::Relaxed) || start.elapsed() > limit {
            break false;
        }
        thread::sleep(POLL);
    };
    // This fails only if nothing is left to kill.
    let _ = kill_process_group(pid, Signal::KILL);
    Ok(Some(child.wait()?).filter(|_| ended))
}

fn tail(path: &Path) -> io::Result<Vec<String>> {
    let (mut file, mut bytes) = (File::open(path)?, Vec::new());
    file.seek(SeekFrom::Start(
        file.metadata()?.len().saturating_sub(OUTPUT_BYTES),
    ))?;
    file.read_to_end(&mut bytes)?;
    let text = String::from_utf8_lossy(&bytes);
    // dbgapi follows a fatal error with a long backtrace of `#N address` lines.
    let lines = text.lines().filter(|line| !line.starts_with("    #"));
    let mut lines: Vec<String> = lines
        .map(|line| line.chars().take(OUTPUT_COLUMNS).collect())
        .collect();
    Ok(lines.split_off(lines.len().saturating_sub(OUTPUT_LINES)))
}
