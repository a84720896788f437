//! `waveprobe header`.

use std::io::{self, ErrorKind, Write};
use std::process::ExitCode;

use super::Global;
use crate::code::SITE_HEADER;
use crate::{Error, Result};

#[derive(Debug, clap::Args)]
pub(super) struct Args {}

pub(super) fn run(_args: Args, global: &Global) -> Result<ExitCode> {
    global.refuse_json("header")?;
    match io::stdout().write_all(SITE_HEADER.as_bytes()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(Error::environment(format!(
            "cannot write the header: {error}"
        ))),
        _ => Ok(ExitCode::SUCCESS),
    }
}
