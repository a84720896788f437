//! The result of `run` or `exec` as text.

use std::fmt;

use super::barrier::ViewTable;
use super::{stops, units};
use crate::model::dump::Trigger;
use crate::model::environment::GpuKind;
use crate::model::outcome::Outcome;
use crate::model::stop::{Reason, Stop};

/// How many dispatches are printed, unless all are asked for.
const MOST_DISPATCHES: usize = 16;

pub struct Text<'a> {
    pub outcome: &'a Outcome,
    /// Whether to print every stop and element, however many.
    pub all: bool,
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
            dump,
            program: _,
        } = self.outcome;
        writeln!(f, "{environment}")?;
        let shown = if self.all {
            usize::MAX
        } else {
            MOST_DISPATCHES
        };
        for dispatch in dispatches.iter().take(shown) {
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
            if dispatch.dynamic_lds_bytes > 0 {
                write!(
                    f,
                    ", {} of dynamic LDS",
                    units::count(dispatch.dynamic_lds_bytes, "byte")
                )?;
            }
            dispatch
                .sync
                .iter()
                .try_for_each(|sync| write!(f, ", grid barrier by {sync}"))?;
            writeln!(f)?;
        }
        if dispatches.len() > shown {
            writeln!(f, "... and {} more dispatches", dispatches.len() - shown)?;
        }

        // A dump has its own text, which says more than the view and these stops would.
        let dumped = dump
            .as_ref()
            .is_some_and(|dump| dump.trigger != Trigger::Barrier);
        let is_news = |stop: &&Stop| {
            let in_dump = stop.reason.is_fault() || stop.reason == Reason::Requested;
            let shows_more = !stop.registers.is_empty() || stop.lds.is_some() || stop.show_values;
            !(dumped && in_dump) || shows_more || &*stop.location == "barrier"
        };
        let listed: Vec<_> = stops.kept().iter().filter(is_news).collect();
        let has_view = !barrier.workgroups.is_empty() && (!dumped || self.all);
        let mut view = has_view.then_some(ViewTable(barrier));
        let mut print_view = |f: &mut fmt::Formatter<'_>| {
            view.take()
                .iter()
                .try_for_each(|view| write!(f, "\nbarrier view\n{view}"))
        };
        for group in stops::groups(&listed, self.all) {
            if group.title == "barrier" {
                print_view(f)?;
            }
            write!(f, "\n{group}")?;
        }
        print_view(f)?;
        if stops.more() > 0 {
            let more = units::count(stops.more(), "later stop");
            writeln!(f, "\n... and {more}: --all or --json has them")?;
        }
        writeln!(f)?;

        for (index, buffer) in buffers.iter().enumerate() {
            writeln!(f, "buffer {index}: {}", buffer.text(self.all))?;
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
            write!(
                f,
                "driver: {suspends} in {suspending}, {resumes} in {resuming}"
            )?;
            match dispatches.iter().filter_map(|it| it.duration_ns).max() {
                Some(ns) => writeln!(f, "; the kernel took {}", units::time(ns as f64))?,
                None => writeln!(f)?,
            }
        }
        warnings
            .iter()
            .try_for_each(|warning| writeln!(f, "warning: {warning}"))?;
        writeln!(f, "{}: {}", self.outcome.headline(), verdict.summary)
    }
}

/// The last words on a program: the stops and the verdict.
pub struct Closing<'a>(pub &'a Outcome, pub bool);

impl fmt::Display for Closing<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self(outcome, all) = *self;
        if outcome.stops.count() > 0 {
            return Text { outcome, all }.fmt(f);
        }
        let (verdict, mut warnings) = (&outcome.verdict, outcome.warnings.iter());
        warnings.try_for_each(|warning| writeln!(f, "warning: {warning}"))?;
        writeln!(
            f,
            "{}: {} ({})",
            outcome.headline(),
            verdict.summary,
            outcome.environment
        )
    }
}
