//! Breakpoints and watchpoints that wait for their code to be loaded.
//!
//! The agent plants a pending breakpoint by itself. What is left is to check its condition once its
//! site is known, to keep watchpoints on the variables that are loaded, and to say in the end which
//! locations never turned up.

use std::collections::btree_map::{BTreeMap, Entry};

use waveprobe_agent::Breakpoint;
use waveprobe_agent::dbgapi::WatchpointId;
use waveprobe_agent::observe::WatchTarget;
use waveprobe_agent::thread::Link;
use waveprobe_core::{Error, Result};

pub(super) struct Pending {
    /// Those that no code has had so far, each with the last refusal.
    breakpoints: Vec<(Breakpoint, Option<String>)>,
    watches: Vec<Watch>,
}

struct Watch {
    target: WatchTarget,
    /// By address and size: one for each copy that is loaded.
    set: BTreeMap<(u64, u64), WatchpointId>,
    was_set: bool,
    warning: Option<String>,
}

impl Watch {
    fn new(target: &WatchTarget) -> Self {
        Self {
            target: target.clone(),
            set: BTreeMap::new(),
            was_set: false,
            warning: None,
        }
    }

    fn settle(&mut self, link: &Link) -> Result<()> {
        let ranges = self.target.ranges(link, &[]).unwrap_or_else(|error| {
            if !self.was_set {
                self.warning = Some(format!("{} was never watched: {error}", self.target.text()));
            }
            Vec::new()
        });
        // A GPU has few watchpoints, and the memory of an unloaded variable goes to something else.
        for (range, id) in std::mem::take(&mut self.set) {
            if ranges.contains(&range) {
                self.set.insert(range, id);
            } else {
                link.batch(move |engine| engine.unwatch(id))?;
            }
        }
        for range in ranges {
            if let Entry::Vacant(entry) = self.set.entry(range) {
                let (id, warning) = self.target.set_on(link, range)?;
                entry.insert(id);
                (self.was_set, self.warning) = (true, warning);
            }
        }
        Ok(())
    }
}

impl Pending {
    pub(super) fn new(breakpoints: &[Breakpoint], watches: &[WatchTarget]) -> Self {
        Self {
            breakpoints: breakpoints
                .iter()
                .map(|each| (each.clone(), None))
                .collect(),
            watches: watches.iter().map(Watch::new).collect(),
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
        self.watches
            .iter_mut()
            .try_for_each(|watch| watch.settle(link))
    }

    /// One for each that has never been set, or watches more than was asked.
    pub(super) fn warnings(&self) -> Vec<String> {
        let breakpoints = self.breakpoints.iter().map(|(_, refusal)| {
            let why = refusal.as_deref().unwrap_or("no code was loaded");
            format!("a breakpoint was never set: {why}")
        });
        let watches = self
            .watches
            .iter()
            .filter_map(|watch| watch.warning.clone());
        breakpoints.chain(watches).collect()
    }
}
