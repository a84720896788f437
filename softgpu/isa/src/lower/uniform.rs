//! Operands that are the same for every lane, as steps read them.

use super::Refusal;
use crate::cpu::Cpu;
use crate::operand::{Operand, Special, Ty};

pub(super) trait Read: Copy + Send + 'static {
    fn read(&self, cpu: &Cpu<'_>) -> u64;
}

/// A uniform operand, extended to 64 bits as its type says. Reading one takes no jump table.
#[derive(Clone, Copy)]
pub(super) struct Source {
    /// The registers of the two halves.
    pub(super) words: [u8; 2],
    /// The bits that come from them.
    pub(super) mask: u64,
    pub(super) constant: u64,
    /// 32 to extend the sign of the low half, and otherwise 0.
    spare_bits: u8,
    pub(super) special: Option<Special>,
}

impl Source {
    pub(super) fn new(operand: Operand, ty: Ty) -> Result<Self, Refusal> {
        let mut source = Self::constant(0);
        match operand {
            Operand::Scalar(index) if operand != Operand::NULL => {
                source.words = [index, index + u8::from(ty.is_wide())]
            }
            Operand::Special(special) => source.special = Some(special),
            _ => {
                let bits = operand.constant(ty).ok_or(Refusal::Illegal)?;
                return Ok(Self::constant(ty.extend(bits) as u64));
            }
        }
        source.mask = if ty.is_wide() {
            u64::MAX
        } else {
            u32::MAX.into()
        };
        source.spare_bits = if ty == Ty::I32 { 32 } else { 0 };
        Ok(source)
    }

    pub(super) fn constant(constant: u64) -> Self {
        Self {
            words: [0; 2],
            mask: 0,
            constant,
            spare_bits: 0,
            special: None,
        }
    }

    /// The same operand, if it is one register or a constant.
    pub(super) fn word(self) -> Option<Word> {
        (self.special.is_none() && self.mask != u64::MAX).then_some(Word {
            register: self.words[0],
            mask: self.mask | self.mask << self.spare_bits,
            constant: self.constant,
        })
    }
}

impl Read for Source {
    #[inline(always)]
    fn read(&self, cpu: &Cpu<'_>) -> u64 {
        let word = |half: usize| u64::from(cpu.wave.sgpr[usize::from(self.words[half] % 128)]);
        let bits = match self.special {
            None => word(0) | word(1) << 32,
            Some(special) => cpu.special(special),
        };
        (((bits & self.mask) << self.spare_bits) as i64 >> self.spare_bits) as u64 | self.constant
    }
}

/// The commonest kinds of [`Source`], which take a third of the work to read.
#[derive(Clone, Copy)]
pub(super) struct Word {
    register: u8,
    /// The bits that come from the register, once its sign is extended.
    mask: u64,
    constant: u64,
}

impl Read for Word {
    #[inline(always)]
    fn read(&self, cpu: &Cpu<'_>) -> u64 {
        let word = cpu.wave.sgpr[usize::from(self.register % 128)];
        i64::from(word as i32) as u64 & self.mask | self.constant
    }
}
