//! The thread that owns dbgapi, and the way to reach it.
//!
//! It sleeps on two descriptors: dbgapi's notifier, and a counter that senders of commands raise.
//! However it ends (asked to, after an error, in a panic, or at the process's exit), the engine
//! restores the code and resumes the waves first.
#![allow(unsafe_code)]

use std::os::fd::OwnedFd;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender};
use rustix::event::{EventfdFlags, PollFd, PollFlags, Timespec, eventfd, poll};

use super::engine::{Engine, Notice, Setup};
use crate::dbgapi::WaveId;
use crate::{Error, ErrorKind, Result};

/// Hits are left to gather for as long as the last batch took, within these bounds, so that the
/// GPU runs about half the time however many waves are stopping.
const GATHER: (Duration, Duration) = (Duration::from_millis(1), Duration::from_millis(10));

enum Command {
    Run(Box<dyn FnOnce(&mut Engine) + Send>),
    /// A handle was dropped. Consecutive ones share a batch.
    Release(WaveId),
    Detach(Sender<Result<()>>),
}

struct Shared {
    commands: Sender<Command>,
    wake: OwnedFd,
    /// Why the thread ended, if nobody asked it to.
    failure: OnceLock<(ErrorKind, String)>,
    /// Disconnects when the thread has finished.
    ended: Receiver<()>,
    /// A forked child has the link, but not the thread.
    pid: u32,
}

/// A way to send commands to the thread.
#[derive(Clone)]
pub struct Link(Arc<Shared>);

impl Link {
    /// Starts the thread, and returns once it has attached.
    pub fn start(setup: Setup) -> Result<(Self, Receiver<Notice>)> {
        let cannot_start =
            |error: std::io::Error| Error::environment(format!("cannot start the agent: {error}"));
        let (commands, inbox) = crossbeam_channel::unbounded();
        let (outbox, notices) = crossbeam_channel::unbounded();
        let (alive, ended) = crossbeam_channel::bounded(0);
        let (attached, outcome) = crossbeam_channel::bounded(1);
        let wake = eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)
            .map_err(|errno| cannot_start(errno.into()))?;
        let shared = Shared {
            commands,
            wake,
            failure: OnceLock::new(),
            ended,
            pid: std::process::id(),
        };
        let link = Self(Arc::new(shared));
        let own = link.clone();
        let body = move || {
            let _alive: Sender<()> = alive;
            // Held here, so that the receiver hears of the end only once its reason is known.
            let _outbox = outbox.clone();
            match Engine::attach(setup, outbox) {
                Ok(engine) => {
                    let _ = attached.send(Ok(()));
                    own.live(engine, &inbox);
                }
                Err(error) => drop(attached.send(Err(error))),
            }
        };
        thread::Builder::new()
            .name("waveprobe".into())
            .spawn(body)
            .map_err(cannot_start)?;
        outcome.recv().map_err(|_| link.gone())??;
        link.detach_at_exit();
        Ok((link, notices))
    }

    /// Runs `job` on the thread, with the GPU making normal progress.
    pub fn call<T: Send + 'static>(
        &self,
        job: impl FnOnce(&mut Engine) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (reply, answer) = crossbeam_channel::bounded(1);
        self.send(Command::Run(Box::new(move |engine| {
            drop(reply.send(job(engine)))
        })));
        self.await_answer(&answer)
            .unwrap_or_else(|| Err(self.gone()))
    }

    /// Runs `job` on the thread as one [batch](Engine::batch).
    pub fn batch<T: Send + 'static>(
        &self,
        job: impl FnOnce(&mut Engine) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.call(|engine| engine.batch(job))
    }

    /// Resumes a wave without waiting. If the thread has ended, the wave is running already.
    pub fn release(&self, wave: WaveId) {
        self.send(Command::Release(wave));
    }

    /// Detaches, and waits for the thread to end. It is an error if it had ended by failing.
    pub fn detach(&self) -> Result<()> {
        if self.0.pid != std::process::id() {
            return Ok(());
        }
        let (reply, answer) = crossbeam_channel::bounded(1);
        self.send(Command::Detach(reply));
        let _ = self.0.ended.recv();
        match self.0.failure.get() {
            Some(_) => Err(self.gone()),
            None => answer.try_recv().unwrap_or(Ok(())),
        }
    }

    /// Why the thread does not answer.
    pub fn gone(&self) -> Error {
        let state = match crate::stranded::reason() {
            Some(_) => "the probe has failed, and could not detach",
            None => "the probe has detached",
        };
        match self.0.failure.get() {
            Some((kind, reason)) => Error::new(*kind, format!("{state}: {reason}")),
            None => Error::failed(state),
        }
    }

    fn send(&self, command: Command) {
        if self.0.commands.send(command).is_ok() {
            // This fails only if the counter is full, and then the thread is awake anyway.
            let _ = rustix::io::write(&self.0.wake, &1_u64.to_ne_bytes());
        }
    }

    fn await_answer<T>(&self, answer: &Receiver<T>) -> Option<T> {
        if self.0.pid != std::process::id() {
            return None;
        }
        let answered = crossbeam_channel::select! {
            recv(answer) -> answer => answer.ok(),
            recv(self.0.ended) -> _ => answer.try_recv().ok(),
        };
        if answered.is_none() {
            // The job panicked or was never run. Let the thread finish, and record why.
            let _ = self.0.ended.recv();
        }
        answered
    }

    fn live(&self, mut engine: Engine, inbox: &Receiver<Command>) {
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
    fn serve(&self, engine: &mut Engine, inbox: &Receiver<Command>) -> Result<Sender<Result<()>>> {
        let mut gather = GATHER.0;
        // When to fetch the events that the notifier has announced.
        let mut due: Option<Instant> = None;
        loop {
            let mut released = Vec::new();
            // Only those that are there now, so that a busy sender cannot starve the events.
            for command in inbox.try_iter().take(inbox.len()) {
                match command {
                    Command::Release(wave) => released.push(wave),
                    Command::Run(job) => {
                        engine.release(std::mem::take(&mut released))?;
                        job(engine);
                        engine.health()?;
                    }
                    Command::Detach(reply) => return Ok(reply),
                }
            }
            engine.release(released)?;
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

    /// dbgapi's own exit handler crashes if it is still attached, and the runtime's waits for the
    /// debugger. Handlers run in reverse order, so one registered now comes before both.
    fn detach_at_exit(&self) {
        static LATEST: Mutex<Option<Link>> = Mutex::new(None);

        extern "C" fn detach() {
            let link = LATEST.try_lock().ok().and_then(|mut latest| latest.take());
            match link {
                Some(link) if link.0.pid == std::process::id() => drop(link.detach()),
                Some(_) => crate::dbgapi::forked::disarm(),
                None => {}
            }
        }

        if LATEST
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .replace(self.clone())
            .is_none()
        {
            // SAFETY: `detach` is a plain function that does not unwind.
            unsafe { libc::atexit(detach) };
        }
    }
}
