//! Runs a closure in a fresh, prepared process.
//!
//! A closure cannot be sent to another process, so the child reaches it by running the same test,
//! or `main`, from the start. It is given the outcomes of the thread's earlier calls and replays
//! them, so it takes the path that the parent took. A call succeeds only if the child reports that
//! the closure returned `Ok` and then exits cleanly.

mod child;
mod parent;

use std::cell::RefCell;
use std::panic::{self, Location};
use std::{process, thread};

use serde::{Deserialize, Serialize};

use super::Options;
use crate::{Error, ErrorKind, Result};

const ROLE: &str = "isolated";

/// Ends a line on both of the child's streams when the closure starts. The parent has already
/// printed whatever comes before it.
const BEGIN: &str = "\u{1}waveprobe: the closure begins\n";

thread_local! {
    /// This thread's calls so far.
    static HISTORY: RefCell<Vec<Call>> = const { RefCell::new(Vec::new()) };
}

/// Runs `body` in a fresh process that is prepared with the default [`Options`].
///
/// Whatever uses a GPU needs one: the driver tap and the software GPU must be in place when a
/// process starts, and a process admits one debugger. See [`Options::isolated`].
///
/// ```
/// fn main() -> waveprobe::Result<()> {
///     waveprobe::isolated(|| {
///         println!("process {} has a GPU", std::process::id());
///         Ok(())
///     })
/// }
/// ```
#[track_caller]
pub fn isolated(body: impl FnOnce() -> Result<()>) -> Result<()> {
    Options::default().isolated(body)
}

impl Options {
    /// Runs `body` in a fresh process that is prepared with these options.
    ///
    /// Call it from a `#[test]`'s own thread, or from the main thread of any program, as often as
    /// needed; each call gets its own process. That process runs the test, or `main`, again up to
    /// the call, so the code before it must take the same path every time, and `body` cannot
    /// change the caller's variables. What `body` prints is passed on.
    ///
    /// # Errors
    ///
    /// The error of `body`, with its kind and message. [`ErrorKind::Timeout`] after the
    /// [`deadline`](Self::deadline), and [`ErrorKind::Failed`] if the process crashes or exits
    /// early.
    ///
    /// # Panics
    ///
    /// If `body` panics, with the same message.
    #[track_caller]
    pub fn isolated(&self, body: impl FnOnce() -> Result<()>) -> Result<()> {
        let site = Location::caller().to_string();
        let outcome = match child::assignment() {
            Some((job, assignment)) => child::replay_or_run(job, assignment, &site, body),
            None => parent::run(self, &site).unwrap_or_else(Outcome::from),
        };
        HISTORY.with_borrow_mut(|history| {
            let outcome = outcome.clone();
            history.push(Call { site, outcome });
        });
        match outcome {
            Outcome::Returned => Ok(()),
            Outcome::Failed(kind, message) => Err(Error::new(kind, message)),
            // The child has printed the message, with its own line number.
            Outcome::Panicked(message) => panic::resume_unwind(Box::new(message)),
        }
    }
}

/// What a child is started for.
#[derive(Serialize, Deserialize)]
struct Assignment {
    caller: Caller,
    earlier: Vec<Call>,
    site: String,
}

/// The thread that makes the call.
#[derive(PartialEq, Eq, Serialize, Deserialize)]
enum Caller {
    Main,
    /// The test harness names each thread after its test.
    Test(String),
}

impl Caller {
    fn current() -> Result<Self> {
        let thread_id = std::fs::read_link("/proc/thread-self").unwrap_or_default();
        if thread_id.ends_with(process::id().to_string()) {
            return Ok(Self::Main);
        }
        let name = thread::current().name().map(str::to_owned);
        name.map(Self::Test).ok_or_else(|| {
            Error::input("call `isolated` from a test's own thread, or from the main thread")
        })
    }
}

#[derive(Clone, Serialize, Deserialize)]
struct Call {
    site: String,
    outcome: Outcome,
}

#[derive(Clone, Serialize, Deserialize)]
enum Outcome {
    Returned,
    Failed(ErrorKind, String),
    Panicked(String),
}

impl From<Error> for Outcome {
    fn from(error: Error) -> Self {
        Self::Failed(error.kind(), error.to_string())
    }
}
