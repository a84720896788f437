//! The thread that runs the GPUs, and the lock that it shares with ioctls.
//!
//! Nothing announces a doorbell or a host's store, so an idle engine polls. It sleeps for an eighth
//! of the time that it has been idle, which bounds both the delay and the cost.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, OnceLock, PoisonError};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use super::Process;
use super::environment::WaveEnvironment;

const SHORTEST_SLEEP: Duration = Duration::from_micros(20);
const LONGEST_SLEEP: Duration = Duration::from_millis(2);

/// How many of a queue's polling waves look in one turn. Most wait for the same word.
const POLLS_PER_TURN: usize = 8;

pub(super) struct Shared {
    process: Mutex<Process>,
    /// Held by whoever is next in line for `process`, which makes that lock fair.
    turnstile: Mutex<()>,
    waiting: AtomicU32,
    /// Wakes the ioctls that block until a debugger acts.
    pub(super) debugger_acted: Condvar,
    engine: OnceLock<Thread>,
    stopping: AtomicBool,
}

impl Shared {
    pub(super) fn new(process: Process) -> Self {
        Self {
            process: Mutex::new(process),
            turnstile: Mutex::new(()),
            waiting: AtomicU32::new(0),
            debugger_acted: Condvar::new(),
            engine: OnceLock::new(),
            stopping: AtomicBool::new(false),
        }
    }

    pub(super) fn lock(&self) -> MutexGuard<'_, Process> {
        self.waiting.fetch_add(1, Relaxed);
        let _next_in_line = self.turnstile.lock();
        let process = self.process.lock().unwrap_or_else(PoisonError::into_inner);
        self.waiting.fetch_sub(1, Relaxed);
        process
    }

    /// Gives up the lock for as long as `blocked` holds, and then takes it again.
    pub(super) fn block_while<'a>(
        &self,
        process: MutexGuard<'a, Process>,
        blocked: impl FnMut(&mut Process) -> bool,
    ) -> MutexGuard<'a, Process> {
        // A woken thread takes the lock without the turnstile, so the engine must know to let go.
        self.waiting.fetch_add(1, Relaxed);
        let process = self.debugger_acted.wait_while(process, blocked);
        self.waiting.fetch_sub(1, Relaxed);
        process.unwrap_or_else(PoisonError::into_inner)
    }

    /// Ends the engine's sleep, because there may be work.
    pub(super) fn wake_engine(&self) {
        if let Some(engine) = self.engine.get() {
            engine.unpark();
        }
    }

    pub(super) fn stop_engine(&self) {
        self.stopping.store(true, Relaxed);
        self.wake_engine();
    }

    pub(super) fn start_engine(self: &Arc<Self>, process: &Process) {
        let (shared, config) = (Arc::clone(self), Arc::clone(&process.config));
        self.engine.get_or_init(|| {
            let body = move || {
                prepare_thread();
                config.contain(|| shared.run());
            };
            match thread::Builder::new().name("softgpu".into()).spawn(body) {
                Ok(handle) => handle.thread().clone(),
                Err(error) => process
                    .config
                    .fail(format_args!("cannot start its thread: {error}")),
            }
        });
    }

    fn run(&self) {
        let _environment = WaveEnvironment::enter();
        let (mut idle_since, mut idle_turns) = (Instant::now(), 0_u32);
        while !self.stopping.load(Relaxed) {
            let mut process = self.lock();
            loop {
                // The work that has just ended may be what any one wave waits for, so all look once:
                // it takes one turn to finish the current round, and one for a whole round.
                let all_poll = matches!(idle_turns, 1 | 2);
                let polls = if all_poll { usize::MAX } else { POLLS_PER_TURN };
                idle_turns = if process.take_turns(polls) {
                    0
                } else {
                    idle_turns.saturating_add(1)
                };
                if idle_turns > 0 || self.waiting.load(Relaxed) > 0 || self.stopping.load(Relaxed) {
                    break;
                }
            }
            drop(process);
            if idle_turns <= 1 {
                idle_since = Instant::now();
            }
            if idle_turns > 0 {
                thread::park_timeout(
                    (idle_since.elapsed() / 8).clamp(SHORTEST_SLEEP, LONGEST_SLEEP),
                );
            }
        }
    }
}

/// Keeps the program's signals off this thread, and makes its short sleeps short.
fn prepare_thread() {
    // SAFETY: `signals` is a valid set, and both calls change only this thread.
    unsafe {
        let mut signals = std::mem::zeroed();
        libc::sigfillset(&raw mut signals);
        libc::pthread_sigmask(libc::SIG_BLOCK, &raw const signals, std::ptr::null_mut());
        libc::prctl(libc::PR_SET_TIMERSLACK, 5000 as libc::c_ulong);
    }
}
