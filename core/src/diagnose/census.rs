//! Accounting for every workgroup of a stalled dispatch.

use std::collections::BTreeMap;

use indexmap::IndexMap;

use super::absent::{Fate, Masks, Room};
use super::barrier::Started;
use super::meeting::{self, Lacks, Meeting};
use super::occupancy::Capacity;
use crate::arch::{Architecture, Dispatcher};
use crate::model::dispatch::Dispatch;
use crate::model::outcome::Evidence;
use crate::model::stop::Stop;
use crate::model::survey::{Survey, Wait, WaitKind};
use crate::model::wait::{Course, Rehearsal, Word};

/// A verdict names at most this many workgroups.
const MOST_BLAMED: usize = 1 << 16;
/// A loop gets a line of evidence for each word that is polled in it, up to this many.
const MOST_WORDS: usize = 3;

/// What a resident workgroup is doing.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) struct Activity {
    pub(super) held: bool,
    pub(super) wait: Wait,
    pub(super) round: Rehearsal,
}

impl Activity {
    fn of(stop: &Stop, held: bool, survey: &Survey, repeats: bool) -> Self {
        let elsewhere = || Wait {
            kind: WaitKind::Other,
            at: stop.source.as_ref().unwrap_or(&stop.location).clone(),
        };
        let mut wait = (survey.wait_of(stop).filter(|_| !held).cloned()).unwrap_or_else(elsewhere);
        let mut round = survey.rehearsal_of(stop).cloned().unwrap_or_default();
        let is_library = wait.kind <= WaitKind::GridSync && !round.is_impostor;
        // What the real wave has been seen to do counts for more than what its copy does.
        if repeats && round.course == Course::Works {
            round.course = Course::Stays;
        }
        if is_library || (repeats && round.course != Course::Stays) {
            round = Rehearsal::default();
        }
        if let Some(at) = round.at.clone() {
            let kind = if wait.kind == WaitKind::Arrival {
                wait.kind
            } else {
                WaitKind::Loop
            };
            wait = Wait { kind, at };
        }
        Self { held, wait, round }
    }

    /// The wave with the least speaks for its workgroup.
    fn rank(&self) -> impl Ord {
        let polls = |is_it: fn(&Word) -> bool| self.round.polls.iter().any(|it| is_it(&it.word));
        (
            (
                !self.held,
                !self.is_at_work(),
                self.wait.kind.min(WaitKind::Loop),
            ),
            (self.round.parked == 0, self.wait.kind > WaitKind::Arrival),
            // A wave that polls LDS waits for one of its own workgroup.
            polls(|word| matches!(word, Word::Local(_))),
            (
                self.round.counters.as_ref().is_none_or(Vec::is_empty),
                self.wait.kind,
            ),
        )
    }

    /// Whether it is on its way somewhere, or will give up by itself.
    pub(super) fn is_at_work(&self) -> bool {
        !matches!(self.round.course, Course::Stays | Course::Unread)
    }

    pub(super) fn is_polling(&self) -> bool {
        !self.held && !self.round.polls.is_empty()
    }

    pub(super) fn is(&self, kinds: &[WaitKind]) -> bool {
        !self.held && kinds.contains(&self.wait.kind)
    }
}

pub(super) struct Census<'a> {
    pub(super) dispatch: &'a Dispatch,
    pub(super) rank: Option<(u32, u32)>,
    /// The resident workgroups, largest group first.
    pub(super) groups: IndexMap<Activity, Vec<[u32; 3]>>,
    /// Its hand-written barriers.
    pub(super) meetings: Vec<Meeting>,
    /// The resident workgroups by their place in the order of dispatch, sorted.
    resident: Vec<u64>,
    /// The workgroups before this one are known to have started.
    pub(super) frontier: u64,
    /// What has become of those from the frontier on.
    pub(super) fate: Fate,
    /// Also if that is not known.
    has_xccs: bool,
}

impl<'a> Census<'a> {
    /// `repeats` is whether every wave has been seen to come back to a state.
    pub(super) fn of_all(
        survey: &'a Survey,
        started: &Started,
        masks: &Masks,
        repeats: bool,
    ) -> Vec<Self> {
        let dispatches = survey.sample.dispatches.iter();
        let mut all: Vec<_> = dispatches
            .map(|each| Self::of(each, survey, started, repeats))
            .collect();
        all.sort_by_key(|census| census.dispatch.gpu);
        let footprint = |census: &Self| survey.grids.get(&census.dispatch.id)?.footprint.as_ref();
        let capacity = |census: &Self| Capacity::of(census.dispatch, footprint(census)?);
        let share =
            |census: &Self| Some(census.resident() as f64 / capacity(census)?.total() as f64);
        for index in 0..all.len() {
            let own = &all[index];
            let others = all.iter().filter(|other| {
                other.dispatch.gpu == own.dispatch.gpu && other.dispatch.id != own.dispatch.id
            });
            let room = Room {
                resident: own.resident(),
                capacity: capacity(own),
                scratch_bytes: footprint(own).map_or(0, |footprint| footprint.scratch_bytes),
                taken: others.map(share).sum(),
                masks,
            };
            all[index].fate = room.fate();
        }
        all
    }

    fn of(dispatch: &'a Dispatch, survey: &Survey, started: &Started, repeats: bool) -> Self {
        let mut activities: BTreeMap<u64, Activity> = BTreeMap::new();
        for (stop, held) in survey.sample.waves() {
            let Some(id) = stop
                .workgroup
                .filter(|_| stop.dispatch == Some(dispatch.id))
            else {
                continue;
            };
            let own = Activity::of(stop, held, survey, repeats);
            let known = activities.entry(dispatch.place_of(id));
            let known = known.or_insert_with(|| own.clone());
            if own.rank() < known.rank() {
                *known = own;
            }
        }
        let resident: Vec<u64> = activities.keys().copied().collect();
        let mut groups: IndexMap<_, Vec<_>> = IndexMap::new();
        for (place, activity) in activities {
            let group = groups.entry(activity).or_default();
            group.push(dispatch.workgroup_at(place));
        }
        groups.sort_by(|_, a, _, b| b.len().cmp(&a.len()));
        let seen = started.last_of(dispatch.id).map(|id| dispatch.place_of(id));
        let grid = survey.grids.get(&dispatch.id);
        let footprint = grid.and_then(|grid| grid.footprint.as_ref());
        let architecture = footprint.and_then(|it| Architecture::named(&it.arch));
        let mut meetings = meeting::find(dispatch, &groups);
        for meeting in &mut meetings {
            if let Lacks::Team(places) = &meeting.lacks
                && places
                    .iter()
                    .any(|&it| survey.cleared.contains(&(dispatch.id, it)))
            {
                meeting.lacks = Lacks::Some(places.len() as u64);
            }
        }
        Self {
            dispatch,
            meetings,
            rank: grid.and_then(|grid| grid.rank),
            has_xccs: architecture.is_none_or(|row| row.dispatcher == Dispatcher::Xccs),
            groups,
            frontier: resident
                .last()
                .copied()
                .max(seen)
                .map_or(0, |last| last + 1),
            resident,
            fate: Fate::Exited,
        }
    }

    pub(super) fn resident(&self) -> u64 {
        self.resident.len() as u64
    }

    /// How many workgroups come after the last that is known to have started.
    pub(super) fn trailing(&self) -> u64 {
        self.dispatch
            .workgroup_count()
            .saturating_sub(self.frontier)
    }

    /// Whether a workgroup that is missing before the frontier must have exited. XCCs take workgroups
    /// at their own pace, so on a GPU that may be full it need not have.
    pub(super) fn gaps_are_exits(&self) -> bool {
        !(self.has_xccs && matches!(self.fate, Fate::Unknown(_)) && self.trailing() > 0)
    }

    /// The workgroups before this one have started.
    pub(super) fn end_of_started(&self) -> u64 {
        match self.fate {
            Fate::Exited => self.dispatch.workgroup_count(),
            _ => self.frontier,
        }
    }

    pub(super) fn exited(&self) -> u64 {
        self.end_of_started().saturating_sub(self.resident())
    }

    pub(super) fn exited_ids(&self) -> Vec<[u32; 3]> {
        let places = 0..self.end_of_started();
        self.ids(places.filter(|place| self.resident.binary_search(place).is_err()))
    }

    pub(super) fn trailing_ids(&self) -> Vec<[u32; 3]> {
        self.ids(self.frontier..self.dispatch.workgroup_count())
    }

    pub(super) fn ids(&self, places: impl Iterator<Item = u64>) -> Vec<[u32; 3]> {
        let places = places.take(MOST_BLAMED);
        places
            .map(|place| self.dispatch.workgroup_at(place))
            .collect()
    }

    /// The resident workgroups whose activity passes `test`, in order.
    pub(super) fn doing(&self, test: impl Fn(&Activity) -> bool) -> Vec<[u32; 3]> {
        let groups = self.groups.iter().filter(|group| test(group.0));
        let mut ids: Vec<_> = groups.flat_map(|group| group.1).copied().collect();
        ids.sort_unstable_by_key(|&id| self.dispatch.place_of(id));
        ids
    }

    /// The device library's syncs that workgroups wait at.
    pub(super) fn syncs(&self) -> impl Iterator<Item = (&Wait, usize)> {
        let waiting =
            |activity: &Activity| activity.is(&[WaitKind::GridSync, WaitKind::MultiGridSync]);
        let groups = self.groups.iter().filter(move |group| waiting(group.0));
        groups.map(|(activity, ids)| (&activity.wait, ids.len()))
    }

    pub(super) fn is_resident(&self, place: u64) -> bool {
        self.resident.binary_search(&place).is_ok()
    }

    /// Whether some workgroups may be yet to start.
    pub(super) fn may_have_more(&self) -> bool {
        self.trailing() > 0 && self.fate != Fate::Exited
    }

    /// The line of a barrier that all workgroups of the grid belong to.
    pub(super) fn barrier(&self) -> Option<&str> {
        let own = self
            .meetings
            .iter()
            .find(|it| it.lacks == Lacks::RestOfGrid);
        let sync = self.syncs().next().map(|sync| &*sync.0.at);
        sync.or(own.map(|meeting| &*meeting.at))
    }

    pub(super) fn is_in_barrier(&self, activity: &Activity) -> bool {
        let first = self
            .groups
            .get(activity)
            .map(|ids| self.dispatch.place_of(ids[0]));
        let has = |meeting: &Meeting| first.is_some_and(|place| meeting.waiters.contains(&place));
        activity.is(&[WaitKind::GridSync, WaitKind::MultiGridSync]) || self.meetings.iter().any(has)
    }

    /// A heading, and a line for each group. Unless `stalled`, a loop may just be at work.
    pub(super) fn evidence(&self, with_gpu: bool, stalled: bool) -> Vec<Evidence> {
        let mut lines: IndexMap<String, IndexMap<Option<String>, u64>> = IndexMap::new();
        let mut groups: Vec<_> = self.groups.iter().collect();
        // In a chain of waits, the earliest workgroup is most likely the nearest to the cause.
        groups.sort_by_key(|group| {
            (
                std::cmp::Reverse(group.1.len()),
                self.dispatch.place_of(group.1[0]),
            )
        });
        for (activity @ Activity { held, wait, round }, ids) in groups {
            let is_in_barrier = self.is_in_barrier(activity);
            let doing = match wait.kind {
                _ if *held => "held by the probe",
                WaitKind::MultiGridSync => "waiting for the other GPUs in the multi-grid barrier",
                WaitKind::GridSync => "waiting in the grid barrier",
                _ if !stalled => "running",
                _ if is_in_barrier => "waiting in a hand-written barrier",
                _ if round.course == Course::Works || round.course == Course::Leaves => "running",
                _ if activity.is_at_work() && round.polls.is_empty() => "running",
                _ if activity.is_at_work() => "waiting",
                WaitKind::Arrival | WaitKind::Loop => "spinning",
                WaitKind::WorkgroupBarrier => "getting no further than the workgroup barrier",
                WaitKind::Other => "making no progress",
            };
            let detail = activity.detail().filter(|_| stalled && !is_in_barrier);
            let details = lines.entry(format!("{doing} at {}", wait.at)).or_default();
            *details.entry(detail).or_default() += ids.len() as u64;
        }
        // Where no barrier needs them, workgroups that have ended are no news.
        let is_news = !stalled || self.barrier().is_some() || !self.gaps_are_exits();
        let ended = if is_news { 0 } else { self.exited() };
        let rest = match &self.fate {
            _ if !stalled => "exited or not started yet".to_owned(),
            Fate::Exited => "exited".to_owned(),
            Fate::NeverStarted(why) => format!("never started: {why}"),
            Fate::Unknown(why) => format!("exited or never started: {why}"),
        };
        let gaps = if self.gaps_are_exits() {
            "exited".into()
        } else {
            rest.clone()
        };
        for (text, count) in [
            (gaps, self.frontier - self.resident()),
            (rest, self.trailing()),
        ] {
            if count > 0 && (is_news || text != "exited") {
                *lines.entry(text).or_default().entry(None).or_default() += count;
            }
        }

        let (kernel, requested) = (&self.dispatch.kernel, self.dispatch.workgroup_count());
        let gpu = with_gpu.then(|| format!(" on GPU {}", self.dispatch.gpu));
        let mut all = vec![Evidence::remark(format!(
            "{kernel}{}: {requested} workgroup{} requested, {} resident{}",
            gpu.unwrap_or_default(),
            if requested == 1 { "" } else { "s" },
            self.resident(),
            if ended > 0 {
                format!(", {ended} ended")
            } else {
                String::new()
            },
        ))];
        for (text, mut details) in lines {
            if details.len() > MOST_WORDS {
                let others: u64 = details.drain(1..).map(|detail| detail.1).sum();
                details.insert(Some("each with its own word or value".into()), others);
            }
            all.extend(details.into_iter().map(|(detail, count)| Evidence {
                workgroups: Some(count),
                text: text.clone(),
                detail,
            }));
        }
        for meeting in self.meetings.iter().take(MOST_WORDS).filter(|_| stalled) {
            all.push(Evidence::remark(format!("  {}", meeting.count)));
        }
        all
    }
}
