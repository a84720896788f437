//! Loads, stores and atomic operations of a copied wave. Its stores go no further than the copy.
#![allow(clippy::cast_possible_truncation)]

use std::rc::Rc;

use super::machine::{Event, Halt, Machine, Row, Site, each_lane};
use super::parse::{Instruction, Operand, Path};
use super::{Stage, alu};
use crate::model::wait::Word;

/// A read of memory that other waves can write.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Access {
    pub(super) site: Site,
    pub(super) word: Word,
    pub(super) bytes: u64,
    /// Of the first 8 bytes.
    pub(super) value: Option<u64>,
    pub(super) kind: Kind,
    pub(super) lanes: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    /// It may be served from a cache that other waves' stores do not reach.
    Plain,
    Coherent,
    /// An exchange, or a compare-and-swap that would store something new.
    Swap,
    /// An integer addition or subtraction of something other than 0.
    Count,
}

#[derive(Clone, Copy)]
enum Target {
    Shared(Word),
    Stack(u64),
}

/// What the mnemonic says of a memory instruction.
struct Form<'a> {
    instruction: &'a Instruction,
    path: Path,
    loads: bool,
    stores: bool,
    /// Whether the first operand is a destination.
    returns: bool,
}

impl Form<'_> {
    fn is(&self, words: &[&str]) -> bool {
        (self.instruction.name.split('_')).any(|word| words.contains(&word))
    }

    /// The width of an access of less than a word.
    fn narrow(&self) -> Option<u64> {
        match () {
            () if self.is(&["byte", "ubyte", "sbyte", "b8", "u8", "i8"]) => Some(1),
            () if self.is(&["short", "ushort", "sshort", "b16", "u16", "i16"]) => Some(2),
            () => None,
        }
    }

    /// The operand with the address, and the one with the data.
    fn operands(&self) -> (Operand, Operand) {
        let (at, first) = (|index| self.instruction.operand(index), self.returns.into());
        match self.path {
            Path::Buffer | Path::Scalar => (at(1), at(0)),
            _ => (at(first), at(first + 1)),
        }
    }
}

impl Machine {
    pub(super) fn access(
        &mut self,
        instruction: &Instruction,
        path: Path,
        stage: &Stage,
    ) -> Result<(), Halt> {
        let mut form = Form {
            instruction,
            path,
            loads: false,
            stores: false,
            returns: false,
        };
        let is_pair = form.is(&["read2", "write2", "2addr"]);
        form.loads = form.is(&["load", "read", "read2", "read2st64"]);
        form.stores = form.is(&["store", "write", "write2", "write2st64"]);
        let returning = ["glc", "sc0", "th:TH_ATOMIC_RETURN"];
        form.returns = form.loads
            || form.is(&["rtn"])
            || (!form.stores && returning.iter().any(|flag| instruction.has(flag)));
        // Where in its register a half goes, or comes from.
        let half = form.is(&["d16"]).then(|| 16 * u32::from(form.is(&["hi"])));
        if form.is(&[
            "lds",
            "format",
            "addtid",
            "read2st64",
            "write2st64",
            "stride64",
        ]) {
            return match form.loads {
                true => self.forget(instruction),
                false => Err(Halt::Lost),
            };
        }
        let (to, data) = (instruction.operand(0), form.operands().1);
        let (acting, narrow) = (self.acting(instruction)?, form.narrow());
        let words = if form.loads { to.words() } else { data.words() };
        let words = if is_pair && form.loads {
            (words / 2).max(1)
        } else {
            words
        };
        let bytes = narrow.unwrap_or(4 * words as u64);
        let offsets = match is_pair {
            true => ["offset0:", "offset1:"]
                .map(|key| instruction.number(key) * bytes)
                .to_vec(),
            false => vec![instruction.number("offset:")],
        };
        let extends = form.is(&["sbyte", "sshort", "i8", "i16"]);
        let bypasses = |flag: &String| {
            ["glc", "sc0", "sc1", "scope:"]
                .iter()
                .any(|it| flag.starts_with(it))
        };
        let is_coherent = instruction.flags.iter().any(bypasses);
        for lane in each_lane(acting) {
            let base = self.address(&form, lane);
            for (part, &offset) in offsets.iter().enumerate() {
                let target = base.and_then(|base| target(path, base.wrapping_add(offset), stage));
                let Some(target) = target else {
                    // What a store to an unknown place has changed cannot be told.
                    if !form.loads && !self.is_replay {
                        return Err(Halt::Lost);
                    }
                    let words = if form.returns { to.words() } else { 0 };
                    (0..words).for_each(|index| self.set_word(to, index, lane, None));
                    continue;
                };
                if form.stores {
                    let data = if part == 0 {
                        data
                    } else {
                        instruction.operand(2)
                    };
                    for index in 0..words {
                        let word = self
                            .word(data, index, lane)
                            .map(|it| it >> half.unwrap_or(0));
                        self.write(
                            target.plus(4 * index as u64),
                            lane,
                            bytes.min(4),
                            word,
                            stage,
                        );
                    }
                    self.note_write(target);
                } else if form.loads {
                    let value = self.read_wide(target, lane, bytes.min(8), stage);
                    let is_local = matches!(target, Target::Shared(Word::Local(_)));
                    let kind = if is_coherent || is_local {
                        Kind::Coherent
                    } else {
                        Kind::Plain
                    };
                    let value = self.note_read(target, bytes, value, kind, acting);
                    let value = value.map(|it| {
                        if extends {
                            alu::extend(it, 8 * bytes) as u64
                        } else {
                            it
                        }
                    });
                    for index in 0..words {
                        let word = match value {
                            Some(value) if index < 2 => Some((value >> (32 * index)) as u32),
                            _ => {
                                self.read(target.plus(4 * index as u64), lane, bytes.min(4), stage)
                            }
                        };
                        match half {
                            Some(low) => self.set_half(to, low, lane, word.map(u64::from)),
                            None => self.set_word(to, part * words + index, lane, word),
                        }
                    }
                } else {
                    self.atomic(&form, target, lane, acting, stage);
                }
            }
        }
        Ok(())
    }

    fn atomic(&mut self, form: &Form, target: Target, lane: usize, acting: u64, stage: &Stage) {
        let (instruction, data) = (form.instruction, form.operands().1);
        let extra = instruction.operand(2 + usize::from(form.returns));
        let (new, expected) = match data {
            Operand::Vector(first, count @ (2 | 4)) if form.is(&["cmpswap"]) => {
                let half = count / 2;
                (
                    Operand::Vector(first, half),
                    Operand::Vector(first + half, half),
                )
            }
            _ if form.is(&["cmpst"]) => (extra, data),
            _ if form.is(&["cmpstore"]) => (data, extra),
            _ => (data, Operand::Nothing),
        };
        let bytes = 4 * new.words().min(2) as u64;
        let swaps = form.is(&["swap", "wrxchg", "storexchg"]);
        let compares = expected != Operand::Nothing;
        let (new, expected) = (self.get(new, lane), self.get(expected, lane));
        let is_real = form.is(&["f32", "f64", "pk"]);
        let kind = match () {
            () if swaps || (compares && new != expected) => Kind::Swap,
            () if form.is(&["inc", "dec"]) => Kind::Count,
            () if form.is(&["add", "sub"]) && !is_real && new != Some(0) => Kind::Count,
            () => Kind::Coherent,
        };
        let old = self.read_wide(target, lane, bytes, stage);
        let old = self.note_read(target, bytes, old, kind, acting);
        let stored = || Some(alu::atomic(&instruction.name)?(old?, new?, expected?));
        let stored = stored().map(|stored| alu::field(stored, 8 * bytes));
        if stored != old {
            for index in 0..bytes / 4 {
                let word = stored.map(|stored| (stored >> (32 * index)) as u32);
                self.write(target.plus(4 * index), lane, 4, word, stage);
            }
        }
        if stored != old || swaps {
            self.note_write(target);
        }
        if form.returns {
            self.set(instruction.operand(0), lane, old);
        }
    }

    /// A lane's address, without the instruction's offset.
    fn address(&self, form: &Form, lane: usize) -> Option<u64> {
        let instruction = form.instruction;
        let last = *instruction.operands.last()?;
        let own = self.get(form.operands().0, lane)?;
        let narrow = |address: u64| alu::extend(address, 32) as u64;
        Some(match form.path {
            Path::Flat | Path::Local => own,
            Path::Global | Path::Scalar => own.wrapping_add(self.get(last, 0)?),
            Path::Scratch => narrow(own.wrapping_add(self.get(last, 0)?)),
            // The calling convention keeps the stack's descriptor there. Its offset counts all lanes.
            Path::Buffer if instruction.operand(2) == Operand::Scalar(0, 4) => {
                narrow(own + self.get(last, 0)? / self.lanes as u64)
            }
            Path::Buffer => return None,
        })
    }

    /// Returns what the wave is to get.
    fn note_read(
        &mut self,
        target: Target,
        bytes: u64,
        value: Option<u64>,
        kind: Kind,
        lanes: u64,
    ) -> Option<u64> {
        let Target::Shared(word) = target else {
            return value;
        };
        let site = self.site();
        let event = Event::Read(Access {
            site,
            word,
            bytes,
            value,
            kind,
            lanes,
        });
        if self.events.last() != Some(&event) {
            self.events.push(event);
        }
        let forced = self
            .forced
            .filter(|forced| forced.0 == site || self.forced_word == Some(word));
        forced
            .map(|forced| alu::field(forced.1, 8 * bytes))
            .or(value)
    }

    fn note_write(&mut self, target: Target) {
        if let Target::Shared(word) = target {
            self.events.push(Event::Wrote(word));
        }
    }

    fn row(&self, address: u64, stage: &Stage) -> Row {
        match self.stack.get(&address) {
            Some(row) => Rc::clone(row),
            None if self.is_replay => Rc::new([None; 64]),
            None => stage.row(address),
        }
    }

    fn read_wide(&self, target: Target, lane: usize, bytes: u64, stage: &Stage) -> Option<u64> {
        let low = u64::from(self.read(target, lane, bytes.min(4), stage)?);
        match bytes {
            8 => Some(low | u64::from(self.read(target.plus(4), lane, 4, stage)?) << 32),
            _ => Some(low),
        }
    }

    /// Up to four bytes. Those that straddle two words are not known.
    fn read(&self, target: Target, lane: usize, bytes: u64, stage: &Stage) -> Option<u32> {
        let (aligned, skipped) = target.split();
        let word = match aligned {
            Target::Stack(address) => self.row(address, stage)[lane],
            Target::Shared(word) => match self.stored.get(&word) {
                Some(&stored) => stored,
                None => stage.word(word),
            },
        }?;
        (skipped + bytes <= 4).then(|| alu::field((word >> (8 * skipped)).into(), 8 * bytes) as u32)
    }

    fn write(&mut self, target: Target, lane: usize, bytes: u64, new: Option<u32>, stage: &Stage) {
        let (aligned, skipped) = target.split();
        let word = match (bytes, skipped) {
            (4, 0) => new,
            _ if skipped + bytes > 4 => {
                self.write(aligned.plus(4), lane, 4, None, stage);
                None
            }
            _ => {
                let mask = (alu::field(u64::MAX, 8 * bytes) as u32) << (8 * skipped);
                // The other bytes of a stack slot that a replay has not set are never read.
                let old = self.read(aligned, lane, 4, stage);
                let old = old.or(self.is_replay.then_some(0));
                (old.zip(new)).map(|(old, new)| old & !mask | new << (8 * skipped) & mask)
            }
        };
        match aligned {
            Target::Shared(at) => drop(self.stored.insert(at, word)),
            Target::Stack(address) => match self.stack.get_mut(&address) {
                Some(row) => Rc::make_mut(row)[lane] = word,
                None => {
                    let mut row = self.row(address, stage);
                    Rc::make_mut(&mut row)[lane] = word;
                    self.stack.insert(address, row);
                }
            },
        }
    }
}

fn target(path: Path, address: u64, stage: &Stage) -> Option<Target> {
    let low = alu::field(address, 32);
    Some(match path {
        Path::Scratch | Path::Buffer => Target::Stack(low),
        Path::Local => Target::Shared(Word::Local(low)),
        Path::Flat if address - low == stage.apertures?[0] => Target::Shared(Word::Local(low)),
        Path::Flat if address - low == stage.apertures?[1] => Target::Stack(low),
        Path::Flat | Path::Global | Path::Scalar => Target::Shared(Word::Global(address)),
    })
}

impl Target {
    fn plus(self, bytes: u64) -> Self {
        match self {
            Self::Stack(address) => Self::Stack(address.wrapping_add(bytes)),
            Self::Shared(word) => Self::Shared(word.plus(bytes)),
        }
    }

    /// The aligned word, and how far into it this is.
    fn split(self) -> (Self, u64) {
        let (Self::Stack(address) | Self::Shared(Word::Global(address) | Word::Local(address))) =
            self;
        (self.plus((address % 4).wrapping_neg()), address % 4)
    }
}
