//! `waveprobe sites`.

use std::process::ExitCode;

use super::Global;
use crate::{Error, Result};

#[derive(Debug, clap::Args)]
pub(super) struct Args {}

pub(super) fn run(_args: Args, _global: &Global) -> Result<ExitCode> {
    Err(Error::unsupported("this build has no `sites` command"))
}
