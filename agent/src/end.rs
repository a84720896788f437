//! The end of a process that has used the probe. Every exit handler, early exit and caught
//! interrupt of ours is here, so that their order can be read in one place.
//!
//! On `exit`, newest handler first:
//!
//! 1. The agent detaches ([`detach_at_exit`]), because the runtime's shutdown waits for a debugger
//!    and dbgapi's destructors crash while it is attached. Inside a user's program it stays instead,
//!    until the runtime shuts down or step 4 ([`finish_at_shutdown`]).
//! 2. If a kernel of our own launching is in flight, the process ends here ([`skip_rest_if`]).
//! 3. The program's older handlers and destructors run, and the runtime's.
//! 4. A probe that has stayed until now reports and detaches.
//! 5. dbgapi's destructors run, which the preloaded library has [held back](holding_back).
//!
//! Whoever ends a process waits [for a limited time](with_deadline) for each answer of the agent.
#![allow(unsafe_code)]

use std::convert::Infallible;
use std::ffi::{c_int, c_void};
use std::io::Write;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicUsize};
use std::sync::{Arc, Once, OnceLock};
use std::time::Duration;
use std::{io, mem, process, ptr, thread};

use signal_hook::low_level;
use waveprobe_abi::exit::{SYMBOL, Table};
use waveprobe_abi::link_map::LinkMap;

use crate::link::Link;
use crate::{Error, Result, dbgapi, stranded};

/// How long the agent may take over one request, once the process is waiting to end. The driver
/// itself gives up on a preemption after 9 s.
pub(crate) const DEADLINE: Duration = Duration::from_secs(30);
/// How long C's buffered output may take to flush. A thread that is stuck may hold a stream's lock.
const FLUSH_PATIENCE: Duration = Duration::from_secs(2);
/// How long dbgapi's finalisers may take in [`after_dbgapi`].
const FINALISER_SECONDS: u32 = 4;

/// How many threads are in [`with_deadline`].
static WAITING: AtomicUsize = AtomicUsize::new(0);
/// Whether step 1 leaves the agent attached.
static STAYS: AtomicBool = AtomicBool::new(false);
static CTRL_C: OnceLock<Arc<AtomicBool>> = OnceLock::new();
static STATUS: OnceLock<i32> = OnceLock::new();
static INTERRUPTED_BY: AtomicI32 = AtomicI32::new(0);

unsafe extern "C" {
    /// glibc's `atexit` whose handler is told the status.
    fn on_exit(handler: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
}

/// Calls `handler` when the process exits, before every handler that is older. It must not panic,
/// and a shared library that registers one must stay loaded.
pub fn at_exit<F: FnOnce(c_int) + Send + 'static>(handler: F) {
    extern "C" fn relay<F: FnOnce(c_int)>(status: c_int, handler: *mut c_void) {
        // SAFETY: this is the box made below, and glibc calls once.
        let handler = unsafe { Box::from_raw(handler.cast::<F>()) };
        handler(status);
    }
    // SAFETY: `relay` takes the argument for the type that it has.
    unsafe { on_exit(relay::<F>, Box::into_raw(Box::new(handler)).cast()) };
}

/// `None` unless our library was preloaded.
fn table() -> Option<&'static Table> {
    // SAFETY: the name is a C string. Whatever exports it exports a `Table`, and a preloaded
    // library is never unloaded.
    unsafe {
        libc::dlsym(libc::RTLD_DEFAULT, SYMBOL.as_ptr())
            .cast::<Table>()
            .as_ref()
    }
}

/// Runs `load`, and puts the destructors of the libraries that it loads off until step 5, if it
/// can. They must never be unloaded.
pub fn holding_back<T>(load: impl FnOnce() -> T) -> T {
    let before = table().map(|table| (table, (table.hold_back)(true)));
    let loaded = load();
    before.map(|(table, before)| (table.hold_back)(before));
    loaded
}

/// The table, if dbgapi's destructors are held back. They are not if the program loaded it first.
fn table_holding_dbgapi() -> Option<&'static Table> {
    table().filter(|table| (table.is_held_back)(dbgapi::library::address()))
}

/// Step 1. Call it after attaching, so that it comes before dbgapi's handlers in any case.
pub(crate) fn detach_at_exit() {
    static REGISTERED: Once = Once::new();
    REGISTERED.call_once(|| {
        let (owner, is_held_back) = (process::id(), table_holding_dbgapi().is_some());
        at_exit(move |status| {
            if owner != process::id() && !is_held_back {
                dbgapi::forked::disarm();
            } else if let Some(link) = Link::current().filter(|_| !STAYS.load(SeqCst)) {
                let detached = with_deadline(|| link.detach());
                // The runtime's shutdown would wait for ever for a debugger that has not left.
                if let Some(error) = detached.err().filter(|_| stranded::reason().is_some()) {
                    let _ = writeln!(io::stderr(), "waveprobe: error: {error}");
                    now(status);
                }
            }
        });
    });
}

/// Has the exit call `finish`, which must detach, as late as dbgapi allows: in step 4, or else
/// before step 1. Call it after attaching.
pub fn finish_at_shutdown(finish: extern "C" fn()) {
    let late = table_holding_dbgapi().inspect(|table| (table.at_last)(finish));
    STAYS.store(late.is_some(), SeqCst);
    at_exit(move |status| {
        STATUS.get_or_init(|| status & 0xff);
        if late.is_none() {
            finish();
        }
    });
}

/// The status that the process is exiting with, if it is and [`finish_at_shutdown`] was called.
pub fn status() -> Option<i32> {
    STATUS.get().copied()
}

/// Step 2: if `busy()` holds then, ends the process with the status that it asked for.
///
/// HIP's destructors would wait for ever for a cooperative kernel that is hung or stopped; the
/// driver ends it with the process. Call this after loading HIP.
pub fn skip_rest_if(busy: fn() -> bool) {
    at_exit(move |status| {
        if busy() {
            now(status);
        }
    });
}

/// Runs `wait`. Meanwhile, an agent that takes longer than [`DEADLINE`] to answer is given up.
pub fn with_deadline<T>(wait: impl FnOnce() -> T) -> T {
    WAITING.fetch_add(1, SeqCst);
    let result = wait();
    WAITING.fetch_sub(1, SeqCst);
    result
}

pub(crate) fn has_deadline() -> bool {
    WAITING.load(SeqCst) > 0
}

fn flush() {
    let (flushed, wait) = crossbeam_channel::bounded::<Infallible>(0);
    let _ = thread::Builder::new().spawn(move || {
        let _ = io::stdout().flush();
        // SAFETY: a null stream means all streams.
        unsafe { libc::fflush(ptr::null_mut()) };
        drop(flushed);
    });
    let _ = wait.recv_timeout(FLUSH_PATIENCE);
}

/// Ends the process with its output flushed but no exit handler run. The runtime's would wait for a
/// kernel that hangs, and abort on one that has faulted.
pub fn now(status: i32) -> ! {
    flush();
    low_level::exit(status)
}

/// [`now`], but after dbgapi's own finalisers and destructors, in which a build for coverage writes
/// its counters. They may crash or hang, so call this only when the status no longer matters.
pub fn after_dbgapi() -> ! {
    extern "C" fn leave(_: c_int) {
        low_level::exit(0)
    }

    flush();
    let file = crate::runtime::file_at(dbgapi::library::address());
    let handle = file.and_then(|file| crate::platform::loaded::handle(&file));
    // SAFETY: the handler is async-signal-safe. The library is loaded for good, and its finalisers
    // take nothing; a race with a thread that is still inside it ends in one of these signals.
    unsafe {
        for signal in [libc::SIGSEGV, libc::SIGBUS, libc::SIGABRT, libc::SIGALRM] {
            libc::signal(signal, leave as *const () as libc::sighandler_t);
        }
        libc::alarm(FINALISER_SECONDS);
        // What they say of a process that is still attached is no part of the result.
        libc::dup2(
            libc::open(c"/dev/null".as_ptr(), libc::O_WRONLY),
            libc::STDERR_FILENO,
        );
        if let Some(map) = handle.map(|handle| LinkMap::new(handle.into_raw())) {
            map.finalisers()
                .iter()
                .rev()
                .for_each(|finaliser| finaliser());
        }
    }
    table().inspect(|table| (table.run_now)());
    low_level::exit(0)
}

/// [`now`], by a signal that was caught, so that a shell sees what ended the process.
pub fn by_signal(signal: i32) -> ! {
    flush();
    let _ = low_level::emulate_default_handler(signal);
    low_level::exit(128 + signal)
}

/// What `signal` would do now, such as `libc::SIG_IGN`.
pub(crate) fn disposition(signal: i32) -> libc::sighandler_t {
    // SAFETY: the structure is plain data, and with no new action `sigaction` only fills it in.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        libc::sigaction(signal, ptr::null(), &mut action);
        action.sa_sigaction
    }
}

/// Makes SIGINT, SIGTERM and SIGHUP set the flag that is returned, so that a command can save what
/// it has. A second Ctrl-C ends the process, and a signal that is ignored stays so.
pub fn catch_interrupts() -> Result<Arc<AtomicBool>> {
    let flag = Arc::new(AtomicBool::new(false));
    for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGHUP] {
        let flag = Arc::clone(&flag);
        let handler = move || {
            if let (libc::SIGINT, Some(diverted)) = (signal, CTRL_C.get()) {
                return diverted.store(true, SeqCst);
            }
            INTERRUPTED_BY.store(signal, SeqCst);
            if flag.swap(true, SeqCst) && signal == libc::SIGINT {
                let _ = low_level::emulate_default_handler(signal);
            }
            crate::observe::request::wake();
        };
        if disposition(signal) != libc::SIG_IGN {
            // SAFETY: the handler uses only atomics, `write` and signal-hook's own safe emulation.
            unsafe { low_level::register(signal, handler) }
                .map_err(|error| Error::environment(format!("cannot catch Ctrl-C: {error}")))?;
        }
    }
    Ok(flag)
}

/// From now on, a SIGINT that is [caught](catch_interrupts) only sets the flag that is returned.
pub fn divert_ctrl_c() -> Arc<AtomicBool> {
    Arc::clone(CTRL_C.get_or_init(Arc::default))
}

/// The signal that [`catch_interrupts`] has caught, if any.
pub fn interrupted_by() -> Option<i32> {
    Some(INTERRUPTED_BY.load(SeqCst)).filter(|&signal| signal != 0)
}
