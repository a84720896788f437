//! Reaching a session from outside: for a dump, by SIGQUIT or a byte down a pipe; or to interrupt it.
#![allow(unsafe_code)]

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{IntoRawFd, OwnedFd};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicI32, AtomicU32, Ordering};

use crate::engine::Notice;
use crate::link::Link;
use crate::plan::Plan;
use crate::{Error, ErrorKind, Result, end};

/// The process whose signals reach a session; 0 while there is none. A forked child is not it.
static OWNER: AtomicU32 = AtomicU32::new(0);
/// Where the handlers write. It is never closed, so they cannot meet a reused descriptor.
static PIPE: AtomicI32 = AtomicI32::new(-1);

/// While this exists, requests and interrupts reach the agent's owner as [events](crate::Event).
pub(crate) struct Requests(Option<File>);

/// Down a pipe, this asks for a dump.
pub(crate) const ASK: u8 = b'?';
const INTERRUPT: u8 = b'!';
const LEAVE: u8 = b'.';

impl Requests {
    /// Listens to SIGQUIT and to `fifo`, which is open for writing too, unless the plan says not
    /// to. Interrupts are caught only for a launch of our own: a program's are its own affair.
    pub(crate) fn listen(plan: &Plan, fifo: Option<File>) -> Result<Self> {
        static RELAYED: OnceLock<io::Result<()>> = OnceLock::new();
        static CAUGHT: OnceLock<io::Result<()>> = OnceLock::new();
        let cannot =
            |error: &io::Error| Error::environment(format!("cannot listen for signals: {error}"));
        let requests = Self(fifo.filter(|_| !plan.no_sigquit));
        if plan.is_own_launch || !plan.no_sigquit {
            RELAYED.get_or_init(open_pipe).as_ref().map_err(cannot)?;
            OWNER.store(std::process::id(), Ordering::Release);
        }
        if !plan.no_sigquit {
            CAUGHT.get_or_init(catch_quit).as_ref().map_err(cannot)?;
        }
        if plan.is_own_launch {
            end::catch_interrupts()?;
        }
        if let Some(fifo) = &requests.0 {
            fifo.try_clone()
                .and_then(relay)
                .map_err(|error| cannot(&error))?;
        }
        Ok(requests)
    }
}

impl Drop for Requests {
    fn drop(&mut self) {
        OWNER.store(0, Ordering::Release);
        if let Some(fifo) = &mut self.0 {
            // At worst, a thread stays asleep.
            let _ = fifo.write_all(&[LEAVE]);
        }
    }
}

/// Passes on what comes down a pipe, from a thread of its own.
fn relay(mut from: File) -> io::Result<()> {
    let serve = move || {
        // Requests that pile up during one dump make one more.
        let mut bytes = [0; 256];
        loop {
            let bytes = match from.read(&mut bytes) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                Ok(count @ 1..) if !bytes[..count].contains(&LEAVE) => &bytes[..count],
                _ => return,
            };
            let notify = |notice| Link::current().map(|link| link.notify(notice));
            match end::interrupted_by().filter(|_| bytes.contains(&INTERRUPT)) {
                // An agent that has gone has said why.
                None => drop(notify(Notice::DumpRequested)),
                Some(signal) => {
                    let told = end::with_deadline(|| notify(Notice::Interrupted));
                    if told.is_some_and(|told| told.is_err_and(|e| e.kind() == ErrorKind::Timeout))
                    {
                        end::by_signal(signal);
                    }
                }
            }
        }
    };
    std::thread::Builder::new()
        .name("waveprobe-quit".into())
        .spawn(serve)
        .map(drop)
}

fn open_pipe() -> io::Result<()> {
    let (reader, writer) = io::pipe()?;
    rustix::io::ioctl_fionbio(&writer, true)?;
    PIPE.store(writer.into_raw_fd(), Ordering::Release);
    relay(OwnedFd::from(reader).into())
}

/// Returns whether a session of this process will get `byte`. A signal handler may call it.
fn send(byte: u8) -> bool {
    let is_ours = OWNER.load(Ordering::Acquire) == std::process::id();
    if is_ours {
        // SAFETY: one readable byte. A full pipe holds a request already.
        unsafe { libc::write(PIPE.load(Ordering::Acquire), [byte].as_ptr().cast(), 1) };
    }
    is_ours
}

/// Tells the session, if there is one, of an interrupt. A signal handler may call it.
pub(crate) fn wake() {
    send(INTERRUPT);
}

/// A handler that the program had installed still runs, after ours has been noted.
fn catch_quit() -> io::Result<()> {
    let was_fatal = end::disposition(libc::SIGQUIT) == libc::SIG_DFL;
    let handler = move || {
        if !send(ASK) && was_fatal {
            let _ = signal_hook::low_level::emulate_default_handler(libc::SIGQUIT);
        }
    };
    // SAFETY: the handler calls only `getpid`, `write` and signal-hook's own safe emulation.
    unsafe { signal_hook::low_level::register(libc::SIGQUIT, handler) }.map(drop)
}
