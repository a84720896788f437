//! The process that runs one case.
//!
//! It ends by writing a [`Report`] and exiting at once, without any library's exit handlers. A
//! watchdog thread does the same after a crash or at the deadline, so the evidence survives both.
#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::ffi::c_int;
use std::panic::catch_unwind;
use std::sync::Mutex;
use std::sync::atomic::{AtomicI32, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use signal_hook::low_level;

use super::case::Variant;
use super::context::Context;
use super::coverage::Tally;
use super::judge::{self, Halt, Outcome};
use super::survey;
use crate::agent::child::Job;
use crate::dbgapi::{journal, trace};
use crate::model::suite::{Evidence, Finding, Status};
use crate::rocm::platform::Platform;
use crate::{Error, Result};

pub(crate) const ROLE: &str = "case";
/// A file of a child's folder.
pub(super) const TRACE: &str = "trace";

/// One event may take this share of the case's deadline, so that a lost one is named as such.
const PATIENCE_SHARE: u32 = 8;
const WATCH_EVERY: Duration = Duration::from_millis(20);
/// How long a crashed thread waits for the report, which may need a lock that it holds.
const CRASH_GRACE_SECONDS: u32 = 10;

static CRASH: AtomicI32 = AtomicI32::new(0);

/// What a child is started for.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Assignment {
    /// `None` is the survey.
    pub(super) case: Option<String>,
    pub(super) deadline: Duration,
    pub(super) trace: bool,
}

/// What a child hands back.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Report {
    /// Known failures are the runner's business, so this is never `xfail` or `xpass`.
    pub(super) status: Status,
    pub(super) evidence: Evidence,
    pub(super) tally: Tally,
}

impl Report {
    /// The report of a case that did not run, or left none.
    pub(super) fn bare(status: Status, reason: impl Into<String>) -> Self {
        let reason = Some(reason.into());
        Self {
            status,
            evidence: Evidence {
                reason,
                ..Evidence::default()
            },
            tally: BTreeMap::new(),
        }
    }
}

/// Carries out an assignment. It returns only if it cannot begin.
pub(crate) fn run(job: Job) -> Result<std::convert::Infallible> {
    let Assignment {
        case,
        deadline,
        trace,
    } = job.request().map_err(Error::environment)?;
    let variant = case.map(|name| {
        let found = Variant::all().find(|variant| variant.name == name);
        found.ok_or_else(|| Error::input(format!("there is no case {name}")))
    });
    let variant = variant.transpose()?;
    let context = Context {
        platform: Platform::current()?,
        level: variant.as_ref().map_or(2, |variant| variant.level),
        patience: deadline / PATIENCE_SHARE,
    };
    journal::record();
    if trace {
        trace::start(&job.folder.join(TRACE))?;
    }
    watch(job.clone(), deadline);
    let outcome = catch_unwind(|| match variant {
        Some(variant) => (variant.case.body)(&context),
        None => survey::take(&context, &job.folder),
    });
    let panicked = |_| Err(Halt::Unresolved("the case panicked".into()));
    conclude(&job, outcome.unwrap_or_else(panicked))
}

fn conclude(job: &Job, outcome: Outcome) -> ! {
    // The watchdog and the case may get here together.
    static ONCE: Mutex<()> = Mutex::new(());
    let _once = ONCE.lock();

    let mut evidence = judge::take_evidence();
    let (status, reason) = match outcome {
        Ok(()) => (Status::Pass, None),
        Err(Halt::Failed) => (Status::Fail, None),
        Err(Halt::Unsupported(reason)) => (Status::Unsupported, Some(reason)),
        Err(Halt::Unresolved(reason)) => (Status::Unresolved, Some(reason)),
    };
    evidence.reason = reason;
    let mut tally = Tally::new();
    for timed in journal::take_recorded() {
        let statuses = tally.entry(timed.call.function.into()).or_default();
        *statuses.entry(timed.call.status.to_string()).or_default() += 1;
    }
    let report = Report {
        status: if evidence.findings.is_empty() {
            status
        } else {
            Status::Fail
        },
        evidence,
        tally,
    };
    job.reply(&report);
    crate::agent::end::now(0)
}

/// Starts the watchdog.
fn watch(job: Job, deadline: Duration) {
    extern "C" fn on_crash(signal: c_int) {
        CRASH.store(signal, Ordering::SeqCst);
        // SAFETY: both are async-signal-safe, and the handler has been reset to the default.
        unsafe {
            libc::sleep(CRASH_GRACE_SECONDS);
            libc::raise(signal);
        }
    }

    // SAFETY: zeros are valid for both structures, and the handler is async-signal-safe.
    unsafe {
        // Some cases crash by design, and the runtime would dump the GPU's memory too.
        libc::setrlimit(libc::RLIMIT_CORE, &std::mem::zeroed());
        let mut action: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = on_crash as *const () as usize;
        action.sa_flags = libc::SA_ONSTACK | libc::SA_RESETHAND;
        for signal in [
            libc::SIGSEGV,
            libc::SIGBUS,
            libc::SIGILL,
            libc::SIGFPE,
            libc::SIGABRT,
        ] {
            libc::sigaction(signal, &action, std::ptr::null_mut());
        }
    }
    let start = Instant::now();
    thread::spawn(move || {
        while CRASH.load(Ordering::SeqCst) == 0 && start.elapsed() < deadline {
            thread::sleep(WATCH_EVERY);
        }
        conclude(&job, Err(blame(deadline)))
    });
}

/// A crash inside a call is dbgapi's failure. Any other, and a hang, may have other causes.
fn blame(deadline: Duration) -> Halt {
    let signal = low_level::signal_name(CRASH.load(Ordering::SeqCst));
    match (signal, journal::under_way()) {
        (Some(signal), Some(call)) => {
            judge::note(Finding {
                what: call.0.into(),
                expected: "the call returns".into(),
                observed: format!("a crash ({signal})"),
                at: None,
            });
            Halt::Failed
        }
        (Some(signal), None) => Halt::Unresolved(format!("the process crashed ({signal})")),
        (None, call) => {
            let inside = call.map(|call| format!(", inside {call}"));
            let deadline = humantime::format_duration(deadline);
            Halt::Unresolved(format!(
                "timed out after {deadline}{}",
                inside.unwrap_or_default()
            ))
        }
    }
}

/// For a case that hands a fault to the runtime, which then aborts on a thread of its own. That
/// thread is parked instead, so that the case can report. An abort on this thread is still a crash.
pub(super) fn outlive_runtime_abort() {
    static CASE: AtomicI32 = AtomicI32::new(0);

    extern "C" fn park(_: c_int) {
        // SAFETY: both take nothing, and may be called in a signal handler.
        unsafe {
            while libc::gettid() != CASE.load(Ordering::Relaxed) {
                libc::pause();
            }
        }
    }

    // SAFETY: `gettid` takes nothing, and the handler makes only calls that are safe in one.
    unsafe {
        CASE.store(libc::gettid(), Ordering::Relaxed);
        libc::signal(libc::SIGABRT, park as *const () as libc::sighandler_t);
    }
}
