//! The options of the probe inside a program, which come to it in a variable.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::PathBuf;

use clap::Parser;

use waveprobe_agent::options::{OPTIONS_VARIABLE, Options};
use waveprobe_agent::platform::{ProgramPlatform, driver_index};
use waveprobe_core::{Error, Result};

/// The variable: those options, and the ones that are `waveprobe`'s own on its command line.
#[derive(Debug, Parser)]
#[command(name = OPTIONS_VARIABLE, no_binary_name = true, disable_help_flag = true)]
pub(super) struct Settings {
    #[command(flatten)]
    pub(super) options: Options,
    #[arg(long)]
    pub(super) json: Option<PathBuf>,
    #[arg(long)]
    pub(super) dbgapi: Option<PathBuf>,
    #[arg(long)]
    device: Option<usize>,
}

impl Settings {
    pub(super) fn read() -> Result<Self> {
        let bad = |why: &str| Error::input(format!("{OPTIONS_VARIABLE}: {why}"));
        let text = std::env::var_os(OPTIONS_VARIABLE).unwrap_or_default();
        let words =
            shlex::bytes::split(text.as_bytes()).ok_or_else(|| bad("a quote is left open"))?;
        Self::try_parse_from(words.into_iter().map(OsString::from_vec)).map_err(|error| {
            let text = error.to_string();
            let words = text
                .split("\n\n")
                .next()
                .unwrap_or_default()
                .split_whitespace();
            bad(&words.skip(1).collect::<Vec<_>>().join(" "))
        })
    }

    /// The GPU that `--hold-workgroup` is on, in the driver's order.
    pub(super) fn device(&self) -> usize {
        let prepared = ProgramPlatform::inherited().map(|platform| platform.device());
        let device = self.device.or(prepared).unwrap_or(0);
        let is_needed = self.options.probe.plan.hold_workgroup.is_some();
        let found = is_needed.then(|| driver_index(device));
        found.flatten().unwrap_or(device)
    }
}
