//! The loop of the thread that owns dbgapi.
//!
//! It sleeps on two descriptors: dbgapi's notifier, and a counter that senders of commands raise.
//! However it ends (asked to, after an error, in a panic, or at the process's exit), the engine
//! restores the code and resumes the waves first.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender};
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::{Command, Link};
use crate::engine::Engine;
use crate::{Error, ErrorKind, Result};

/// Hits are left to gather for as long as the last batch took, within these bounds, so that the
/// GPU runs about half the time however many waves are stopping.
const GATHER: (Duration, Duration) = (Duration::from_millis(1), Duration::from_millis(10));

type Reply = Sender<Result<()>>;

/// The list of code objects cannot be read while it changes. So if the engine has put that off, work
/// waits this long for a change to end. One that takes longer is stuck elsewhere than in the list.
const LULL: Duration = Duration::from_millis(250);

/// Another thread's turn at loading or unloading code.
struct Change {
    is_load: bool,
    since: Instant,
    /// The commands that must wait for it to end.
    waiting: VecDeque<Command>,
}

impl Link {
    pub(super) fn live(&self, mut engine: Engine, inbox: &Receiver<Command>) {
        let served = catch_unwind(AssertUnwindSafe(|| self.serve(&mut engine, inbox)));
        let failure = match served {
            Ok(Ok(reply)) => return drop(reply.send(engine.detach())),
            Ok(Err(error)) => (error.kind(), error.to_string()),
            Err(_) => (ErrorKind::Failed, "its thread panicked".to_owned()),
        };
        self.0.failure.get_or_init(|| failure);
        // The first failure is the one to report.
        let _ = engine.detach();
    }

    /// Serves until asked to detach, and returns where to answer that.
    fn serve(&self, engine: &mut Engine, inbox: &Receiver<Command>) -> Result<Reply> {
        let (mut gather, mut change) = (GATHER.0, None::<Change>);
        let mut commands = VecDeque::new();
        // When to fetch the events that the notifier has announced.
        let mut due: Option<Instant> = None;
        loop {
            // Only those that are there now, so that a busy sender cannot starve the events.
            commands.extend(inbox.try_iter().take(inbox.len()));
            let has_work = due.is_some() || !commands.is_empty();
            let is_ending = commands
                .iter()
                .any(|it| matches!(it, Command::EndChange(_)));
            let lull = change.as_ref().map(|change| change.since + LULL);
            if engine.is_behind_code() && has_work && !is_ending && lull > Some(Instant::now()) {
                self.sleep(engine, lull)?;
                continue;
            }
            let commands = std::mem::take(&mut commands);
            if let Some(reply) = obey(engine, commands, &mut change, due.is_some())? {
                return Ok(reply);
            }
            if due.is_some() && engine.is_owner_behind() {
                due = Some(Instant::now() + GATHER.0);
            } else if due.is_some_and(|due| due <= Instant::now()) {
                engine.catch_up_with_code()?;
                let start = Instant::now();
                engine.as_client(|_| Ok(()))?;
                (gather, due) = (start.elapsed().clamp(GATHER.0, GATHER.1), None);
            }
            if self.sleep(engine, due)? {
                let wait = if engine.is_stepping_alone() || engine.is_hitting_alone() {
                    Duration::ZERO
                } else {
                    gather
                };
                due = Some(Instant::now() + wait);
            }
        }
    }

    /// Sleeps until a command comes or `due`; with no `due`, also until the notifier is readable,
    /// and returns whether it is.
    fn sleep(&self, engine: &Engine, due: Option<Instant>) -> Result<bool> {
        let notifier = engine.notifier();
        let mut fds = [
            PollFd::new(&self.0.wake, PollFlags::IN),
            PollFd::new(&notifier, PollFlags::IN),
        ];
        let watched = if due.is_some() { 1 } else { 2 };
        let timeout = due
            .and_then(|due| Timespec::try_from(due.saturating_duration_since(Instant::now())).ok());
        match poll(&mut fds[..watched], timeout.as_ref()) {
            Ok(_) | Err(rustix::io::Errno::INTR) => {}
            Err(errno) => return Err(Error::failed(format!("cannot wait for dbgapi: {errno}"))),
        }
        let _ = rustix::io::read(&self.0.wake, &mut [0; 8]);
        Ok(!fds[1].revents().is_empty())
    }
}

/// Carries out `commands` up to one to detach, and returns where to answer that.
fn obey(
    engine: &mut Engine,
    mut commands: VecDeque<Command>,
    change: &mut Option<Change>,
    has_events: bool,
) -> Result<Option<Reply>> {
    let mut released = Vec::new();
    while let Some(command) = commands.pop_front() {
        match (command, change.as_mut()) {
            (Command::Release(wave), _) => released.push(wave),
            (Command::Run(job), _) | (Command::Patch(job), None) => {
                engine.catch_up_with_code()?;
                engine.release(std::mem::take(&mut released))?;
                job(engine);
                engine.health()?;
            }
            (Command::EndChange(reply), _) => {
                if let Some(mut ended) = change.take() {
                    ended.waiting.append(&mut commands);
                    commands = ended.waiting;
                    engine.after_change(ended.is_load)?;
                }
                let _ = reply.send(Ok(()));
            }
            (command, Some(change)) => change.waiting.push_back(command),
            (Command::BeginChange(is_load, reply), None) => {
                let is_change = |it: &Command| matches!(it, Command::BeginChange(..));
                if has_events || !commands.iter().all(is_change) {
                    engine.catch_up_with_code()?;
                }
                engine.before_change(is_load);
                *change = reply.send(Ok(())).is_ok().then(|| Change {
                    is_load,
                    since: Instant::now(),
                    waiting: VecDeque::new(),
                });
            }
            (Command::Detach(reply), None) => return Ok(Some(reply)),
        }
    }
    engine.release(released).map(|()| None)
}
