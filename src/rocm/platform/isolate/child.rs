//! The side of `isolated` that runs the closure.

use std::any::Any;
use std::io::{self, Write};
use std::panic::{self, AssertUnwindSafe};
use std::process;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use super::{Assignment, BEGIN, Caller, HISTORY, Outcome, ROLE};
use crate::agent::child::Job;
use crate::rocm::platform::Platform;
use crate::{Error, Result};

/// What this process was started for, if `isolated` started it.
pub(super) fn assignment() -> Option<&'static (Job, Assignment)> {
    static ASSIGNMENT: OnceLock<Option<(Job, Assignment)>> = OnceLock::new();
    let read = || {
        let job = Job::of(ROLE)?;
        // Without it this process would act as a parent, and its child too, without end.
        let assignment = job.request().unwrap_or_else(|error| {
            eprintln!("waveprobe: cannot read {}: {error}", job.folder.display());
            process::exit(1)
        });
        Some((job, assignment))
    };
    ASSIGNMENT.get_or_init(read).as_ref()
}

/// Replays an earlier call's outcome; or, at the assigned call, runs `body` and exits.
pub(super) fn replay_or_run(
    job: &Job,
    assignment: &Assignment,
    site: &str,
    body: impl FnOnce() -> Result<()>,
) -> Outcome {
    static RUNNING: AtomicBool = AtomicBool::new(false);
    if RUNNING.load(Ordering::Relaxed) {
        return Error::input("`isolated` cannot be called inside `isolated`").into();
    }
    if Caller::current().ok().as_ref() != Some(&assignment.caller) {
        return Error::input("call `isolated` from one thread only").into();
    }

    let earlier = assignment.earlier.get(HISTORY.with_borrow(Vec::len));
    let expected = earlier.map_or(&assignment.site, |call| &call.site);
    let outcome = if site != expected {
        Outcome::from(Error::input(format!(
            "the code before `isolated` took another path in the new process: it came to {site}, \
             not {expected}"
        )))
    } else if let Some(call) = earlier {
        return call.outcome.clone();
    } else {
        RUNNING.store(true, Ordering::Relaxed);
        run(body)
    };

    job.reply(&outcome);
    process::exit(0)
}

fn run(body: impl FnOnce() -> Result<()>) -> Outcome {
    // Only a parent that has gone can make these fail.
    let _ = io::stdout().write_all(BEGIN.as_bytes());
    let _ = io::stderr().write_all(BEGIN.as_bytes());
    // Nothing that the closure touched is used again: the process exits.
    match panic::catch_unwind(AssertUnwindSafe(|| {
        Platform::current().and_then(|_| body())
    })) {
        Ok(Ok(())) => Outcome::Returned,
        Ok(Err(error)) => error.into(),
        Err(payload) => Outcome::Panicked(message(&*payload)),
    }
}

fn message(payload: &(dyn Any + Send)) -> String {
    let literal = payload.downcast_ref::<&str>().copied();
    let text = literal.or_else(|| payload.downcast_ref::<String>().map(String::as_str));
    text.unwrap_or("the closure panicked").to_owned()
}
