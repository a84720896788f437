//! The process that runs a few cases, one after the other, until one goes wrong.
//!
//! It writes a [`Report`] for each, and exits without the runtime's exit handlers. A watchdog thread
//! does the same after a crash or at the deadline, so the evidence survives both.
#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::ffi::c_int;
use std::panic::catch_unwind;
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};
use std::{fs, thread};

use serde::{Deserialize, Serialize};
use signal_hook::low_level;

use super::case::{Form, Test};
use super::context::Context;
use super::coverage::Tally;
use super::judge::{self, Halt, Outcome};
use super::reproducer::{self, Reproducer};
use super::{diary, sanitizer, survey};
use crate::agent::child::Job;
use crate::agent::end;
use crate::dbgapi::{Process, journal, trace, transcript};
use crate::model::environment::Environment;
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

/// The number of the case that is running, and its start.
static CURRENT: Mutex<Option<(usize, Instant)>> = Mutex::new(None);

/// What a child is started for.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Assignment {
    /// None means the survey.
    pub(super) cases: Vec<String>,
    /// For each case.
    pub(super) deadline: Duration,
    /// What follows a case's name in the trace, if there is to be one.
    pub(super) trace: Option<String>,
    /// What a failure's program is for, if there is to be one.
    pub(super) reproducer: Option<Environment>,
}

/// The file, in a child's folder, with the report of its case of this number.
pub(super) fn report_file(index: usize) -> String {
    format!("report-{index}")
}

/// What a child hands back.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Report {
    /// Known failures are the runner's business, so this is never `xfail` or `xpass`.
    pub(super) status: Status,
    pub(super) evidence: Evidence,
    pub(super) tally: Tally,
    pub(super) duration_ns: u64,
    pub(super) reproducer: Option<Reproducer>,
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
            duration_ns: 0,
            reproducer: None,
        }
    }
}

struct Child {
    job: Job,
    assignment: Assignment,
    tests: Vec<Test>,
}

fn current() -> MutexGuard<'static, Option<(usize, Instant)>> {
    CURRENT.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Carries out an assignment. It returns only if it cannot begin.
pub(crate) fn run(job: Job) -> Result<std::convert::Infallible> {
    let assignment: Assignment = job.request().map_err(Error::environment)?;
    let find = |name: &String| {
        Test::named(name).ok_or_else(|| Error::input(format!("there is no case {name}")))
    };
    let tests = assignment.cases.iter().map(find).collect::<Result<_>>()?;
    let platform = Platform::current()?;
    if assignment.trace.is_some() {
        trace::start(&job.folder.join(TRACE))?;
    }
    let child: &Child = Box::leak(Box::new(Child {
        job,
        assignment,
        tests,
    }));
    *current() = Some((0, Instant::now()));
    watch(child);
    for index in 0.. {
        let test = child.tests.get(index);
        if let (Some(test), Some(place)) = (test, &child.assignment.trace) {
            trace::heading(&format!("{} {place}", test.name));
        }
        journal::clear();
        transcript::start();
        diary::clear();
        let context = Context {
            platform,
            form: test.map_or(Form::Plain, |test| test.form),
            patience: child.assignment.deadline / PATIENCE_SHARE,
        };
        let outcome = catch_unwind(|| match test {
            Some(test) => (test.case.body)(&context),
            None => survey::take(&context, &child.job.folder),
        });
        let panicked = |_| Err(Halt::Unresolved("the case panicked".into()));
        child.conclude(current(), outcome.unwrap_or_else(panicked));
    }
    Err(Error::failed("too many cases"))
}

impl Child {
    /// Reports on the current case, and returns only if the next one can run here. The watchdog and
    /// the case may get here together, hence the lock.
    fn conclude(&self, mut current: MutexGuard<Option<(usize, Instant)>>, outcome: Outcome) {
        let (index, start) = current.unwrap_or((0, Instant::now()));
        let (mut evidence, found_ns) = judge::take_evidence();
        let (status, reason) = match outcome {
            Ok(()) => (Status::Pass, None),
            Err(Halt::Failed) => (Status::Fail, None),
            Err(Halt::Unsupported(reason)) => (Status::Unsupported, Some(reason)),
            Err(Halt::Unresolved(reason)) => (Status::Unresolved, Some(reason)),
        };
        evidence.reason = reason;
        let mut tally = Tally::new();
        transcript::read(|calls, _| {
            for (function, status) in calls
                .iter()
                .filter_map(|it| Some((it.function, it.status?)))
            {
                let statuses = tally.entry(function.into()).or_default();
                *statuses.entry(status.to_string()).or_default() += 1;
            }
        });
        let wanted = self
            .assignment
            .reproducer
            .as_ref()
            .zip(self.tests.get(index));
        let reproducer =
            (wanted.zip(evidence.findings.first())).map(|((environment, test), finding)| {
                reproducer::write(test, environment, finding, found_ns)
            });
        let mut report = Report {
            status: if evidence.findings.is_empty() {
                status
            } else {
                Status::Fail
            },
            evidence,
            tally,
            duration_ns: start.elapsed().as_nanos().try_into().unwrap_or(u64::MAX),
            reproducer,
        };
        // Now, since what dbgapi's destructors do with a process that is still attached is not the case's.
        let folder = &self.job.folder;
        sanitizer::judge(folder, &mut report);
        let json = serde_json::to_vec(&report).unwrap_or_default();
        let is_fit = fs::write(folder.join(report_file(index)), json).is_ok()
            && report.status == Status::Pass
            && !Process::exists();
        if !is_fit || index + 1 >= self.tests.len() {
            self.job.reply(&());
            end::after_dbgapi();
        }
        *current = Some((index + 1, Instant::now()));
    }
}

/// Starts the watchdog.
fn watch(child: &'static Child) {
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
    let deadline = child.assignment.deadline;
    thread::spawn(move || {
        loop {
            thread::sleep(WATCH_EVERY);
            let current = current();
            let is_late = current.is_some_and(|(_, start)| start.elapsed() >= deadline);
            if is_late || CRASH.load(Ordering::SeqCst) != 0 {
                child.conclude(current, Err(blame(deadline)));
            }
        }
    });
}

/// A crash inside a call is dbgapi's failure. Any other, and a hang, may have other causes.
fn blame(deadline: Duration) -> Halt {
    let signal = low_level::signal_name(CRASH.load(Ordering::SeqCst));
    match (signal, journal::under_way()) {
        (Some(signal), Some(call)) => {
            judge::note(Finding::new(
                call.0,
                "the call returns",
                format!("a crash ({signal})"),
            ));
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
///
/// Returns a flag that says whether it has aborted.
pub(super) fn outlive_runtime_abort() -> &'static AtomicBool {
    static CASE: AtomicI32 = AtomicI32::new(0);
    static HAS_ABORTED: AtomicBool = AtomicBool::new(false);

    extern "C" fn park(_: c_int) {
        HAS_ABORTED.store(true, Ordering::SeqCst);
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
    &HAS_ABORTED
}
