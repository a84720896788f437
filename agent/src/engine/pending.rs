//! What a session asks the engine to stop at, kept up with the code that is loaded.
//!
//! A breakpoint that may wait for its code is planted at each load. What is left is to check its
//! condition once its site is known, to keep watchpoints on the variables that are loaded, and to
//! say in the end which locations never turned up.

use std::collections::btree_map::{BTreeMap, Entry};

use super::Engine;
use super::watched::Late;
use crate::dbgapi::{WatchKind, WatchpointId};
use crate::expr::Condition;
use crate::target::{NamedBuffer, WatchTarget};
use crate::{Breakpoint, BreakpointId, Result, Show};

/// Each library without a line table has candidates for `--break s_nop`.
const MOST_DOUBTS: usize = 4;

/// Where to stop, what to read there, and how to serve the stops.
pub(crate) struct Policy {
    pub(crate) breakpoints: Vec<Breakpoint>,
    pub(crate) watches: Vec<WatchTarget>,
    pub(crate) watch_condition: Option<Condition>,
    /// What a target may name beside device variables.
    pub(crate) buffers: Vec<NamedBuffer>,
    /// Whether more code may come. If not, a location that no code has is an error.
    pub(crate) awaits_code: bool,
    /// The runtime's record for debuggers, if dbgapi need not hear of each load at once.
    pub(crate) debug_record: Option<u64>,
    /// Tells how long the buffer is that a kernel's argument points to.
    pub(crate) allocations: Option<crate::runtime::Allocations>,
    pub(crate) show: Show,
    pub(crate) hold_at_watchpoints: bool,
    pub(crate) naive: bool,
    pub(crate) precise_memory: bool,
}

#[derive(Default)]
pub(super) struct Pending {
    /// Those that no code has had so far, each with the last refusal.
    breakpoints: Vec<(BreakpointId, Breakpoint, String)>,
    watches: Vec<Watch>,
    pub(super) late: Vec<Late>,
    /// What must hold for a watchpoint's hit to count.
    pub(super) watch_condition: Option<Condition>,
    buffers: Vec<NamedBuffer>,
}

impl Pending {
    pub(super) fn has_watches(&self) -> bool {
        !self.watches.is_empty()
    }

    pub(super) fn forget(&mut self) {
        self.breakpoints.clear();
        self.watches.clear();
        self.late.clear();
        self.watch_condition = None;
    }
}

pub(super) fn too_wide(label: &str, covered: u64) -> String {
    format!(
        "the GPU watches the {covered} aligned bytes around {label}, so accesses to its neighbours stop too"
    )
}

struct Watch {
    target: WatchTarget,
    /// By address and size: one for each copy that is loaded.
    set: BTreeMap<(u64, u64), WatchpointId>,
    was_set: bool,
    warning: Option<String>,
}

impl Engine {
    /// Puts `policy` into effect. Returns a warning if the GPU cannot follow it whole.
    pub(crate) fn arm(&mut self, policy: Policy) -> Result<Option<String>> {
        self.check_show(&policy.show, policy.awaits_code)?;
        self.show = policy.show;
        (self.naive, self.hold_at_watchpoints) = (policy.naive, policy.hold_at_watchpoints);
        self.arrivals.record = policy.debug_record;
        self.pending.watch_condition = policy.watch_condition;
        (self.pending.buffers, self.allocations) = (policy.buffers, policy.allocations);
        for mut breakpoint in policy.breakpoints {
            breakpoint.pending = policy.awaits_code;
            let id = self.set_breakpoint(breakpoint.clone())?;
            let waiting = policy.awaits_code.then(|| (id, breakpoint, String::new()));
            self.pending.breakpoints.extend(waiting);
        }
        for target in policy.watches {
            if !policy.awaits_code && self.as_late(&target).is_none() {
                self.ranges(&target)?;
            }
            self.pending.watches.push(Watch {
                target,
                set: BTreeMap::new(),
                was_set: false,
                warning: None,
            });
        }
        self.settle()?;
        if policy.precise_memory {
            if !self.process.precise_memory_supported()? {
                return Ok(Some("this GPU has no precise memory mode".into()));
            }
            self.process.set_precise_memory(true)?;
        }
        Ok(None)
    }

    /// Adds a breakpoint to the policy. If it is to wait for its code, also returns why.
    pub(crate) fn add_breakpoint(
        &mut self,
        breakpoint: Breakpoint,
    ) -> Result<(BreakpointId, Option<String>)> {
        let refusal = self.refusal_of(&breakpoint).filter(|_| breakpoint.pending);
        if refusal.is_none() {
            self.check_breakpoint(&breakpoint)?;
        }
        let id = self.set_breakpoint(breakpoint.clone())?;
        let waiting = refusal.clone().map(|why| (id, breakpoint, why));
        self.pending.breakpoints.extend(waiting);
        Ok((id, refusal))
    }

    pub(crate) fn remove_breakpoint(&mut self, id: BreakpointId) -> Result<()> {
        self.pending.breakpoints.retain(|waiting| waiting.0 != id);
        self.clear_breakpoint(id)
    }

    /// Adds a watch to the policy. Unless it `may_wait` for its code, the target must be there.
    pub(crate) fn add_watch(&mut self, target: WatchTarget, may_wait: bool) -> Result<()> {
        if !may_wait {
            self.ranges(&target)?;
        }
        let mut watch = Watch {
            target,
            set: BTreeMap::new(),
            was_set: false,
            warning: None,
        };
        let (settled, target) = (self.settle_watch(&mut watch), watch.target.clone());
        self.pending.watches.push(watch);
        settled.or_else(|error| self.remove_watch(target).and(Err(error)))
    }

    pub(crate) fn remove_watch(&mut self, target: WatchTarget) -> Result<()> {
        let watches = &mut self.pending.watches;
        let index = watches.iter().rposition(|watch| watch.target == target);
        let set = index
            .map(|index| watches.remove(index).set)
            .unwrap_or_default();
        set.into_values().try_for_each(|id| self.unwatch(id))
    }

    /// Catches up with a load or an unload. After a failure the agent detaches.
    pub(crate) fn follow_code(&mut self) -> Result<()> {
        self.vital(|engine| {
            engine.refresh_objects()?;
            engine.settle()
        })
    }

    pub(crate) fn ranges(&self, target: &WatchTarget) -> Result<Vec<(u64, u64)>> {
        target.ranges(&self.pending.buffers, |name| self.find_symbol(name))
    }

    fn settle(&mut self) -> Result<()> {
        for (id, breakpoint, earlier) in std::mem::take(&mut self.pending.breakpoints) {
            match self.refusal_of(&breakpoint) {
                None => self.check_breakpoint(&breakpoint)?,
                // At exit the program's code is unloaded, and what was said of it is the reason.
                Some(_) if !earlier.is_empty() && !self.has_user_code() => {
                    self.pending.breakpoints.push((id, breakpoint, earlier));
                }
                Some(refusal) => self.pending.breakpoints.push((id, breakpoint, refusal)),
            }
        }
        for mut watch in std::mem::take(&mut self.pending.watches) {
            match self.as_late(&watch.target).filter(|_| !watch.was_set) {
                Some(late) => self.pending.late.push(late),
                None => {
                    self.settle_watch(&mut watch)?;
                    self.pending.watches.push(watch);
                }
            }
        }
        let mut late = std::mem::take(&mut self.pending.late);
        let awaited = late
            .iter_mut()
            .try_for_each(|late| self.await_kernels(late));
        self.pending.late = late;
        awaited
    }

    /// `None` for a target that needs no wave to find it, and for one that is wrong already.
    fn as_late(&self, target: &WatchTarget) -> Option<Late> {
        let is_symbol = |name| !self.find_symbol(name).is_empty();
        let is_plain = self.ranges(target).is_ok()
            || target.is_in(&self.pending.buffers)
            || target.counted_from().is_some_and(is_symbol);
        self.late_watch(target).filter(|_| !is_plain)
    }

    /// Why no loaded code has the breakpoint's location, if none has.
    fn refusal_of(&mut self, breakpoint: &Breakpoint) -> Option<String> {
        if breakpoint.location.is_none() {
            let mut code = self.objects().filter_map(|object| object.code());
            let has_sites = code.any(|code| !code.sites().is_empty());
            return (!has_sites).then(|| "no code has a WAVEPROBE_SITE".to_owned());
        }
        let bare = Breakpoint {
            condition: None,
            ..breakpoint.clone()
        };
        Some(self.check_breakpoint(&bare).err()?.to_string())
    }

    fn settle_watch(&mut self, watch: &mut Watch) -> Result<()> {
        let label = watch.target.text();
        let ranges = self.ranges(&watch.target).unwrap_or_else(|error| {
            if !watch.was_set {
                watch.warning = Some(format!("{label} was never watched: {error}"));
            }
            Vec::new()
        });
        // A GPU has few watchpoints, and the memory of an unloaded variable goes to something else.
        for (range, id) in std::mem::take(&mut watch.set) {
            if ranges.contains(&range) {
                watch.set.insert(range, id);
            } else {
                self.unwatch(id)?;
            }
        }
        for (address, size) in ranges {
            if let Entry::Vacant(entry) = watch.set.entry((address, size)) {
                let id = self.watch(address, size, WatchKind::STORE_AND_RMW, label.into())?;
                let covered = self.process.watchpoint_size(*entry.insert(id))?;
                watch.was_set = true;
                watch.warning = (covered > size).then(|| too_wide(label, covered));
            }
        }
        Ok(())
    }

    /// A warning for each that has never been set, or watches more than was asked.
    pub(crate) fn unsettled(&self) -> Vec<String> {
        let Pending {
            breakpoints,
            watches,
            ..
        } = &self.pending;
        let never = |(_, _, why): &(_, _, String)| format!("a breakpoint was never set: {why}");
        let watches = watches.iter().filter_map(|watch| watch.warning.clone());
        let all = breakpoints.iter().map(never).chain(watches);
        let is_unsaid = |doubt: &&String| breakpoints.iter().all(|it| it.2 != **doubt);
        let doubts = self.patches.doubts.iter().filter(is_unsaid);
        let all = all.chain(self.pending.late.iter().filter_map(Late::warning));
        let all = all.chain(
            self.doubts
                .iter()
                .map(|(what, why)| format!("{what}: {why}")),
        );
        all.chain(doubts.take(MOST_DOUBTS).cloned()).collect()
    }
}
