//! Saying what the workgroups of a dispatch wait for.

use std::collections::BTreeSet;

use indexmap::{IndexMap, IndexSet};

use super::absent::Fate;
use super::census::{Activity, Census};
use crate::model::dispatch::Coordinates;
use crate::model::hex::Hex;
use crate::model::survey::WaitKind;
use crate::model::wait::{Course, Poll, Queued, Until, Waiters, Word};

/// `verdict.waits` has at most this many entries for each dispatch.
const MOST_LISTED: usize = 1024;

/// What else goes on in the process, and so could end a wait.
pub(super) struct Surroundings<'a> {
    /// Whether other work is under way, or has lately started or ended.
    pub(super) is_busy: bool,
    /// Whether every wave has been seen to come back to a state.
    pub(super) repeats: bool,
    pub(super) queued: &'a [Queued],
}

/// `a`, `a and b`, or `a, b, c and 2 more`.
pub(super) fn some_of(all: IndexSet<String>) -> String {
    const MOST: usize = 3;
    let more = all.len().checked_sub(MOST).filter(|&more| more > 0);
    let mut names = Vec::from_iter(all.into_iter().take(MOST));
    let last = more.map(|more| format!("{more} more"));
    let last = last.or_else(|| names.pop()).unwrap_or_default();
    match names.is_empty() {
        true => last,
        false => format!("{} and {last}", names.join(", ")),
    }
}

/// `lane 9`, `lanes 0 to 3` or `17 lanes`.
fn lanes(mask: u64) -> String {
    let (first, count) = (mask.trailing_zeros(), mask.count_ones());
    match count {
        1 => format!("lane {first}"),
        _ if (mask >> first).trailing_ones() == count => {
            format!("lanes {first} to {}", first + count - 1)
        }
        _ => format!("{count} lanes"),
    }
}

impl Activity {
    /// What follows the loop's line in the evidence.
    pub(super) fn detail(&self) -> Option<String> {
        let round = &self.round;
        let verb = |is_lock| if is_lock { "trying to take" } else { "reading" };
        let polls = round
            .polls
            .iter()
            .map(|poll| format!("{} {poll}", verb(poll.is_lock)));
        let polls = polls.collect::<Vec<_>>().join(", or ");
        match round.course {
            Course::Leaves | Course::Unread => None,
            Course::Timed if !polls.is_empty() => Some(format!("{polls}, until a deadline")),
            Course::Timed => Some("until a deadline".into()),
            Course::Counted if !polls.is_empty() => Some(format!("{polls}, or a count runs out")),
            Course::Counted => Some("until a count runs out".into()),
            _ if !polls.is_empty() => Some(polls),
            _ if !round.reads_memory => Some("in a loop that reads no memory".into()),
            _ => None,
        }
    }
}

impl Census<'_> {
    pub(super) fn waits(&self) -> Vec<Waiters> {
        let mut all: IndexMap<_, Waiters> = IndexMap::new();
        let waits = |it: &Activity| !it.held && (!it.is_at_work() || !it.round.polls.is_empty());
        for (activity, ids) in self.groups.iter().filter(|group| waits(group.0)) {
            let polls = activity.round.polls.iter().map(Some);
            for poll in polls.chain(activity.round.polls.is_empty().then_some(None)) {
                let entry = all
                    .entry((&activity.wait.at, poll))
                    .or_insert_with(|| Waiters {
                        kernel: self.dispatch.kernel.clone(),
                        source: activity.wait.at.clone(),
                        workgroups: Vec::new(),
                        address: poll.map(|poll| match poll.word {
                            Word::Global(address) | Word::Local(address) => Hex(address),
                        }),
                        symbol: poll.and_then(|poll| match poll.word {
                            Word::Global(_) => Some(poll.name.as_ref()?.symbol.clone()),
                            local => Some(local.to_string()),
                        }),
                        value: poll.map(|poll| poll.value),
                        until: poll.and_then(|poll| Some(poll.until?.to_string())),
                        lanes: Some(Hex(activity.round.lanes)).filter(|mask| mask.0 != 0),
                        barrier: self.is_in_barrier(activity),
                    });
                entry.workgroups.extend(ids);
            }
        }
        let mut all: Vec<_> = all.into_values().take(MOST_LISTED).collect();
        for entry in &mut all {
            entry
                .workgroups
                .sort_by_key(|&id| self.dispatch.place_of(id));
        }
        all
    }

    /// Why the workgroups that pass `spins` do not get out, as far as that is known.
    pub(super) fn reason(
        &self,
        spins: &dyn Fn(&Activity) -> bool,
        around: &Surroundings,
    ) -> Option<String> {
        let mut groups: Vec<_> = self.groups.iter().filter(|group| spins(group.0)).collect();
        groups.sort_by_key(|group| self.dispatch.place_of(group.1[0]));
        if let Some((activity, ids)) = groups.iter().find(|it| it.0.round.parked.count_ones() == 1)
        {
            return Some(format!(
                "{} of a wave in workgroup {} {} until the other lanes of that wave leave the loop",
                lanes(activity.round.parked),
                Coordinates(ids[0]),
                match activity.round.polls.iter().any(|poll| poll.is_lock) {
                    true => "has taken the lock, and cannot go on to release it",
                    false => "has left the loop, and cannot go on to write what is awaited",
                }
            ));
        }
        let &(activity, ids) = groups.first()?;
        let round = &activity.round;
        if activity.wait.kind == WaitKind::WorkgroupBarrier || round.course != Course::Stays {
            let circles = around.repeats && activity.wait.kind != WaitKind::WorkgroupBarrier;
            return circles
                .then(|| "the loop keeps bringing every wave back to the same state".into());
        }
        if round.compares_nan {
            let read = round.polls.first().map(|poll| format!(", reading {poll}"));
            return Some(format!(
                "its condition compares a NaN, which is neither equal to, less nor greater than anything{}",
                read.unwrap_or_default()
            ));
        }
        let Some(poll) = round.polls.first() else {
            let who = (round.lanes != 0).then(|| {
                format!(
                    "; workgroup {} has {} still in it",
                    Coordinates(ids[0]),
                    lanes(round.lanes)
                )
            });
            let what = match (round.reads_memory, round.sleeps) {
                (false, true) => {
                    "the loop reads no memory, so no write can end it. If its source polls, the \
                     compiler has moved the load out: make that atomic or volatile"
                }
                (false, false) => "the loop reads no memory, so only its own arithmetic can end it",
                (true, _) => "the loop polls no one word, and no count ends it",
            };
            return Some(format!("{what}{}", who.unwrap_or_default()));
        };
        if round.feeds_itself {
            return Some(format!(
                "the loop itself keeps writing {}, with the value that it already holds",
                poll.label()
            ));
        }
        let Word::Global(address) = poll.word else {
            return Some(format!(
                "no other wave of the workgroup is on its way to write {}",
                poll.word
            ));
        };
        let (word, verb) = (poll.label(), if poll.is_lock { "release" } else { "write" });
        let turns = groups
            .iter()
            .filter_map(|group| match group.0.round.polls.first()? {
                other @ Poll {
                    until: Some(Until::Is(turn)),
                    ..
                } if other.word == poll.word => Some(*turn),
                _ => None,
            });
        let turns: BTreeSet<u64> = turns.collect();
        if turns.len() > 1
            && turns.first() > Some(&poll.value)
            && !around.is_busy
            && !self.may_have_more()
        {
            let turn = poll.value;
            return Some(format!(
                "each waits for its turn in {word}, and whoever had turn {turn} has not passed it on"
            ));
        }
        if poll.is_plain && !round.sleeps {
            return Some(format!(
                "it gets no further with what {word} holds, which it reads as plain data"
            ));
        }
        // The others that wait may be the very ones that are awaited. But in one loop, a chain of
        // flags more likely leads to a workgroup that has ended.
        let is_chain = !poll.is_lock && self.exited() > 0;
        let is_other = |it: &&Activity| it.wait.at != activity.wait.at || !is_chain;
        let others = groups.iter().map(|group| group.0).filter(is_other);
        let words = others.filter_map(|it| Some(it.round.polls.first()?.label()));
        let words = IndexSet::<_>::from_iter([word.clone()].into_iter().chain(words));
        if words.len() > 1 && !around.is_busy && around.queued.is_empty() && !self.may_have_more() {
            return Some(format!(
                "no other work is running or queued, so only they could {verb} what they wait for: {}",
                some_of(words)
            ));
        }
        let is_given = |it: &&Queued| {
            it.pointers
                .iter()
                .any(|(start, size)| address.wrapping_sub(*start) < *size)
        };
        // While other work goes on, only what waits for this very kernel is sure to stay queued.
        let stays = |it: &&Queued| !around.is_busy || it.behind == self.dispatch.kernel;
        Some(
            match (
                around.queued.iter().filter(stays).find(is_given),
                around.queued.first(),
            ) {
                (Some(Queued { kernel, behind, .. }), _) => {
                    format!(
                        "{kernel}, which is given the memory of {word}, is queued behind {behind}"
                    )
                }
                _ if around.is_busy => {
                    format!("other work is running, and has yet to {verb} {word}")
                }
                (None, Some(Queued { kernel, behind, .. })) => {
                    format!(
                        "no running work is left to {verb} {word}, and {kernel} is queued behind {behind}"
                    )
                }
                _ if matches!(self.fate, Fate::NeverStarted(_)) && self.trailing() > 0 => format!(
                    "no running work is left to {verb} {word}, and the {} that never started have no room until these end",
                    self.trailing()
                ),
                _ if self.may_have_more() => format!("no running work is left to {verb} {word}"),
                _ => format!("no running or queued work is left to {verb} {word}"),
            },
        )
    }
}
