//! The verdict on waves that make no progress.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::absent::{Fate, Masks};
use super::barrier::{Inferred, Started, View};
use super::census::{Activity, Census};
use super::meeting::{Lacks, Meeting};
use super::waits::{Surroundings, some_of};
use crate::model::barrier::WorkgroupState;
use crate::model::dispatch::{Coordinates, Dispatch, Mechanism};
use crate::model::outcome::{Evidence, Verdict, VerdictKind};
use crate::model::survey::{Survey, WaitKind};
use crate::model::wait::{Course, Rehearsal, Word};

const PROGRESS: &str = "the GPU is making progress";

/// How many kinds of queued work the evidence names.
const MOST_QUEUED: usize = 4;

/// Where several dispatches are stalled, the earliest of these is taken for the others' cause.
const CAUSES: [VerdictKind; 7] = [
    VerdictKind::HeldByProbe,
    VerdictKind::RuntimeDefect,
    VerdictKind::ExitedBeforeBarrier,
    VerdictKind::NotCoResident,
    VerdictKind::Spinning,
    VerdictKind::MissingGrid,
    VerdictKind::Unknown,
];

/// What watching the waves has shown, where that falls short of proof.
#[derive(Debug, Clone, Default)]
pub struct Watch {
    /// The dispatches that looked stuck throughout.
    pub still: BTreeSet<u64>,
    /// Whether any packet or copy started.
    pub is_busy: bool,
}

/// Whether waves that have all come back to a state will stay as they are.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Proof {
    Holds,
    /// Memory now lets some wave out. One that is still there later has a stale copy of it.
    AboutToLeave,
    /// A clock, or a count in memory, may end some loop.
    Lacking,
}

impl Proof {
    pub fn of(survey: &Survey) -> Self {
        let any = |test: fn(&Rehearsal) -> bool| survey.rehearsals.values().any(test);
        if any(|it| it.reads_clock || it.changes_memory || it.course == Course::Counted) {
            Self::Lacking
        } else if any(|it| it.course == Course::Leaves) {
            Self::AboutToLeave
        } else {
            Self::Holds
        }
    }
}

/// What a survey says of its dispatches.
pub struct Diagnosis<'a> {
    survey: &'a Survey,
    started: &'a Started,
    masks: Masks,
    all: Vec<Census<'a>>,
    /// Without one, every wave is known to repeat itself.
    watch: Option<Watch>,
}

impl<'a> Diagnosis<'a> {
    pub fn of(survey: &'a Survey, started: &'a Started, masks: &Masks) -> Self {
        Self {
            survey,
            started,
            masks: masks.clone(),
            all: Census::of_all(survey, started, masks, true),
            watch: None,
        }
    }

    /// Judges each dispatch by what `watch` says of it.
    pub fn given(self, watch: Watch) -> Self {
        Self {
            all: Census::of_all(self.survey, self.started, &self.masks, false),
            watch: Some(watch),
            ..self
        }
    }

    /// The absent workgroups that seem to be missed at a team's barrier, each with its counter.
    pub fn suspects(survey: &Survey) -> Vec<(Arc<Dispatch>, Word, [u32; 3])> {
        let mut suspects = Vec::new();
        for census in Census::of_all(survey, &Started::default(), &Masks::default(), true) {
            let dispatch = Arc::new(census.dispatch.clone());
            for meeting in &census.meetings {
                let absent = team(meeting).filter(|&place| !census.is_resident(place));
                let ids = census.ids(absent).into_iter();
                suspects.extend(ids.map(|id| (Arc::clone(&dispatch), meeting.counter, id)));
            }
        }
        suspects
    }

    fn is_still(&self, census: &Census) -> bool {
        (self.watch.as_ref()).is_none_or(|watch| watch.still.contains(&census.dispatch.id))
    }

    /// Whether none of its waves is getting anywhere, or will give up by itself.
    fn is_stuck(&self, census: &Census) -> bool {
        self.is_still(census) && !census.groups.keys().any(Activity::is_at_work)
    }

    /// Where every workgroup is. Unless the waves are `stalled`, loops are not called waits.
    pub fn evidence(&self, stalled: bool) -> Vec<Evidence> {
        let with_gpu = self.all.iter().any(|census| census.dispatch.gpu != 0);
        let each = self.all.iter();
        let lines =
            each.flat_map(|census| census.evidence(with_gpu, stalled && self.is_still(census)));
        let queued = self.survey.queued.iter().take(MOST_QUEUED).map(|queued| {
            let times = (queued.count > 1).then(|| format!(" {} times", queued.count));
            let (kernel, behind) = (&queued.kernel, &queued.behind);
            Evidence::remark(format!(
                "{kernel}: queued{} behind {behind}",
                times.unwrap_or_default()
            ))
        });
        lines.chain(queued).collect()
    }

    /// The barrier view, with what the room on the GPU says of the workgroups that have no waves.
    /// That says nothing unless the waves are `at_rest`.
    pub fn view(&self, at_rest: bool) -> View {
        View::inferring(&self.survey.sample, self.started, |dispatch| {
            let census = self
                .all
                .iter()
                .find(|census| census.dispatch.id == dispatch.id);
            let census = census.filter(|census| at_rest && self.is_stuck(census));
            let rest = match census.map(|census| &census.fate) {
                Some(Fate::Exited) => WorkgroupState::Exited,
                Some(Fate::NeverStarted(_)) => WorkgroupState::NotStarted,
                _ => WorkgroupState::Unknown,
            };
            let waiting =
                census.map(|census| census.doing(|activity| census.is_in_barrier(activity)));
            let gaps = match census {
                Some(census) if !census.gaps_are_exits() => WorkgroupState::Unknown,
                _ => WorkgroupState::Exited,
            };
            let waiting = waiting.into_iter().flatten().collect();
            Inferred {
                gaps,
                rest,
                waiting,
            }
        })
    }

    /// One for each grid whose workgroups wait at different syncs.
    pub fn warnings(&self) -> Vec<String> {
        let warning = |census: &Census| {
            let syncs: Vec<_> = census.syncs().collect();
            let differ = syncs.iter().any(|sync| sync.0.at != syncs[0].0.at);
            let places = syncs
                .iter()
                .map(|(wait, count)| format!("{count} at {}", wait.at));
            differ.then(|| {
                format!(
                    "the workgroups of {} wait at different syncs ({}), which count as one barrier",
                    census.dispatch.kernel,
                    places.collect::<Vec<_>>().join(", ")
                )
            })
        };
        self.all.iter().filter_map(warning).collect()
    }

    /// Why the waves make no progress.
    pub fn verdict(&self) -> Verdict {
        let rank = |(census, verdict): &(&Census, Verdict)| {
            let kind = CAUSES.iter().position(|kind| *kind == verdict.kind);
            (kind, !self.is_still(census))
        };
        let each = self.all.iter().map(|census| (census, self.judge(census)));
        let nameless = "the waves make no progress, and dbgapi does not know their dispatch";
        self.complete(each.min_by_key(rank).map_or_else(
            || Verdict::new(VerdictKind::Unknown, nameless, Vec::new()),
            |cause| cause.1,
        ))
    }

    /// The verdict on one dispatch, unless some wave of it does more than wait.
    pub fn notice(&self, dispatch: u64) -> Option<Verdict> {
        let census = self
            .all
            .iter()
            .find(|census| census.dispatch.id == dispatch)?;
        let waits =
            |it: &Activity| !it.is_at_work() || it.round.polls.iter().any(|it| !it.is_plain);
        census
            .groups
            .keys()
            .all(waits)
            .then(|| self.complete(self.judge(census)))
    }

    /// Adds the evidence, the waits and the queued work.
    pub fn complete(&self, mut verdict: Verdict) -> Verdict {
        verdict.evidence.splice(..0, self.evidence(true));
        let still = self.all.iter().filter(|census| self.is_still(census));
        verdict.waits = still.flat_map(Census::waits).collect();
        verdict.queued.clone_from(&self.survey.queued);
        verdict
    }

    /// The verdict on a dispatch that is not stuck.
    fn acquit(&self, census: &Census) -> Verdict {
        let kernel = &census.dispatch.kernel;
        let polling = census
            .groups
            .keys()
            .find(|it| it.is_at_work() && it.is_polling());
        let timed = census
            .groups
            .keys()
            .find(|it| it.round.course == Course::Timed);
        let open = census
            .groups
            .keys()
            .find(|it| it.round.course == Course::Works);
        let summary = match timed.or(polling).or(open).filter(|_| self.is_still(census)) {
            Some(Activity { wait, round, .. }) => {
                let end = match round.course {
                    Course::Timed => "reads a clock, and ends by itself at a deadline",
                    Course::Counted => "counts its rounds, and ends by itself at a limit",
                    _ if round.polls.is_empty() => {
                        "stores as it goes, but no count ends it, so it may never end"
                    }
                    _ => "works between its polls, and goes on until it is told to stop",
                };
                format!("{PROGRESS}: the loop of {kernel} at {} {end}", wait.at)
            }
            None => {
                format!("{PROGRESS}: {kernel} is at work, and whether it will end is not known")
            }
        };
        Verdict::new(VerdictKind::Unknown, summary, Vec::new())
    }

    fn judge(&self, census: &Census) -> Verdict {
        use VerdictKind::*;
        let kernel = &census.dispatch.kernel;
        let blame = |kind, ids: Vec<_>, count, what: String| {
            Verdict::new(
                kind,
                format!("{} of {kernel} {what}", name(&ids, count)),
                ids,
            )
        };
        let busy = |kind, verb, test: &dyn Fn(&Activity) -> bool| {
            let busy = census.groups.keys().filter(|activity| test(activity));
            let at = some_of(busy.map(|activity| activity.wait.at.to_string()).collect());
            let ids = Some(census.doing(test)).filter(|ids| !ids.is_empty())?;
            let count = ids.len() as u64;
            Some(blame(kind, ids, count, format!("{verb} at {at}")))
        };
        if let Some(verdict) = busy(HeldByProbe, "held by the probe", &|activity| activity.held) {
            return verdict;
        }

        if !self.is_stuck(census) {
            return self.acquit(census);
        }

        let loops = [
            WaitKind::Loop,
            WaitKind::Arrival,
            WaitKind::WorkgroupBarrier,
        ];
        let spins = |activity: &Activity| activity.is(&loops) && !census.is_in_barrier(activity);
        // A workgroup that spins elsewhere would keep a sound barrier shut too.
        let grid = self.survey.grids.get(&census.dispatch.id);
        if grid.is_some_and(|grid| grid.record_is_overwritten)
            && census.syncs().next().is_some()
            && !census.groups.keys().any(|it| spins(it) && it.is_polling())
        {
            return super::defects::overwritten_record(kernel);
        }

        let barrier = census.barrier();
        if let Some(at) = barrier {
            if let (Fate::NeverStarted(why), count @ 1..) = (&census.fate, census.trailing()) {
                let requested = census.dispatch.workgroup_count();
                let summary = format!(
                    "the barrier at {at} needs all {requested} workgroups of {kernel} at once, but \
                     {why}; {count} never started"
                );
                return Verdict::new(NotCoResident, summary, census.trailing_ids());
            }
            if let (count @ 1.., true) = (census.exited(), census.gaps_are_exits()) {
                let what = format!("exited, and the others wait in the barrier at {at}");
                return blame(ExitedBeforeBarrier, census.exited_ids(), count, what);
            }
        }

        if let Some(verdict) = judge_teams(census) {
            return verdict;
        }

        // Those in a barrier are the victims of any that spin elsewhere.
        if let Some(mut verdict) = busy(Spinning, "spinning", &spins) {
            let is_moving = |other: &Census| !self.is_stuck(other);
            let around = Surroundings {
                is_busy: self.watch.as_ref().is_some_and(|it| it.is_busy)
                    || self.all.iter().any(is_moving),
                repeats: self.watch.is_none(),
                queued: &self.survey.queued,
            };
            let reason = census.reason(&spins, &around);
            verdict
                .summary
                .extend(reason.map(|reason| format!(": {reason}")));
            return verdict;
        }
        if let Some(meeting) = census
            .meetings
            .first()
            .filter(|_| census.syncs().next().is_none())
        {
            let (at, count) = (&meeting.at, &meeting.count);
            let waiters = |what: String| {
                let ids = census.doing(|activity| census.is_in_barrier(activity));
                let count = ids.len() as u64;
                blame(Spinning, ids, count, what)
            };
            match meeting.lacks {
                Lacks::Nobody => {
                    let summary = format!(
                        "every workgroup of {kernel} has reached the barrier at {at}, but {count}: \
                         is the target right, and was the barrier reset before this launch?"
                    );
                    return Verdict::new(Spinning, summary, Vec::new());
                }
                Lacks::RestOfGrid if census.trailing() > 0 => {}
                Lacks::Some(_) => {
                    return waiters(format!(
                        "waiting in the barrier at {at}: {count}; which others belong to it is not known"
                    ));
                }
                _ => {
                    return waiters(format!(
                        "waiting in barriers that lack each other's arrivals; at {at}, {count}"
                    ));
                }
            }
        }

        let unknown = |summary: String| Verdict::new(Unknown, summary, Vec::new());
        let stray = census.groups.keys().any(|each| each.is(&[WaitKind::Other]));
        let Some(at) = barrier.filter(|_| !stray) else {
            return unknown(format!(
                "{kernel} makes no progress, in no loop or barrier that is known"
            ));
        };
        if census.trailing() > 0 {
            return unknown(format!(
                "the barrier at {at} lacks {} of {kernel}: exited, or never started",
                name(&census.trailing_ids(), census.trailing())
            ));
        }
        if census
            .syncs()
            .any(|sync| sync.0.kind == WaitKind::MultiGridSync)
        {
            return self.judge_grids(census, at);
        }
        let hint = match census.dispatch.sync {
            Some(Mechanism::Gws) => "was GWS initialised for more workgroups than were launched?",
            _ => "was the launch's barrier record filled in for another grid?",
        };
        unknown(format!(
            "every workgroup of {kernel} has reached the barrier at {at}, and it stays shut: {hint}"
        ))
    }

    /// The verdict on a grid that is whole, and waits for those on other GPUs.
    fn judge_grids(&self, census: &Census, at: &str) -> Verdict {
        let kernel = &census.dispatch.kernel;
        let waits = format!("{kernel} on GPU {} waits at {at}", census.dispatch.gpu);
        let count = census.rank.map_or(0, |rank| rank.1);
        let is_there = |rank| {
            self.all
                .iter()
                .any(|other| other.rank == Some((rank, count)))
        };
        let missing = (0..count).filter(|&rank| !is_there(rank));
        let missing: Vec<String> = missing.map(|rank| rank.to_string()).collect();
        if missing.is_empty() {
            let summary = format!("{waits} for other GPUs, and none is known to be missing");
            return Verdict::new(VerdictKind::Unknown, summary, Vec::new());
        }
        let summary = format!(
            "{waits} for all {count} grids of its launch, but there are no waves of grid rank {}: \
             exited before the sync, or never launched",
            missing.join(", ")
        );
        Verdict::new(VerdictKind::MissingGrid, summary, Vec::new())
    }
}

/// The places of those that a team's barrier lacks.
fn team(meeting: &Meeting) -> impl Iterator<Item = u64> {
    match &meeting.lacks {
        Lacks::Team(places) => places.iter().copied(),
        _ => [].iter().copied(),
    }
}

/// The verdict on barriers of parts of a grid, if members of them have no waves.
fn judge_teams(census: &Census) -> Option<Verdict> {
    let kernel = &census.dispatch.kernel;
    let absent = |test: &dyn Fn(u64) -> bool| {
        let lacks = |place: &u64| !census.is_resident(*place) && test(*place);
        let first = census
            .meetings
            .iter()
            .find(|it| team(it).any(|place| lacks(&place)))?;
        let places: BTreeSet<u64> = census
            .meetings
            .iter()
            .flat_map(team)
            .filter(lacks)
            .collect();
        let ids = census.ids(places.iter().copied());
        Some((&first.at, name(&ids, places.len() as u64), ids))
    };
    if let Some((at, who, ids)) =
        absent(&|place| place < census.end_of_started() && census.gaps_are_exits())
    {
        let summary = format!(
            "{who} of {kernel} exited, and the others of that team wait in the barrier at {at}"
        );
        return Some(Verdict::new(VerdictKind::ExitedBeforeBarrier, summary, ids));
    }
    let (at, who, ids) = absent(&|_| true)?;
    // While other waits fill the GPU, they are the cause.
    let all_meet = census
        .groups
        .keys()
        .all(|activity| census.is_in_barrier(activity));
    all_meet.then(|| match &census.fate {
        Fate::NeverStarted(why) => {
            let summary =
                format!("the barrier at {at} needs {who} of {kernel}, which never started: {why}");
            Verdict::new(VerdictKind::NotCoResident, summary, ids)
        }
        _ => {
            let summary =
                format!("the barrier at {at} lacks {who} of {kernel}: exited, or never started");
            Verdict::new(VerdictKind::Unknown, summary, Vec::new())
        }
    })
}

/// `workgroup 3,0,0`, or `52 workgroups`.
fn name(ids: &[[u32; 3]], count: u64) -> String {
    match ids {
        [only] => format!("workgroup {}", Coordinates(*only)),
        _ => format!("{count} workgroups"),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;
    use crate::model::stop::Stop;
    use crate::model::survey::{Footprint, Grid, Wait};

    /// A grid of 20 with only `resident` in its barrier, on a GPU that holds 16.
    fn survey(arch: &str, resident: impl Iterator<Item = u32>) -> Survey {
        let mut survey = Survey::default();
        let dispatch = json!({
            "id": 1, "gpu": 0, "kernel": "k", "lds_bytes": 0,
            "grid": [20, 1, 1], "block": [256, 1, 1], "work_items": [20 * 256, 1, 1],
        });
        survey.sample.dispatches.push(from_value(dispatch).unwrap());
        for x in resident {
            let stop = json!({
                "location": "k", "reason": "requested", "gpu": 0, "dispatch": 1, "wave": 0,
                "workgroup": [x, 0, 0], "pc": "0x100", "place": "grid-poll", "lanes": 64,
                "exec": "0x1", "values": {}, "work_items": [], "registers": {}, "frames": [],
            });
            let stop: Stop = from_value(stop).unwrap();
            let (kind, at) = (WaitKind::GridSync, "k.hip:1".into());
            survey.waits.insert(stop.position(), Wait { kind, at });
            survey.sample.running.push(stop);
        }
        let footprint = Some(Footprint {
            arch: arch.into(),
            simds: 2 * 4,
            waves_per_simd: 8,
            lanes: 64,
            resources: 0,
            scratch_bytes: 0,
        });
        survey.grids.insert(
            1,
            Grid {
                footprint,
                ..Grid::default()
            },
        );
        survey
    }

    fn verdict(arch: &str, resident: impl Iterator<Item = u32>) -> (VerdictKind, Vec<u32>) {
        let survey = survey(arch, resident);
        let verdict = Diagnosis::of(&survey, &Started::default(), &Masks::default()).verdict();
        (
            verdict.kind,
            verdict.workgroups.iter().map(|id| id[0]).collect(),
        )
    }

    #[test]
    fn a_gap_proves_no_exit_where_xccs_may_be_full() {
        let without_3 = |end| (0..end).filter(|&x| x != 3);
        let exited = VerdictKind::ExitedBeforeBarrier;
        // Fourteen would just fill two compute units of seven.
        assert_eq!(verdict("gfx90a", without_3(15)), (exited, vec![3]));
        for arch in ["gfx942", "gfx950"] {
            assert_eq!(verdict(arch, without_3(15)), (VerdictKind::Unknown, vec![]));
        }
        // Four leave room for any that had not started.
        let gone = [3].into_iter().chain(5..20).collect();
        assert_eq!(verdict("gfx942", without_3(5)), (exited, gone));
    }

    #[test]
    fn the_view_and_the_evidence_claim_no_more_than_the_verdict() {
        use WorkgroupState::{Exited, Unknown};
        for (arch, state) in [("gfx90a", Exited), ("gfx942", Unknown)] {
            let (survey, started) = (
                survey(arch, (0..15).filter(|&x| x != 3)),
                Started::default(),
            );
            let diagnosis = Diagnosis::of(&survey, &started, &Masks::default());
            assert_eq!(diagnosis.view(true).workgroups[3].state, state);
            let evidence = diagnosis.evidence(true);
            assert_eq!(
                evidence.iter().any(|line| line.text == "exited"),
                state == Exited
            );
        }
    }
}
