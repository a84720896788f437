//! The probe inside a user's program, loaded by the HSA runtime as a tool.
//!
//! The program must not notice. So no panic leaves an entry point, our threads take no signal, a
//! forked child finds nothing to do, and a failure only ends the probe's part.
#![allow(unsafe_code, non_snake_case)]

mod hooks;
mod options;
mod pending;
mod session;
mod shutdown;
mod stranded;

use std::ffi::{CStr, OsStr, c_char, c_void};
use std::os::unix::ffi::OsStrExt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Mutex, PoisonError};

use hsa_runtime_sys::HsaApiTable;

use self::session::Session;
use waveprobe_agent::exit::at_exit;
use waveprobe_agent::mailbox;
use waveprobe_agent::tap::Tap;

/// Longer than another thread takes to load a library.
const LOADER_PATIENCE: std::time::Duration = std::time::Duration::from_secs(10);

/// The process in which the runtime has loaded us. Checked before [`SESSION`] is locked, since a
/// forked child may have inherited that lock.
static OWNER: AtomicU32 = AtomicU32::new(0);
static SESSION: Mutex<Option<Session>> = Mutex::new(None);

/// Runs our part of a call from the program, which keeps its `errno`.
fn shield(body: impl FnOnce()) {
    // SAFETY: the address is this thread's own `errno`.
    let errno = unsafe { *libc::__errno_location() };
    // The panic has been printed, and unwinding has detached whatever it caught half done.
    let _ = catch_unwind(AssertUnwindSafe(body));
    // SAFETY: as above.
    unsafe { *libc::__errno_location() = errno };
}

/// Runs `job` on this process's session, if there is one. Jobs take turns.
fn with_session<T>(job: impl FnOnce(&mut Option<Session>) -> T) -> Option<T> {
    let is_ours = OWNER.load(Ordering::Acquire) == std::process::id();
    is_ours.then(|| job(&mut SESSION.lock().unwrap_or_else(PoisonError::into_inner)))
}

/// HSA's `OnLoad`: attaches, within `hsa_init`.
///
/// # Safety
/// `table` is the runtime's table of functions.
#[unsafe(no_mangle)]
unsafe extern "C" fn OnLoad(table: *mut c_void, _: u64, _: u64, _: *const *const c_char) -> bool {
    shield(|| {
        // The runtime closes its tools when it shuts down, but our handlers stay installed.
        if let Some(own) = file_of(on_process_end as *const c_void) {
            let flags = libc::RTLD_LAZY | libc::RTLD_NOLOAD | libc::RTLD_NODELETE;
            // SAFETY: with RTLD_NOLOAD nothing is loaded.
            drop(unsafe { libloading::os::unix::Library::open(Some(&own), flags) });
        }
        OWNER.store(std::process::id(), Ordering::Release);
        // The table is a static of the runtime's library.
        let runtime = file_of(table).unwrap_or_default();
        if let Some(session) = without_signals(|| Session::start(&runtime)) {
            with_session(|slot| *slot = Some(session));
            // SAFETY: the caller's promise.
            unsafe { hooks::install(table.cast::<HsaApiTable>()) };
            // This is newer than the agent's handler and dbgapi's own, and so runs before them.
            at_exit(|status| finish(Some(status & 0xff)));
        }
    });
    // The probe says itself why it could not attach, which the runtime would not.
    true
}

/// HSA's `OnUnload`: reports and detaches, unless the program's exit has seen to that.
#[unsafe(no_mangle)]
extern "C" fn OnUnload() {
    finish(None);
}

#[used]
#[unsafe(link_section = ".fini_array")]
static ON_PROCESS_END: extern "C" fn() = on_process_end;

/// Tells `exec` of a runtime that has not loaded us.
extern "C" fn on_process_end() {
    shield(|| {
        let has_used_gpu = || Tap::find().is_some_and(|tap| tap.counters().ioctls > 0);
        if OWNER.load(Ordering::Acquire) == 0
            && let Some(mailbox) = mailbox::Mailbox::of_parent()
            && has_used_gpu()
        {
            mailbox.note_not_loaded();
        }
    });
}

fn finish(exit_code: Option<i32>) {
    shield(|| {
        // HIP may unload a module on another thread. That must wait until its code is restored.
        with_session(|slot| slot.take().map(|session| session.finish(exit_code)));
    });
}

/// Fails inside `dlopen`, where the agent's thread would wait for ever for the loader's lock.
fn check_loader_is_free() -> waveprobe_core::Result<()> {
    let (answer, answered) = crossbeam_channel::bounded(1);
    let ask = move || drop(answer.send(file_of(on_process_end as *const c_void)));
    // Without a thread there is no answer, and no agent either.
    let _ = std::thread::Builder::new().spawn(ask);
    answered
        .recv_timeout(LOADER_PATIENCE)
        .map(drop)
        .map_err(|_| {
            waveprobe_core::Error::environment(
                "HSA was started by a library's constructor, inside dlopen; start it before that",
            )
        })
}

/// The library that holds `address`.
fn file_of(address: *const c_void) -> Option<PathBuf> {
    // SAFETY: the structure is plain data, and `dladdr` only looks the address up. On success the
    // name is null or a C string that lives as long as the library.
    let name = unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        let found = libc::dladdr(address, &mut info) != 0 && !info.dli_fname.is_null();
        found.then(|| CStr::from_ptr(info.dli_fname))?
    };
    Some(OsStr::from_bytes(name.to_bytes()).into())
}

/// Threads that `start` creates inherit a mask that leaves every signal to the program's own.
fn without_signals<T>(start: impl FnOnce() -> T) -> T {
    struct Restore(libc::sigset_t);

    impl Drop for Restore {
        fn drop(&mut self) {
            // SAFETY: the set is the one that this thread had.
            unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &self.0, std::ptr::null_mut()) };
        }
    }

    // SAFETY: signal sets are plain data, and both are valid places.
    let _restore = unsafe {
        let (mut all, mut before) = (std::mem::zeroed(), std::mem::zeroed());
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_BLOCK, &all, &mut before);
        Restore(before)
    };
    start()
}
