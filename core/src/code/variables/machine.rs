//! Running a location expression for one lane.
//!
//! The stack holds numbers and locations, as the extensions for heterogeneous debugging have it.
//! Where upstream clang leaves something unsaid, this fills in what its code does: a vector register
//! is the lane's own dword, the frame is in private memory, and arithmetic on a register wraps at 32
//! bits.

use super::location::{Lane, Location, Memory, Register, Storage, mask, signed};
use super::program::{Binary, Op, Program, Width};
use crate::expr::Trouble;

/// Bounds a loop in an expression.
const MOST_STEPS: usize = 4096;
/// No vector has more elements.
const MOST_ELEMENTS: u64 = 64;

#[derive(Debug, Clone, Copy)]
struct Number {
    value: u64,
    bits: u32,
    /// `None` for the generic type, whose sign each operation decides.
    signed: Option<bool>,
}

impl Number {
    fn generic(value: u64, bits: u32) -> Self {
        Self {
            value: value & mask(bits),
            bits,
            signed: None,
        }
    }

    fn with(self, value: u64) -> Self {
        Self {
            value: value & mask(self.bits),
            ..self
        }
    }

    fn extended(self) -> u64 {
        match self.signed {
            Some(true) => signed(self.value, self.bits).cast_unsigned(),
            _ => self.value,
        }
    }
}

#[derive(Debug, Clone)]
enum Entry {
    Number(Number),
    /// An address in the code object, which stays as it is if it turns out to be one in LDS.
    Unloaded(u64),
    Location(Location),
    /// A composite that more pieces may join.
    Open(Vec<(Location, u64)>),
}

fn damaged() -> Trouble {
    Trouble::Unreadable("its location is damaged".into())
}

struct Machine<'a> {
    program: &'a Program,
    lane: &'a mut dyn Lane,
    stack: Vec<Entry>,
    /// The register whose bare value is on top of the stack.
    bare: Option<Register>,
    /// Whether the piece so far has used a register, and a vector one.
    used: (bool, bool),
    /// Whether it has read memory.
    has_loaded: bool,
}

impl Program {
    /// `is_large` says that the variable cannot be in one register.
    pub(super) fn locate(&self, lane: &mut dyn Lane, is_large: bool) -> Result<Location, Trouble> {
        let mut machine = Machine {
            program: self,
            lane,
            stack: Vec::new(),
            bare: None,
            used: (false, false),
            has_loaded: false,
        };
        let mut next = 0;
        for _ in 0..MOST_STEPS {
            let Some(op) = self.ops.get(next) else {
                return machine.result(is_large);
            };
            next += 1;
            match machine.run(op) {
                Ok(jump) => next = jump.unwrap_or(next),
                // One piece that is gone does not take the others with it.
                Err(trouble) => {
                    let mut rest = self.ops[next..].iter();
                    let piece = rest.position(|op| matches!(op, Op::Piece(..)));
                    let is_piece = matches!(op, Op::Piece(..));
                    next += piece
                        .filter(|_| !self.is_exact && !is_piece)
                        .ok_or(trouble.clone())?;
                    machine
                        .stack
                        .retain(|entry| matches!(entry, Entry::Open(_)));
                    machine.stack.push(Entry::Location(trouble.into()));
                }
            }
        }
        Err(damaged())
    }
}

impl Machine<'_> {
    fn pop(&mut self) -> Result<Entry, Trouble> {
        self.stack.pop().ok_or_else(damaged)
    }

    fn number(&mut self) -> Result<Number, Trouble> {
        let address = match self.pop()? {
            Entry::Number(number) => return Ok(number),
            Entry::Unloaded(address) => self.loaded(address)?,
            Entry::Location(Location {
                storage: Storage::Memory(memory, address),
                bit: 0,
            }) => match self.program.is_exact {
                true => address,
                false => self.lane.generic(memory, address)?,
            },
            _ => return Err(damaged()),
        };
        Ok(Number::generic(address, 64))
    }

    /// The linker puts 0 for what it has dropped.
    fn loaded(&self, address: u64) -> Result<u64, Trouble> {
        let loaded = address.wrapping_add(self.lane.load_bias());
        Some(loaded)
            .filter(|_| address != 0)
            .ok_or(Trouble::OptimisedOut)
    }

    fn location(&mut self) -> Result<Location, Trouble> {
        let storage = match self.pop()? {
            Entry::Location(location) => return Ok(location),
            Entry::Open(parts) => Storage::Composite(parts.into()),
            Entry::Unloaded(address) => Storage::Memory(Memory::Global, self.loaded(address)?),
            Entry::Number(number) => match self.used {
                _ if self.program.is_exact => Storage::Memory(Memory::Global, number.value),
                _ if self.has_loaded => Storage::Memory(Memory::Generic, number.value),
                // Only what lives on the stack is described through an address in one register.
                (_, true) => Storage::Memory(Memory::Private, number.value),
                _ => return Err(Trouble::OptimisedOut),
            },
        };
        Ok(storage.into())
    }

    /// Ends the expression, or one piece of it.
    fn result(&mut self, is_large: bool) -> Result<Location, Trouble> {
        let is_number = matches!(self.stack.last(), Some(Entry::Number(_)));
        let location = match self.bare {
            _ if self.stack.is_empty() => Ok(Storage::Undefined.into()),
            // Clang 22's mark turns "in this register" into "at the address in this register".
            Some(register) if is_number && self.program.was_marked && !is_large => {
                self.pop()?;
                Ok(Location::dword(register, self.lane.lane()))
            }
            _ => self.location(),
        };
        (self.bare, self.used, self.has_loaded) = (None, (false, false), false);
        location
    }

    fn register_plus(&mut self, number: u16, offset: i64) -> Result<Number, Trouble> {
        let register = Register::numbered(number)?;
        self.used = (true, self.used.1 || register.is_vector());
        let (location, bits) = match register {
            Register::Exec | Register::Vcc => {
                (Storage::Register(register).into(), self.lane.lanes())
            }
            _ => (Location::dword(register, self.lane.lane()), 32),
        };
        let value = location.read(bits, self.lane)?.wrapping_add_signed(offset);
        Ok(Number::generic(
            value,
            if self.program.is_exact { 64 } else { bits },
        ))
    }

    /// Pops an address space, and gives `address` in it.
    fn in_space(space: Number, address: u64) -> Result<Location, Trouble> {
        let memory = Memory::numbered(space.value)?;
        let is_wide = matches!(memory, Memory::Global | Memory::Generic);
        Ok(Storage::Memory(memory, address & mask(if is_wide { 64 } else { 32 })).into())
    }

    /// Carries out one operation, and returns where it jumps to.
    fn run(&mut self, op: &Op) -> Result<Option<usize>, Trouble> {
        let depth = self.stack.len();
        let under = |count: usize| depth.checked_sub(count).ok_or_else(damaged);
        match *op {
            Op::Nop => return Ok(None),
            Op::Jump(target, tests) => {
                return Ok((!tests || self.number()?.value != 0).then_some(target));
            }
            Op::Drop => drop(self.pop()?),
            Op::Swap => self.stack[under(2)?..].rotate_right(1),
            Op::Rotate => self.stack[under(3)?..].rotate_right(1),
            Op::Pick(index) => {
                let entry = self.stack[under(usize::from(index) + 1)?].clone();
                self.stack.push(entry);
            }
            Op::Piece(size, offset) => {
                let part = match self.stack.last() {
                    Some(Entry::Open(_)) => Storage::Undefined.into(),
                    _ => self.result(false).unwrap_or_else(Location::from),
                };
                let part = (part.plus(offset.into()), size);
                match self.stack.last_mut() {
                    Some(Entry::Open(parts)) => parts.push(part),
                    _ => self.stack.push(Entry::Open(vec![part])),
                }
            }
            _ => {
                let entry = self.produce(op)?;
                self.stack.push(entry);
            }
        }
        self.bare = match *op {
            Op::RegisterPlus(number, 0) => Register::numbered(number).ok(),
            _ => None,
        };
        Ok(None)
    }

    fn produce(&mut self, op: &Op) -> Result<Entry, Trouble> {
        Ok(Entry::Number(match *op {
            Op::Constant(value) => Number::generic(value, 64),
            Op::Lane => Number::generic(self.lane.lane().into(), 64),
            Op::Address(address) => return Ok(Entry::Unloaded(address)),
            Op::RegisterPlus(number, offset) => self.register_plus(number, offset)?,
            Op::Plus(bytes) => match self.pop()? {
                Entry::Number(number) => number.with(number.value.wrapping_add(bytes)),
                Entry::Unloaded(0) if !self.program.is_exact => return Err(Trouble::OptimisedOut),
                Entry::Unloaded(address) => {
                    return Ok(Entry::Unloaded(address.wrapping_add(bytes)));
                }
                Entry::Location(at) => return Ok(Entry::Location(at.plus(i128::from(bytes) * 8))),
                Entry::Open(_) => return Err(damaged()),
            },
            Op::Negate => self.number().map(|it| it.with(it.value.wrapping_neg()))?,
            Op::Not => self.number().map(|it| it.with(!it.value))?,
            Op::Absolute => match self.number()? {
                number if number.signed == Some(false) => number,
                number => number.with(signed(number.value, number.bits).unsigned_abs()),
            },
            Op::Binary(binary) => {
                let (right, left) = (self.number()?, self.number()?);
                calculate(binary, left, right, self.program.is_exact)?
            }
            Op::Convert(None) => Number::generic(self.number()?.extended(), 64),
            Op::Convert(Some(Width { bits, signed })) => {
                let from = self.number()?;
                // Upstream clang names the source's type first. One register is not all of that.
                if from.signed.is_none() && from.bits < bits && !self.program.is_exact {
                    return Err(Trouble::OptimisedOut);
                }
                Number {
                    signed: Some(signed),
                    ..Number::generic(from.extended(), bits)
                }
            }
            // Clang 22's mark makes it load from a register that holds the value itself.
            Op::Load(..) if self.program.was_marked && self.used.0 => {
                return Err(Trouble::OptimisedOut);
            }
            Op::Load(size, has_space) => {
                let location = match has_space {
                    true => {
                        let address = self.number()?.value;
                        Self::in_space(self.number()?, address)?
                    }
                    false => self.location()?,
                };
                self.has_loaded = true;
                let bits = u32::from(size) * 8;
                let value = location.read(bits, self.lane)?;
                Number::generic(value, if self.program.is_exact { 64 } else { bits })
            }
            _ => return self.place(op).map(Entry::Location),
        }))
    }

    /// The operations that give a location.
    fn place(&mut self, op: &Op) -> Result<Location, Trouble> {
        let storage = match *op {
            Op::Register(number) => match Register::numbered(number)? {
                // An expression that never asks for the lane means the lane's own part.
                register if register.is_vector() && !self.program.ops.contains(&Op::Lane) => {
                    return Ok(Location::dword(register, self.lane.lane()));
                }
                register => Storage::Register(register),
            },
            Op::FramePlus(bytes) => return Ok(self.lane.frame_base()?.plus(i128::from(bytes) * 8)),
            Op::StackValue => {
                let number = self.number()?;
                Storage::Number(number.value, number.bits.next_multiple_of(8))
            }
            Op::Bytes(ref bytes) => Storage::Bytes(bytes[..].into()),
            Op::Undefined => Storage::Undefined,
            Op::PieceEnd => return self.location(),
            Op::FormAddress => {
                let space = self.number()?;
                let address = match self.stack.last() {
                    Some(&Entry::Unloaded(address)) if space.value > 1 => {
                        self.pop().map(|_| address)?
                    }
                    _ => self.number()?.value,
                };
                return Self::in_space(space, address);
            }
            Op::SpaceRegisterPlus(number, offset) => {
                let address = self.register_plus(number, offset)?.value;
                return Self::in_space(self.number()?, address);
            }
            Op::Offset(scale) => {
                let by = self.number()?.extended().cast_signed();
                return Ok(self.location()?.plus(i128::from(by) * i128::from(scale)));
            }
            Op::OffsetBy(bytes) => return Ok(self.location()?.plus(i128::from(bytes) * 8)),
            Op::Extend(size, count @ 1..=MOST_ELEMENTS) => {
                let part = self.location()?;
                Storage::Composite((0..count).map(|_| (part.clone(), size)).collect())
            }
            Op::Select(size, count @ 1..=MOST_ELEMENTS) => {
                let (mask, one, zero) = (self.number()?.value, self.location()?, self.location()?);
                let part = |index: u64| {
                    let from = if mask >> index & 1 == 1 { &one } else { &zero };
                    (from.plus(i128::from(index) * i128::from(size)), size)
                };
                Storage::Composite((0..count).map(part).collect())
            }
            Op::Gone => return Err(Trouble::OptimisedOut),
            _ => return Err(damaged()),
        };
        Ok(storage.into())
    }
}

/// A constant takes the other operand's type.
fn calculate(op: Binary, left: Number, right: Number, is_exact: bool) -> Result<Number, Trouble> {
    let is_shift = matches!(
        op,
        Binary::ShiftLeft | Binary::ShiftRight | Binary::ShiftRightSigned
    );
    let ty = match is_shift && is_exact {
        true => left,
        false => Number {
            value: 0,
            bits: left.bits.min(right.bits),
            signed: left.signed.or(right.signed),
        },
    };
    let (a, b) = (left.value & mask(ty.bits), right.value & mask(ty.bits));
    let (x, y) = (signed(a, ty.bits), signed(b, ty.bits));
    let by = u32::try_from(right.value).unwrap_or(u32::MAX);
    // Upstream clang describes only signed division, whatever type it converted to before.
    let is_unsigned = is_exact && ty.signed == Some(false);
    let value = match op {
        Binary::And => a & b,
        Binary::Or => a | b,
        Binary::Xor => a ^ b,
        Binary::Plus => a.wrapping_add(b),
        Binary::Minus => a.wrapping_sub(b),
        Binary::Times => a.wrapping_mul(b),
        Binary::Divide | Binary::Remainder if b == 0 => return Err(Trouble::OptimisedOut),
        Binary::Divide if is_unsigned => a / b,
        Binary::Divide => x.wrapping_div(y).cast_unsigned(),
        Binary::Remainder if is_exact && ty.signed != Some(true) => a % b,
        Binary::Remainder => x.wrapping_rem(y).cast_unsigned(),
        Binary::ShiftLeft => a.checked_shl(by).unwrap_or(0),
        // Upstream clang extends the sign of a narrower constant, and does not say how narrow.
        Binary::ShiftRight if !is_exact && ty.signed.is_none() && a >> 32 == mask(32) => {
            return Err(Trouble::OptimisedOut);
        }
        Binary::ShiftRight => a.checked_shr(by).unwrap_or(0),
        Binary::ShiftRightSigned => (x >> by.min(63)).cast_unsigned(),
        Binary::Compare(holds) => {
            let [unsigned, signed] = [a.cmp(&b), x.cmp(&y)]
                .map(|order| holds[usize::from(order.is_ge()) + usize::from(order.is_gt())]);
            // Upstream clang has one operation for the signed and the unsigned comparison.
            if !is_exact && unsigned != signed {
                return Err(Trouble::OptimisedOut);
            }
            return Ok(Number::generic(
                (if is_unsigned { unsigned } else { signed }).into(),
                64,
            ));
        }
    };
    Ok(ty.with(value))
}
