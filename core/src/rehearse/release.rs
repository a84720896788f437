//! Which words a loop polls, and which of their values would let a wave out. Values are tried on
//! the copy, so the answer does not depend on how the condition was compiled.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::machine::{Event, Site};
use super::memory::{Access, Kind};
use super::round::{Cycle, as_read};
use super::{Stage, alu};
use crate::model::wait::{Poll, Until};

/// How many of a loop's reads, and of the values that it compares with, are tried.
const MOST_READS: usize = 4;
const MOST_BOUNDS: usize = 6;

/// By the read, its value and the loop's bounds: a value that lets a wave out, and the rule.
pub(super) type Cache = HashMap<(Site, u64, Vec<u64>), Option<(u64, Option<Until>)>>;

/// A poll, its read, and a value that ends it.
pub(super) type Found = (Poll, Access, Option<u64>);

impl Poll {
    pub(super) fn of(read: &Access) -> Option<Self> {
        Some(Self {
            word: read.word,
            name: None,
            value: read.value?,
            until: None,
            is_lock: read.kind == Kind::Swap,
            is_plain: read.kind == Kind::Plain,
        })
    }
}

pub(super) fn polls(stage: &Stage, cycle: &Cycle) -> Vec<Found> {
    let mut reads = cycle.steady_reads();
    // Beside a coherent read, plain ones only fetch the loop's parameters.
    if reads.iter().any(|read| read.kind != Kind::Plain) {
        reads.retain(|read| read.kind != Kind::Plain);
    }
    let mut sites = indexmap::IndexMap::<Site, Vec<Access>>::new();
    for read in reads {
        sites.entry(read.site).or_default().push(read);
    }
    let bounds = cycle.bounds();
    let find = |reads: &Vec<Access>| {
        let (first, value) = (reads[0], reads[0].value?);
        let key = (first.site, value, bounds.clone());
        let mut known = stage.script.releases.borrow_mut();
        let release = *known
            .entry(key)
            .or_insert_with(|| release(stage, cycle, &first, &bounds));
        let until = release.and_then(|release| release.1);
        // Of the words that one instruction reads, the first that holds the wave back.
        let holds_back = |read: &&Access| {
            until
                .zip(read.value)
                .is_some_and(|(it, value)| !it.admits(value))
        };
        let read = *reads.iter().find(holds_back).unwrap_or(&first);
        Some((
            Poll {
                until,
                ..Poll::of(&read)?
            },
            read,
            release.map(|it| it.0),
        ))
    };
    let mut found: Vec<Found> = sites.values().take(MOST_READS).filter_map(find).collect();
    if found.iter().any(|it| it.2.is_some()) {
        found.retain(|it| it.2.is_some());
    } else {
        found.retain(|it| !it.0.is_plain);
    }
    found.dedup_by_key(|it| it.0.word);
    found
}

fn release(
    stage: &Stage,
    cycle: &Cycle,
    read: &Access,
    bounds: &[u64],
) -> Option<(u64, Option<Until>)> {
    let (value, width) = (read.value?, 8 * read.bytes);
    let mut tried = BTreeMap::from([(value, false)]);
    let leaves = |tried: &mut BTreeMap<u64, bool>, other: u64| {
        let other = alu::field(other, width);
        let exits = || {
            cycle.exit(stage, |machine| {
                (machine.forced, machine.forced_word) = (Some((read.site, other)), Some(read.word))
            })
        };
        *tried.entry(other).or_insert_with(|| exits().is_some())
    };
    let mut bounds = bounds.to_vec();
    bounds.sort_by_key(|bound| bound.abs_diff(value));
    bounds.truncate(MOST_BOUNDS);
    let far = value.wrapping_add(0x1357_9bdf >> 32_u64.saturating_sub(width));
    for near in bounds.iter().chain([&value]) {
        for other in [near.saturating_sub(1), *near, near.saturating_add(1)] {
            leaves(&mut tried, other);
        }
    }
    for other in [0, 1, value.wrapping_add(2)] {
        leaves(&mut tried, other);
    }
    // The wave may compare a difference or a quotient, so that no operand is the threshold.
    if leaves(&mut tried, far) && far > value {
        let first = tried
            .range(value..)
            .find(|it| *it.1)
            .map_or(far, |it| *it.0);
        let last = tried.range(..first).next_back().map_or(value, |it| *it.0);
        let (mut stays, mut goes) = (last, first);
        while goes - stays > 1 {
            let middle = stays + (goes - stays) / 2;
            match leaves(&mut tried, middle) {
                true => goes = middle,
                false => stays = middle,
            }
        }
    }
    // One bit at a time tells a test of bits from a threshold.
    let is_plain = |until: &Until| matches!(until, Until::Is(_) | Until::IsNot(_));
    let simple = rule(&tried, value).filter(|until| {
        is_plain(until) || bounds.iter().any(|&it| {
        matches!(*until, Until::AtLeast(n) | Until::AtMost(n) if n.abs_diff(it) <= 1 && it > 1)
    })
    });
    let bits = if simple.is_some() { 0..0 } else { 0..width };
    let flips: BTreeSet<u64> = bits
        .filter(|bit| leaves(&mut tried, value ^ 1 << bit))
        .collect();
    let mask = flips.iter().map(|bit| 1 << bit).sum::<u64>();
    let by_bits = Until::BitsChange {
        mask,
        from: value & mask,
    };
    let fits = |until: &Until| {
        tried
            .iter()
            .all(|(&other, &out)| until.admits(other) == out)
    };
    // The highest bit is a sign to some code, and says nothing about a threshold.
    let mut unsigned = tried.clone();
    unsigned.retain(|other, _| (other ^ value) >> (width - 1) == 0);
    let until = simple
        .or(rule(&tried, value))
        .or(Some(by_bits).filter(fits));
    let example = *tried.iter().find(|it| *it.1)?.0;
    Some((example, until.or(rule(&unsigned, value))))
}

/// The simplest rule that agrees with every trial.
fn rule(tried: &BTreeMap<u64, bool>, value: u64) -> Option<Until> {
    let mut out = tried.iter().filter(|it| *it.1).map(|it| *it.0);
    let (least, most) = (out.clone().next()?, out.next_back()?);
    let rules = [
        Until::Is(least),
        Until::IsNot(value),
        Until::AtLeast(least),
        Until::AtMost(most),
    ];
    let fits = |until: &Until| {
        tried
            .iter()
            .all(|(&other, &out)| until.admits(other) == out)
    };
    rules.into_iter().find(fits)
}

/// The lanes that have left the loop with a lock, or with a polled word to write, and that stand
/// still until the others leave it too.
pub(super) fn parked(stage: &Stage, cycle: &Cycle, (poll, read, example): &Found) -> u64 {
    const REACH: usize = 1000;
    let polled = cycle.steady_reads();
    let counts = |event: &Event| match *event {
        Event::Wrote(word) => poll.is_lock || polled.iter().any(|read| read.word == word),
        _ => poll.is_lock && as_read(event).is_some(),
    };
    let rejoined = || {
        let forced = Some((read.site, (*example)?));
        let mut machine = cycle.exit(stage, |machine| {
            (machine.forced, machine.forced_word) = (forced, Some(read.word))
        })?;
        // One lane alone in a loop is most often its workgroup's leader, and the others are idle.
        (poll.is_lock || read.lanes.count_ones() > 1).then_some(())?;
        for _ in 0..REACH {
            machine.events.clear();
            machine.step(stage).ok()?;
            if machine.events.contains(&Event::Barrier) {
                break;
            }
            if machine.events.iter().any(counts) {
                return machine.exec().ok();
            }
        }
        None
    };
    rejoined().map_or(0, |lanes| lanes & !read.lanes)
}
