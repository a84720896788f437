//! The probe options that `run` and `exec` share.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::watch::WatchTarget;
use super::watchdog::Patience;
use crate::code::BreakSpec;
use crate::expr::Condition;
use crate::model::outcome::VerdictKind;
use crate::model::stops::{Excess, Stops};
use crate::{Agent, Breakpoint, BreakpointId, Show, StepSize};
use crate::{Error, Result, output};

/// The exit status after a hang has been diagnosed, as that of `timeout`.
pub const HANG_STATUS: u8 = 124;
const DEFAULT_PATIENCE: Duration = Duration::from_secs(10);

/// How the probe uses dbgapi.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Client {
    /// Any number of waves in one suspension
    #[default]
    Batched,
    /// In normal progress, where each call suspends and resumes the queue
    Naive,
}

/// Where to stop, what to read, and what to do there.
#[derive(Debug, Clone, Default, clap::Args)]
#[command(next_help_heading = "Probe options")]
pub struct Plan {
    /// Stop at a site's name, FILE:LINE, KERNEL or KERNEL+OFFSET; repeatable
    #[arg(long = "break", value_name = "LOC")]
    pub breaks: Vec<BreakSpec>,
    /// Stop only where this holds for an active lane, such as 'wg.x == 1 && tid > 70'
    #[arg(long = "if", value_name = "EXPR", allow_hyphen_values = true)]
    pub condition: Option<Condition>,
    /// Registers and memory to capture at each stop, such as exec,s0-s7,v0,lds or all
    #[arg(long, value_name = "LIST")]
    pub show: Option<Show>,
    /// Keep waves stopped for this long at each stop, such as 20ms
    #[arg(long, value_name = "TIME", value_parser = duration)]
    pub hold: Option<Duration>,
    /// Keep this workgroup at its first stop while the others run into the barrier, then read them
    #[arg(long, value_name = "X,Y,Z", value_parser = coordinates)]
    pub hold_workgroup: Option<[u32; 3]>,
    /// Step the first wave that stops by N instructions
    #[arg(long, value_name = "N", group = "stepping")]
    pub step: Option<u32>,
    /// Step the first wave that stops by N source lines
    #[arg(long, value_name = "N", group = "stepping")]
    pub(crate) step_lines: Option<u32>,
    /// While stepping, hold all other waves and the creation of new ones
    #[arg(long, requires = "stepping")]
    pub lock: bool,
    /// Stop after a store to a buffer argument or device variable (NAME, NAME+OFFSET, or a buffer's NAME[I]), or ADDRESS[+BYTES]; repeatable
    #[arg(long, value_name = "TARGET")]
    pub watch: Vec<WatchTarget>,
    /// Diagnose a dispatch that makes no progress for this long, and exit 124; 0 is never [default: 10s for run and with --expect, else never]
    #[arg(long, value_name = "TIME", value_parser = duration)]
    pub(crate) hang_after: Option<Duration>,
    /// Attach, and stop nothing
    #[arg(long, conflicts_with_all = ["breaks", "condition", "hold", "hold_workgroup", "stepping", "watch", "suspend_every"])]
    pub attach_only: bool,
    /// Stop and resume every wave, and let them run for this long in between
    #[arg(long, value_name = "TIME", value_parser = duration)]
    pub(crate) suspend_every: Option<Duration>,
    /// How to serve hits and stop and resume waves
    #[arg(long, value_name = "CLIENT", default_value = "batched")]
    pub client: Client,
    /// Make a memory fault stop its wave right after the access; slow
    #[arg(long)]
    pub(crate) precise_memory: bool,
    /// Exit 0 on this verdict, and 1 on any other
    #[arg(long, value_name = "VERDICT")]
    pub expect: Option<VerdictKind>,
    /// Print every stop and element and, in a dump, every wave's registers
    #[arg(long)]
    pub all: bool,
    /// Save the waves, registers, LDS and code in one file; %p is the process, %h the host, %n the dump
    #[arg(long, value_name = "FILE")]
    pub capture: Option<PathBuf>,
    /// Add memory to the capture: `args` for all that the kernels' arguments point into, or a TARGET as for --watch; repeatable
    #[arg(long, value_name = "TARGET", requires = "capture")]
    pub(crate) capture_memory: Vec<WatchTarget>,
    /// Save the loaded code objects here, at each dump or else at the end
    #[arg(long, value_name = "DIR")]
    pub(crate) save_code_objects: Option<PathBuf>,
    /// Leave SIGQUIT alone, rather than take a dump on it
    #[arg(long)]
    pub no_sigquit: bool,
    /// Log each dbgapi call, with the ioctls under it
    #[arg(long, value_name = "FILE")]
    pub trace: Option<PathBuf>,
    /// Whether we launch the one kernel ourselves, and so know that it should have waves and end.
    #[arg(skip)]
    pub is_own_launch: bool,
    /// Where relative paths start. The program may have left it by now.
    #[arg(skip)]
    pub directory: PathBuf,
}

impl Plan {
    pub(super) fn patience(&self) -> Option<Patience> {
        let by_default = (self.is_own_launch || self.expect.is_some()).then_some(DEFAULT_PATIENCE);
        Some(Patience {
            time: self
                .hang_after
                .or(by_default)
                .filter(|time| !time.is_zero())?,
            // Whoever asks for a long hold does not mean the default to cut it short.
            with_holds: self.hang_after.is_some() || self.expect == Some(VerdictKind::HeldByProbe),
            with_none: self.is_own_launch,
        })
    }

    /// Where stops are to go. `for_json` is whether a result will list them.
    pub fn stops(&self, for_json: bool) -> Stops {
        Stops::new(match for_json || self.capture.is_some() {
            _ if self.all => Excess::Keep,
            true => Excess::Spool,
            false => Excess::Count,
        })
    }

    /// `pattern` with `%p`, `%h`, `%n` and `%%` filled in, for the `dump`th dump.
    pub fn path(&self, pattern: &Path, dump: u32) -> PathBuf {
        let (mut path, mut rest) = (Vec::new(), pattern.as_os_str().as_bytes());
        while let Some(&first) = rest.first() {
            let filled = match rest {
                [b'%', b'p', ..] => Some(std::process::id().to_string()),
                [b'%', b'h', ..] => Some(host_name()),
                [b'%', b'n', ..] => Some(dump.to_string()),
                [b'%', b'%', ..] => Some("%".into()),
                _ => None,
            };
            rest = &rest[1 + usize::from(filled.is_some())..];
            path.extend(filled.map_or_else(|| vec![first], String::into_bytes));
        }
        self.directory.join(OsStr::from_bytes(&path))
    }

    /// Refuses a capture that cannot be written now, rather than after hours.
    pub fn check(&self) -> Result<()> {
        match &self.capture {
            Some(path) if path == Path::new("-") => Err(Error::input(
                "a capture cannot share standard output; name a file or a pipe",
            )),
            Some(path) => output::check_writable(&self.path(path, 0)),
            None => Ok(()),
        }
    }

    /// The exit status that `--expect` or a hang decides, if one does.
    pub fn status(&self, verdict: VerdictKind, has_ended: bool) -> Option<u8> {
        let hang = (!has_ended && verdict.is_hang()).then_some(HANG_STATUS);
        self.expect
            .map(|expected| (expected != verdict).into())
            .or(hang)
    }

    /// Turns on precise memory if it was asked for. Returns a warning if the GPU has none.
    pub fn set_precision(&self, probe: &Agent) -> Result<Option<String>> {
        if !self.precise_memory {
            return Ok(None);
        }
        probe.link().batch(|engine| {
            if !engine.process.precise_memory_supported()? {
                return Ok(Some("this GPU has no precise memory mode".into()));
            }
            engine.process.set_precise_memory(true)?;
            Ok(None)
        })
    }

    pub(super) fn hold(&self) -> Duration {
        self.hold.unwrap_or_default()
    }

    pub fn steps(&self) -> Option<(StepSize, u32)> {
        let instructions = self.step.map(|count| (StepSize::Instruction, count));
        instructions
            .or(self.step_lines.map(|count| (StepSize::Line, count)))
            .filter(|steps| steps.1 > 0)
    }

    /// Whether the observer needs to be handed each stopped wave. If not, the agent resumes waves
    /// within the suspension in which it reads them.
    pub(super) fn takes_every_wave(&self) -> bool {
        !self.hold().is_zero() || self.steps().is_some()
    }

    /// The breakpoints to set; with no `--break`, one on every site if `every_site`.
    pub fn breakpoints(&self, every_site: bool) -> Vec<Breakpoint> {
        let mut locations: Vec<_> = self.breaks.iter().cloned().map(Some).collect();
        if locations.is_empty() && every_site && !self.attach_only {
            locations.push(None);
        }
        let breakpoint = |location| Breakpoint {
            location,
            condition: self.condition.clone(),
            holds: self.takes_every_wave(),
            pending: false,
        };
        locations.into_iter().map(breakpoint).collect()
    }

    /// Sets `breakpoints` and what to capture. The held workgroup is the one on `gpu`.
    pub fn arm(
        &self,
        probe: &Agent,
        gpu: usize,
        breakpoints: Vec<Breakpoint>,
    ) -> Result<Vec<BreakpointId>> {
        let (show, holds) = (
            self.show.clone().unwrap_or_default(),
            self.takes_every_wave(),
        );
        let workgroup = self.hold_workgroup.map(|id| (gpu, id));
        let naive = self.client == Client::Naive;
        probe.link().batch(move |engine| {
            engine.set_show(show)?;
            engine.naive = naive;
            (engine.hold_workgroup, engine.hold_at_watchpoints) = (workgroup, holds);
            breakpoints
                .into_iter()
                .map(|breakpoint| engine.set_breakpoint(breakpoint))
                .collect()
        })
    }
}

/// Whether a path is different for each process, host or dump.
pub fn is_pattern(path: &Path) -> bool {
    Plan::default().path(path, 0) != path
}

pub(super) fn host_name() -> String {
    let name = std::fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_default();
    name.trim().replace('/', "_")
}

/// A time with its unit, or a bare `0`. At most a year, so that a deadline cannot overflow.
pub fn duration(text: &str) -> Result<Duration> {
    match humantime::parse_duration(text) {
        Ok(time) if time <= Duration::from_secs(365 * 24 * 3600) => Ok(time),
        Ok(_) => Err(Error::input("that is more than a year")),
        Err(error) => Err(Error::input(format!(
            "{error}; write a time like 20ms or 1.5s"
        ))),
    }
}

pub fn coordinates(text: &str) -> Result<[u32; 3]> {
    let numbers: Option<Vec<u32>> = text
        .split(',')
        .map(|number| number.trim().parse().ok())
        .collect();
    match numbers.as_deref() {
        Some(&[x]) => Ok([x, 0, 0]),
        Some(&[x, y]) => Ok([x, y, 0]),
        Some(&[x, y, z]) => Ok([x, y, z]),
        _ => Err(Error::input(
            "a workgroup is X[,Y[,Z]], each counted from 0",
        )),
    }
}
