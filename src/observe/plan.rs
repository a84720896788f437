//! The probe options that `run` and `exec` share.

use std::time::Duration;

use super::watch::WatchTarget;
use crate::agent::{Breakpoint, BreakpointId, Probe, Show, StepSize};
use crate::code::BreakSpec;
use crate::expr::Condition;
use crate::{Error, Result};

/// Where to stop, what to read, and what to do there.
#[derive(Debug, Clone, Default, clap::Args)]
#[command(next_help_heading = "Probe options")]
pub(crate) struct Plan {
    /// Stop at a site's name, FILE:LINE, KERNEL or KERNEL+OFFSET; repeatable
    #[arg(long = "break", value_name = "LOC")]
    pub(crate) breaks: Vec<BreakSpec>,
    /// Stop only where this holds for an active lane, such as 'wg.x == 1 && tid > 70'
    #[arg(long = "if", value_name = "EXPR", allow_hyphen_values = true)]
    pub(crate) condition: Option<Condition>,
    /// Registers and memory to capture at each stop, such as exec,s0-s7,v0,lds or all
    #[arg(long, value_name = "LIST")]
    pub(crate) show: Option<Show>,
    /// Keep waves stopped for this long at each stop, such as 20ms
    #[arg(long, value_name = "TIME", value_parser = duration)]
    pub(crate) hold: Option<Duration>,
    /// Keep this workgroup at its first stop while the others run into the barrier, then read them
    #[arg(long, value_name = "X,Y,Z", value_parser = coordinates)]
    pub(crate) hold_workgroup: Option<[u32; 3]>,
    /// Step the first wave that stops by N instructions
    #[arg(long, value_name = "N", group = "stepping")]
    pub(crate) step: Option<u32>,
    /// Step the first wave that stops by N source lines
    #[arg(long, value_name = "N", group = "stepping")]
    pub(crate) step_lines: Option<u32>,
    /// While stepping, hold all other waves and the creation of new ones
    #[arg(long, requires = "stepping")]
    pub(crate) lock: bool,
    /// Stop after a store to NAME[I] (a buffer argument or device variable), NAME, or ADDRESS[+BYTES]; repeatable
    #[arg(long, value_name = "TARGET")]
    pub(crate) watch: Vec<WatchTarget>,
}

impl Plan {
    pub(super) fn hold(&self) -> Duration {
        self.hold.unwrap_or_default()
    }

    pub(crate) fn steps(&self) -> Option<(StepSize, u32)> {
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
    pub(crate) fn breakpoints(&self, every_site: bool) -> Vec<Breakpoint> {
        let mut locations: Vec<_> = self.breaks.iter().cloned().map(Some).collect();
        if locations.is_empty() && every_site {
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
    pub(crate) fn arm(
        &self,
        probe: &Probe,
        gpu: usize,
        breakpoints: Vec<Breakpoint>,
    ) -> Result<Vec<BreakpointId>> {
        let (show, holds) = (
            self.show.clone().unwrap_or_default(),
            self.takes_every_wave(),
        );
        let workgroup = self.hold_workgroup.map(|id| (gpu, id));
        probe.link().batch(move |engine| {
            engine.set_show(show)?;
            (engine.hold_workgroup, engine.hold_at_watchpoints) = (workgroup, holds);
            breakpoints
                .into_iter()
                .map(|breakpoint| engine.set_breakpoint(breakpoint))
                .collect()
        })
    }
}

/// A time with its unit, or a bare `0`. At most a year, so that a deadline cannot overflow.
pub(crate) fn duration(text: &str) -> Result<Duration> {
    match humantime::parse_duration(text) {
        Ok(time) if time <= Duration::from_secs(365 * 24 * 3600) => Ok(time),
        Ok(_) => Err(Error::input("that is more than a year")),
        Err(error) => Err(Error::input(format!(
            "{error}; write a time like 20ms or 1.5s"
        ))),
    }
}

fn coordinates(text: &str) -> Result<[u32; 3]> {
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
