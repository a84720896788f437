//! Finding the loop that a wave settles in, and what kind of loop it is.

use std::collections::{BTreeMap, BTreeSet};

use super::machine::{Event, Halt, Machine, Site};
use super::memory::{Access, Kind};
use super::{Stage, alu, release};
use crate::model::wait::{Course, Poll, Rehearsal};

/// A wave is followed for this many instructions at first, and for twice as many while that is too few.
const SHORTEST_RUN: usize = 64;
const LONGEST_RUN: usize = 16 << 10;
/// How many loops that only space the attempts of an outer one are cut short.
const MOST_SKIPPED: usize = 3;

/// A place in a run: the depth of calls, and the pc.
type Mark = (i32, u64);

/// A loop that a wave goes round, with three of its rounds.
pub(super) struct Cycle {
    depth: i32,
    /// The addresses of its instructions, whether they ran or not.
    members: BTreeSet<u64>,
    /// The wave at the end of each round, with that round's events.
    rounds: [Machine; 3],
    /// In instructions.
    period: usize,
}

/// A comparison that ends a loop after so many more rounds.
struct Count {
    pin: (Site, bool),
    rounds: f64,
}

/// Runs up to `steps` instructions.
fn run(stage: &Stage, machine: &mut Machine, steps: usize) -> (Vec<Mark>, Result<(), Halt>) {
    let mut marks = Vec::with_capacity(steps);
    let end = (0..steps).try_for_each(|_| {
        marks.push((machine.depth, machine.pc));
        machine.step(stage)
    });
    (marks, end)
}

impl Cycle {
    /// Follows the wave for `steps`, and then round the outermost loop that it repeated in them.
    pub(super) fn find(
        stage: &Stage,
        machine: &mut Machine,
        steps: usize,
        is_last_try: bool,
    ) -> Result<Option<Self>, Halt> {
        let (marks, end) = run(stage, machine, steps);
        end?;
        let depth = marks.iter().map(|mark| mark.0).min().unwrap_or(0);
        let mut visits: BTreeMap<u64, usize> = BTreeMap::new();
        for mark in marks.iter().filter(|mark| mark.0 == depth) {
            *visits.entry(mark.1).or_default() += 1;
        }
        if is_last_try {
            visits.retain(|_, count| *count >= 2);
        }
        let Some((&anchor, 2..)) = visits.iter().min_by_key(|visit| *visit.1) else {
            return Ok(None);
        };
        let mut period = 0;
        let mut round = || {
            machine.events.clear();
            for taken in 1..=steps {
                machine.step(stage)?;
                if (machine.depth, machine.pc) == (depth, anchor) {
                    period = taken;
                    return Ok(Some(machine.clone()));
                }
            }
            Ok(None)
        };
        let (Some(_), Some(a), Some(b), Some(c)) = (round()?, round()?, round()?, round()?) else {
            return Ok(None);
        };
        let visited: BTreeSet<u64> = visits.into_keys().collect();
        Ok(Some(Self {
            depth,
            members: stage.code.loop_through(&visited).unwrap_or(visited),
            rounds: [a, b, c],
            period,
        }))
    }

    /// The wave as it is just outside the loop, if it soon gets there once `suppose` has changed it.
    pub(super) fn exit(
        &self,
        stage: &Stage,
        suppose: impl FnOnce(&mut Machine),
    ) -> Option<Machine> {
        let mut machine = self.rounds[2].fork();
        suppose(&mut machine);
        // The way out may be longer than a round, and at -O0 it is taken a round late.
        for _ in 0..3 * self.period + 64 {
            match machine.step(stage) {
                Err(Halt::Lost) => return None,
                Ok(()) if machine.depth > self.depth => {}
                Ok(()) if machine.depth == self.depth && self.members.contains(&machine.pc) => {}
                Ok(()) | Err(Halt::Ended) => return Some(machine),
            }
        }
        None
    }

    pub(super) fn events(&self) -> &[Event] {
        &self.rounds[2].events
    }

    fn has(&self, event: Event) -> bool {
        self.events().contains(&event)
    }

    /// The reads of the instructions that got the same values from the same places in each round.
    pub(super) fn steady_reads(&self) -> Vec<Access> {
        let [before, now] = [1, 2].map(|round| {
            let mut sites = indexmap::IndexMap::<Site, Vec<Access>>::new();
            for read in self.rounds[round].events.iter().filter_map(as_read) {
                sites.entry(read.site).or_default().push(read);
            }
            sites
        });
        let steady = now
            .into_iter()
            .filter(|(site, reads)| before.get(site) == Some(reads));
        let reads = steady.flat_map(|site| site.1);
        reads
            .filter(|read| read.value.is_some() && read.bytes <= 8)
            .collect()
    }

    /// Whether the loop ends on a number that has stopped changing, as a sum does that is too large
    /// for its step.
    fn is_stagnant(&self, stage: &Stage) -> bool {
        let mut all = self.comparisons().into_iter();
        all.any(|(site, test, [a, b, c])| {
            let pin = (site, !test.holds(c));
            test.is_real()
                && a == b
                && b == c
                && self.exit(stage, |it| it.pinned.push(pin)).is_some()
        })
    }

    fn compares_nan(&self, stage: &Stage) -> bool {
        let mut all = self.comparisons().into_iter();
        all.any(|(site, test, [.., last])| {
            let pin = (site, !test.holds(last));
            test.is_real()
                && last.iter().any(|&bits| test.real(bits).is_nan())
                && self.exit(stage, |it| it.pinned.push(pin)).is_some()
        })
    }

    /// The operands of comparisons that are the same in each round.
    pub(super) fn bounds(&self) -> Vec<u64> {
        let mut bounds = BTreeSet::new();
        for (_, _, [_, before, now]) in self.comparisons() {
            bounds.extend((0..2).filter(|&it| before[it] == now[it]).map(|it| now[it]));
        }
        bounds.into_iter().collect()
    }

    /// Each comparison that every round makes, with its last operands in each.
    fn comparisons(&self) -> Vec<(Site, alu::Test, [[u64; 2]; 3])> {
        let [first, second, third] = self.rounds.each_ref().map(|round| {
            let compared = round.events.iter().filter_map(|event| match *event {
                Event::Compared {
                    site,
                    test,
                    operands,
                    ..
                } => Some((site, (test, operands))),
                _ => None,
            });
            compared.collect::<BTreeMap<_, _>>()
        });
        let all = |(site, (test, last))| {
            Some((
                site,
                test,
                [first.get(&site)?.1, second.get(&site)?.1, last],
            ))
        };
        third.into_iter().filter_map(all).collect()
    }

    /// The comparison of something that moves evenly towards the loop's end.
    fn count(&self, stage: &Stage) -> Option<Count> {
        let counts = self
            .comparisons()
            .into_iter()
            .filter_map(|(site, test, operands)| {
                let rounds = if test.is_real() {
                    let [a, b, c] = operands.map(|[a, b]| test.real(a) - test.real(b));
                    let is_even = ((c - b) / (b - a) - 1.0).abs() < 0.5 && c.abs() < b.abs();
                    (is_even && !test.is_equality()).then(|| (c / (c - b)).abs())?
                } else {
                    let signed = |bits: u64| alu::extend(bits, test.width);
                    let [a, b, c] = operands.map(|[a, b]| a.wrapping_sub(b));
                    let step = signed(c.wrapping_sub(b));
                    let steps_over =
                        test.is_equality() && c.trailing_zeros() < step.trailing_zeros();
                    let is_even = step != 0 && step == signed(b.wrapping_sub(a)) && !steps_over;
                    is_even.then(|| (signed(c) as f64 / step as f64).abs())?
                };
                let pin = (site, !test.holds(operands[2]));
                self.exit(stage, |machine| machine.pinned.push(pin))?;
                Some(Count { pin, rounds })
            });
        counts.min_by(|a, b| a.rounds.total_cmp(&b.rounds))
    }

    /// A comparison that ends the loop if it comes out otherwise.
    pub(super) fn way_out(&self, stage: &Stage) -> Option<(Site, bool)> {
        let all = self.comparisons().into_iter().rev();
        let mut pins = all.map(|(site, test, operands)| (site, !test.holds(operands[2])));
        pins.find(|&pin| {
            self.exit(stage, |machine| machine.pinned.push(pin))
                .is_some()
        })
    }

    fn changes_memory(&self) -> bool {
        let [_, before, now] = &self.rounds;
        let is_unknown = |event: &Event| match event {
            Event::Wrote(word) => now.stored.get(word) == Some(&None),
            _ => false,
        };
        before.stored != now.stored || now.events.iter().any(is_unknown)
    }

    /// Whether a register or a variable changes by more than counting.
    fn computes(&self) -> bool {
        let uneven = |values: [Option<u32>; 3]| match values {
            [Some(a), Some(b), Some(c)] => b.wrapping_sub(a) != c.wrapping_sub(b),
            _ => false,
        };
        let [a, b, c] = &self.rounds;
        let vectors = (0..c.vectors.len()).map(|it| [a, b, c].map(|round| &round.vectors[it]));
        let stack = c.stack.iter();
        let stack = stack.filter_map(|(at, row)| Some([a.stack.get(at)?, b.stack.get(at)?, row]));
        let mut rows = vectors
            .chain(stack)
            .filter(|rows| !std::rc::Rc::ptr_eq(rows[1], rows[2]));
        (0..c.scalars.len()).any(|it| uneven([a, b, c].map(|round| round.scalars[it])))
            || rows.any(|rows| (0..c.lanes).any(|lane| uneven(rows.map(|row| row[lane]))))
    }

    /// The address in the loop's own function at which the stopped wave is, or has made a call.
    fn holds(&self, calls: &[u64]) -> Option<usize> {
        let frame = usize::try_from(-self.depth).ok()?;
        let address = *calls.get(frame)?;
        // A caller's address may lie within its call.
        let near = self.members.range(address.saturating_sub(3)..=address);
        near.last().map(|_| frame)
    }

    /// The loop's own instruction that is `site`, or that calls the function with it.
    fn reaching(&self, stage: &Stage, site: Site) -> Option<u64> {
        let (mut machine, mut own) = (self.rounds[2].fork(), None);
        for _ in 0..=self.period {
            own = (machine.depth == self.depth).then_some(machine.pc).or(own);
            if machine.site() == site {
                return own;
            }
            machine.step(stage).ok()?;
        }
        None
    }

    fn describe(&self, stage: &Stage, calls: &[u64], is_counted: bool) -> Rehearsal {
        let polls = release::polls(stage, self);
        let pauses = self.has(Event::Sleep) || self.has(Event::Clock);
        let changes_memory = self.changes_memory();
        let is_busy = changes_memory || (!polls.is_empty() && self.computes());
        let compared = self.events().iter().filter_map(|event| match event {
            Event::Compared { lanes, .. } => Some(*lanes),
            _ => None,
        });
        let lanes = polls.first().map(|poll| poll.1.lanes).filter(|&it| it != 1);
        let callers = &calls[self.holds(calls).map_or(0, |frame| frame + 1)..];
        let reads_memory = self.events().iter().any(|it| as_read(it).is_some());
        let decisive = polls.first().map(|poll| poll.1.site);
        let decisive = decisive.or_else(|| Some(self.way_out(stage)?.0));
        let line = decisive.and_then(|site| {
            stage
                .code
                .line_in_loop(self.reaching(stage, site)?, &self.members)
        });
        Rehearsal {
            course: match () {
                () if is_counted => Course::Counted,
                () if is_busy && !pauses && (reads_memory || !self.is_stagnant(stage)) => {
                    Course::Works
                }
                () => Course::Stays,
            },
            at: Some(line.unwrap_or_else(|| stage.code.name_of_loop(&self.members, callers))),
            lanes: lanes
                .or(compared.min_by_key(|it| it.count_ones()))
                .unwrap_or(0),
            parked: polls
                .first()
                .map_or(0, |poll| release::parked(stage, self, poll)),
            feeds_itself: polls.first().is_some_and(|(_, read, _)| {
                let is_load = |name: &str| name.contains("load") || name.contains("read");
                self.has(Event::Wrote(read.word))
                    && (stage.decoded(read.site.0)).is_some_and(|it| is_load(&it.0.name))
            }),
            polls: polls.into_iter().map(|poll| poll.0).collect(),
            reads_memory,
            reads_clock: self.has(Event::Clock),
            changes_memory,
            meets: self.has(Event::Barrier),
            sleeps: self.has(Event::Sleep),
            compares_nan: self.compares_nan(stage),
            ..Rehearsal::default()
        }
    }
}

pub(super) fn as_read(event: &Event) -> Option<Access> {
    match *event {
        Event::Read(access) => Some(access),
        _ => None,
    }
}

pub(super) fn rehearse(stage: &Stage, start: Machine, calls: &[u64]) -> Rehearsal {
    let mut machine = start.fork();
    let (mut steps, mut counted) = (SHORTEST_RUN, None);
    let mut end = Course::Unread;
    while steps <= LONGEST_RUN {
        let cycle = match Cycle::find(stage, &mut machine, steps, steps == LONGEST_RUN) {
            Ok(Some(cycle)) => cycle,
            Ok(None) => {
                steps *= 2;
                continue;
            }
            Err(Halt::Ended) => {
                end = Course::Leaves;
                break;
            }
            Err(Halt::Lost) => break,
        };
        let (count, is_own) = (cycle.count(stage), cycle.holds(calls).is_some());
        let ends_soon =
            |count: &Count| count.rounds * (cycle.period as f64) < LONGEST_RUN as f64 / 8.0;
        let pauses =
            cycle.has(Event::Sleep) || cycle.steady_reads().iter().any(|it| it.kind != Kind::Plain);
        match count {
            None if is_own => return cycle.describe(stage, calls, false),
            Some(count) if pauses && machine.pinned.len() < MOST_SKIPPED => {
                // It may be the pause between the attempts of a loop that has no end.
                if is_own && !ends_soon(&count) {
                    counted = Some(cycle.describe(stage, calls, true));
                }
                machine.pinned.push(count.pin);
            }
            Some(count) if ends_soon(&count) && steps < LONGEST_RUN => steps *= 2,
            Some(_) if is_own => return cycle.describe(stage, calls, true),
            _ => {
                end = Course::Leaves;
                break;
            }
        }
    }
    timed(stage, start, calls)
        .or(counted)
        .unwrap_or_else(|| Rehearsal {
            course: end,
            reads_clock: end == Course::Unread && stage.may_read_clock(calls),
            ..Rehearsal::default()
        })
}

/// The loop that the wave left as the clock raced ahead, if that is what happened.
fn timed(stage: &Stage, mut machine: Machine, calls: &[u64]) -> Option<Rehearsal> {
    // The last instruction in a frame that the stopped wave has, for each clock or poll.
    let (mut frame, mut here, mut reads, mut found) = (0, machine.pc, Vec::new(), None);
    for _ in 0..LONGEST_RUN / 8 {
        if let Some(own) = usize::try_from(-machine.depth)
            .ok()
            .filter(|&own| own >= frame)
        {
            (frame, here) = (own, machine.pc);
        }
        if machine.step(stage).is_err() {
            break;
        }
        for event in std::mem::take(&mut machine.events) {
            match event {
                Event::Clock if found.is_none() => {
                    let both = BTreeSet::from([here, *calls.get(frame)?]);
                    found = stage
                        .code
                        .loop_through(&both)
                        .map(|members| (frame, members));
                }
                Event::Read(read) if read.kind != Kind::Plain => reads.push((here, read)),
                _ => {}
            }
        }
    }
    let (frame, members) = found?;
    let read = reads.into_iter().find(|read| members.contains(&read.0));
    let line = read.and_then(|read| stage.code.line_in_loop(read.0, &members));
    let poll = read.and_then(|(_, read)| Poll::of(&read));
    Some(Rehearsal {
        course: Course::Timed,
        at: Some(line.unwrap_or_else(|| stage.code.name_of_loop(&members, &calls[frame + 1..]))),
        reads_memory: true,
        reads_clock: true,
        polls: poll.into_iter().collect(),
        ..Rehearsal::default()
    })
}
