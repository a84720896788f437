//! The result of `run` or `exec` as text.

use std::fmt;

use super::barrier::ViewTable;
use super::{lanes, stops, units};
use crate::model::environment::GpuKind;
use crate::model::outcome::Outcome;

/// How much of a buffer is printed, in characters.
const BUFFER_WIDTH: usize = 160;

pub(crate) struct Text<'a> {
    pub(crate) outcome: &'a Outcome,
    /// Whether to print every stop and element, however many.
    pub(crate) all: bool,
}

impl fmt::Display for Text<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Outcome {
            environment,
            stops,
            dispatches,
            barrier,
            buffers,
            driver,
            warnings,
            verdict,
        } = self.outcome;
        writeln!(f, "{environment}")?;
        for dispatch in dispatches {
            let (grid, block) = (units::extent(dispatch.grid), units::extent(dispatch.block));
            let workgroups = if grid == "1" {
                "workgroup"
            } else {
                "workgroups"
            };
            write!(
                f,
                "{} on GPU {}: {grid} {workgroups} of {block}",
                dispatch.kernel, dispatch.gpu
            )?;
            dispatch
                .sync
                .iter()
                .try_for_each(|sync| write!(f, ", grid barrier by {sync}"))?;
            writeln!(f)?;
        }

        let mut view = (!barrier.workgroups.is_empty()).then_some(ViewTable(barrier));
        let mut print_view = |f: &mut fmt::Formatter<'_>| {
            view.take()
                .iter()
                .try_for_each(|view| write!(f, "\nbarrier view\n{view}"))
        };
        for group in stops::groups(stops, self.all) {
            if group.title == "barrier" {
                print_view(f)?;
            }
            write!(f, "\n{group}")?;
        }
        print_view(f)?;
        writeln!(f)?;

        for (index, buffer) in buffers.iter().enumerate() {
            let text = lanes::list(buffer);
            match text
                .match_indices(", ")
                .find(|(at, _)| *at > BUFFER_WIDTH && !self.all)
            {
                Some((at, _)) => writeln!(
                    f,
                    "buffer {index}: {}, ... ({} in all)",
                    &text[..at],
                    buffer.len()
                )?,
                None => writeln!(f, "buffer {index}: {text}")?,
            }
        }
        if let (Some(undisturbed), Some(stopped)) = (barrier.undisturbed_ns, barrier.completion_ns)
        {
            let [undisturbed, stopped] = [undisturbed, stopped].map(|ns| units::time(ns as f64));
            write!(
                f,
                "barrier completion: {undisturbed} undisturbed, {stopped} with the stop"
            )?;
            writeln!(
                f,
                "{}",
                if environment.gpu.kind == GpuKind::Software {
                    " (times of the model, not of hardware)"
                } else {
                    ""
                }
            )?;
        }
        if let Some(driver) = driver {
            let [suspending, resuming] =
                [driver.suspend_ns, driver.resume_ns].map(|ns| units::time(ns as f64));
            let (suspends, resumes) = (
                units::count(driver.suspends, "suspend"),
                units::count(driver.resumes, "resume"),
            );
            writeln!(
                f,
                "driver: {suspends} in {suspending}, {resumes} in {resuming}"
            )?;
        }
        warnings
            .iter()
            .try_for_each(|warning| writeln!(f, "warning: {warning}"))?;
        writeln!(f, "{}: {}", verdict.kind, verdict.summary)
    }
}
