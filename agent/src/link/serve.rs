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

/// While another thread loads or unloads code, the commands that must wait for that to end.
type Change = Option<VecDeque<Command>>;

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
        let (mut gather, mut change) = (GATHER.0, None);
        // When to fetch the events that the notifier has announced.
        let mut due: Option<Instant> = None;
        loop {
            // Only those that are there now, so that a busy sender cannot starve the events.
            let commands = inbox.try_iter().take(inbox.len()).collect();
            if let Some(reply) = obey(engine, commands, &mut change)? {
                return Ok(reply);
            }
            if due.is_some() && engine.is_owner_behind() {
                due = Some(Instant::now() + GATHER.0);
            } else if due.is_some_and(|due| due <= Instant::now()) {
                let start = Instant::now();
                engine.as_client(|_| Ok(()))?;
                (gather, due) = (start.elapsed().clamp(GATHER.0, GATHER.1), None);
            }
            if self.sleep(engine, due)? {
                let wait = if engine.is_stepping_alone() {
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
    change: &mut Change,
) -> Result<Option<Reply>> {
    let mut released = Vec::new();
    while let Some(command) = commands.pop_front() {
        match (command, change.as_mut()) {
            (Command::Release(wave), _) => released.push(wave),
            (Command::Run(job), _) | (Command::Patch(job), None) => {
                engine.release(std::mem::take(&mut released))?;
                job(engine);
                engine.health()?;
            }
            (Command::EndChange(reply), _) => {
                let mut waiting = change.take().unwrap_or_default();
                waiting.append(&mut commands);
                commands = waiting;
                engine.batch(Engine::follow_code)?;
                let _ = reply.send(Ok(()));
            }
            (command, Some(waiting)) => waiting.push_back(command),
            (Command::BeginChange(reply), None) => {
                *change = reply.send(Ok(())).is_ok().then(VecDeque::new);
            }
            (Command::Detach(reply), None) => return Ok(Some(reply)),
        }
    }
    engine.release(released).map(|()| None)
}
