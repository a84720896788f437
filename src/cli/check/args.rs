//! The arguments of `waveprobe check`.

use std::path::PathBuf;
use std::time::Duration;

use clap::value_parser;

use crate::check::Shard;
use crate::cli::global::write_report;
use crate::cli::saved::Saved;
use crate::model::suite::Suite;
use crate::report::suite::{Junit, Sum};
use crate::{Error, Result};

const LONGEST_TIMEOUT: Duration = Duration::from_secs(7 * 24 * 3600);

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// A case's name, part of a name, or a pattern with `*` [default: every case]
    #[arg(value_name = "FILTER")]
    pub(super) filters: Vec<String>,
    /// Run each script NAME.wp in this folder as a case, in place of the built-in ones
    #[arg(long, value_name = "DIR", conflicts_with_all = ["coverage", "trace", "reproducer"])]
    pub(super) cases: Option<PathBuf>,
    /// Leave out the cases that match; repeatable
    #[arg(long, value_name = "FILTER")]
    pub(super) skip: Vec<String>,
    /// Name the cases, and run nothing
    #[arg(long, conflicts_with_all = ["junit", "sum", "trace", "coverage", "baseline"])]
    pub(super) list: bool,
    /// Run this many cases at once; on hardware, always one [default: the number of cores]
    #[arg(long, short, value_name = "N", value_parser = value_parser!(u16).range(1..=1024))]
    pub(super) jobs: Option<u16>,
    /// Run every Nth case, from the Kth
    #[arg(long, value_name = "K/N")]
    pub(super) shard: Option<Shard>,
    /// Run each case this often, and report its worst result
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u32).range(1..))]
    pub(super) repeat: u32,
    /// Run each case under N schedules of the software GPU, from its seed or from 1
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    pub(super) seeds: Option<u32>,
    /// The deadline of one run of one case; an awaited event gets an eighth of it [default: 60s]
    #[arg(long, value_name = "TIME", value_parser = timeout)]
    pub(super) timeout: Option<Duration>,
    /// Stop at the first case that fails
    #[arg(long, conflicts_with = "baseline")]
    pub(super) fail_fast: bool,
    /// Also run this build of dbgapi, and fail only on cases that pass with it
    #[arg(long, value_name = "LIB")]
    pub(super) baseline: Option<PathBuf>,
    /// Add a list of known failures; repeatable
    #[arg(long, value_name = "FILE")]
    pub(super) known: Vec<PathBuf>,
    /// Count the built-in known failures as failures
    #[arg(long)]
    pub(super) no_known: bool,
    /// Report which of the header's functions and errors the cases reached
    #[arg(long)]
    pub(super) coverage: bool,
    /// On hardware, also run the cases that fault waves or inject driver errors
    #[arg(long)]
    pub(super) allow_faults: bool,
    /// Log each dbgapi call, with the ioctls under it
    #[arg(long, value_name = "FILE")]
    pub(super) trace: Option<PathBuf>,
    /// Write a standalone HIP program into this folder for each case that goes wrong
    #[arg(long, value_name = "DIR", requires = "filters", conflicts_with_all = ["list", "baseline"])]
    pub(super) reproducer: Option<PathBuf>,
    /// Print known failures in full too, and every finding
    #[arg(long)]
    pub(super) all: bool,
    #[command(flatten)]
    pub(super) reports: Reports,
}

fn timeout(text: &str) -> Result<Duration, String> {
    match humantime::parse_duration(text).map_err(|error| error.to_string())? {
        time if time.is_zero() || time > LONGEST_TIMEOUT => {
            Err("it must be above zero, and at most a week".into())
        }
        time => Ok(time),
    }
}

/// The files that `check`, and `show` of its result, can write.
#[derive(Debug, clap::Args)]
pub(crate) struct Reports {
    /// Write the results of `check` as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Write the results of `check` as a DejaGnu summary
    #[arg(long, value_name = "FILE")]
    sum: Option<PathBuf>,
}

impl Reports {
    /// For `show`, which takes results of other commands too.
    pub(in crate::cli) fn write_saved(&self, saved: &Saved) -> Result<()> {
        match saved {
            Saved::Check(suite) => self.write(suite),
            _ if self.junit.is_none() && self.sum.is_none() => Ok(()),
            _ => Err(Error::input(format!(
                "--junit and --sum take a result of `check`, and this is one of `{}`",
                saved.command()
            ))),
        }
    }

    /// Writes one file even if the other fails.
    pub(crate) fn write(&self, suite: &Suite) -> Result<()> {
        let junit = self
            .junit
            .iter()
            .try_for_each(|path| write_report(path, Junit(suite)));
        let sum = self
            .sum
            .iter()
            .try_for_each(|path| write_report(path, Sum(suite)));
        junit.and(sum)
    }
}
