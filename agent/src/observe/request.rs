//! Asking for a dump from outside: by SIGQUIT, or by a byte down a pipe.
#![allow(unsafe_code)]

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsRawFd, OwnedFd};
use std::sync::atomic::{AtomicI32, AtomicU32, Ordering};
use std::sync::{Mutex, OnceLock, PoisonError};

use crate::Agent;
use crate::thread::Link;
use crate::{Error, Result};

/// The process whose SIGQUIT asks for a dump; 0 while there is none. A forked child is not it.
static OWNER: AtomicU32 = AtomicU32::new(0);
/// Where the handler writes. It is never closed, so the handler cannot meet a reused descriptor.
static PIPE: AtomicI32 = AtomicI32::new(-1);
static AGENT: Mutex<Option<Link>> = Mutex::new(None);

/// While this exists, requests reach a probe as [`DumpRequested`](crate::Event) events.
pub struct Requests(Option<File>);

const ASK: u8 = b'?';
const LEAVE: u8 = b'.';

impl Requests {
    /// Listens to SIGQUIT, and to `fifo`, which is open for writing too.
    pub fn listen(probe: &Agent, fifo: Option<File>) -> Result<Self> {
        static INSTALLED: OnceLock<io::Result<()>> = OnceLock::new();
        let cannot =
            |error: &io::Error| Error::environment(format!("cannot listen for SIGQUIT: {error}"));
        INSTALLED.get_or_init(install).as_ref().map_err(cannot)?;
        *AGENT.lock().unwrap_or_else(PoisonError::into_inner) = Some(probe.link().clone());
        OWNER.store(std::process::id(), Ordering::Release);
        let requests = Self(fifo);
        if let Some(fifo) = &requests.0 {
            fifo.try_clone()
                .and_then(relay)
                .map_err(|error| cannot(&error))?;
        }
        Ok(requests)
    }

    /// Asks the process that listens to `fifo`.
    pub fn ask(mut fifo: File) -> io::Result<()> {
        fifo.write_all(&[ASK])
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
            match from.read(&mut bytes) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                Ok(count @ 1..) if !bytes[..count].contains(&LEAVE) => {}
                _ => return,
            }
            let agent = AGENT.lock().unwrap_or_else(PoisonError::into_inner).clone();
            // An agent that has gone has said why.
            let _ = agent.map(|agent| {
                agent.call(|engine| {
                    engine.request_dump();
                    Ok(())
                })
            });
        }
    };
    std::thread::Builder::new()
        .name("waveprobe-quit".into())
        .spawn(serve)
        .map(drop)
}

/// A handler that the program had installed still runs, after ours has been noted.
fn install() -> io::Result<()> {
    let (reader, writer) = io::pipe()?;
    // SAFETY: the descriptor is open, and F_SETFL takes an integer. The structure is plain data,
    // and with no new action `sigaction` only fills it in.
    let was_fatal = unsafe {
        libc::fcntl(writer.as_raw_fd(), libc::F_SETFL, libc::O_NONBLOCK);
        let mut before: libc::sigaction = std::mem::zeroed();
        libc::sigaction(libc::SIGQUIT, std::ptr::null(), &mut before);
        before.sa_sigaction == libc::SIG_DFL
    };
    PIPE.store(
        std::os::fd::IntoRawFd::into_raw_fd(writer),
        Ordering::Release,
    );
    relay(OwnedFd::from(reader).into())?;
    let handler = move || {
        if OWNER.load(Ordering::Acquire) == std::process::id() {
            // SAFETY: one readable byte. A full pipe holds a request already.
            unsafe { libc::write(PIPE.load(Ordering::Acquire), [ASK].as_ptr().cast(), 1) };
        } else if was_fatal {
            let _ = signal_hook::low_level::emulate_default_handler(libc::SIGQUIT);
        }
    };
    // SAFETY: the handler calls only `getpid`, `write` and signal-hook's own safe emulation.
    unsafe { signal_hook::low_level::register(libc::SIGQUIT, handler) }.map(drop)
}
