//! The probe inside a user's program, loaded by the HSA runtime as a tool.
//!
//! The program must not notice. So no panic leaves an entry point, our threads take no signal, a
//! forked child finds nothing to do, and a failure only ends the probe's part.
#![allow(unsafe_code, non_snake_case)]

mod attachment;
mod hooks;
mod measured;
mod options;
mod shutdown;
mod stranded;
mod symbols;

use std::ffi::{c_char, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use hsa_runtime_sys::HsaApiTable;

use self::attachment::Attachment;
use waveprobe_agent::end;
use waveprobe_agent::mailbox;
use waveprobe_agent::runtime::file_at;
use waveprobe_agent::tap::Tap;

/// Longer than another thread takes to load a library.
const LOADER_PATIENCE: std::time::Duration = std::time::Duration::from_secs(10);

/// The process in which the runtime has loaded us. Checked before [`ATTACHMENT`] is locked, since a
/// forked child may have inherited that lock.
static OWNER: AtomicU32 = AtomicU32::new(0);
static ATTACHMENT: Mutex<Option<Attachment>> = Mutex::new(None);

/// Runs our part of a call from the program, which keeps its `errno`.
fn shield(body: impl FnOnce()) {
    // SAFETY: the address is this thread's own `errno`.
    let errno = unsafe { *libc::__errno_location() };
    // The panic has been printed, and unwinding has detached whatever it caught half done.
    let _ = catch_unwind(AssertUnwindSafe(body));
    // SAFETY: as above.
    unsafe { *libc::__errno_location() = errno };
}

fn attachment() -> MutexGuard<'static, Option<Attachment>> {
    ATTACHMENT.lock().unwrap_or_else(PoisonError::into_inner)
}

/// HSA's `OnLoad`: attaches, within `hsa_init`.
///
/// # Safety
/// `table` is the runtime's table of functions.
#[unsafe(no_mangle)]
unsafe extern "C" fn OnLoad(table: *mut c_void, _: u64, _: u64, _: *const *const c_char) -> bool {
    shield(|| {
        // The runtime closes its tools when it shuts down, but our handlers stay installed.
        if let Some(own) = file_at(&raw const OWNER as usize) {
            let flags = libc::RTLD_LAZY | libc::RTLD_NOLOAD | libc::RTLD_NODELETE;
            // SAFETY: with RTLD_NOLOAD nothing is loaded.
            drop(unsafe { libloading::os::unix::Library::open(Some(&own), flags) });
        }
        OWNER.store(std::process::id(), Ordering::Release);
        // The table is a static of the runtime's library.
        let runtime = file_at(table as usize).unwrap_or_default();
        if let Some(folder) = measured::folder() {
            // SAFETY: the caller's promise.
            let symbols = unsafe {
                hooks::install(table.cast::<HsaApiTable>());
                symbols::Symbols::of(table.cast())
            };
            if symbols.is_some_and(|it| without_signals(|| measured::start(&folder, &runtime, it)))
            {
                end::finish_at_shutdown(finish);
            }
        } else if let Some(started) = without_signals(|| Attachment::start(&runtime)) {
            let gate = started.gate.clone();
            *attachment() = Some(started);
            // SAFETY: the caller's promise.
            unsafe { hooks::install(table.cast::<HsaApiTable>()) };
            end::finish_at_shutdown(finish);
            let _ = gate.recv();
        }
    });
    // The probe says itself why it could not attach, which the runtime would not.
    true
}

/// HSA's `OnUnload`: reports and detaches, unless the program's exit has seen to that.
#[unsafe(no_mangle)]
extern "C" fn OnUnload() {
    finish();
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

extern "C" fn finish() {
    shield(|| {
        if OWNER.load(Ordering::Acquire) == std::process::id() {
            // Taken in a statement of its own, so that the lock is not held while we wait.
            let attachment = attachment().take();
            attachment.into_iter().for_each(Attachment::finish);
            measured::finish();
        }
    });
}

/// Fails inside `dlopen`, where the agent's thread would wait for ever for the loader's lock.
fn check_loader_is_free() -> waveprobe_core::Result<()> {
    let (answer, answered) = crossbeam_channel::bounded(1);
    let ask = move || drop(answer.send(file_at(&raw const OWNER as usize)));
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
