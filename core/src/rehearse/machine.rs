//! A copy of one wave, and the instructions that do not touch memory.
#![allow(clippy::cast_possible_truncation)]

use std::collections::BTreeMap;
use std::rc::Rc;

use super::Stage;
use super::alu::{self, Function, Test};
use super::memory::Access;
use super::parse::{self, AGPR, Action, EXEC, Instruction, Modifier, Operand, VCC};
use crate::model::wait::Word;

/// A vector register, or a word of every lane's stack. `None` is a value that is not known.
pub(super) type Row = Rc<[Option<u32>; 64]>;

/// An instruction, told apart by the calls that led to it.
pub(super) type Site = (u64, u64);

/// Each reading of a clock is hours after the last, so every deadline passes at once. The lower half
/// moves too, for code that keeps only that.
const TICK: u64 = (1 << 46) + 0x3000_0000;

/// What a wave did that says something about its loop.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Event {
    Read(Access),
    Wrote(Word),
    /// In the first active lane.
    Compared {
        site: Site,
        test: Test,
        operands: [u64; 2],
        lanes: u64,
    },
    Clock,
    Sleep,
    Barrier,
}

/// Why a wave cannot be followed further.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Halt {
    Ended,
    Lost,
}

#[derive(Clone)]
pub(super) struct Machine {
    /// An ELF address.
    pub(super) pc: u64,
    pub(super) lanes: usize,
    pub(super) scalars: [Option<u32>; 128],
    pub(super) vectors: Vec<Row>,
    pub(super) scc: Option<bool>,
    /// What it has stored, by aligned address.
    pub(super) stack: BTreeMap<u64, Row>,
    pub(super) stored: BTreeMap<Word, Option<u32>>,
    /// How many calls deep it is, from where it began, and where the calls since then return to.
    pub(super) depth: i32,
    returns: Vec<u64>,
    clock: u64,
    /// Suppositions: that a read gives this value, and that comparisons come out so.
    pub(super) forced: Option<(Site, u64)>,
    /// A word that gives the forced value to every instruction, as a sequence lock needs.
    pub(super) forced_word: Option<Word>,
    pub(super) pinned: Vec<(Site, bool)>,
    /// Whether it starts at the kernel's entry. The real stack is then not its own, and a comparison
    /// of unknown values is taken to fail.
    pub(super) is_replay: bool,
    pub(super) events: Vec<Event>,
}

pub(super) fn each_lane(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        lane
    })
}

impl Machine {
    pub(super) fn new(pc: u64, lanes: usize) -> Self {
        let unknown: Row = Rc::new([None; 64]);
        Self {
            pc,
            lanes,
            scalars: [None; 128],
            vectors: vec![unknown; 2 * AGPR],
            scc: None,
            stack: BTreeMap::new(),
            stored: BTreeMap::new(),
            depth: 0,
            returns: Vec::new(),
            clock: 1 << 61,
            forced: None,
            forced_word: None,
            pinned: Vec::new(),
            is_replay: false,
            events: Vec::new(),
        }
    }

    /// Takes a register by dbgapi's name for it.
    pub(super) fn load(&mut self, name: &str, words: &[u32]) {
        match parse::register(name) {
            Operand::Scalar(first, count) => {
                let slots = self.scalars[first..first + count].iter_mut();
                slots
                    .zip(words)
                    .for_each(|(slot, &word)| *slot = Some(word));
            }
            Operand::Vector(number, _) => {
                self.vectors[number] = Rc::new(std::array::from_fn(|it| words.get(it).copied()));
            }
            Operand::Scc => self.scc = words.first().map(|word| word & 1 == 1),
            // From gfx12 on, SCC is here and no longer in STATUS.
            _ if name == "state_priv" => self.scc = words.first().map(|it| it >> 9 & 1 == 1),
            _ if name == "status" => self.scc = self.scc.or(words.first().map(|it| it & 1 == 1)),
            _ => {}
        }
    }

    /// A copy with no events.
    pub(super) fn fork(&self) -> Self {
        Self {
            vectors: self.vectors.clone(),
            stack: self.stack.clone(),
            stored: self.stored.clone(),
            returns: self.returns.clone(),
            pinned: self.pinned.clone(),
            events: Vec::new(),
            ..*self
        }
    }

    pub(super) fn site(&self) -> Site {
        let mix = |sum: u64, to: &u64| sum.rotate_left(21) ^ to;
        (self.pc, self.returns.iter().fold(0, mix))
    }

    pub(super) fn mask(&self, first: usize) -> Operand {
        Operand::Scalar(first, self.lanes / 32)
    }

    pub(super) fn exec(&self) -> Result<u64, Halt> {
        self.get(self.mask(EXEC), 0).ok_or(Halt::Lost)
    }

    pub(super) fn word(&self, operand: Operand, index: usize, lane: usize) -> Option<u32> {
        match operand {
            Operand::Scalar(first, _) => *self.scalars.get(first + index)?,
            Operand::Vector(first, _) => self.vectors.get(first + index)?[lane],
            _ => None,
        }
    }

    pub(super) fn set_word(&mut self, to: Operand, index: usize, lane: usize, word: Option<u32>) {
        match to {
            Operand::Scalar(first, count) if index < count => self.scalars[first + index] = word,
            Operand::Vector(first, count) if index < count => {
                Rc::make_mut(&mut self.vectors[first + index])[lane] = word;
            }
            _ => {}
        }
    }

    pub(super) fn get(&self, operand: Operand, lane: usize) -> Option<u64> {
        match operand {
            Operand::Constant(bits) => Some(bits),
            Operand::Nothing => Some(0),
            Operand::Scc => self.scc.map(u64::from),
            Operand::Scalar(_, 1) | Operand::Vector(_, 1) => {
                Some(self.word(operand, 0, lane)?.into())
            }
            _ => {
                let high = u64::from(self.word(operand, 1, lane)?);
                Some(high << 32 | u64::from(self.word(operand, 0, lane)?))
            }
        }
    }

    pub(super) fn set(&mut self, to: Operand, lane: usize, bits: Option<u64>) {
        self.set_word(to, 0, lane, bits.map(|bits| bits as u32));
        if to.words() > 1 {
            self.set_word(to, 1, lane, bits.map(|bits| (bits >> 32) as u32));
        }
    }

    /// Writes 16 bits from bit `low`, and keeps the others.
    pub(super) fn set_half(&mut self, to: Operand, low: u32, lane: usize, bits: Option<u64>) {
        // The half that a replay has not set is never read.
        let old = self.get(to, lane).or(self.is_replay.then_some(0));
        let join = |(old, new): (u64, u64)| old & !(0xffff << low) | (new & 0xffff) << low;
        self.set(to, lane, old.zip(bits).map(join));
    }

    /// Writes the first operand, or the half of it that the instruction names.
    fn set_result(&mut self, instruction: &Instruction, lane: usize, bits: Option<u64>) {
        match instruction.modifiers.first().and_then(|it| it.part) {
            Some((low, _)) => self.set_half(instruction.operand(0), low, lane, bits),
            None => self.set(instruction.operand(0), lane, bits),
        }
    }

    fn source(&self, instruction: &Instruction, index: usize, lane: usize) -> Option<u64> {
        let Some(&Modifier { clear, flip, part }) = instruction.modifiers.get(index) else {
            return Some(0);
        };
        let bits = self.get(instruction.operands[index], lane)?;
        Some(match part {
            Some((low, width)) => alu::field(bits >> low, width.into()),
            None => bits & !clear ^ flip,
        })
    }

    /// The lanes in which an instruction acts. A scalar one acts once.
    pub(super) fn acting(&self, instruction: &Instruction) -> Result<u64, Halt> {
        match instruction.name.starts_with("s_") {
            true => Ok(1),
            false => self.exec(),
        }
    }

    pub(super) fn step(&mut self, stage: &Stage) -> Result<(), Halt> {
        let (instruction, length) = stage.instruction(self.pc).ok_or(Halt::Lost)?;
        let next = self.pc + length;
        let absolute = Some(next.wrapping_add(stage.bias));
        let target = |machine: &Self, index| {
            let address = machine
                .get(instruction.operand(index), 0)
                .ok_or(Halt::Lost)?;
            Ok(address.wrapping_sub(stage.bias))
        };
        self.pc = match instruction.action {
            Action::Branch if self.takes(&instruction.name).ok_or(Halt::Lost)? => {
                stage.branch_target(self.pc).ok_or(Halt::Lost)?
            }
            Action::Branch => next,
            Action::GetPc => {
                self.set(instruction.operand(0), 0, absolute);
                next
            }
            Action::Call => {
                let callee = match instruction.name.starts_with("s_call") {
                    true => stage.branch_target(self.pc).ok_or(Halt::Lost)?,
                    false => target(self, 1)?,
                };
                self.set(instruction.operand(0), 0, absolute);
                self.returns.push(next);
                self.depth += 1;
                callee
            }
            Action::SetPc => {
                let to = target(self, 0)?;
                let returns = match self.returns.last() {
                    Some(&expected) => expected == to,
                    None => stage.follows_a_call(to),
                };
                if returns {
                    self.returns.pop();
                    self.depth -= 1;
                }
                to
            }
            _ => {
                let twin = instruction.twin.as_ref().map(|twin| (twin, self.fork()));
                self.perform(&instruction, stage)?;
                // Both halves read before either writes.
                if let Some((twin, mut before)) = twin {
                    before.perform(twin, stage)?;
                    if let Operand::Vector(number, _) = twin.operand(0) {
                        self.vectors[number] = Rc::clone(&before.vectors[number]);
                    }
                }
                next
            }
        };
        Ok(())
    }

    fn takes(&self, branch: &str) -> Option<bool> {
        let is_zero = |first| Some(self.get(self.mask(first), 0)? == 0);
        Some(match branch.rsplit('_').next()? {
            "branch" => true,
            "scc0" => !self.scc?,
            "scc1" => self.scc?,
            "vccz" => is_zero(VCC)?,
            "vccnz" => !is_zero(VCC)?,
            "execz" => is_zero(EXEC)?,
            "execnz" => !is_zero(EXEC)?,
            _ => return None,
        })
    }

    fn perform(&mut self, instruction: &Instruction, stage: &Stage) -> Result<(), Halt> {
        let to = instruction.operand(0);
        match instruction.action {
            Action::Nothing => {}
            Action::Sleep => self.events.push(Event::Sleep),
            Action::Barrier => self.events.push(Event::Barrier),
            Action::Clock => {
                self.clock = self.clock.wrapping_add(TICK);
                self.set(to, 0, Some(self.clock));
                self.events.push(Event::Clock);
            }
            Action::Compute(function) => self.compute(instruction, function)?,
            Action::Carry(function) => self.carry(instruction, function)?,
            Action::Compare(test) => self.compare(instruction, test)?,
            Action::SaveExec(function) => {
                let (old, source) = (self.exec()?, self.source(instruction, 1, 0));
                let new = source.map(|it| alu::field(function(it, old, 0), self.lanes as u64));
                self.set(to, 0, Some(old));
                self.set(self.mask(EXEC), 0, new);
                self.scc = new.map(|mask| mask != 0);
            }
            Action::Select => {
                let second = match instruction.operands.len() {
                    4 => self.get(instruction.operand(3), 0),
                    _ if instruction.name.starts_with('v') => self.get(self.mask(VCC), 0),
                    _ => self.scc.map(|scc| (!scc).into()),
                };
                for lane in each_lane(self.acting(instruction)?) {
                    let index = second.map(|mask| 1 + (mask >> lane & 1) as usize);
                    self.set_result(
                        instruction,
                        lane,
                        index.and_then(|it| self.source(instruction, it, lane)),
                    );
                }
            }
            Action::ReadLane => {
                let lane = match instruction.operands.len() {
                    3 => self.source(instruction, 2, 0),
                    _ => Some(self.exec()?.trailing_zeros().into()),
                };
                let lane = lane.map(|lane| lane as usize % self.lanes);
                self.set(to, 0, lane.and_then(|it| self.source(instruction, 1, it)));
            }
            Action::WriteLane => {
                let lane = self.source(instruction, 2, 0).ok_or(Halt::Lost)? as usize;
                self.set(to, lane % self.lanes, self.source(instruction, 1, 0));
            }
            Action::Permute(group) => {
                let group = group.min(self.lanes);
                let (before, exec) = (self.fork(), self.exec()?);
                for lane in each_lane(exec) {
                    let bits = before.source(instruction, 1, lane).and_then(|address| {
                        let from = address.wrapping_add(instruction.number("offset:")) / 4;
                        match lane - lane % group + from as usize % group {
                            from if exec >> from & 1 == 0 => Some(0),
                            from => before.source(instruction, 2, from),
                        }
                    });
                    self.set(to, lane, bits);
                }
            }
            Action::PackedMove => {
                let has = |flags: [&str; 2]| flags.iter().any(|flag| instruction.has(flag));
                let upper = [
                    has(["op_sel:[1,0]", "op_sel:[1,1]"]),
                    has(["op_sel:[0,1]", "op_sel:[1,1]"]),
                ];
                for lane in each_lane(self.exec()?) {
                    let halves = [0, 1].map(|half| match instruction.operand(1 + half) {
                        Operand::Constant(0) => Some(0),
                        Operand::Constant(bits) => (!upper[half]).then_some(bits as u32),
                        source => self.word(source, upper[half].into(), lane),
                    });
                    (0..2).for_each(|half| self.set_word(to, half, lane, halves[half]));
                }
            }
            Action::Memory(path) => self.access(instruction, path, stage)?,
            Action::Opaque => self.forget(instruction)?,
            Action::End => return Err(Halt::Ended),
            _ => return Err(Halt::Lost),
        }
        Ok(())
    }

    pub(super) fn forget(&mut self, instruction: &Instruction) -> Result<(), Halt> {
        let (name, to) = (&instruction.name, instruction.operand(0));
        if name.starts_with("s_") && alu::tests_result(name).is_some() {
            self.scc = None;
        }
        if name.starts_with("v_div_scale") || name.contains("_co_") {
            self.set(instruction.operand(1), 0, None);
        }
        if !name.starts_with("s_cmp") {
            let lanes = if matches!(to, Operand::Vector(..)) {
                self.exec()?
            } else {
                1
            };
            for lane in each_lane(lanes) {
                (0..to.words()).for_each(|index| self.set_word(to, index, lane, None));
            }
        }
        Ok(())
    }

    fn compute(&mut self, instruction: &Instruction, function: Function) -> Result<(), Halt> {
        let (name, to) = (&instruction.name, instruction.operand(0));
        // A multiply-add of 64 bits has a second destination, for its carry.
        let first = 1 + usize::from(instruction.operands.len() == 5);
        let (accumulates, counts) = (alu::accumulates(name), name.starts_with("v_mbcnt"));
        let divides = name.starts_with("v_div_fixup");
        let mut result = None;
        for lane in each_lane(self.acting(instruction)?) {
            let a = if divides {
                Some(0)
            } else {
                self.source(instruction, first, lane)
            };
            let c = match () {
                () if accumulates => self.get(to, lane),
                () if counts => Some((1 << lane) - 1),
                () => self.source(instruction, first + 2, lane),
            };
            result = match (a, self.source(instruction, first + 1, lane), c) {
                (Some(a), Some(b), Some(c)) => Some(function(a, b, c)),
                _ => None,
            };
            self.set_result(instruction, lane, result);
        }
        if first == 2 {
            self.set(instruction.operand(1), 0, None);
        }
        if let Some(tests) = name
            .starts_with("s_")
            .then(|| alu::tests_result(name))
            .flatten()
        {
            let width = 32 * to.words() as u64;
            self.scc = result
                .filter(|_| tests)
                .map(|it| alu::field(it, width) != 0);
        }
        Ok(())
    }

    fn carry(&mut self, instruction: &Instruction, function: Function) -> Result<(), Halt> {
        let name = &instruction.name;
        let is_scalar = name.starts_with("s_");
        let takes_scc = ["s_addc", "s_subb"].iter().any(|it| name.starts_with(it));
        let (first, carries_in) = match is_scalar {
            true if takes_scc || name.contains("_ci_") => (1, self.get(Operand::Scc, 0)),
            true => (1, Some(0)),
            false => (2, self.get(instruction.operand(4), 0)),
        };
        let mut carries = Some(0);
        for lane in each_lane(self.acting(instruction)?) {
            let [a, b] = [first, first + 1].map(|index| self.source(instruction, index, lane));
            let sum = (a.zip(b).zip(carries_in)).map(|((a, b), c)| function(a, b, c >> lane & 1));
            self.set(instruction.operand(0), lane, sum);
            carries = carries
                .zip(sum)
                .map(|(all, sum)| all | (sum >> 32 & 1) << lane);
        }
        match is_scalar {
            true => self.scc = carries.map(|carry| carry == 1),
            false => self.set(instruction.operand(1), 0, carries),
        }
        Ok(())
    }

    fn compare(&mut self, instruction: &Instruction, test: Test) -> Result<(), Halt> {
        let (site, acting) = (self.site(), self.acting(instruction)?);
        let first = instruction.operands.len().saturating_sub(2);
        let pinned = self
            .pinned
            .iter()
            .find(|pin| pin.0 == site)
            .map(|pin| pin.1);
        let (mut mask, mut is_noted) = (Some(0), pinned.is_some());
        for lane in each_lane(acting) {
            let [a, b] = [first, first + 1].map(|index| self.source(instruction, index, lane));
            let operands = a.zip(b).map(|(a, b)| test.operands(a, b));
            if let Some(operands) = operands.filter(|_| !is_noted) {
                let lanes = self.exec()?;
                self.events.push(Event::Compared {
                    site,
                    test,
                    operands,
                    lanes,
                });
                is_noted = true;
            }
            let holds = pinned.or(operands.map(|operands| test.holds(operands)));
            let holds = holds.or(self.is_replay.then_some(false));
            mask = mask
                .zip(holds)
                .map(|(mask, holds)| mask | u64::from(holds) << lane);
        }
        if instruction.name.starts_with("s_") {
            self.scc = mask.map(|mask| mask == 1);
        } else if first == 1 {
            self.set(instruction.operand(0), 0, mask);
        }
        if instruction.name.starts_with("v_cmpx") {
            self.set(self.mask(EXEC), 0, mask);
        }
        Ok(())
    }
}
