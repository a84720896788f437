//! Telling a hand-written barrier from any other wait, and who belongs to it.
//!
//! A loop is a barrier only if its waiters added to the word that they poll, or to a counter whose
//! last arrival writes that word, and if the count is what those waiters and the target make it.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use indexmap::IndexMap;

use super::census::Activity;
use crate::model::dispatch::Dispatch;
use crate::model::survey::WaitKind;
use crate::model::wait::{Counter, Poll, Until, Word, label};

/// Teams are listed, so one of more workgroups than this is not recognised.
const LARGEST_TEAM: u64 = 1 << 16;

/// Who has yet to arrive.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Lacks {
    /// Every workgroup of the grid that does not wait in it.
    RestOfGrid,
    /// The rest of a row, a column or a like part of the grid, by place.
    Team(Vec<u64>),
    /// So many, and it is not clear which.
    Some(u64),
    /// All have arrived, and the count does not open it.
    Nobody,
}

#[derive(Debug, Clone)]
pub(super) struct Meeting {
    pub(super) at: Arc<str>,
    pub(super) counter: Word,
    /// `arrived+8 (argument 0) holds 3, and must reach 4`.
    pub(super) count: String,
    /// By place.
    pub(super) waiters: BTreeSet<u64>,
    pub(super) lacks: Lacks,
    /// Whether the count that opens it is known.
    has_target: bool,
}

/// The workgroups that wait on one counter.
struct Candidate<'a> {
    at: &'a Arc<str>,
    counter: Counter,
    adders: BTreeSet<u64>,
    /// Those that poll it without having added, as a master may.
    watchers: BTreeSet<u64>,
    /// What those that poll the counter itself wait for.
    untils: Vec<Option<Until>>,
    /// What the first of them polls, if that is another word.
    gate: Option<&'a Poll>,
}

pub(super) fn find(
    dispatch: &Dispatch,
    groups: &IndexMap<Activity, Vec<[u32; 3]>>,
) -> Vec<Meeting> {
    let mut candidates: IndexMap<Word, Candidate> = IndexMap::new();
    let places = |ids: &[[u32; 3]]| Vec::from_iter(ids.iter().map(|&id| dispatch.place_of(id)));
    let polling = || groups.iter().filter(|group| group.0.is_polling());
    for (activity, ids) in polling() {
        for counter in counters(activity) {
            let candidate = candidates.entry(counter.word).or_insert_with(|| Candidate {
                at: &activity.wait.at,
                counter: counter.clone(),
                adders: BTreeSet::new(),
                watchers: BTreeSet::new(),
                untils: Vec::new(),
                gate: activity
                    .round
                    .polls
                    .first()
                    .filter(|poll| poll.word != counter.word),
            });
            candidate.counter.opens_at = candidate.counter.opens_at.or(counter.opens_at);
            candidate.adders.extend(places(ids));
        }
    }
    for (activity, ids) in polling() {
        for poll in &activity.round.polls {
            if let Some(candidate) = candidates.get_mut(&poll.word) {
                candidate.untils.push(poll.until);
                let others = places(ids)
                    .into_iter()
                    .filter(|it| !candidate.adders.contains(it));
                candidate.watchers.extend(others);
            }
        }
    }
    let each = candidates.into_values();
    let mut meetings = Vec::from_iter(each.filter_map(|candidate| candidate.judge(dispatch)));
    // One loop cannot gather the whole grid at each of several words, if their counts are all there is to go by.
    let mut guesses = HashMap::<_, u32>::new();
    for meeting in meetings.iter().filter(|it| !it.has_target) {
        *guesses.entry(Arc::clone(&meeting.at)).or_default() += 1;
    }
    meetings.retain(|it| it.has_target || guesses[&it.at] == 1);
    meetings
}

/// Where the way to the loop could not be retraced, an atomic operation on it must do.
fn counters(activity: &Activity) -> Vec<Counter> {
    let presumed = |poll: &Poll| Counter {
        word: poll.word,
        name: poll.name.clone(),
        value: poll.value,
        step: 1,
        opens_at: None,
        site: (0, 0),
    };
    let polls = activity.round.polls.iter();
    let polls = polls.filter(|poll| activity.wait.kind == WaitKind::Arrival && !poll.is_lock);
    let mut all =
        (activity.round.counters.clone()).unwrap_or_else(|| polls.map(presumed).collect());
    all.retain(|counter| matches!(counter.word, Word::Global(_)));
    all
}

impl Candidate<'_> {
    fn judge(mut self, dispatch: &Dispatch) -> Option<Meeting> {
        self.untils.dedup();
        let Counter {
            value,
            step,
            opens_at,
            ..
        } = self.counter;
        // One that counts down from 0 to a gate is one that counts up, but for its sign.
        let negated = |count: u64| (1_u64 << 32).checked_sub(count).filter(|&it| it < 1 << 31);
        let (value, step, opens_at) = match (negated(value), opens_at.and_then(negated)) {
            (Some(value), Some(last)) if step < 0 && self.untils.is_empty() => {
                (value, step.saturating_neg(), Some(last))
            }
            _ => (value, step, opens_at),
        };
        let is_negated = value != self.counter.value;
        let (all, arrived) = (dispatch.workgroup_count(), self.adders.len() as u64);
        let waiters = &self.adders | &self.watchers;
        let absent = all.saturating_sub(waiters.len() as u64);
        // What one workgroup adds: as this wave did, or as all its waves or work-items do.
        let items: u64 = dispatch.block.iter().map(|&n| u64::from(n)).product();
        let own = step.unsigned_abs().max(1);
        let shares = [
            own,
            own.saturating_mul(items.div_ceil(64)),
            own.saturating_mul(items.div_ceil(32)),
            items,
            1,
        ];
        let target = match (&self.untils[..], opens_at) {
            ([], Some(last)) if step < 0 => Some(last.checked_sub(1)?),
            ([], Some(last)) => Some(last.checked_add(1)?),
            ([Some(Until::Is(0) | Until::AtMost(0))], _) if step < 0 => Some(0),
            ([Some(Until::Is(count @ 1..) | Until::AtLeast(count))], _) => Some(*count),
            ([Some(_)], _) => None,
            _ => return None,
        };
        let fits =
            |test: &dyn Fn(u64) -> bool| shares.into_iter().find(|&share| share > 0 && test(share));
        let times = u64::saturating_mul;
        let lacks = match target {
            // The last arrival flips a bit, or clears the count.
            None => {
                let counts = |share| value & 0xffff == times(share, arrived);
                let flips = value.wrapping_add(absent) & 0x7fff_ffff == 0;
                (absent > 0 && (flips || fits(&counts).is_some())).then_some(Lacks::RestOfGrid)?
            }
            Some(0) => {
                fits(&|share| absent > 0 && value == times(share, absent))?;
                Lacks::RestOfGrid
            }
            Some(target) if value >= target || absent == 0 => {
                let is_whole = |share| value.is_multiple_of(times(share, arrived));
                fits(&|share| absent == 0 && value > 0 && is_whole(share))?;
                Lacks::Nobody
            }
            Some(target) => {
                // The count may run on from one round to the next.
                let is_short_of = |members: u64, share| {
                    members > arrived
                        && target - value == times(share, members - arrived)
                        && target.is_multiple_of(times(share, members))
                };
                match fits(&|share| is_short_of(arrived + absent, share)) {
                    Some(_) => Lacks::RestOfGrid,
                    None => {
                        let size = |share| arrived + (target - value) / share;
                        let share = fits(&|share| is_short_of(size(share), share))?;
                        let is_first_round = value == times(share, arrived);
                        match team(dispatch, &waiters, size(share) + self.watchers.len() as u64) {
                            Some(team) if is_first_round || arrived > 1 => Lacks::Team(team),
                            _ if is_first_round => Lacks::Some(size(share) - arrived),
                            _ => return None,
                        }
                    }
                }
            }
        };
        let sign = if is_negated { "-" } else { "" };
        let name = label(self.counter.word, self.counter.name.as_ref());
        let goal = match self
            .gate
            .filter(|_| self.untils.is_empty() && target <= Some(value) && step > 0)
        {
            // The count is not what keeps it shut.
            Some(gate) => Some(format!(", and they still read {gate}")),
            None => target.map(|target| format!(", and the barrier opens at {sign}{target}")),
        };
        Some(Meeting {
            at: Arc::clone(self.at),
            counter: self.counter.word,
            count: format!("{name} holds {sign}{value}{}", goal.unwrap_or_default()),
            waiters,
            lacks,
            has_target: target.is_some(),
        })
    }
}

/// The other members of the one regular part of the grid that has `size` and holds the waiters.
fn team(dispatch: &Dispatch, waiters: &BTreeSet<u64>, size: u64) -> Option<Vec<u64>> {
    let (all, &first) = (dispatch.workgroup_count(), waiters.first()?);
    if size >= all || size > LARGEST_TEAM {
        return None;
    }
    // Each is a stride: the team is `size` workgroups that far apart, in an aligned stretch.
    let [x, y, z] = dispatch.grid.map(u64::from);
    let lines = [(x, 1), (y, x), (z, x * y), (x * y, 1), (y * z, x)];
    let lines = lines.into_iter().filter(|line| line.0 == size);
    let mut strides: BTreeSet<u64> = lines.map(|line| line.1).collect();
    if strides.is_empty() {
        strides.extend(
            [1].into_iter()
                .chain(all.is_multiple_of(size).then_some(all / size)),
        );
    }
    let members = |stride: u64| {
        let start = first - first / stride % size * stride;
        let team: BTreeSet<u64> = (0..size).map(|index| start + index * stride).collect();
        (team.is_superset(waiters) && team.last() < Some(&all)).then_some(team)
    };
    let teams: Vec<_> = strides.into_iter().filter_map(members).collect();
    match &teams[..] {
        [only] => Some(only.difference(waiters).copied().collect()),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    /// What a barrier lacks in which `waiters` have added 1 each, and poll until `target`.
    fn lacks(grid: [u32; 3], waiters: &[u64], value: u64, target: u64) -> Option<Lacks> {
        let dispatch = json!({
            "id": 1, "gpu": 0, "kernel": "k", "lds_bytes": 0,
            "grid": grid, "block": [64, 1, 1], "work_items": [grid[0] * 64, grid[1], grid[2]],
        });
        let counter = Counter {
            word: Word::Global(8),
            name: None,
            value,
            step: 1,
            opens_at: None,
            site: (0, 0),
        };
        let candidate = Candidate {
            at: &"k.hip:1".into(),
            counter,
            adders: waiters.iter().copied().collect(),
            watchers: BTreeSet::new(),
            untils: vec![Some(Until::AtLeast(target))],
            gate: None,
        };
        Some(candidate.judge(&from_value(dispatch).unwrap())?.lacks)
    }

    #[test]
    fn the_count_must_fit_the_waiters_and_the_target() {
        let line = [4, 1, 1];
        assert_eq!(lacks(line, &[0, 1, 3], 3, 4), Some(Lacks::RestOfGrid));
        assert_eq!(lacks(line, &[0, 1, 3], 11, 12), Some(Lacks::RestOfGrid));
        assert_eq!(lacks(line, &[0, 1, 3], 192, 256), Some(Lacks::RestOfGrid));
        assert_eq!(lacks(line, &[0, 1, 2, 3], 4, 5), Some(Lacks::Nobody));
        // Tasks that were finished, and a last workgroup that waits for the others to end.
        assert_eq!(lacks(line, &[0, 1, 2], 198, 199), None);
        assert_eq!(lacks([8, 1, 1], &[0], 7, 8), None);
    }

    #[test]
    fn a_team_is_named_only_where_one_shape_fits() {
        let team = |place| Some(Lacks::Team(vec![place]));
        assert_eq!(lacks([4, 4, 1], &[8, 9, 10], 3, 4), team(11));
        assert_eq!(lacks([4, 4, 1], &[1, 5, 13], 3, 4), team(9));
        assert_eq!(lacks([16, 1, 1], &[2, 6, 10], 3, 4), team(14));
        assert_eq!(lacks([16, 1, 1], &[2, 7, 11], 3, 4), Some(Lacks::Some(1)));
        // Its row, or its column.
        assert_eq!(lacks([2, 2, 1], &[0], 1, 2), Some(Lacks::Some(1)));
    }
}
