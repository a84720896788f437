//! The way to the thread that owns dbgapi.
//!
//! The engine is reached only by the [named operations](operations) of a [`Link`]. Each sends a
//! command to [the thread](serve), and waits for its answer with no lock held.

mod operations;
mod serve;

use std::cell::Cell;
use std::os::fd::OwnedFd;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::Duration;
use std::{process, thread};

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender};
use rustix::event::{EventfdFlags, eventfd};

use crate::dbgapi::{WaveId, journal};
use crate::engine::{Engine, Notice, Setup};
use crate::{Error, ErrorKind, Result, end, stranded};

/// How often a thread that waits for the agent checks whether it should give up.
const GLANCE: Duration = Duration::from_secs(1);

/// The process that has set [`LATEST`]. A forked child may have inherited that locked.
static OWNER: AtomicU32 = AtomicU32::new(0);
static LATEST: Mutex<Option<Link>> = Mutex::new(None);
thread_local!(static IS_AGENT: Cell<bool> = const { Cell::new(false) });

type Job = Box<dyn FnOnce(&mut Engine) + Send>;

enum Command {
    Run(Job),
    /// A job that writes code, and so waits while code is being loaded or unloaded.
    Patch(Job),
    /// Asks for a turn at [`changing_code`], and says whether that only loads code.
    BeginChange(bool, Sender<Result<()>>),
    EndChange(Sender<Result<()>>),
    /// A handle was dropped. Consecutive ones share a batch.
    Release(WaveId),
    Detach(Sender<Result<()>>),
}

struct Shared {
    commands: Sender<Command>,
    wake: OwnedFd,
    /// Why the thread ended, if nobody asked it to.
    failure: OnceLock<(ErrorKind, String)>,
    /// Whether the thread was given up for not answering.
    is_stuck: AtomicBool,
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
    pub(crate) fn start(setup: Setup) -> Result<(Self, Receiver<Notice>)> {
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
            is_stuck: AtomicBool::new(false),
            ended,
            pid: process::id(),
        };
        let link = Self(Arc::new(shared));
        let own = link.clone();
        let body = move || {
            let _alive: Sender<()> = alive;
            IS_AGENT.set(true);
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
        *LATEST.lock().unwrap_or_else(PoisonError::into_inner) = Some(link.clone());
        OWNER.store(process::id(), Ordering::Release);
        end::detach_at_exit();
        Ok((link, notices))
    }

    /// The link to this process's latest agent, which may have detached since.
    pub(crate) fn current() -> Option<Self> {
        let latest = || {
            LATEST
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .clone()
        };
        (OWNER.load(Ordering::Acquire) == process::id()).then(latest)?
    }

    /// Runs `job` on the thread, with the GPU making normal progress.
    fn call<T: Send + 'static>(
        &self,
        job: impl FnOnce(&mut Engine) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.ask(|reply| Command::Run(Box::new(move |engine| drop(reply.send(job(engine))))))
    }

    /// Runs `job` on the thread as one [batch](Engine::batch).
    fn batch<T: Send + 'static>(
        &self,
        job: impl FnOnce(&mut Engine) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.call(|engine| engine.batch(job))
    }

    /// [`batch`](Self::batch), for a job that writes code.
    fn patch<T: Send + 'static>(
        &self,
        job: impl FnOnce(&mut Engine) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.ask(|reply| {
            Command::Patch(Box::new(move |engine| drop(reply.send(engine.batch(job)))))
        })
    }

    /// Resumes a wave without waiting. If the thread has ended, the wave is running already.
    pub(crate) fn release_soon(&self, wave: WaveId) {
        self.send(Command::Release(wave));
    }

    /// Detaches, and waits for the thread to end. It is an error if it had ended by failing.
    pub(crate) fn detach(&self) -> Result<()> {
        if self.0.pid != process::id() {
            return Ok(());
        }
        let (reply, answer) = crossbeam_channel::bounded(1);
        self.send(Command::Detach(reply));
        if !IS_AGENT.get() {
            self.await_end()?;
        }
        match self.0.failure.get() {
            Some(_) => Err(self.gone()),
            None => answer.try_recv().unwrap_or(Ok(())),
        }
    }

    /// Why the thread does not answer.
    pub(crate) fn gone(&self) -> Error {
        let state = match stranded::reason() {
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

    /// Sends the command that `make` builds round a reply, and waits for that.
    fn ask<T>(&self, make: impl FnOnce(Sender<Result<T>>) -> Command) -> Result<T> {
        if IS_AGENT.get() {
            return Err(Error::input(
                "the probe cannot be called from inside `with_dbgapi`, which runs on its own thread",
            ));
        }
        if self.0.pid != process::id() || self.0.is_stuck.load(Ordering::Acquire) {
            return Err(self.gone());
        }
        let (reply, answer) = crossbeam_channel::bounded(1);
        self.send(make(reply));
        let answered = self.patiently(|| {
            crossbeam_channel::select! {
                recv(answer) -> answer => Some(answer.ok()),
                recv(self.0.ended) -> _ => Some(answer.try_recv().ok()),
                default(GLANCE) => None,
            }
        })?;
        answered.unwrap_or_else(|| {
            // The job panicked or was never run. Let the thread finish, and record why.
            self.await_end()?;
            Err(self.gone())
        })
    }

    fn await_end(&self) -> Result<()> {
        let has_ended = |error: RecvTimeoutError| error.is_disconnected().then_some(());
        self.patiently(|| self.0.ended.recv_timeout(GLANCE).err().and_then(has_ended))
    }

    /// Repeats `wait`, which takes a [`GLANCE`], until it has a result or the process's end has
    /// waited too long.
    fn patiently<T>(&self, wait: impl Fn() -> Option<T>) -> Result<T> {
        let mut waited = Duration::ZERO;
        while waited < end::DEADLINE && !self.0.is_stuck.load(Ordering::Acquire) {
            match wait() {
                Some(result) => return Ok(result),
                None if end::has_deadline() => waited += GLANCE,
                None => {}
            }
        }
        let call = journal::under_way().map_or("the probe", |entry| entry.0);
        let reason = format!("{call} has not returned after {:?}", end::DEADLINE);
        stranded::note(&reason);
        self.0.failure.get_or_init(|| (ErrorKind::Timeout, reason));
        self.0.is_stuck.store(true, Ordering::Release);
        Err(self.gone())
    }
}

/// Runs `change`, which loads or unloads code. If an agent is attached, it keeps away from the code
/// meanwhile, and has its breakpoints in the new code by the time that this returns.
///
/// Changes take turns, as dbgapi cannot read a list that is changing. The agent hands out the
/// turns, so no lock is held, and nobody goes on waiting once it has left.
pub fn changing_code<T>(change: impl FnOnce() -> T) -> T {
    in_turn(false, change)
}

/// [`changing_code`], for a change that unloads nothing. Inside a program, every load must say so.
pub fn loading_code<T>(load: impl FnOnce() -> T) -> T {
    in_turn(true, load)
}

fn in_turn<T>(is_load: bool, change: impl FnOnce() -> T) -> T {
    struct Turn(Link);

    impl Drop for Turn {
        fn drop(&mut self) {
            // A failure ends the agent, and its owner hears why at its next call.
            let _ = self.0.ask(Command::EndChange);
        }
    }

    let link = Link::current();
    if let Some(link) = link.as_ref().filter(|_| IS_AGENT.get()) {
        // It cannot wait for itself, but catches up as soon as its job is over.
        link.send(Command::Patch(Box::new(|engine| {
            drop(engine.batch(Engine::follow_code))
        })));
    }
    let _turn = link
        .filter(|link| {
            link.ask(|reply| Command::BeginChange(is_load, reply))
                .is_ok()
        })
        .map(Turn);
    change()
}
