//! The side of `isolated` that starts the process and watches it.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};
use std::{env, thread};

use crossbeam_channel::{Receiver, Sender};

use super::{Assignment, BEGIN, Caller, HISTORY, Outcome, ROLE};
use crate::agent::child::{self, Folder};
use crate::rocm::platform::Options;
use crate::{Error, ErrorKind, Result};

/// How many lines may be waiting to be passed on.
const BACKLOG: usize = 4096;
/// How long output is awaited after the child's end, when its own children keep the pipes open.
const LINGER: Duration = Duration::from_secs(1);

pub(super) fn run(options: &Options, site: &str) -> Result<Outcome> {
    let caller = Caller::current()?;
    let mut command = options.same_program()?;
    match &caller {
        Caller::Main => command.args(env::args_os().skip(1)),
        Caller::Test(name) => command.args(["--exact", name, "--include-ignored", "--nocapture"]),
    };
    supervise(command, caller, site, options.deadline)
        .map_err(|error| Error::environment(format!("cannot run an isolated process: {error}")))?
}

fn supervise(
    mut command: Command,
    caller: Caller,
    site: &str,
    limit: Duration,
) -> io::Result<Result<Outcome>> {
    let folder = Folder::new()?;
    let assignment = Assignment {
        caller,
        earlier: HISTORY.with_borrow(Vec::clone),
        site: site.to_owned(),
    };
    folder.ask(&mut command, ROLE, &assignment)?;
    let mut child = child::spawn(command.stdout(Stdio::piped()).stderr(Stdio::piped()))?;
    let mut output = Output::of(&mut child, assignment.caller != Caller::Main);
    let Some(status) = output.follow(child, limit)? else {
        let limit = humantime::format_duration(limit);
        let message = format!("the isolated process of {site} was killed after {limit}");
        return Ok(Err(Error::new(ErrorKind::Timeout, message)));
    };

    let when = match folder.reply() {
        Some(Outcome::Returned) if !status.success() => "after the closure returned".to_owned(),
        Some(outcome) => return Ok(Ok(outcome)),
        None if output.begun[Stream::Out as usize] => "inside the closure".to_owned(),
        None => format!(
            "before it came to the closure, and printed:\n{}",
            output.prelude.trim()
        ),
    };
    let message = format!("the isolated process of {site} ended ({status}) {when}");
    Ok(Err(Error::failed(message)))
}

#[derive(Clone, Copy)]
enum Stream {
    Out,
    Err,
}

/// The child's output, on its way to ours.
struct Output {
    lines: Receiver<(Stream, String)>,
    begun: [bool; 2],
    /// What came before the closure.
    prelude: String,
    in_test: bool,
}

impl Output {
    fn of(child: &mut Child, in_test: bool) -> Self {
        let (sender, lines) = crossbeam_channel::bounded(BACKLOG);
        if let (Some(out), Some(err)) = (child.stdout.take(), child.stderr.take()) {
            read_lines(out, Stream::Out, sender.clone());
            read_lines(err, Stream::Err, sender);
        }
        Self {
            lines,
            begun: [false; 2],
            prelude: String::new(),
            in_test,
        }
    }

    /// Passes output on until the child ends. `None` if it had to be killed.
    fn follow(&mut self, child: Child, limit: Duration) -> io::Result<Option<ExitStatus>> {
        let (start, lines) = (Instant::now(), self.lines.clone());
        let status = child::wait(child, || {
            for (stream, line) in lines.try_iter().take(BACKLOG) {
                self.pass_on(stream, &line);
            }
            start.elapsed() > limit
        })?;
        let end = Instant::now() + LINGER;
        while let Ok((stream, line)) = self.lines.recv_deadline(end) {
            self.pass_on(stream, &line);
        }
        Ok(status)
    }

    fn pass_on(&mut self, stream: Stream, line: &str) {
        let begun = &mut self.begun[stream as usize];
        if !*begun {
            *begun = line.ends_with(BEGIN);
            self.prelude.push_str(line);
            return;
        }
        // The test harness captures only what goes through the macros. Elsewhere they are
        // avoided, since they panic when a reader such as `head` has gone.
        match (stream, self.in_test) {
            (Stream::Out, true) => print!("{line}"),
            (Stream::Err, true) => eprint!("{line}"),
            (Stream::Out, false) => drop(io::stdout().write_all(line.as_bytes())),
            (Stream::Err, false) => drop(io::stderr().write_all(line.as_bytes())),
        }
    }
}

fn read_lines(pipe: impl Read + Send + 'static, stream: Stream, to: Sender<(Stream, String)>) {
    thread::spawn(move || {
        let mut pipe = BufReader::new(pipe);
        let mut line = Vec::new();
        while pipe.read_until(b'\n', &mut line).is_ok_and(|read| read > 0) {
            if to
                .send((stream, String::from_utf8_lossy(&line).into_owned()))
                .is_err()
            {
                break;
            }
            line.clear();
        }
    });
}
