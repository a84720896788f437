//! The arguments of `waveprobe measure`.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use clap::value_parser;

use super::outputs::Outputs;
use crate::cli::run::LaunchOptions;
use crate::measure::barrier::{self, At, Held, How};
use crate::measure::suspend::{self, Client};
use crate::measure::{Interrupt, Method};
use crate::{Error, Result};

/// Several times what the largest GPU holds.
const MOST_WAVES: i64 = 1 << 16;
const OWN: &str = "Your own kernel";
const LONGEST_TIME: Duration = Duration::from_secs(60);

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    pub(super) experiment: Experiment,
}

#[derive(Debug, clap::Subcommand)]
pub(super) enum Experiment {
    /// What it costs to stop, read and resume every resident wave
    Suspend(Suspend),
    /// What holding waves or suspending their queue does to a grid barrier
    Barrier(Barrier),
}

#[derive(Debug, clap::Args)]
pub(super) struct Suspend {
    /// Resident waves on each GPU [default: 1,4,16,64,256,1024,3072]
    #[arg(long, value_name = "N,...", value_delimiter = ',', value_parser = value_parser!(u32).range(1..=MOST_WAVES))]
    waves: Vec<u32>,
    /// Who does the work [default: all three]
    #[arg(long, value_name = "CLIENT,...", value_delimiter = ',')]
    client: Vec<Client>,
    /// Vector registers of each wave [default: 32]
    #[arg(long, value_name = "N,...", value_delimiter = ',', value_parser = value_parser!(u32).range(16..=256))]
    vgprs: Vec<u32>,
    /// LDS of each workgroup, such as 512 or 16K [default: 0]
    #[arg(long, value_name = "BYTES,...", value_delimiter = ',', value_parser = bytes)]
    lds: Vec<u32>,
    /// GPUs with waves resident at once [default: 1]
    #[arg(long, value_name = "N,...", value_delimiter = ',', value_parser = value_parser!(u8).range(1..))]
    gpus: Vec<u8>,
    /// Waves in a workgroup, or the nearest divisor of --waves below [default: 1]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=32))]
    workgroup_waves: Option<u32>,
    /// The most waves that the naive client is given [default: 256]
    #[arg(long, value_name = "N")]
    naive_limit: Option<usize>,
    #[command(flatten)]
    pub(super) own: Own,
    #[command(flatten)]
    pub(super) common: Common,
}

#[derive(Debug, clap::Args)]
pub(super) struct Barrier {
    /// Resident waves on each GPU [default: 16,128,1024,3072]
    #[arg(long, value_name = "N,...", value_delimiter = ',', value_parser = value_parser!(u32).range(1..=MOST_WAVES))]
    waves: Vec<u32>,
    /// What the debugger does [default: everything]
    #[arg(long, value_name = "HOW,...", value_delimiter = ',')]
    how: Vec<How>,
    /// Waves to hold: a count, a share such as 50%, wg or all [default: 1,wg,all; for queue, all; for your own kernel, wg]
    #[arg(long, value_name = "WAVES,...", value_delimiter = ',')]
    held: Vec<Held>,
    /// Where they are held [default: before,inside,after]
    #[arg(long, value_name = "PLACE,...", value_delimiter = ',')]
    at: Vec<At>,
    /// How long they are held, such as 0 or 20ms [default: 5ms]
    #[arg(long, value_name = "TIME,...", value_delimiter = ',', value_parser = time)]
    hold: Vec<Duration>,
    /// How long the queue runs between two periodic suspensions [default: 1ms]
    #[arg(long, value_name = "TIME", value_parser = period)]
    period: Option<Duration>,
    /// GPUs at the barrier; from 2 on it is a multi-grid one [default: 1]
    #[arg(long, value_name = "N,...", value_delimiter = ',', value_parser = value_parser!(u8).range(1..))]
    gpus: Vec<u8>,
    /// Waves in a workgroup, or the nearest divisor of --waves below [default: 4]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=32))]
    workgroup_waves: Option<u32>,
    /// A control: leave the barrier out, so that the check for early leavers must fail
    #[arg(long)]
    skip_barrier: bool,
    /// The barrier of your kernel, if it has several: LINE or FILE:LINE
    #[arg(long, value_name = "LINE", help_heading = OWN)]
    pub(super) barrier: Option<String>,
    /// Dynamic LDS for each workgroup
    #[arg(long, value_name = "BYTES", value_parser = bytes, help_heading = OWN)]
    pub(super) lds: Option<u32>,
    #[command(flatten)]
    pub(super) own: Own,
    #[command(flatten)]
    pub(super) common: Common,
}

#[derive(Debug, clap::Args)]
#[command(next_help_heading = OWN)]
pub(super) struct Own {
    /// A .hip file or a code object, to launch as `run` does [default: a built-in kernel]
    #[arg(value_name = "FILE")]
    pub(super) file: Option<PathBuf>,
    /// A program that launches the kernel, and its arguments
    #[arg(last = true, value_name = "PROGRAM", conflicts_with = "file")]
    pub(super) command: Vec<OsString>,
    #[command(flatten)]
    pub(super) launch: LaunchOptions,
}

impl Own {
    pub(super) fn is_given(&self) -> Result<bool> {
        let is_given = self.file.is_some() || !self.command.is_empty();
        if !is_given && (self.launch.describes_launch() || self.launch.kernel.is_some()) {
            return Err(Error::input(
                "the launch options are for a kernel of your own: name its FILE",
            ));
        }
        Ok(is_given)
    }
}

/// Refuses the first of these options that was given.
fn refuse_built_in(options: &[(&str, bool)]) -> Result<()> {
    match options.iter().find(|option| option.1) {
        Some((name, _)) => Err(Error::input(format!(
            "{name} shapes the built-in kernel, and does not apply to your own"
        ))),
        None => Ok(()),
    }
}

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Method")]
pub(super) struct Common {
    /// Samples of each series [default: 20, or as many as fit in 45 s]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=1_000_000))]
    reps: Option<u32>,
    /// Rounds to run and discard first [default: 1; for a program, 0]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(..=1000))]
    warmup: Option<u32>,
    /// The seed of each round's order [default: 1]
    #[arg(long, value_name = "N")]
    order_seed: Option<u32>,
    /// A control: add this to every cycle and after every hold, unaccounted
    #[arg(long, value_name = "TIME", value_parser = time)]
    inject_delay: Option<Duration>,
    #[command(flatten)]
    pub(super) outputs: Outputs,
    /// Write one self-contained page
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    pub(super) html: Option<PathBuf>,
    /// Print every table
    #[arg(long, help_heading = "Output")]
    pub(super) all: bool,
}

impl Common {
    /// Each run of a program starts afresh, so there is nothing to warm up.
    pub(super) fn of_program(&self, method: &Method) -> Method {
        Method {
            warmup_rounds: self.warmup.unwrap_or(0),
            ..method.clone()
        }
    }

    pub(super) fn method(&self, interrupt: Interrupt) -> Method {
        let default = Method::default();
        Method {
            rounds: self.reps,
            warmup_rounds: self.warmup.unwrap_or(default.warmup_rounds),
            order_seed: self.order_seed.unwrap_or(default.order_seed),
            injected_delay: self.inject_delay.unwrap_or_default(),
            interrupt,
        }
    }
}

impl Suspend {
    /// `--lds` for a kernel of the user's, which the other sizes do not apply to.
    pub(super) fn dynamic_lds(&self) -> Result<Option<u32>> {
        refuse_built_in(&[
            ("--waves", !self.waves.is_empty()),
            ("--vgprs", !self.vgprs.is_empty()),
            ("--gpus", !self.gpus.is_empty()),
            ("--workgroup-waves", self.workgroup_waves.is_some()),
            ("a list for --lds", self.lds.len() > 1),
        ])?;
        Ok(self.lds.first().copied())
    }

    pub(super) fn plan(&self) -> suspend::Plan {
        let default = suspend::Plan::default();
        suspend::Plan {
            waves: self.waves.clone(),
            vgprs: self.vgprs.clone(),
            lds: self.lds.clone(),
            gpus: self.gpus.iter().map(|&count| count.into()).collect(),
            clients: self.client.clone(),
            workgroup_waves: self.workgroup_waves.unwrap_or(default.workgroup_waves),
            naive_limit: self.naive_limit.unwrap_or(default.naive_limit),
        }
    }
}

impl Barrier {
    pub(super) fn check_own(&self) -> Result<()> {
        refuse_built_in(&[
            ("--waves", !self.waves.is_empty()),
            ("--gpus", !self.gpus.is_empty()),
            ("--workgroup-waves", self.workgroup_waves.is_some()),
            ("--skip-barrier", self.skip_barrier),
        ])
    }

    pub(super) fn plan(&self) -> barrier::Plan {
        let default = barrier::Plan::default();
        barrier::Plan {
            waves: self.waves.clone(),
            gpus: self.gpus.iter().map(|&count| count.into()).collect(),
            hows: self.how.clone(),
            ats: self.at.clone(),
            held: self.held.clone(),
            holds: self.hold.clone(),
            period: self.period.unwrap_or(default.period),
            workgroup_waves: self.workgroup_waves.unwrap_or(default.workgroup_waves),
            skip_barrier: self.skip_barrier,
        }
    }
}

fn time(text: &str) -> Result<Duration, String> {
    match crate::agent::options::duration(text).map_err(|error| error.to_string())? {
        time if time <= LONGEST_TIME => Ok(time),
        _ => Err(format!("the longest time is {LONGEST_TIME:?}")),
    }
}

fn period(text: &str) -> Result<Duration, String> {
    match time(text)? {
        Duration::ZERO => Err("a period of 0 would never let the waves run".into()),
        period => Ok(period),
    }
}

fn bytes(text: &str) -> Result<u32, &'static str> {
    let kibibytes = ["KiB", "K", "k"]
        .iter()
        .find_map(|unit| text.strip_suffix(unit));
    let (digits, scale) = kibibytes.map_or((text, 1), |digits| (digits, 1024));
    let bytes = digits
        .parse()
        .ok()
        .and_then(|count: u32| count.checked_mul(scale));
    let bytes = bytes.filter(|&bytes| bytes <= 1 << 20);
    bytes.ok_or("expected a size up to 1024K, such as 512 or 16K")
}
