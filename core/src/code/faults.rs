//! What the code says about a fault: the call that led nowhere, the frames that fill a stack, and
//! the registers that hold an access's address.

use super::CodeObject;
use super::isa::{Alu, Op, Operand};
use crate::arch::Generation;

/// The scalar registers of the calling convention.
pub const RETURN_ADDRESS: u32 = 30;
pub const STACK_POINTER: u32 = 32;

/// How a function comes to call itself.
pub struct Recursion {
    pub call: u64,
    /// What each call adds to the stack pointer, if no other function takes part.
    pub frame: Option<u64>,
}

/// A run of registers, such as `v[2:3]`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Registers {
    pub kind: char,
    pub first: u32,
    pub count: u32,
}

/// The operands of an access to global memory.
#[derive(Debug, PartialEq, Eq)]
pub struct Addressing {
    pub verb: &'static str,
    pub base: Option<Registers>,
    /// An address if there is no base, and otherwise an unsigned offset.
    pub index: Option<Registers>,
    pub offset: i64,
    /// What the access overwrites.
    pub result: Option<Registers>,
}

impl Registers {
    fn parse(text: &str) -> Option<Self> {
        let (kind, numbers) = text.split_at_checked(1)?;
        let numbers = numbers.trim_matches(['[', ']']);
        let (first, last) = numbers.split_once(':').unwrap_or((numbers, numbers));
        let (first, last): (u32, u32) = (first.parse().ok()?, last.parse().ok()?);
        Some(Self {
            kind: kind.chars().next().filter(|it| "sva".contains(*it))?,
            first,
            count: last.checked_sub(first)?.checked_add(1)?,
        })
    }

    pub fn contains(self, kind: char, number: u32) -> bool {
        self.kind == kind && number.wrapping_sub(self.first) < self.count
    }
}

fn integer(text: &str) -> Option<i64> {
    let (sign, digits) = text.strip_prefix('-').map_or((1, text), |rest| (-1, rest));
    let hex = digits.strip_prefix("0x");
    let value = hex.map_or_else(|| digits.parse(), |hex| i64::from_str_radix(hex, 16));
    value.ok()?.checked_mul(sign)
}

impl Addressing {
    /// Reads a `global_`, `flat_` or `s_load` instruction, as LLVM prints it.
    pub fn parse(text: &str) -> Option<Self> {
        let (mnemonic, rest) = text.split_once(' ')?;
        let words = || rest.split([',', ' ']).filter(|word| !word.is_empty());
        let operands = Vec::from_iter(words().take(rest.split(',').count()));
        let offset = words().find_map(|word| word.strip_prefix("offset:"));
        let offset = offset.map_or(Some(0), integer)?;
        let registers = |index: usize| Registers::parse(operands.get(index)?);
        let [family, action, kind] = *Vec::from_iter(mnemonic.split('_')).first_chunk()?;
        if ["lds", "addtid"].contains(&kind) || words().any(|it| it == "scale_offset") {
            return None;
        }
        if (family, action) == ("s", "load") {
            let (last, index) = (operands.get(2)?, registers(2));
            let is_absent = index.is_some() || *last == "null";
            return Some(Self {
                verb: "reads",
                base: Some(registers(1)?),
                index,
                offset: offset.checked_add(if is_absent { 0 } else { integer(last)? })?,
                result: registers(0),
            });
        }
        let (base, count) = match family {
            "global" if operands.last() == Some(&"off") => (None, operands.len() - 1),
            "global" => (
                Some(Registers::parse(operands.last()?)?),
                operands.len() - 1,
            ),
            "flat" => (None, operands.len()),
            _ => return None,
        };
        let (verb, has_result) = match (action, count) {
            ("load", 2) => ("reads", true),
            ("store", 2) => ("writes", false),
            ("atomic", 2 | 3) => ("updates", count == 3),
            _ => return None,
        };
        Some(Self {
            verb,
            base,
            index: Some(registers(has_result.into())?),
            offset,
            result: registers(0).filter(|_| has_result),
        })
    }
}

impl CodeObject {
    /// The call through a register that `return_address` follows, and that register pair.
    pub fn indirect_call_before(&self, return_address: u64) -> Option<(u64, u32)> {
        let call = return_address.checked_sub(4)?;
        let (_, body, index) = self.instruction_at(call)?;
        match body.op(index) {
            Op::Call { src } => Some((call, src.into())),
            _ => None,
        }
    }

    /// The instruction before `address`, apart from waits, if no branch can have come between.
    pub fn instruction_before(&self, address: u64) -> Option<u64> {
        let (_, body, mut index) = self.instruction_at(address)?;
        loop {
            let before = index.checked_sub(1)?;
            // A wave also comes here past a short branch that none of its lanes takes.
            body.predecessors(index).contains(&before).then_some(())?;
            if body.op(before) != Op::Wait {
                return Some(body.instructions[before].address);
            }
            index = before;
        }
    }

    /// What the stack pointer counts for one byte of each lane. Without flat scratch, it is an
    /// offset into the memory of the whole wave.
    pub fn stack_scale(&self, lanes: u64) -> Option<u64> {
        let is_scaled = matches!(self.generation()?, Generation::Gfx9 | Generation::Gfx10);
        Some(if is_scaled { lanes } else { 1 })
    }

    /// How the function that holds `address` leads back to itself, if it does.
    pub fn recursion_at(&self, address: u64) -> Option<Recursion> {
        let (function, body, _) = self.instruction_at(address)?;
        let calls = body.calls.iter().filter_map(|&(index, target)| {
            let callee = self.callee(target?)?.address;
            let mut reached = self.referenced_from(vec![callee]).into_iter();
            reached
                .any(|it| it.address == function.address)
                .then_some((body.instructions[index].address, callee))
        });
        let calls = Vec::from_iter(calls);
        let is_pointer = |register: u8| u32::from(register) == STACK_POINTER;
        let frame = body.instructions.iter().find_map(|it| match it.op {
            Op::Scalar {
                alu: Alu::Add,
                dst,
                a: Operand::Register(a),
                b: Operand::Constant(size),
                ..
            } if is_pointer(dst) && is_pointer(a) => u64::try_from(size).ok(),
            _ => None,
        });
        Some(Recursion {
            call: calls.first()?.0,
            frame: frame.filter(|_| calls.iter().all(|call| call.1 == function.address)),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_address_operands_are_found_in_each_form() {
        for (text, verb, base, index, offset, result) in [
            (
                "global_load_dword v0, v3, s[4:5] offset:40",
                "reads",
                "s[4:5]",
                "v3",
                40,
                "v0",
            ),
            (
                "global_store_b64 v[2:3], v[0:1], off offset:-8",
                "writes",
                "",
                "v[2:3]",
                -8,
                "",
            ),
            (
                "global_atomic_add v1, v2, s[0:1]",
                "updates",
                "s[0:1]",
                "v1",
                0,
                "",
            ),
            (
                "flat_atomic_add v4, v[0:1], v2 glc",
                "updates",
                "",
                "v[0:1]",
                0,
                "v4",
            ),
            (
                "s_load_dwordx2 s[0:1], s[6:7], 0x10",
                "reads",
                "s[6:7]",
                "",
                16,
                "s[0:1]",
            ),
        ] {
            let [base, index, result] = [base, index, result].map(Registers::parse);
            let expected = Addressing {
                verb,
                base,
                index,
                offset,
                result,
            };
            assert_eq!(Addressing::parse(text), Some(expected), "{text}");
        }
        for text in [
            "scratch_load_dword v0, off, s33",
            "global_load_lds_dword v1, s[0:1]",
        ] {
            assert_eq!(Addressing::parse(text), None);
        }
    }
}
