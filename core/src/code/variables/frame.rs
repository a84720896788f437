//! One call frame of a stopped wave: its registers, its stack, and where its variables are.

use super::Inspected;
use super::convention;
use super::location::{Lane, Location, Memory, Register, Storage};
use super::program::{Op, Program};
use super::scope::{Declared, Home, Scope};
use crate::arch::Generation;
use crate::code::isa::{self, Vector};
use crate::code::unwind::{Content, Place, Restored};
use crate::code::{CodeObject, Kernel};
use crate::expr::Trouble;

/// A function that was called, with all that is inlined in it. The default is in unknown code.
#[derive(Default)]
pub(super) struct Call<'a> {
    code: Option<&'a CodeObject>,
    kernel: Option<&'a Kernel>,
    /// `None` in the innermost frame, whose registers are the wave's.
    restored: Option<Result<Restored, String>>,
    base: Option<Program>,
    /// Whether the stack pointers count the bytes of all lanes together.
    is_scaled: bool,
    stage: Stage,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Stage {
    /// At the first instruction.
    Entry,
    Prologue,
    #[default]
    Body,
    /// About to return, with the frame given up.
    Left,
}

pub(super) fn unreadable(error: impl ToString) -> Trouble {
    Trouble::Unreadable(error.to_string())
}

impl<'a> Call<'a> {
    /// The frame that is `depth` calls out from the wave's pc.
    pub(super) fn new(
        code: &'a CodeObject,
        wave: &mut dyn Inspected,
        depth: usize,
        pc: u64,
    ) -> Self {
        let function = code.function_at(pc);
        let start = function.map_or(pc, |function| function.address);
        let kernel = code.kernel_at(pc);
        let entry = code.index().and_then(|index| index.function_at(pc));
        let base = entry.and_then(|it| it.program(gimli::DW_AT_frame_base, pc)?.0.ok());
        let rows = code.debug().map_or(&[][..], |debug| debug.rows());
        let passed = rows[rows.partition_point(|row| row.address < start)..].iter();
        let end = function.map_or(pc, |function| function.address + function.size);
        let body = passed
            .take_while(|row| row.address < end)
            .find(|row| row.ends_prologue);
        let ahead = code.instruction_at(pc).and_then(|(_, body, at)| {
            let mut ops = body.instructions[at..].iter().map(|it| it.op);
            ops.find(|op| *op != isa::Op::Wait)
        });
        let stage = match ahead {
            _ if depth > 0 => Stage::Body,
            _ if pc == kernel.map_or(start, |kernel| kernel.start) => Stage::Entry,
            _ if body.is_some_and(|body| pc < body.address) => Stage::Prologue,
            Some(isa::Op::SetPc { .. }) if kernel.is_none() => Stage::Left,
            _ => Stage::Body,
        };
        Self {
            code: Some(code),
            kernel,
            restored: (depth > 0).then(|| code.restored(wave, depth)),
            base,
            is_scaled: matches!(
                code.generation(),
                Some(Generation::Gfx9 | Generation::Gfx10)
            ),
            stage,
        }
    }

    pub(super) fn is_innermost(&self) -> bool {
        self.restored.is_none()
    }
}

/// One lane of a [`Call`].
pub(super) struct CallLane<'a> {
    pub call: &'a Call<'a>,
    pub wave: &'a mut dyn Inspected,
    pub lane: u32,
}

/// What a caller's register has become.
pub(super) enum Word {
    Register(Register),
    /// At this address of the same lane's stack.
    Saved(u32),
    Known(u32),
}

impl CallLane<'_> {
    /// Where the `index`th dword of this frame's `register` now is.
    pub(super) fn find(&self, register: Register, index: u32) -> Result<Word, Trouble> {
        let Some(restored) = &self.call.restored else {
            return Ok(Word::Register(register));
        };
        let restored = restored.as_ref().map_err(unreadable)?;
        let known = |value: &Result<u32, String>| {
            value
                .clone()
                .map(Word::Known)
                .map_err(|_| Trouble::OptimisedOut)
        };
        let vector = match register {
            Register::Scalar(number) if restored.is_whole || matches!(number, 32 | 33) => {
                return restored
                    .scalars
                    .get(&number)
                    .map_or(Ok(Word::Register(register)), known);
            }
            Register::Vector(number) if restored.is_whole => Vector::Vgpr(number),
            Register::Accumulator(number) if restored.is_whole => Vector::Agpr(number),
            _ => return Err(Trouble::OptimisedOut),
        };
        Ok(
            match restored.lanes.get(&(Place::Register(vector), index)) {
                None => Word::Register(register),
                Some(Content::Value(value)) => known(value)?,
                Some(&Content::Original(Place::Private(address))) => Word::Saved(address),
                Some(&Content::Original(Place::Register(Vector::Vgpr(it)))) => {
                    Word::Register(Register::Vector(it))
                }
                Some(&Content::Original(Place::Register(Vector::Agpr(it)))) => {
                    Word::Register(Register::Accumulator(it))
                }
            },
        )
    }

    /// Where a variable of `scope` is. `is_outermost` says that the scope is not an inlined one.
    pub(super) fn locate(
        &mut self,
        variable: &Declared,
        scope: &Scope,
        is_outermost: bool,
    ) -> Location {
        let stage = self.call.stage;
        let is_unset = matches!(stage, Stage::Entry | Stage::Prologue);
        let location = self.described(variable).unwrap_or_else(Location::from);
        let is_missing = matches!(location.storage, Storage::Undefined | Storage::Lost(_));
        // A parameter is what the caller passed until the body starts, or for good if it is constant.
        let passed = match variable.position.filter(|_| is_outermost && is_missing) {
            Some(_) if self.call.kernel.is_some() && (is_unset || variable.ty.is_const) => {
                self.at_entry(variable, scope)
            }
            Some(position) if stage == Stage::Entry => self.in_registers(scope, position),
            _ => None,
        };
        passed.unwrap_or(location)
    }

    fn described(&mut self, variable: &Declared) -> Result<Location, Trouble> {
        // Another wave may have written to LDS already.
        if variable.is_ahead && !matches!(variable.home, Home::Shared { .. }) {
            let line = variable.line.unwrap_or_default();
            return Err(unreadable(format!("not set until line {line} has run")));
        }
        match &variable.home {
            Home::Nowhere => Err(Trouble::OptimisedOut),
            Home::Lost(why) => Err(unreadable(why)),
            Home::Constant(bytes) => Ok(Storage::Bytes(bytes[..].into()).into()),
            Home::Shared { is_certain } => {
                let code = self.call.code.ok_or(Trouble::OptimisedOut)?;
                let kernel = self.wave.kernel().and_then(|entry| code.kernel_at(entry));
                match kernel.and_then(|kernel| code.shared_offset(kernel, variable.id)) {
                    Some(offset) => Ok(Storage::Memory(Memory::Local, offset).into()),
                    None if *is_certain => {
                        Err(unreadable("the compiler has not said where in LDS it is"))
                    }
                    None => Err(Trouble::OptimisedOut),
                }
            }
            Home::Program(program) => {
                let is_register = |op: &Op| matches!(op, Op::Register(_) | Op::RegisterPlus(..));
                let is_clobbered = !self.call.is_innermost() && !variable.outlives_call;
                if is_clobbered && !program.is_exact && program.ops.iter().any(is_register) {
                    return Err(Trouble::OptimisedOut);
                }
                let location = program.locate(self, variable.ty.is_large())?;
                if let Storage::Memory(Memory::Private | Memory::PrivateWave, _) = location.storage
                {
                    self.check_frame()?;
                    // A kernel reaches its stack by constants. An address in a register is that of an
                    // array which the compiler has moved to LDS, or of something else again.
                    if self.call.kernel.is_some()
                        && !program.is_exact
                        && program.ops.iter().any(is_register)
                    {
                        return Err(Trouble::OptimisedOut);
                    }
                }
                Ok(location)
            }
        }
    }

    /// The place of a variable in a kernel's frame, which is known before it is set.
    pub(super) fn kernel_slot(&self, variable: &Declared) -> Option<Location> {
        let Home::Program(program) = &variable.home else {
            return None;
        };
        let mut ops = program.ops.iter().filter(|op| **op != Op::Nop);
        match (self.call.kernel, ops.next(), ops.next()) {
            (Some(_), Some(&Op::FramePlus(offset)), None)
                if self.call.base.as_ref().is_none_or(|it| !it.is_exact) =>
            {
                Some(Storage::Memory(Memory::Private, offset.try_into().ok()?).into())
            }
            _ => None,
        }
    }

    fn check_frame(&self) -> Result<(), Trouble> {
        match self.call.stage {
            Stage::Entry | Stage::Prologue => {
                Err(unreadable("its function has not set up its frame yet"))
            }
            Stage::Left => Err(unreadable("its function has given up its frame")),
            Stage::Body => Ok(()),
        }
    }

    /// Where the launch put a kernel's parameter, which stays whatever the kernel assigns to it.
    pub(super) fn at_entry(&mut self, variable: &Declared, scope: &Scope) -> Option<Location> {
        let kernel = self.call.kernel?;
        let count = scope
            .variables
            .iter()
            .filter(|it| it.position.is_some())
            .count();
        let argument = kernel.explicit_args().nth(variable.position?)?;
        let fits =
            count == kernel.explicit_args().count() && u64::from(argument.size) == variable.ty.size;
        let address = self
            .wave
            .arguments()
            .filter(|_| fits)?
            .wrapping_add(argument.offset.into());
        Some(Storage::Memory(Memory::Global, address).into())
    }

    /// Only code that is not optimised is sure to keep to the convention.
    fn in_registers(&self, scope: &Scope, position: usize) -> Option<Location> {
        let function = self.call.code?.index()?.die(scope.entry?)?;
        let parameters = scope.variables.iter().filter(|it| it.position.is_some());
        let is_stored = |it: &Declared| matches!(it.home, Home::Program(_));
        let is_plain =
            !function.has(gimli::DW_AT_call_all_calls) && parameters.clone().all(is_stored);
        let types: Vec<_> = parameters
            .take(position + 1)
            .map(|it| it.ty.clone())
            .collect();
        let returns = function.has(gimli::DW_AT_type).then(|| function.ty());
        convention::argument(returns.as_deref(), &types, self.lane).filter(|_| is_plain)
    }
}

impl Lane for CallLane<'_> {
    fn lane(&self) -> u32 {
        self.lane
    }

    fn lanes(&self) -> u32 {
        self.wave.lanes()
    }

    fn load_bias(&self) -> u64 {
        self.wave.load_bias()
    }

    fn word(&mut self, register: Register, index: u32) -> Result<u32, Trouble> {
        let words = match register {
            Register::Scalar(_) => 1,
            Register::Exec | Register::Vcc => self.lanes() / 32,
            _ => self.lanes(),
        };
        match self.find(register, index)? {
            _ if index >= words => Err(Trouble::OptimisedOut),
            Word::Known(value) => Ok(value),
            Word::Saved(address) => self.wave.private(index, address).map_err(unreadable),
            Word::Register(register) => self.wave.word(register, index).map_err(unreadable),
        }
    }

    fn read(&mut self, memory: Memory, address: u64, bytes: &mut [u8]) -> Result<(), Trouble> {
        self.wave
            .read(memory, self.lane, address, bytes)
            .map_err(unreadable)
    }

    fn generic(&mut self, memory: Memory, address: u64) -> Result<u64, Trouble> {
        self.wave
            .generic(memory, self.lane, address)
            .map_err(unreadable)
    }

    fn frame_base(&mut self) -> Result<Location, Trouble> {
        self.check_frame()?;
        let call = self.call;
        let address = match call.base.as_ref().map(|base| (base, &base.ops[..])) {
            Some((base, ops))
                if base.is_exact && !ops.iter().any(|op| matches!(op, Op::FramePlus(_))) =>
            {
                return base.locate(self, true);
            }
            _ if call.kernel.is_some() => 0,
            Some((_, &[Op::Register(number)])) => {
                let scale = if call.is_scaled {
                    self.lanes().max(1)
                } else {
                    1
                };
                self.word(Register::numbered(number)?, 0)? / scale
            }
            _ => return Err(unreadable("its function's frame is not described")),
        };
        Ok(Storage::Memory(Memory::Private, address.into()).into())
    }
}
