//! Bringing waves of an unmodified kernel to a stop before, inside or after its barrier.
//!
//! Every wave that reaches the breakpoint is kept until the wanted ones are there. Then the
//! breakpoint goes, so that nobody has to step over it, and the others run on.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crossbeam_channel::Receiver;

use super::{Action, Armed, Choice, Interrupt, Order};
use crate::code::Place;
use crate::model::dispatch::{Coordinates, Dispatch};
use crate::model::measure::Scope;
use crate::model::stop::Stop;
use crate::{Agent, Error, Event, Link, Result, StoppedWave};

/// After this long without a hit, look whether more waves can come at all. It doubles each time.
const QUIET: Duration = Duration::from_millis(10);
/// The time that waves first get to enter the barrier. It doubles each time.
const ENTERING: Duration = Duration::from_micros(500);

type Workgroup = Option<[u32; 3]>;

pub(super) struct Catch<'a> {
    agent: &'a mut Agent,
    armed: &'a mut Armed,
    done: &'a Receiver<Infallible>,
    interrupt: &'a Interrupt,
    dispatches: HashMap<u64, Arc<Dispatch>>,
    /// The kernel's first dispatch that has had a hit.
    dispatch: Option<Arc<Dispatch>>,
    held: Vec<StoppedWave>,
    passed: usize,
    lanes: usize,
}

/// What is to become of the waves that are held, by their places among those.
#[derive(Default)]
struct Casting {
    chosen: Vec<usize>,
    /// They stay out of the barrier, and so keep the chosen ones in it.
    gates: Vec<usize>,
    /// Whether no other wave needs to be waited for.
    is_complete: bool,
}

impl<'a> Catch<'a> {
    pub(super) fn new(
        agent: &'a mut Agent,
        armed: &'a mut Armed,
        done: &'a Receiver<Infallible>,
        interrupt: &'a Interrupt,
    ) -> Self {
        Self {
            agent,
            armed,
            done,
            interrupt,
            dispatches: HashMap::new(),
            dispatch: None,
            held: Vec::new(),
            passed: 0,
            lanes: 0,
        }
    }

    pub(super) fn order(&self) -> &Order {
        &self.armed.order
    }

    pub(super) fn link(&self) -> Link {
        Link::clone(self.agent)
    }

    pub(super) fn geometry(&self) -> Option<[[u32; 3]; 2]> {
        self.dispatch.as_ref().map(|it| [it.grid, it.block])
    }

    pub(super) fn lanes(&self) -> u32 {
        self.lanes.try_into().unwrap_or(u32::MAX)
    }

    pub(super) fn passed(&self) -> usize {
        self.passed
    }

    /// Serves events for `time`, and returns whether the dispatch has ended.
    pub(super) fn wait(&mut self, time: Duration) -> Result<bool> {
        let deadline = Instant::now() + time;
        while self.receive(deadline)? && Instant::now() < deadline {
            self.held.clear();
        }
        self.held.clear();
        Ok(self.is_over() && (self.interrupt.is_set() || !self.agent.has_event()))
    }

    fn is_over(&self) -> bool {
        let has_ended = self.done.try_recv().is_err_and(|it| it.is_disconnected());
        has_ended || self.interrupt.is_set()
    }

    /// Takes in one event, if one comes before `deadline` and the dispatch's end.
    fn receive(&mut self, deadline: Instant) -> Result<bool> {
        let Some(event) = self.agent.next_event(Some(deadline), Some(self.done))? else {
            return Ok(false);
        };
        match event {
            Event::Held(wave) if wave.reason().is_fault() => {
                let (reason, at) = (wave.reason(), wave.source().unwrap_or(wave.location()));
                let workgroup = Coordinates(wave.workgroup().unwrap_or_default());
                let error = format!(
                    "workgroup {workgroup} faulted at {at} ({reason}); `run` or `exec` tells more"
                );
                // Resuming it would have the runtime abort the process.
                std::mem::forget(wave);
                return Err(Error::failed(error));
            }
            Event::Held(wave) if self.is_ours(&wave) => self.held.push(wave),
            Event::Passed(stop) => self.passed += usize::from(self.is_ours(&stop)),
            Event::Dispatch(dispatch) => drop(self.dispatches.insert(dispatch.id, dispatch)),
            Event::QueueError(reason) => return Err(Error::failed(reason)),
            _ => {}
        }
        Ok(true)
    }

    /// Another kernel may call the function that has the breakpoint.
    fn is_ours(&mut self, stop: &Stop) -> bool {
        if self.dispatch.is_none() && self.order().action != Action::Idle {
            let kernel = self.armed.code.find_kernel(&self.order().kernel).ok();
            let dispatch = stop.dispatch.and_then(|id| self.dispatches.get(&id));
            let is_it = |it: &&Arc<Dispatch>| kernel.is_some_and(|own| *own.name == *it.kernel);
            (self.dispatch, self.lanes) = (dispatch.filter(is_it).cloned(), stop.lanes());
        }
        (self.dispatch.as_ref()).is_some_and(|it| Some(it.id) == stop.dispatch)
    }

    /// Returns the chosen waves in their place, and the gates. There are no chosen ones if the
    /// dispatch ends without enough hits.
    pub(super) fn waves(
        &mut self,
        choice: Choice,
        inside: Option<Scope>,
    ) -> Result<(Vec<StoppedWave>, Vec<StoppedWave>)> {
        let casting = self.gather(choice, inside)?;
        let link = self.link();
        self.armed.clear(&link)?;
        self.agent.catch_up()?;
        while self.agent.has_event() {
            self.receive(Instant::now())?;
        }
        let mut held: Vec<_> = self.held.drain(..).map(Some).collect();
        let [chosen, gates] = [casting.chosen, casting.gates]
            .map(|places| Vec::from_iter(places.into_iter().filter_map(|at| held[at].take())));
        let others = held.into_iter().flatten();
        match inside {
            Some(scope) if !chosen.is_empty() => {
                // With gates in their own workgroups, the chosen waves get no further than the entry.
                let passes_entry = scope != Scope::Workgroup
                    && chosen
                        .iter()
                        .all(|it| it.workgroup() != gates[0].workgroup());
                let entries = chosen.iter().filter(|_| passes_entry).map(|it| it.pc());
                let entries = entries.collect();
                Ok((self.enter(chosen, others.collect(), &entries)?, gates))
            }
            _ => link.resume(others).map(|()| (chosen, gates)),
        }
    }

    fn gather(&mut self, choice: Choice, inside: Option<Scope>) -> Result<Casting> {
        let (mut quiet, mut last_hit, mut live) = (QUIET, Instant::now(), None);
        loop {
            let before = self.held.len();
            let mut is_quiet = !self.receive(Instant::now() + quiet.min(Interrupt::SLICE))?;
            while self.agent.has_event() {
                is_quiet &= !self.receive(Instant::now())?;
            }
            if self.held.len() > before {
                (quiet, last_hit, live) = (QUIET, Instant::now(), None);
            } else if is_quiet && !self.held.is_empty() && last_hit.elapsed() >= quiet {
                (live, quiet) = (Some(self.live_waves()?), quiet * 2);
            }
            self.held.sort_by_key(|wave| wave.order());
            let casting = self.cast(choice, inside, live.as_ref());
            // The missing waves may be waiting for those that are held.
            let is_hopeless = !self.held.is_empty() && last_hit.elapsed() > self.order().patience;
            if casting.is_complete || is_hopeless || self.is_over() {
                return Ok(casting);
            }
        }
    }

    /// How many waves each workgroup has on the GPU. Others have ended, or wait for room.
    fn live_waves(&self) -> Result<HashMap<Workgroup, usize>> {
        let dispatch = self.dispatch.as_ref().map(|it| it.id);
        self.agent.suspend(move |process, waves| {
            let mut live = HashMap::new();
            for wave in waves {
                if process.wave_dispatch(wave).ok().map(|id| id.number()) == dispatch {
                    *live
                        .entry(process.wave_workgroup_coord(wave).ok())
                        .or_default() += 1;
                }
            }
            Ok(live)
        })
    }

    fn cast(
        &self,
        choice: Choice,
        inside: Option<Scope>,
        live: Option<&HashMap<Workgroup, usize>>,
    ) -> Casting {
        let Some(dispatch) = self.dispatch.as_ref().filter(|_| !self.held.is_empty()) else {
            return Casting::default();
        };
        let waves_in = |extent: [u32; 3]| {
            let items: usize = extent.iter().map(|&n| n as usize).product();
            items.div_ceil(self.lanes)
        };
        let expected = |workgroup: Workgroup| match live {
            Some(live) => live.get(&workgroup).copied().unwrap_or(0),
            None => waves_in(dispatch.block_of(workgroup.unwrap_or_default())),
        };
        let workgroups = dispatch.grid.iter().map(|&n| n as usize);
        let workgroups = workgroups.fold(1, usize::saturating_mul);
        let all = live.map_or(
            workgroups.saturating_mul(waves_in(dispatch.block)),
            |live| live.values().sum(),
        );

        // Each workgroup's waves, and whether it is whole; the whole ones first.
        let mut groups = BTreeMap::<_, (Workgroup, Vec<usize>)>::new();
        for (place, wave) in self.held.iter().enumerate() {
            let key = dispatch.place_of(wave.workgroup().unwrap_or_default());
            let group = groups.entry(key).or_insert((wave.workgroup(), Vec::new()));
            group.1.push(place);
        }
        let judge = |(id, places): (_, Vec<_>)| (places.len() >= expected(id), places);
        let mut groups: Vec<_> = groups.into_values().map(judge).collect();
        groups.sort_by_key(|group| !group.0);

        let mut gates = Vec::new();
        match inside {
            Some(scope) if scope != Scope::Workgroup && workgroups > 1 => {
                // The held workgroup's neighbour shares its barrier even if that is only a row's.
                let place = match choice {
                    Choice::Workgroup if groups.len() > 1 => Some(1),
                    _ => groups.len().checked_sub(1),
                };
                gates.extend(place.and_then(|place| groups.remove(place).1.pop()));
            }
            Some(_) => gates.extend(groups.iter_mut().filter_map(|group| group.1.pop())),
            None => {}
        }
        groups.retain(|group| !group.1.is_empty());
        let candidates = groups.iter().flat_map(|group| &group.1).copied();
        let (chosen, is_enough): (Vec<_>, _) = match choice {
            Choice::Waves(count) => {
                let is_enough = candidates.clone().count() >= count;
                (candidates.take(count).collect(), is_enough)
            }
            Choice::Workgroup => groups
                .first()
                .map_or((Vec::new(), false), |it| (it.1.clone(), it.0)),
            Choice::All => (candidates.collect(), false),
        };
        Casting {
            chosen,
            gates,
            is_complete: is_enough || self.held.len() >= all,
        }
    }

    /// Lets `chosen` and `others` run, and stops the chosen again once they are all in the barrier.
    fn enter(
        &mut self,
        mut chosen: Vec<StoppedWave>,
        mut others: Vec<StoppedWave>,
        entries: &HashSet<u64>,
    ) -> Result<Vec<StoppedWave>> {
        let (code, link, start) = (&self.armed.code, self.link(), Instant::now());
        let waits_at = |&at: &u64| {
            !matches!(code.place_of(at), Place::Outside | Place::Unknown)
                || code.polling_loop_at(at).is_some()
        };
        let is_inside =
            |stop: &StoppedWave| !entries.contains(&stop.pc()) && stop.calls.iter().any(waits_at);
        let mut time = ENTERING;
        while !chosen.is_empty() && start.elapsed() < self.order().patience {
            let ids = chosen.iter().map(StoppedWave::id).collect();
            link.resume(chosen.drain(..).chain(others.drain(..)))?;
            self.interrupt.sleep(time);
            chosen = link.stop(Some(ids))?;
            if self.interrupt.is_set() || (!chosen.is_empty() && chosen.iter().all(is_inside)) {
                return Ok(chosen);
            }
            time *= 2;
        }
        Err(Error::failed(
            "the waves did not wait inside the barrier while another was kept out of it; \
             measure with --at before,after",
        ))
    }
}
