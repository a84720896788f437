//! Standing between a program and whoever started us, so that neither can tell.
#![allow(unsafe_code)]

use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitCode, ExitStatus};
use std::sync::atomic::{AtomicBool, Ordering};
use std::{mem, ptr};

/// Job control must stop this process too, and the others are raised by its own faults.
const LEFT_ALONE: [i32; 8] = [
    libc::SIGTSTP,
    libc::SIGTTIN,
    libc::SIGTTOU,
    libc::SIGSEGV,
    libc::SIGBUS,
    libc::SIGFPE,
    libc::SIGILL,
    libc::SIGTRAP,
];
/// A terminal sends these to the whole group, so the program has its own.
const FROM_TERMINAL: [i32; 3] = [libc::SIGINT, libc::SIGQUIT, libc::SIGWINCH];

/// Runs `command` to its end, and passes signals on to it. A SIGQUIT goes to `on_quit` first, which
/// says whether it has dealt with it.
///
/// With a flag for `ctrl_c`, the program has a process group of its own, and SIGINT only sets that.
///
/// This process must have one thread until `on_start`. Its signals stay blocked, so that a second interrupt does
/// not cost the result.
pub(super) fn run(
    mut command: Command,
    on_start: impl FnOnce(),
    ctrl_c: Option<&AtomicBool>,
    on_quit: impl Fn() -> bool,
) -> io::Result<ExitStatus> {
    // SAFETY: signal sets are plain data, and the places are valid. With SIGCHLD ignored, as it may
    // be inherited, there would be no status to wait for.
    let (awaited, mask, on_child) = unsafe {
        let (mut awaited, mut mask) = (mem::zeroed(), mem::zeroed());
        libc::sigfillset(&mut awaited);
        for signal in LEFT_ALONE {
            libc::sigdelset(&mut awaited, signal);
        }
        libc::sigprocmask(libc::SIG_BLOCK, &awaited, &mut mask);
        (awaited, mask, libc::signal(libc::SIGCHLD, libc::SIG_DFL))
    };
    let restore = move || {
        // SAFETY: these only set the child's own state.
        unsafe {
            libc::signal(libc::SIGCHLD, on_child);
            libc::sigprocmask(libc::SIG_SETMASK, &mask, ptr::null_mut());
        }
        Ok(())
    };
    // SAFETY: the closure allocates nothing, and its calls are safe after a fork.
    let mut child = crate::agent::child::spawn(unsafe { command.pre_exec(restore) })?;
    let pid = child.id().cast_signed();
    on_start();
    loop {
        if let Some(status) = child.try_wait()? {
            return Ok(status);
        }
        // SAFETY: the structure is plain data, which the call fills in. Where no process is the
        // sender, the field for one reads as some other integer.
        let (signal, code, sender) = unsafe {
            let mut info: libc::siginfo_t = mem::zeroed();
            (
                libc::sigwaitinfo(&awaited, &mut info),
                info.si_code,
                info.si_pid(),
            )
        };
        if let (libc::SIGINT, Some(flag)) = (signal, ctrl_c) {
            flag.store(true, Ordering::Release);
            continue;
        }
        let has_its_own = match code {
            libc::SI_KERNEL => ctrl_c.is_none() && FROM_TERMINAL.contains(&signal),
            _ => sender == pid,
        };
        if signal > 0
            && signal != libc::SIGCHLD
            && !has_its_own
            && !(signal == libc::SIGQUIT && on_quit())
        {
            // SAFETY: the child has not been waited for, so the id is still its own.
            unsafe { libc::kill(pid, signal) };
        }
    }
}

/// Ends this process as the program ended, by the same signal if need be.
pub(super) fn end_as(status: ExitStatus) -> ExitCode {
    if let Some(signal) = status.signal() {
        let no_core = libc::rlimit {
            rlim_cur: 0,
            rlim_max: 0,
        };
        // SAFETY: valid places. Our core would replace the program's, so there is none.
        unsafe {
            libc::setrlimit(libc::RLIMIT_CORE, &no_core);
            libc::prctl(libc::PR_SET_DUMPABLE, 0);
            libc::signal(signal, libc::SIG_DFL);
            let mut only = mem::zeroed();
            libc::sigemptyset(&mut only);
            libc::sigaddset(&mut only, signal);
            libc::sigprocmask(libc::SIG_UNBLOCK, &only, ptr::null_mut());
            libc::raise(signal);
        }
    }
    let code = status.code().or(status.signal().map(|signal| 128 + signal));
    code.and_then(|code| u8::try_from(code).ok())
        .map_or(ExitCode::FAILURE, ExitCode::from)
}
