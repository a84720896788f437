//! What a host thread needs while it runs waves. It may be one of the program's, inside an ioctl.

use std::{mem, ptr};

/// Room for a `fenv_t` of any 64-bit Linux.
type Floats = [u64; 8];

unsafe extern "C" {
    fn fegetenv(environment: *mut Floats) -> libc::c_int;
    fn fesetenv(environment: *const Floats) -> libc::c_int;
}

/// While this lives, the thread has:
///
/// - The default floating-point environment, which the interpreter relies on. A program built with
///   `-ffast-math` flushes denormals in all of its threads.
/// - No block on the signals that an access raises. A blocked one would end the process at once.
pub(super) struct WaveEnvironment {
    floats: Floats,
    blocked: libc::sigset_t,
}

impl WaveEnvironment {
    pub(super) fn enter() -> Self {
        // SAFETY: all of these are plain integers and large enough, the address -1 is `FE_DFL_ENV`,
        // and the calls change only this thread.
        unsafe {
            let (mut before, mut faults): (Self, libc::sigset_t) = (mem::zeroed(), mem::zeroed());
            fegetenv(&raw mut before.floats);
            fesetenv(ptr::without_provenance(usize::MAX));
            for fault in [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE] {
                libc::sigaddset(&raw mut faults, fault);
            }
            libc::pthread_sigmask(
                libc::SIG_UNBLOCK,
                &raw const faults,
                &raw mut before.blocked,
            );
            before
        }
    }
}

impl Drop for WaveEnvironment {
    fn drop(&mut self) {
        // SAFETY: both came from the matching calls.
        unsafe {
            fesetenv(&raw const self.floats);
            libc::pthread_sigmask(libc::SIG_SETMASK, &raw const self.blocked, ptr::null_mut());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Blocks `more`, and says whether `SIGSEGV` was blocked already.
    fn block(more: &[libc::c_int]) -> bool {
        // SAFETY: both sets are valid, and only this thread changes.
        unsafe {
            let (mut new, mut old) = (mem::zeroed(), mem::zeroed());
            for &signal in more {
                libc::sigaddset(&raw mut new, signal);
            }
            libc::pthread_sigmask(libc::SIG_BLOCK, &raw const new, &raw mut old);
            libc::sigismember(&raw const old, libc::SIGSEGV) == 1
        }
    }

    #[test]
    fn a_thread_that_blocks_faults_takes_them_only_while_it_runs_waves() {
        block(&[libc::SIGSEGV]);
        let environment = WaveEnvironment::enter();
        assert!(!block(&[]));
        drop(environment);
        assert!(block(&[]));
    }
}
