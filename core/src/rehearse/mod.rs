//! Running a copy of a stopped wave ahead, to learn what its loop waits for.
//!
//! The copy starts from the registers that dbgapi gives, follows the disassembly, and reads the real
//! memory as it is now. It changes nothing, so it can also be asked what would happen if a word held
//! another value. It knows the instructions that addresses and conditions are made of. Any other
//! gives an unknown value, and a branch on one ends the rehearsal with no claim.

mod alu;
mod arrival;
mod machine;
mod memory;
mod parse;
mod release;
mod round;
#[cfg(test)]
mod tests;

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;
use std::sync::Arc;

pub use arrival::Launch;

use self::machine::{Machine, Row};
use self::parse::{Action, Instruction, Operand};
use crate::code::CodeObject;
use crate::model::wait::{Counter, Rehearsal, Word};

/// A stopped wave, as a rehearsal reads it. What cannot be read is `None`.
pub trait Subject {
    /// Of the instruction at an ELF address.
    fn disassembly(&self, address: u64) -> Option<Arc<str>>;
    /// Hands over each register, by dbgapi's name.
    fn registers(&self, take: &mut dyn FnMut(&str, &[u32]));
    fn word(&self, word: Word) -> Option<u32>;
    /// The word at this private address of each lane.
    fn stack(&self, address: u64) -> Option<Vec<u32>>;
    /// Where LDS and the stack begin among generic addresses.
    fn apertures(&self) -> Option<[u64; 2]>;
}

/// An instruction and its length.
type Decoded = (Rc<Instruction>, u64);

/// What the rehearsals of waves in one code object share, while nothing runs.
#[derive(Default)]
pub struct Script {
    instructions: RefCell<HashMap<u64, Option<Decoded>>>,
    releases: RefCell<release::Cache>,
}

/// One wave, ready to be rehearsed.
pub struct Stage<'a> {
    subject: &'a dyn Subject,
    script: &'a Script,
    code: &'a CodeObject,
    /// What to add to an ELF address.
    bias: u64,
    lanes: usize,
    apertures: Option<[u64; 2]>,
    words: RefCell<BTreeMap<Word, Option<u32>>>,
    rows: RefCell<BTreeMap<u64, Row>>,
    /// How many more instructions may be fetched.
    fuel: Cell<usize>,
}

/// Bounds the work on one wave, whatever its code.
const FUEL: usize = 400_000;

impl<'a> Stage<'a> {
    pub fn new(
        subject: &'a dyn Subject,
        script: &'a Script,
        (code, bias): (&'a CodeObject, u64),
        lanes: usize,
    ) -> Self {
        Self {
            subject,
            script,
            code,
            bias,
            lanes: if lanes > 32 { 64 } else { 32 },
            apertures: subject.apertures(),
            words: RefCell::default(),
            rows: RefCell::default(),
            fuel: Cell::new(FUEL),
        }
    }

    /// What the wave does if no other writes memory. `calls` holds its pc and each caller's call.
    pub fn rehearse(&self, calls: &[u64]) -> Rehearsal {
        let mut machine = Machine::new(calls.first().copied().unwrap_or_default(), self.lanes);
        (self.subject).registers(&mut |name, words| machine.load(name, words));
        round::rehearse(self, machine, calls)
    }

    /// The words that the wave added to on its way to polling `words`, if that way can be retraced.
    pub fn counters(&self, launch: &Launch, words: &[Word]) -> Option<Vec<Counter>> {
        arrival::counters(self, launch, words)
    }

    /// Whether any loop around the wave reads a clock, itself or in a function that it calls.
    pub fn may_read_clock(&self, calls: &[u64]) -> bool {
        let is_clock = |address| {
            let instruction = self.decoded(address);
            instruction.is_some_and(|it| matches!(it.0.action, Action::Clock))
        };
        self.code.repeated_around(calls).into_iter().any(is_clock)
    }

    fn instruction(&self, address: u64) -> Option<(Rc<Instruction>, u64)> {
        self.fuel.set(self.fuel.get().checked_sub(1)?);
        self.decoded(address)
    }

    fn decoded(&self, address: u64) -> Option<(Rc<Instruction>, u64)> {
        let decode = || {
            let length = self.code.instruction_length(address)?;
            let mut instruction = Instruction::parse(&self.subject.disassembly(address)?);
            if self.lanes == 64 {
                instruction.widen(self.code.architecture().map(|it| it.generation));
            }
            let shift = if instruction.operand(0).words() == 1 {
                32
            } else {
                0
            };
            for operand in &mut instruction.operands {
                *operand = match (*operand, self.apertures) {
                    (Operand::LocalBase, Some([base, _]))
                    | (Operand::PrivateBase, Some([_, base])) => Operand::Constant(base >> shift),
                    (other, _) => other,
                };
            }
            Some((Rc::new(instruction), length))
        };
        let mut known = self.script.instructions.borrow_mut();
        known.entry(address).or_insert_with(decode).clone()
    }

    fn branch_target(&self, address: u64) -> Option<u64> {
        let distance = i16::from_le_bytes(*self.code.read(address, 4)?.first_chunk()?);
        (address + 4).checked_add_signed(4 * i64::from(distance))
    }

    fn follows_a_call(&self, address: u64) -> bool {
        let before = self.decoded(address.wrapping_sub(4));
        before.is_some_and(|it| matches!(it.0.action, Action::Call))
    }

    fn word(&self, word: Word) -> Option<u32> {
        let mut known = self.words.borrow_mut();
        *known.entry(word).or_insert_with(|| self.subject.word(word))
    }

    fn row(&self, address: u64) -> Row {
        let read = || {
            let words = self.subject.stack(address).unwrap_or_default();
            Rc::new(std::array::from_fn(|lane| words.get(lane).copied()))
        };
        Rc::clone(self.rows.borrow_mut().entry(address).or_insert_with(read))
    }
}
