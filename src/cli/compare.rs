//! `waveprobe compare`: what changed between two saved results.

use std::path::PathBuf;
use std::process::ExitCode;

use super::Global;
use super::saved::Saved;
use crate::{Error, Result};

#[derive(Debug, clap::Args)]
pub(super) struct Args {
    /// The earlier result
    #[arg(value_name = "A")]
    before: PathBuf,
    /// The later result, of the same command
    #[arg(value_name = "B")]
    after: PathBuf,
}

pub(super) fn run(args: Args, _global: &Global) -> Result<ExitCode> {
    let (before, after) = (Saved::load(&args.before)?, Saved::load(&args.after)?);
    Err(incomparable(&args, &before, &after))
}

fn incomparable(args: &Args, before: &Saved, after: &Saved) -> Error {
    let (a, b) = (before.command(), after.command());
    Error::input(if a == b {
        format!("`compare` takes results of `check` or `measure`, and these are of `{a}`")
    } else {
        format!(
            "cannot compare {}, a result of `{a}`, with {}, a result of `{b}`",
            args.before.display(),
            args.after.display()
        )
    })
}
