//! The probe options, as plain data.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::code::BreakSpec;
use crate::expr::Condition;
use crate::model::outcome::VerdictKind;
use crate::model::stops::{Excess, Stops};
use crate::observe::Patience;
use crate::target::WatchTarget;
use crate::{Breakpoint, Show, StepSize};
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

/// Where to stop, what to read, and what to do there. [`options`](crate::options) says what each
/// field means, and fills them in from words.
#[derive(Debug, Clone, Default)]
pub struct Plan {
    pub breaks: Vec<BreakSpec>,
    pub condition: Option<Condition>,
    pub show: Option<Show>,
    pub hold: Option<Duration>,
    pub hold_workgroup: Option<[u32; 3]>,
    pub step: Option<u32>,
    pub step_lines: Option<u32>,
    pub lock: bool,
    pub watch: Vec<WatchTarget>,
    pub hang_after: Option<Duration>,
    pub timeout: Option<Duration>,
    pub attach_only: bool,
    pub suspend_every: Option<Duration>,
    pub client: Client,
    pub precise_memory: bool,
    pub expect: Option<VerdictKind>,
    pub all: bool,
    pub capture: Option<PathBuf>,
    pub capture_memory: Vec<WatchTarget>,
    pub save_code_objects: Option<PathBuf>,
    pub no_sigquit: bool,
    pub trace: Option<PathBuf>,
    /// Whether we launch the one kernel ourselves, and so know that it should have waves and end.
    pub(crate) is_own_launch: bool,
    /// Where relative paths start. The program may have left it by now.
    pub directory: PathBuf,
}

impl Plan {
    pub(crate) fn patience(&self) -> Option<Patience> {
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

    /// While a script waits for a stop, which the waves that it holds may keep from coming.
    pub(crate) fn patience_of_script(&self) -> Option<Patience> {
        let expecting = Self {
            expect: Some(VerdictKind::HeldByProbe),
            ..self.clone()
        };
        expecting.patience()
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

    pub(crate) fn hold(&self) -> Duration {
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
    pub(crate) fn takes_every_wave(&self) -> bool {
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
            ..Breakpoint::at_every_site()
        };
        locations.into_iter().map(breakpoint).collect()
    }
}

/// Whether a path is different for each process, host or dump.
pub fn is_pattern(path: &Path) -> bool {
    Plan::default().path(path, 0) != path
}

pub(crate) fn host_name() -> String {
    let name = std::fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_default();
    name.trim().replace('/', "_")
}
