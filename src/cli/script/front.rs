//! The thread that hands a script's commands to the session, one at a time.

use std::io::{self, BufRead, Read};
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use crossbeam_channel::RecvTimeoutError;
use serde_json::json;
use waveprobe_core::script::{Command, LONGEST_LINE, Line, Script};

use super::{Input, Source, prompt};
use crate::agent::end;
use crate::agent::session::Session;
use crate::cli::print_error;
use crate::observe::script::wire::{Order, Reply, Wire};
use crate::output::Stream;
use crate::report::escape::Terminal;
use crate::{Error, ErrorKind, Result};

/// How often a wait for the session looks for Ctrl-C, and for the program's end.
const GLANCE: Duration = Duration::from_millis(20);

/// The way to the session.
pub(in crate::cli) enum Connection {
    Made(UnixStream),
    /// The first probe to attach connects to this, which does not block.
    Offered(UnixListener),
}

/// What a script has come to.
#[derive(Debug, Clone, Copy, Default)]
pub(in crate::cli) struct Ending {
    has_unmet: bool,
    /// The error that ended it.
    error: Option<ErrorKind>,
}

impl Ending {
    /// The exit status that it decides, if it does. A hang, or a program that cannot run on this
    /// GPU, says better why a stop never came.
    pub(in crate::cli) fn status(self, otherwise: Option<u8>) -> Option<u8> {
        match (self.has_unmet, self.error?.exit_code(), otherwise) {
            (false, 1, Some(77 | 124)) => otherwise,
            (false, code, _) => Some(code),
            (true, ..) => Some(1),
        }
    }
}

#[derive(Default)]
struct Signals {
    cancel: Arc<AtomicBool>,
    /// The work is over, and no session will answer any more.
    is_over: AtomicBool,
    /// What has ended a script that is not live.
    error: OnceLock<ErrorKind>,
}

/// One side of the talk with the session. It is locked for the length of each command.
pub(super) struct Talk {
    name: String,
    is_json: bool,
    is_live: bool,
    out: Stream,
    offer: Option<UnixListener>,
    wire: Option<Wire<Reply>>,
    signals: Arc<Signals>,
    has_unmet: bool,
}

#[derive(Clone)]
pub(super) struct Shared(Arc<Mutex<Talk>>);

impl Shared {
    pub(super) fn lock(&self) -> MutexGuard<'_, Talk> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub(in crate::cli) struct Front {
    talk: Shared,
    signals: Arc<Signals>,
    /// `None` if it may be waiting for input that never comes.
    thread: Option<JoinHandle<()>>,
    _terminal: Option<prompt::Restore>,
}

impl Front {
    /// Setting `cancel` ends the command that is under way.
    pub(in crate::cli) fn start(
        input: Input,
        connection: Connection,
        out: Stream,
        cancel: Arc<AtomicBool>,
    ) -> Result<Self> {
        let cannot = |error| Error::environment(format!("cannot start the script: {error}"));
        let (offer, wire) = match connection {
            Connection::Made(stream) => (None, Some(Wire::new(stream).map_err(cannot)?)),
            Connection::Offered(listener) => (Some(listener), None),
        };
        let signals = Arc::new(Signals {
            cancel,
            ..Signals::default()
        });
        let is_live = input.is_live();
        let talk = Shared(Arc::new(Mutex::new(Talk {
            name: input.name,
            is_json: input.is_json,
            is_live,
            out,
            offer,
            wire,
            signals: Arc::clone(&signals),
            has_unmet: false,
        })));
        let _terminal = matches!(input.source, Source::Terminal).then(prompt::Restore::new);
        let own = talk.clone();
        let body = move || {
            match &input.source {
                Source::Whole(script) => own.lock().run(script),
                Source::Driver => follow_driver(&own),
                Source::Terminal => prompt::run(&own).unwrap_or_else(print_error),
            }
            own.lock().hang_up();
        };
        let thread = thread::Builder::new().name("waveprobe-script".into());
        let thread = thread.spawn(body).map_err(cannot)?;
        Ok(Self {
            talk,
            signals,
            thread: Some(thread).filter(|_| !is_live),
            _terminal,
        })
    }

    /// Gives the script to a session of this process, and returns when the work is to start.
    pub(in crate::cli) fn in_process(
        input: Input,
        out: Stream,
        session: &mut Session,
    ) -> Result<Self> {
        let (own, other) = UnixStream::pair().map_err(Error::environment)?;
        let cancel = input.is_live().then(end::divert_ctrl_c).unwrap_or_default();
        let front = Self::start(input, Connection::Made(own), out, cancel)?;
        session.take_script(other).map(|()| front)
    }

    /// The exit status, if an error has ended the script already.
    pub(in crate::cli) fn early_status(&self) -> Option<u8> {
        self.signals.error.get().map(|kind| kind.exit_code())
    }

    /// Call it once the session has let go of the script.
    pub(in crate::cli) fn finish(self) -> Ending {
        self.signals.is_over.store(true, Ordering::Release);
        let has_panicked = self.thread.is_some_and(|thread| thread.join().is_err());
        let talk = self.talk.lock();
        let failed = (talk.has_unmet || has_panicked).then_some(ErrorKind::Failed);
        Ending {
            has_unmet: talk.has_unmet,
            error: self.signals.error.get().copied().or(failed),
        }
    }
}

fn follow_driver(talk: &Shared) {
    let mut stdin = io::stdin().lock();
    for number in 1.. {
        let mut bytes = Vec::new();
        let mut limited = (&mut stdin).take(LONGEST_LINE as u64 + 2);
        if !limited.read_until(b'\n', &mut bytes).is_ok_and(|it| it > 0) {
            return;
        }
        if bytes.len() > LONGEST_LINE && !bytes.ends_with(b"\n") {
            let _ = stdin.skip_until(b'\n');
        }
        talk.lock().forget_cancel();
        let text = encoding_rs::UTF_8.decode_with_bom_removal(&bytes).0;
        if !talk
            .lock()
            .take(number, text.trim_end_matches(['\r', '\n']))
        {
            return;
        }
    }
}

impl Talk {
    /// Ends the script. A probe that has not attached yet finds none.
    fn hang_up(&mut self) {
        (self.offer, self.wire) = (None, None);
    }

    fn run(&mut self, script: &Script) {
        let is_checked = |line: &&Line| matches!(line.command, Command::Break { .. });
        for line in script.body.iter().filter(is_checked) {
            let reply = self.ask(&Order::Check(line.text.clone()));
            if reply.error.is_some() {
                return self.report(line.number, line.column, &line.text, reply);
            }
        }
        let _ = script.body.iter().all(|line| self.obey(line));
    }

    /// Takes a line that has not been checked. Returns whether to go on.
    pub(super) fn take(&mut self, number: usize, text: &str) -> bool {
        match Line::parse(number, text) {
            Ok(Some(line)) => return self.obey(&line),
            // A driver waits for one reply to each line.
            Ok(None) => self.report(number, 1, "", Reply::default()),
            Err(mistake) => {
                let reply = Reply {
                    error: Some((ErrorKind::Input, mistake.message)),
                    ..Reply::default()
                };
                self.report(number, mistake.column, text, reply);
            }
        }
        true
    }

    /// Returns whether to go on.
    fn obey(&mut self, line: &Line) -> bool {
        let reply = match line.command {
            Command::Quit => Reply::default(),
            _ => self.ask(&Order::Do(line.text.clone())),
        };
        self.report(line.number, line.column, &line.text, reply);
        line.command != Command::Quit && self.signals.error.get().is_none() && self.wire.is_some()
    }

    /// Forgets a Ctrl-C that came when no command was under way.
    pub(super) fn forget_cancel(&self) {
        self.signals.cancel.store(false, Ordering::Release);
    }

    pub(super) fn halt(&mut self) {
        let reply = self.ask(&Order::Halt);
        self.report(0, 1, "", reply);
    }

    pub(super) fn ask(&mut self, order: &Order) -> Reply {
        self.try_asking(order).unwrap_or_else(|why| {
            self.hang_up();
            Reply {
                error: Some((ErrorKind::Failed, why.into())),
                ..Reply::default()
            }
        })
    }

    fn try_asking(&mut self, order: &Order) -> Result<Reply, &'static str> {
        const GONE: &str = "the process has ended, or the probe has left it";
        let is_over = || self.signals.is_over.load(Ordering::Acquire);
        while let Some(listener) = &self.offer {
            match listener.accept() {
                Ok((stream, _)) => (self.wire, self.offer) = (Wire::new(stream).ok(), None),
                Err(_) if is_over() => return Err("the program has ended, and used no GPU"),
                Err(_) => thread::sleep(GLANCE / 10),
            }
        }
        let wire = self.wire.as_mut().ok_or(GONE)?;
        wire.send(order);
        loop {
            let was_over = is_over();
            match wire
                .incoming
                .recv_timeout(GLANCE * if was_over { 50 } else { 1 })
            {
                Ok(reply) => return Ok(reply),
                Err(RecvTimeoutError::Timeout) if !was_over => {}
                Err(_) => return Err(GONE),
            }
            if self.signals.cancel.swap(false, Ordering::AcqRel) {
                wire.send(&Order::Cancel);
            }
        }
    }

    fn report(&mut self, line: usize, column: usize, command: &str, reply: Reply) {
        self.has_unmet |= reply.unmet.is_some();
        if let Some((kind, _)) = reply.error.as_ref().filter(|_| !self.is_live) {
            self.signals.error.get_or_init(|| *kind);
        }
        let unmet = (reply.unmet.as_ref()).map(|found| format!("`{command}` failed: {found}"));
        let error = reply.error.map(|error| error.1).or(unmet);
        if self.is_json {
            let mut object = json!({
                "line": line,
                "command": command,
                "ok": error.is_none(),
                "text": reply.text,
            });
            if let Some(error) = error {
                (object["error"], object["column"]) = (error.into(), column.into());
            }
            let found = reply.unmet.map(|found| ("found".into(), found.into()));
            for (key, fact) in reply.facts.into_iter().chain(found) {
                object[key] = fact;
            }
            return self.out.put(format!("{object}\n"));
        }
        self.out.put(Terminal(reply.text).to_string());
        match error {
            Some(error) if self.is_live => print_error(error),
            Some(error) => print_error(format_args!("{}:{line}:{column}: {error}", self.name)),
            None => {}
        }
    }
}
