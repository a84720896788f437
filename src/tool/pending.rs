//! Breakpoints and watchpoints that wait for their code to be loaded.
//!
//! The agent plants a pending breakpoint by itself. What is left is to check its condition once its
//! site is known, and to say in the end which locations never turned up.

use crate::agent::Breakpoint;
use crate::agent::thread::Link;
use crate::observe::WatchTarget;
use crate::{Error, Result};

pub(super) struct Pending {
    /// Those that no code has had so far, each with the last refusal.
    breakpoints: Vec<(Breakpoint, Option<String>)>,
    watches: Vec<Watch>,
}

/// A target, the ranges that it has been set on, and what to warn of.
type Watch = (WatchTarget, Vec<(u64, u64)>, Option<String>);

impl Pending {
    pub(super) fn new(breakpoints: &[Breakpoint], watches: &[WatchTarget]) -> Self {
        Self {
            breakpoints: breakpoints
                .iter()
                .map(|each| (each.clone(), None))
                .collect(),
            watches: watches
                .iter()
                .map(|each| (each.clone(), Vec::new(), None))
                .collect(),
        }
    }

    /// Catches up with the loaded code. After a failure the agent detaches, and its owner hears why.
    pub(super) fn settle(&mut self, link: &Link) {
        if let Err(error) = self.try_settle(link) {
            let _ = link.call(|engine| engine.vital(|_| Err::<(), Error>(error)));
        }
    }

    fn try_settle(&mut self, link: &Link) -> Result<()> {
        let waiting = self.breakpoints.clone();
        self.breakpoints = link.batch(|engine| {
            engine.refresh_objects()?;
            let mut rest = Vec::new();
            for (breakpoint, _) in waiting {
                let bare = Breakpoint {
                    condition: None,
                    ..breakpoint.clone()
                };
                let refusal = match &bare.location {
                    Some(_) => engine
                        .check_breakpoint(&bare)
                        .err()
                        .map(|why| why.to_string()),
                    None => {
                        let mut code = engine.objects().filter_map(|object| object.code());
                        let has_sites = code.any(|code| !code.sites().is_empty());
                        (!has_sites).then(|| "no code has a WAVEPROBE_SITE".to_owned())
                    }
                };
                match refusal {
                    None => engine.check_breakpoint(&breakpoint)?,
                    refusal => rest.push((breakpoint, refusal)),
                }
            }
            Ok(rest)
        })?;
        for (target, set, note) in &mut self.watches {
            let mut ranges = target.ranges(link, &[]).unwrap_or_else(|error| {
                *note = Some(format!("{} was never watched: {error}", target.text()))
                    .filter(|_| set.is_empty())
                    .or(note.take());
                Vec::new()
            });
            ranges.retain(|range| !set.contains(range));
            if !ranges.is_empty() {
                set.extend(&ranges);
                *note = target.set_on(link, ranges)?;
            }
        }
        Ok(())
    }

    /// One for each that has never been set, or watches more than was asked.
    pub(super) fn warnings(&self) -> Vec<String> {
        let breakpoints = self.breakpoints.iter().map(|(_, refusal)| {
            let why = refusal.as_deref().unwrap_or("no code was loaded");
            format!("a breakpoint was never set: {why}")
        });
        let watches = self.watches.iter().filter_map(|watch| watch.2.clone());
        breakpoints.chain(watches).collect()
    }
}
