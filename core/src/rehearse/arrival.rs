//! What a waiting wave added to before it began to wait.
//!
//! Its registers no longer say, so the copy starts again at the kernel's entry, with the registers
//! that the launch gave it. Memory is as it is now, and long loops are cut short, so this finds the
//! addresses on the wave's way and none of the values.

use std::rc::Rc;

use super::Stage;
use super::machine::{Event, Halt, Machine};
use super::memory::{Access, Kind};
use super::parse::{EXEC, Operand, TTMP};
use super::round::{Cycle, as_read};
use crate::arch::Generation;
use crate::model::wait::{Counter, Word};

/// How many instructions are retraced, and after how many with no news a loop is cut short.
const LONGEST_WAY: usize = 40_000;
const PATIENCE: usize = 1_500;
/// How far from its addition the last arrival may open a barrier.
const OPENING: usize = 1_500;
const MOST_COUNTERS: usize = 8;

/// What a wave is given as it starts. Addresses are those of the process.
pub struct Launch {
    /// The ELF address of the first instruction.
    pub start: u64,
    pub descriptor: u64,
    pub packet: u64,
    pub arguments: u64,
    pub workgroup: [u32; 3],
    /// Of each lane that has one.
    pub work_items: Vec<Option<[u16; 3]>>,
}

/// The initial state that LLVM's AMDGPU guide gives under "Initial Kernel Execution State".
fn launched(stage: &Stage, launch: &Launch) -> Option<Machine> {
    let word = |address: u64| stage.word(Word::Global(address));
    let field = |offset| word(launch.descriptor.wrapping_add(offset));
    let (resources, properties) = (field(52)?, field(56)?);
    let mut machine = Machine::new(launch.start, stage.lanes);
    machine.is_replay = true;
    let pointers = [
        None,
        Some(launch.packet),
        None,
        Some(launch.arguments),
        None,
        None,
        None,
    ];
    let mut next = 0;
    for (bit, (count, pointer)) in [4, 2, 2, 2, 2, 2, 1].into_iter().zip(pointers).enumerate() {
        if properties >> bit & 1 == 1 {
            machine.set(Operand::Scalar(next, count), 0, pointer);
            next += count;
        }
    }
    let users = (resources >> 1 & 31) as usize;
    let preloaded = (properties >> 23..).take((properties >> 16 & 127) as usize);
    for (register, index) in (next..users).zip(preloaded) {
        machine.scalars[register] = word(launch.arguments.wrapping_add(4 * u64::from(index)));
    }
    let axes = (0..3).filter(|axis| resources >> (7 + axis) & 1 == 1);
    for (register, axis) in (users..).zip(axes) {
        machine.scalars[register] = Some(launch.workgroup[axis]);
    }
    // From gfx12 on, code looks there instead.
    let [x, y, z] = launch.workgroup;
    (machine.scalars[TTMP + 9], machine.scalars[TTMP + 7]) = (Some(x), Some(y | z << 16));
    let generation = stage.code.architecture()?.generation;
    let packs_ids = !matches!(generation, Generation::Gfx9 | Generation::Gfx10)
        || stage.code.arch().starts_with("gfx90a");
    let item = |lane: usize| Some(launch.work_items.get(lane).copied()??.map(u32::from));
    for axis in 0..if packs_ids { 1 } else { 3 } {
        machine.vectors[axis] = Rc::new(std::array::from_fn(|lane| match item(lane)? {
            [x, y, z] if packs_ids => Some(x | y << 10 | z << 20),
            coordinates => Some(coordinates[axis]),
        }));
    }
    let exec = (0..stage.lanes).map(|lane| u64::from(item(lane).is_some()) << lane);
    machine.set(machine.mask(EXEC), 0, Some(exec.sum()));
    Some(machine)
}

pub(super) fn counters(stage: &Stage, launch: &Launch, polled: &[Word]) -> Option<Vec<Counter>> {
    let mut machine = launched(stage, launch)?;
    let (mut counters, mut polls) = (Vec::<Counter>::new(), Vec::new());
    let mut quiet = 0;
    for _ in 0..LONGEST_WAY {
        let is_atomic = stage.decoded(machine.pc)?.0.name.contains("atomic");
        let before = is_atomic.then(|| machine.fork());
        match machine.step(stage) {
            Ok(()) => {}
            // What it added to has let it through, as the last arrival.
            Err(Halt::Ended) => return Some(counters),
            Err(Halt::Lost) => break,
        }
        let events = std::mem::take(&mut machine.events);
        if let Some(read) = events.iter().find_map(as_read) {
            let is_new = counters.iter().all(|known| known.word != read.word);
            if let Some(before) = before.filter(|_| read.kind == Kind::Count && is_new) {
                if counters.len() == MOST_COUNTERS {
                    counters.remove(0);
                }
                counters.push(counter(stage, &before, &read, polled)?);
                quiet = 0;
            } else if polled.contains(&read.word) && polls.contains(&read.site) {
                return Some(counters);
            } else if polled.contains(&read.word) {
                polls.push(read.site);
            }
            if counters
                .last()
                .is_some_and(|it| polled.contains(&it.word) || it.opens_at.is_some())
            {
                return Some(counters);
            }
        }
        quiet += 1;
        if quiet == PATIENCE {
            quiet = 0;
            let cycle = Cycle::find(stage, &mut machine.fork(), PATIENCE, true);
            let pin = cycle.ok().flatten().and_then(|cycle| cycle.way_out(stage));
            machine.pinned.extend(pin);
        }
    }
    None
}

/// `before` is the wave as it is about to add.
fn counter(stage: &Stage, before: &Machine, add: &Access, polled: &[Word]) -> Option<Counter> {
    // With the old value `old`: what it compares, and whether it goes on to write the polled word.
    let trial = |old: u64| {
        let mut machine = before.fork();
        machine.forced = Some((add.site, old));
        let mut seen = 0;
        for _ in 0..OPENING {
            let polls =
                |event: &Event| as_read(event).is_some_and(|read| polled.contains(&read.word));
            let reads = machine.events.iter().filter(|event| polls(event)).count();
            if reads > 2 || machine.step(stage).is_err() {
                break;
            }
            if polled
                .iter()
                .any(|&word| machine.events[seen..].contains(&Event::Wrote(word)))
            {
                return (machine.events, true);
            }
            seen = machine.events.len();
        }
        (machine.events, false)
    };
    let name = stage.decoded(before.pc)?.0.name.clone();
    let is = |part: &str| name.split('_').any(|word| word == part);
    let words = if ["x2", "u64", "b64"].into_iter().any(is) {
        2
    } else {
        1
    };
    let held = |machine: Option<&Machine>| {
        (0..words).rev().try_fold(0, |high: u64, index| {
            let word = add.word.plus(4 * index);
            let stored = machine.and_then(|it| it.stored.get(&word).copied());
            Some(high << 32 | u64::from(stored.unwrap_or(stage.word(word))?))
        })
    };
    let value = held(None)?;
    let mut after = before.fork();
    after.step(stage).ok()?;
    let step = match held(Some(&after)).zip(held(Some(before))) {
        // These wrap round at their limit, which is where the counter stands if one arrival is missing.
        _ if is("inc") => 1,
        _ if is("dec") => -1,
        Some((new, old)) => super::alu::extend(new.wrapping_sub(old), 32 * words),
        None => 1,
    };
    let opens_at = || {
        let operands = trial(value).0.into_iter().filter_map(|event| match event {
            Event::Compared { operands, .. } => Some(operands),
            _ => None,
        });
        let mut candidates = std::collections::BTreeSet::new();
        for [a, b] in operands.take(8) {
            // What the old value would have to be for the two to meet.
            let gap = a.abs_diff(b);
            candidates.extend([value.saturating_add(gap), value.saturating_sub(gap)]);
            candidates.extend([value.saturating_add(gap).saturating_add(1)]);
        }
        let opens = |old: u64| trial(old).1;
        let is_edge =
            |&old: &u64| opens(old) && !(opens(old.wrapping_sub(1)) && opens(old.wrapping_add(1)));
        candidates.into_iter().find(is_edge)
    };
    Some(Counter {
        word: add.word,
        name: None,
        value,
        step,
        site: add.site,
        opens_at: (!polled.contains(&add.word)).then(opens_at).flatten(),
    })
}
