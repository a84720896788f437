//! A script's breakpoints and watchpoints.

use waveprobe_core::script::{Access, Command};

use super::Director;
use crate::code::BreakSpec;
use crate::dbgapi::{WatchKind, WatchpointId, WaveId};
use crate::target::WatchTarget;
use crate::{Breakpoint, BreakpointId, Error, Reason, Result};

pub(super) struct Point {
    kind: Kind,
    about: String,
}

enum Kind {
    Break {
        id: BreakpointId,
        once: bool,
    },
    /// On what an expression named in a stopped wave.
    Watch(WatchpointId),
    /// As `--watch` sets one.
    Target(WatchTarget),
}

impl Director<'_, '_> {
    /// Before any work, refuses a location that our own launch does not have.
    pub(super) fn check(&self, command: &Command) -> Result<()> {
        match command {
            Command::Break { location, .. } if self.observer.plan.is_own_launch => {
                self.observer.probe.check_breakpoint_of(Breakpoint {
                    location: location.clone(),
                    ..Breakpoint::at_every_site()
                })
            }
            _ => Ok(()),
        }
    }

    fn add(&mut self, kind: Kind, about: String) {
        self.script.last_point += 1;
        let number = self.script.last_point;
        self.say(format_args!("{number}: {about}"));
        self.tell("number", number);
        self.script.points.insert(number, Point { kind, about });
    }

    pub(super) fn set_breakpoint(
        &mut self,
        location: Option<&BreakSpec>,
        condition: Option<&str>,
        once: bool,
    ) -> Result<()> {
        let filled = condition.map(|text| self.fill_in(text)).transpose()?;
        let breakpoint = Breakpoint {
            location: location.cloned(),
            condition: filled.map(|text| text.parse()).transpose()?,
            skips_prologue: location
                .map(ToString::to_string)
                .is_some_and(|it| !it.contains('+') && it != "s_nop"),
            pending: !self.observer.plan.is_own_launch,
            ..Breakpoint::at_every_site()
        };
        let (id, refusal) = self.observer.probe.add_breakpoint(breakpoint)?;
        let about = format!(
            "{}breakpoint at {}{}",
            if once { "temporary " } else { "" },
            location.map_or("every site".into(), ToString::to_string),
            condition.map(|it| format!(" if {it}")).unwrap_or_default(),
        );
        self.add(Kind::Break { id, once }, about);
        if let Some(why) = refusal.filter(|_| self.done.is_some()) {
            self.say(format_args!("it waits for its code to be loaded: {why}"));
        }
        Ok(())
    }

    pub(super) fn set_watchpoint(&mut self, access: Access, text: &str) -> Result<()> {
        let (kind, verb) = match access {
            Access::Write => (WatchKind::STORE_AND_RMW, "writes"),
            Access::Read => (WatchKind::LOAD, "reads"),
            Access::Any => (WatchKind::ALL, "reads and writes"),
        };
        let filled = self.fill_in(text)?;
        let (lane, frame) = (self.script.lane, self.script.frame);
        let in_wave = (self.wave()).and_then(|it| it.watch_expression(&filled, frame, lane, kind));
        let kind = match (in_wave, text.parse::<WatchTarget>()) {
            (Ok(id), _) => Kind::Watch(id),
            // A buffer or device variable has a name without debug information too.
            (Err(error), Ok(target)) if access == Access::Write => {
                let may_wait = self.wave().is_err() && !self.observer.plan.is_own_launch;
                let added = self.observer.probe.add_watch(target.clone(), may_wait);
                added.map_err(|own| if self.wave().is_ok() { error } else { own })?;
                Kind::Target(target)
            }
            (Err(error), _) => return Err(error),
        };
        let caveat = match kind {
            Kind::Watch(id) => self.observer.probe.watch_caveat(id)?,
            _ => None,
        };
        self.add(kind, format!("watchpoint on {verb} of {text}"));
        if let Some(caveat) = caveat {
            self.say(format_args!("{caveat}"));
        }
        Ok(())
    }

    pub(super) fn delete(&mut self, numbers: &[u32]) -> Result<()> {
        let points = &mut self.script.points;
        if let Some(number) = numbers.iter().find(|it| !points.contains_key(it)) {
            return Err(Error::input(format!("there is no breakpoint {number}")));
        }
        let probe = &*self.observer.probe;
        if numbers.is_empty() {
            // Those of the command line too.
            probe.disarm()?;
            points.clear();
            return self.forget_stops(false);
        }
        for point in numbers.iter().filter_map(|number| points.remove(number)) {
            match point.kind {
                Kind::Break { id, .. } => probe.remove_breakpoint(id)?,
                Kind::Watch(id) => probe.unwatch(id)?,
                Kind::Target(target) => probe.remove_watch(target)?,
            }
        }
        self.forget_stops(!self.observer.plan.watch.is_empty())
    }

    /// Lets go of the queued waves that stopped only for what has been deleted.
    fn forget_stops(&mut self, options_watch: bool) -> Result<()> {
        self.take_events()?;
        let script = &mut *self.script;
        let ids = script.queued.iter().map(|wave| wave.id()).collect();
        let hits = self.observer.probe.hits(ids)?;
        let is_watching = (script.points.values()).any(|it| !matches!(it.kind, Kind::Break { .. }))
            || options_watch;
        let mut stale = Vec::new();
        for (wave, hit) in std::mem::take(&mut script.queued).into_iter().zip(hits) {
            let is_stale = match wave.reason {
                Reason::Breakpoint => hit.is_empty(),
                Reason::Watchpoint => !is_watching,
                _ => false,
            };
            match is_stale {
                true => stale.push(wave),
                false => script.queued.push_back(wave),
            }
        }
        match &mut script.locked {
            Some(locked) => locked.append(&mut stale),
            None => self.observer.probe.resume(stale)?,
        }
        Ok(())
    }

    /// Deletes the temporary breakpoints that these waves have stopped for.
    pub(super) fn retire_temporary(&mut self, waves: Vec<WaveId>) -> Result<()> {
        let temporary = self.script.points.iter().filter_map(|it| match it.1.kind {
            Kind::Break { id, once: true } => Some((*it.0, id)),
            _ => None,
        });
        let mut temporary = Vec::from_iter(temporary);
        if !temporary.is_empty() {
            let hit = self.observer.probe.hits(waves)?.concat();
            temporary.retain(|point| hit.contains(&point.1));
        }
        match Vec::from_iter(temporary.iter().map(|point| point.0))[..] {
            [] => Ok(()),
            ref numbers => self.delete(numbers),
        }
    }

    pub(super) fn list_points(&mut self) {
        let points = self.script.points.iter();
        let points = Vec::from_iter(points.map(|(number, point)| (*number, point.about.clone())));
        if points.is_empty() {
            self.say("no breakpoints or watchpoints");
        }
        for (number, about) in &points {
            self.say(format_args!("{number}: {about}"));
        }
        let entry = |(number, about)| serde_json::json!({ "number": number, "about": about });
        self.tell("breakpoints", Vec::from_iter(points.into_iter().map(entry)));
    }
}
