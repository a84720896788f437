//! Accounting for every workgroup of a stalled dispatch.

use std::collections::BTreeMap;

use indexmap::IndexMap;

use super::absent::{Fate, Masks, Room};
use super::barrier::Started;
use super::occupancy::Capacity;
use crate::arch::{Architecture, Dispatcher};
use crate::model::dispatch::Dispatch;
use crate::model::outcome::Evidence;
use crate::model::survey::{Survey, Wait, WaitKind};

/// A verdict names at most this many workgroups.
const MOST_BLAMED: usize = 1 << 16;

/// What a resident workgroup is doing.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) struct Activity {
    pub(super) held: bool,
    pub(super) wait: Wait,
}

impl Activity {
    fn rank(&self) -> (bool, WaitKind) {
        (!self.held, self.wait.kind)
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
    pub(super) fn of_all(survey: &'a Survey, started: &Started, masks: &Masks) -> Vec<Self> {
        let dispatches = survey.sample.dispatches.iter();
        let mut all: Vec<_> = dispatches
            .map(|each| Self::of(each, survey, started))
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

    fn of(dispatch: &'a Dispatch, survey: &Survey, started: &Started) -> Self {
        let mut activities: BTreeMap<u64, Activity> = BTreeMap::new();
        for (stop, held) in survey.sample.waves() {
            let Some(id) = stop
                .workgroup
                .filter(|_| stop.dispatch == Some(dispatch.id))
            else {
                continue;
            };
            let elsewhere = || Wait {
                kind: WaitKind::Other,
                at: stop.source.as_ref().unwrap_or(&stop.location).clone(),
            };
            let wait = survey.wait_of(stop).filter(|_| !held).cloned();
            let own = Activity {
                held,
                wait: wait.unwrap_or_else(elsewhere),
            };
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
        Self {
            dispatch,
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
    fn end_of_started(&self) -> u64 {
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

    fn ids(&self, places: impl Iterator<Item = u64>) -> Vec<[u32; 3]> {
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

    /// Where the grid waits for itself: at a sync, or all in one loop that may be a barrier.
    pub(super) fn barrier(&self) -> Option<&Wait> {
        let loops = self.groups.keys().filter(|_| self.groups.len() == 1);
        let mut own = loops.filter(|activity| activity.is(&[WaitKind::Arrival]));
        let mut syncs = self.syncs().map(|sync| sync.0);
        (syncs.next()).or_else(|| own.next().map(|activity| &activity.wait))
    }

    /// A loop is taken for a barrier only if there is somebody that it may be waiting for.
    pub(super) fn is_in_barrier(&self, activity: &Activity) -> bool {
        let is_short = self.resident() < self.dispatch.workgroup_count();
        activity.is(&[WaitKind::GridSync, WaitKind::MultiGridSync])
            || (is_short && activity.is(&[WaitKind::Arrival]) && self.groups.len() == 1)
    }

    /// A heading, and a line for each group. Unless `stalled`, a loop may just be at work.
    pub(super) fn evidence(&self, with_gpu: bool, stalled: bool) -> Vec<Evidence> {
        let (kernel, requested) = (&self.dispatch.kernel, self.dispatch.workgroup_count());
        let gpu = with_gpu.then(|| format!(" on GPU {}", self.dispatch.gpu));
        let mut lines = vec![Evidence::remark(format!(
            "{kernel}{}: {requested} workgroup{} requested, {} resident",
            gpu.unwrap_or_default(),
            if requested == 1 { "" } else { "s" },
            self.resident()
        ))];
        let mut counts: IndexMap<String, u64> = IndexMap::new();
        for (activity @ Activity { held, wait }, ids) in &self.groups {
            let doing = match wait.kind {
                _ if *held => "held by the probe",
                WaitKind::MultiGridSync => "waiting for the other GPUs in the multi-grid barrier",
                WaitKind::GridSync => "waiting in the grid barrier",
                _ if !stalled => "running",
                WaitKind::Arrival if self.is_in_barrier(activity) => {
                    "waiting in a hand-written barrier"
                }
                WaitKind::Arrival | WaitKind::Loop => "spinning",
                WaitKind::WorkgroupBarrier => "getting no further than the workgroup barrier",
                WaitKind::Other => "making no progress",
            };
            *counts.entry(format!("{doing} at {}", wait.at)).or_default() += ids.len() as u64;
        }
        let rest = match &self.fate {
            _ if !stalled => "exited or not started yet".to_owned(),
            Fate::Exited => "exited".to_owned(),
            Fate::NeverStarted(why) => format!("never started: {why}"),
            Fate::Unknown(why) => format!("exited or never started: {why}"),
        };
        let gaps = if self.gaps_are_exits() {
            "exited"
        } else {
            &rest
        };
        counts.insert(gaps.into(), self.frontier - self.resident());
        *counts.entry(rest).or_default() += self.trailing();
        let counts = counts.into_iter().filter(|line| line.1 > 0);
        lines.extend(counts.map(|(text, count)| Evidence {
            workgroups: Some(count),
            text,
        }));
        lines
    }
}
