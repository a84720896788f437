//! The verdict on waves that make no progress.

use super::absent::{Fate, Masks};
use super::barrier::{Inferred, Started, View};
use super::census::{Activity, Census};
use crate::model::barrier::WorkgroupState;
use crate::model::dispatch::{Coordinates, Mechanism};
use crate::model::outcome::{Evidence, Verdict, VerdictKind};
use crate::model::survey::{Survey, WaitKind};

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

/// What a survey says of its dispatches.
pub struct Diagnosis<'a> {
    survey: &'a Survey,
    started: &'a Started,
    all: Vec<Census<'a>>,
}

impl<'a> Diagnosis<'a> {
    pub fn of(survey: &'a Survey, started: &'a Started, masks: &Masks) -> Self {
        Self {
            survey,
            started,
            all: Census::of_all(survey, started, masks),
        }
    }

    /// Where every workgroup is. Unless the waves are `stalled`, loops are not called waits.
    pub fn evidence(&self, stalled: bool) -> Vec<Evidence> {
        let with_gpu = self.all.iter().any(|census| census.dispatch.gpu != 0);
        let each = self.all.iter();
        each.flat_map(|census| census.evidence(with_gpu, stalled))
            .collect()
    }

    /// The barrier view, with what the room on the GPU says of the workgroups that have no waves.
    /// That says nothing unless the waves are `at_rest`.
    pub fn view(&self, at_rest: bool) -> View {
        View::inferring(&self.survey.sample, self.started, |dispatch| {
            let census = self
                .all
                .iter()
                .find(|census| census.dispatch.id == dispatch.id);
            let census = census.filter(|_| at_rest);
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

    /// Why the waves make no progress, given that they make none.
    pub fn verdict(&self) -> Verdict {
        let each = self.all.iter().map(|census| self.judge(census));
        let cause = each.min_by_key(|verdict| CAUSES.iter().position(|kind| *kind == verdict.kind));
        let nameless = "the waves make no progress, and dbgapi does not know their dispatch";
        let mut verdict =
            cause.unwrap_or_else(|| Verdict::new(VerdictKind::Unknown, nameless, Vec::new()));
        verdict.evidence.splice(..0, self.evidence(true));
        verdict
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
            let at = &census
                .groups
                .keys()
                .find(|activity| test(activity))?
                .wait
                .at;
            let ids = census.doing(test);
            let count = ids.len() as u64;
            Some(blame(kind, ids, count, format!("{verb} at {at}")))
        };
        if let Some(verdict) = busy(HeldByProbe, "held by the probe", &|activity| activity.held) {
            return verdict;
        }

        let grid = self.survey.grids.get(&census.dispatch.id);
        if grid.is_some_and(|grid| grid.record_is_overwritten) && census.syncs().next().is_some() {
            return super::defects::overwritten_record(kernel);
        }

        let barrier = census.barrier();
        if let Some(at) = barrier.map(|wait| &wait.at) {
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

        // In a grid with a barrier of its own making, those in that barrier are the victims.
        let arrived = census
            .groups
            .keys()
            .find(|each| each.is(&[WaitKind::Arrival]));
        let arrived = arrived.filter(|_| census.groups.len() > 1 && barrier.is_none());
        let spins = |activity: &Activity| {
            activity.is(&[
                WaitKind::Loop,
                WaitKind::Arrival,
                WaitKind::WorkgroupBarrier,
            ]) && Some(activity) != arrived
        };
        let in_doubt =
            barrier.is_some_and(|wait| wait.kind == WaitKind::Arrival) && census.trailing() > 0;
        if let Some(verdict) = busy(Spinning, "spinning", &spins).filter(|_| !in_doubt) {
            return verdict;
        }

        let unknown = |summary: String| Verdict::new(Unknown, summary, Vec::new());
        let stray = census.groups.keys().any(|each| each.is(&[WaitKind::Other]));
        let Some(at) = barrier.filter(|_| !stray).map(|wait| &wait.at) else {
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
