//! The options that every subcommand takes, and where its output goes.

use std::fmt;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::output::{Stream, write_whole};
use crate::report::escape::Terminal;
use crate::rocm::platform::Options;
use crate::{Error, Result, output};

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Options of every command")]
pub(crate) struct Global {
    /// auto, hw, or soft[:ARCH][,count=N][,cus=N][,seed=N][,gws=replay|keep] [default: auto]
    #[arg(long, global = true, value_name = "GPU")]
    gpu: Option<String>,
    /// The ROCm to use: a prefix, or an installed version such as 7.2
    #[arg(long, global = true, value_name = "DIR")]
    rocm: Option<PathBuf>,
    /// The build of amd-dbgapi to use: a file, or an installed version such as 0.70
    #[arg(long, global = true, value_name = "LIB")]
    dbgapi: Option<PathBuf>,
    /// The index of the GPU to use [default: 0]
    #[arg(long, global = true, value_name = "N")]
    device: Option<usize>,
    /// Install ROCm's libraries first, if they are needed
    #[arg(long, global = true)]
    pub(super) setup: bool,
    /// Write the whole result as JSON; `-` is standard output
    #[arg(long, global = true, value_name = "FILE")]
    pub(super) json: Option<PathBuf>,
}

impl Global {
    /// The platform that was asked for. A flag overrides its variable.
    pub(crate) fn options(&self) -> Options {
        let mut options = Options::default().setup(self.setup);
        if let Some(gpu) = &self.gpu {
            options = options.gpu(gpu);
        }
        if let Some(rocm) = &self.rocm {
            options = options.rocm(rocm);
        }
        if let Some(dbgapi) = &self.dbgapi {
            options = options.dbgapi(dbgapi);
        }
        if let Some(device) = self.device {
            options = options.device(device);
        }
        options
    }

    /// The `--rocm` and `--device` that were given, for a command that repeats this one.
    pub(super) fn placement(&self) -> Vec<String> {
        let rocm = self
            .rocm
            .iter()
            .map(|root| ("--rocm", root.display().to_string()));
        let device = self.device.map(|index| ("--device", index.to_string()));
        let given = rocm.chain(device);
        given
            .flat_map(|(flag, value)| [flag.into(), value])
            .collect()
    }

    /// For a command that has no result of its own.
    pub(super) fn refuse_json(&self, command: &str) -> Result<()> {
        match self.json {
            Some(_) => Err(Error::input(format!(
                "`{command}` has no result for --json to hold"
            ))),
            None => Ok(()),
        }
    }

    pub(super) fn json_to_stdout(&self) -> bool {
        self.json.as_deref() == Some(Path::new("-"))
    }

    /// Where [`print`](Self::print) writes.
    pub(super) fn out(&self) -> Stream {
        match self.json_to_stdout() {
            true => Stream::stderr(),
            false => Stream::stdout(),
        }
    }

    /// Prints a line, or several, for people: to standard error if the JSON has standard output.
    /// Names from a file cannot drive the terminal through it.
    pub(crate) fn print(&self, text: impl fmt::Display) {
        let text = Terminal(text).to_string();
        let text = text.strip_suffix('\n').unwrap_or(&text);
        self.out().put(format!("{text}\n"));
    }

    /// Writes `result`, a struct or a map, with the schema's version, if `--json` was given.
    pub(crate) fn write_json(&self, result: &impl Serialize) -> Result<()> {
        self.json
            .iter()
            .try_for_each(|path| output::write_json(path, result))
    }
}

/// With standard error closed, the exit code is all that is left.
pub(super) fn print_error(error: impl fmt::Display) {
    let _ = writeln!(io::stderr(), "error: {}", Terminal(error));
}

/// Writes a rendered report to `path`, whole or not at all.
pub(super) fn write_report(path: &Path, report: impl fmt::Display) -> Result<()> {
    write_whole(path, |to| to.write_all(report.to_string().as_bytes()))
}
