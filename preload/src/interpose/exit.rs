//! Holds back dbgapi's static destructors until the rest of the exit is over.
//!
//! They would otherwise run before the program's own and the runtime's, and the probe would have to
//! leave just when a program may hang. docs/threads.md has the whole order.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{AcqRel, Acquire};
use std::sync::{Mutex, MutexGuard, PoisonError};

use waveprobe_abi::exit::Table;
use waveprobe_agent::{end, runtime};

use super::next;
use crate::per_process::PerProcess;

type Handler = unsafe extern "C" fn(*mut c_void);
type Register = unsafe extern "C" fn(Option<Handler>, *mut c_void, *mut c_void) -> c_int;

/// Each oldest first.
#[derive(Default)]
struct Handlers {
    last: Vec<extern "C" fn()>,
    held_back: Vec<(Handler, usize)>,
}

thread_local!(static IS_LOADING: Cell<bool> = const { Cell::new(false) });
/// The `__dso_handle` of each library that is held back, and then zeros.
static LIBRARIES: [AtomicUsize; 32] = [const { AtomicUsize::new(0) }; 32];
static HANDLERS: PerProcess<Mutex<Handlers>> = PerProcess::new();

fn handlers() -> MutexGuard<'static, Handlers> {
    let handlers = HANDLERS.get_or_make(Mutex::default);
    handlers.lock().unwrap_or_else(PoisonError::into_inner)
}

fn libraries() -> impl Iterator<Item = usize> {
    let slots = LIBRARIES.iter().map(|slot| slot.load(Acquire));
    slots.take_while(|&library| library != 0)
}

/// Returns whether there was room.
fn add(library: usize) -> bool {
    let claim = |slot: &AtomicUsize| slot.compare_exchange(0, library, AcqRel, Acquire).is_ok();
    library != 0 && LIBRARIES.iter().any(claim)
}

/// What `atexit` and the constructor of a C++ static call.
#[unsafe(no_mangle)]
unsafe extern "C" fn __cxa_atexit(
    handler: Option<Handler>,
    argument: *mut c_void,
    library: *mut c_void,
) -> c_int {
    let is_held_back = libraries().any(|known| known == library as usize)
        || (IS_LOADING.get() && add(library as usize));
    match handler {
        Some(handler) if is_held_back => {
            handlers().held_back.push((handler, argument as usize));
            0
        }
        // SAFETY: the caller's own call, passed on to a function of this type.
        _ => unsafe { next!(c"__cxa_atexit", Register)(handler, argument, library) },
    }
}

/// The C library registers the running of the libraries' destructors after their constructors have
/// run, so a handler from a constructor comes even after those.
#[used]
#[unsafe(link_section = ".init_array")]
static REGISTER_AT_LOAD: extern "C" fn() = {
    extern "C" fn register() {
        end::at_exit(|_| run_handlers());
    }
    register
};

/// Newest first, and with no lock held, since one may register another.
fn run_handlers() {
    if !matches!(HANDLERS.latest(), Some((_, true))) {
        return;
    }
    std::iter::from_fn(|| handlers().last.pop()).for_each(|handler| handler());
    for (handler, argument) in std::iter::from_fn(|| handlers().held_back.pop()) {
        // SAFETY: its library asked for this call at exit, and is loaded for good.
        unsafe { handler(argument as *mut c_void) };
    }
}

#[unsafe(export_name = "waveprobe_exit_v1")]
static TABLE: Table = {
    extern "C" fn hold_back(on: bool) -> bool {
        IS_LOADING.replace(on)
    }
    extern "C" fn is_held_back(address: usize) -> bool {
        let file = runtime::file_at(address);
        file.is_some() && libraries().any(|library| runtime::file_at(library) == file)
    }
    extern "C" fn at_last(handler: extern "C" fn()) {
        handlers().last.push(handler);
    }
    extern "C" fn run_now() {
        run_handlers();
    }
    Table {
        hold_back,
        is_held_back,
        at_last,
        run_now,
    }
};
