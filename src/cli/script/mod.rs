//! `--script`: reads commands from a file, a pipe or a terminal, has the session carry them out,
//! and prints its replies. Under `exec`, the session is in another process.
#![allow(unsafe_code)]

mod front;
mod prompt;

use std::fs::File;
use std::io::{self, IsTerminal};
use std::os::fd::{AsFd, AsRawFd};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use waveprobe_core::script::Script;

pub(super) use self::front::{Connection, Front};
use super::Global;
use crate::model::outcome::Outcome;
use crate::output::Stream;
use crate::{Error, Result};

#[derive(Debug, clap::Args)]
#[group(id = "scripting")]
pub(super) struct Args {
    /// Drive the probe from a script; `-` reads standard input, with a prompt on a terminal
    #[arg(long, value_name = "FILE", help_heading = "Probe options", conflicts_with_all = [
        "hold", "hold_workgroup", "stepping", "attach_only"
    ])]
    script: Option<PathBuf>,
    /// With --script: how to answer each command; `json` has standard output to itself
    #[arg(
        long,
        value_name = "FORM",
        help_heading = "Probe options",
        requires = "script"
    )]
    replies: Option<Replies>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Replies {
    Text,
    Json,
}

/// Where the commands come from.
enum Source {
    /// They have all been checked, and an error ends them.
    Whole(Script),
    /// A program on standard input, which waits for each reply.
    Driver,
    Terminal,
}

/// A script that has been read, as far as it can be beforehand.
pub(super) struct Input {
    name: String,
    source: Source,
    is_json: bool,
    takes_stdin: bool,
}

impl Args {
    pub(super) fn is_given(&self) -> bool {
        self.script.is_some()
    }

    /// Whether reading it uses it up, as with a pipe.
    pub(super) fn is_stream(&self) -> bool {
        let is_file = |path: &PathBuf| path != Path::new("-") && (path.is_file() || !path.exists());
        self.script.as_ref().is_some_and(|path| !is_file(path))
    }

    /// Has `print` show a result. A script has shown its stops as they came, so they are left out
    /// unless `all` are wanted.
    pub(super) fn print(
        &self,
        outcome: &mut Outcome,
        all: bool,
        print: impl FnOnce(&Outcome, bool),
    ) {
        let shown = (self.is_given() && !all).then(|| std::mem::take(&mut outcome.stops));
        print(outcome, all);
        if let Some(stops) = shown {
            outcome.stops = stops;
        }
    }

    pub(super) fn read(&self, global: &Global) -> Result<Option<Input>> {
        let Some(path) = &self.script else {
            return Ok(None);
        };
        let is_json = self.replies == Some(Replies::Json);
        if is_json && global.json_to_stdout() {
            return Err(Error::input(
                "--replies json has standard output; give --json a file",
            ));
        }
        let takes_stdin = path == Path::new("-");
        let name = match takes_stdin {
            true => "<stdin>".into(),
            false => path.display().to_string(),
        };
        let source = match takes_stdin {
            true if is_json => Source::Driver,
            true if io::stdin().is_terminal() => Source::Terminal,
            true => Source::Whole(crate::script::read(&name, Ok(io::stdin()))?),
            false => Source::Whole(crate::script::read(&name, File::open(path))?),
        };
        Ok(Some(Input {
            name,
            source,
            is_json,
            takes_stdin,
        }))
    }
}

impl Input {
    /// Whether Ctrl-C stops the waves, rather than the run.
    pub(super) fn is_live(&self) -> bool {
        !matches!(self.source, Source::Whole(_))
    }

    /// Keeps the script's input, and Ctrl-C, from a program.
    pub(super) fn keep_from(&self, command: &mut Command) {
        if self.takes_stdin {
            command.stdin(Stdio::null());
        }
        if self.is_live() {
            std::os::unix::process::CommandExt::process_group(command, 0);
        }
    }

    /// Where the replies go, if not to `usual`. For JSON that is standard output, and whatever else
    /// this process and its children write there goes to standard error from now on.
    pub(super) fn outlet(&self, usual: impl FnOnce() -> Result<Stream>) -> Result<Stream> {
        if !self.is_json {
            return usual();
        }
        let own = io::stdout().as_fd().try_clone_to_owned();
        let own =
            own.map_err(|error| Error::environment(format!("no standard output: {error}")))?;
        // SAFETY: this only changes what descriptor 1 leads to, and nothing owns that.
        unsafe { libc::dup2(io::stderr().as_raw_fd(), io::stdout().as_raw_fd()) };
        Ok(Stream::new(File::from(own), Path::new("the replies")))
    }
}
