//! Standing in front of the program's own handling of `SIGSEGV` and `SIGBUS`.
//!
//! The software GPU learns from these signals that a wave has reached host memory that is gone. Once
//! it has started, our handler therefore stays installed, with the mask and flags that the program
//! asks for. Any other fault goes on to the program's handler, which is also what `sigaction` reports.

use std::ffi::{c_int, c_void};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicI32, AtomicU32, AtomicUsize};
use std::{mem, ptr};

use libc::{SA_RESETHAND, SA_SIGINFO, SIG_DFL, SIG_IGN, sighandler_t, siginfo_t};

use super::next;

type Sigaction = unsafe extern "C" fn(c_int, *const libc::sigaction, *mut libc::sigaction) -> c_int;
type Signal = unsafe extern "C" fn(c_int, sighandler_t) -> sighandler_t;
type Handler = unsafe extern "C" fn(c_int, *mut siginfo_t, *mut c_void);

fn real_sigaction() -> Sigaction {
    // SAFETY: `sigaction` has this type.
    unsafe { next!(c"sigaction", Sigaction) }
}

/// `signal` as BSD has it, and as System V has it.
fn real_signals() -> [Signal; 2] {
    // SAFETY: both have this type.
    unsafe { [next!(c"signal", Signal), next!(c"__sysv_signal", Signal)] }
}

/// Signal handlers call these functions, and must not be the first to look them up.
#[used]
#[unsafe(link_section = ".init_array")]
static LOOK_UP_AT_LOAD: extern "C" fn() = {
    extern "C" fn look_up() {
        let _ = (real_sigaction(), real_signals());
    }
    look_up
};

/// The flags that are ours to choose, and whose meaning for the program we supply.
const EMULATED: c_int = SA_SIGINFO | SA_RESETHAND;

/// What the program has asked for one signal.
struct Wish {
    signal: c_int,
    handler: AtomicUsize,
    flags: AtomicI32,
}

static WISHES: [Wish; 2] = [Wish::new(libc::SIGSEGV), Wish::new(libc::SIGBUS)];

/// The process that has put our handler in front, if any has.
static OWNER: AtomicU32 = AtomicU32::new(0);

impl Wish {
    const fn new(signal: c_int) -> Self {
        Self {
            signal,
            handler: AtomicUsize::new(SIG_DFL),
            flags: AtomicI32::new(0),
        }
    }

    fn of(signal: c_int) -> Option<&'static Self> {
        let wish = WISHES.iter().find(|wish| wish.signal == signal);
        wish.filter(|_| OWNER.load(SeqCst) != 0)
    }

    /// The action that the program believes to be installed.
    fn action(&self) -> libc::sigaction {
        let mut action = exchange(self.signal, None);
        if action.sa_sigaction == on_fault as Handler as usize {
            action.sa_sigaction = self.handler.load(SeqCst);
            action.sa_flags = action.sa_flags & !EMULATED | self.flags.load(SeqCst);
        }
        action
    }

    fn set(&self, mut action: libc::sigaction) {
        // A child has no use for our handler, and after `vfork` its wishes would be its parent's.
        if OWNER.load(SeqCst) != std::process::id() {
            exchange(self.signal, Some(&action));
            return;
        }
        // Whoever found our handler by going round us is now putting it back.
        if action.sa_sigaction != on_fault as Handler as usize {
            self.handler.store(action.sa_sigaction, SeqCst);
            self.flags.store(action.sa_flags & EMULATED, SeqCst);
        }
        action.sa_sigaction = on_fault as Handler as usize;
        action.sa_flags = action.sa_flags & !EMULATED | SA_SIGINFO;
        exchange(self.signal, Some(&action));
    }
}

/// The default action, with no flags and an empty mask.
fn default_action() -> libc::sigaction {
    // SAFETY: the structure is integers and an optional pointer, and `SIG_DFL` is zero.
    unsafe { mem::zeroed() }
}

/// The real `sigaction`, for a signal that can be caught.
fn exchange(signal: c_int, new: Option<&libc::sigaction>) -> libc::sigaction {
    let (new, mut old) = (new.map_or(ptr::null(), ptr::from_ref), default_action());
    // SAFETY: both pointers are good.
    unsafe { real_sigaction()(signal, new, &raw mut old) };
    old
}

/// Installs our handler, in front of whatever the program has now.
pub(crate) fn catch_faults() {
    OWNER.store(std::process::id(), SeqCst);
    for wish in &WISHES {
        wish.set(wish.action());
    }
}

unsafe extern "C" fn on_fault(signal: c_int, info: *mut siginfo_t, context: *mut c_void) {
    // SAFETY: the kernel passes both structures. Only it can give a positive code, which it does for
    // this thread's own access, and nothing here needs dropping.
    let is_fault = unsafe {
        let mask = &raw const (*context.cast::<libc::ucontext_t>()).uc_sigmask;
        let unblock = || _ = libc::pthread_sigmask(libc::SIG_SETMASK, mask, ptr::null_mut());
        let is_fault = (*info).si_code > 0;
        if is_fault {
            softgpu::abandon_access((*info).si_addr().addr(), unblock);
        }
        is_fault
    };
    let wish = &WISHES[usize::from(signal == WISHES[1].signal)];
    match wish.handler.load(SeqCst) {
        SIG_IGN if !is_fault => {}
        // The access happens again on return, and ends the process as it would have without us.
        SIG_DFL | SIG_IGN => {
            exchange(signal, Some(&default_action()));
            if !is_fault {
                // SAFETY: `raise` has no precondition.
                unsafe { libc::raise(signal) };
            }
        }
        handler => {
            if wish.flags.load(SeqCst) & SA_RESETHAND != 0 {
                wish.handler.store(SIG_DFL, SeqCst);
            }
            // SAFETY: the program gave this as a handler. One that takes only the signal ignores the
            // other arguments, which the kernel passes too.
            unsafe { mem::transmute::<usize, Handler>(handler)(signal, info, context) }
        }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sigaction(
    signal: c_int,
    new: *const libc::sigaction,
    old: *mut libc::sigaction,
) -> c_int {
    // SAFETY: the caller keeps the contract of `sigaction`.
    unsafe {
        let Some(wish) = Wish::of(signal) else {
            return real_sigaction()(signal, new, old);
        };
        let before = wish.action();
        if let Some(&new) = new.as_ref() {
            wish.set(new);
        }
        if !old.is_null() {
            old.write(before);
        }
    }
    0
}

/// libc's forms of `signal` reach its own `sigaction` directly. `real` is one, which uses `flags`.
///
/// # Safety
///
/// As for `signal`.
unsafe fn set_handler(
    real: Signal,
    flags: c_int,
    signal: c_int,
    handler: sighandler_t,
) -> sighandler_t {
    let Some(wish) = Wish::of(signal).filter(|_| handler != libc::SIG_ERR) else {
        // SAFETY: the caller's promise.
        return unsafe { real(signal, handler) };
    };
    let before = wish.action().sa_sigaction;
    wish.set(libc::sigaction {
        sa_sigaction: handler,
        sa_flags: flags,
        ..default_action()
    });
    before
}

#[unsafe(no_mangle)]
unsafe extern "C" fn signal(signal: c_int, handler: sighandler_t) -> sighandler_t {
    // SAFETY: the caller keeps the contract of `signal`.
    unsafe { set_handler(real_signals()[0], libc::SA_RESTART, signal, handler) }
}

/// What `signal` compiles to in strict ISO C.
#[unsafe(no_mangle)]
unsafe extern "C" fn __sysv_signal(signal: c_int, handler: sighandler_t) -> sighandler_t {
    // SAFETY: the caller keeps the contract of `signal`.
    unsafe {
        set_handler(
            real_signals()[1],
            SA_RESETHAND | libc::SA_NODEFER,
            signal,
            handler,
        )
    }
}
