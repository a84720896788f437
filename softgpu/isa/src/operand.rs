//! Operand types, source encodings, and the values of constants.

use crate::arch::{Generation, Target};
use crate::softfloat::Format;
use crate::sreg;

/// How an instruction reads or writes one operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Ty {
    /// The operand is absent.
    Void,
    U16,
    I16,
    F16,
    Bf16,
    U32,
    I32,
    F32,
    U64,
    I64,
    F64,
    U128,
    /// Two 16-bit integers.
    I16x2,
    F16x2,
    /// Two 32-bit values in a register pair.
    F32x2,
    /// So many VGPRs.
    Block(u8),
    /// One bit for each lane, in a scalar pair or, for 32 lanes, one register.
    Mask,
}

impl Ty {
    /// The registers that it occupies.
    pub(crate) const fn registers(self) -> usize {
        match self {
            Self::Void => 0,
            Self::U64 | Self::I64 | Self::F64 | Self::F32x2 | Self::Mask => 2,
            Self::U128 => 4,
            Self::Block(count) => count as usize,
            _ => 1,
        }
    }

    pub(crate) const fn is_wide(self) -> bool {
        self.registers() == 2
    }

    pub(crate) const fn is_half(self) -> bool {
        matches!(self, Self::U16 | Self::I16 | Self::F16 | Self::Bf16)
    }

    pub(crate) const fn is_integer(self) -> bool {
        use Ty::{I16, I16x2, I32, I64, U16, U32, U64, U128};
        matches!(self, U16 | I16 | U32 | I32 | U64 | I64 | U128 | I16x2)
    }

    pub(crate) const fn format(self) -> Option<Format> {
        match self {
            Self::F16 => Some(Format::F16),
            Self::Bf16 => Some(Format::BF16),
            Self::F32 => Some(Format::F32),
            Self::F64 => Some(Format::F64),
            _ => None,
        }
    }

    /// The value of an integer of this type in the low bits of `bits`; other types give their bits.
    #[inline]
    pub(crate) fn extend(self, bits: u64) -> i128 {
        match self {
            Self::U16 | Self::F16 | Self::Bf16 => (bits as u16).into(),
            Self::I16 => (bits as i16).into(),
            Self::I32 => (bits as i32).into(),
            Self::I64 => (bits as i64).into(),
            Self::U64 | Self::F64 | Self::F32x2 | Self::Mask => bits.into(),
            _ => (bits as u32).into(),
        }
    }

    /// The nearest value to `value` that an integer of this type holds.
    #[inline]
    pub(crate) fn saturate(self, value: i128) -> i128 {
        let (min, max): (i64, u64) = match self {
            Self::U16 => (0, u16::MAX.into()),
            Self::I16 => (i16::MIN.into(), i16::MAX as u64),
            Self::I32 => (i32::MIN.into(), i32::MAX as u64),
            Self::I64 => (i64::MIN, i64::MAX as u64),
            Self::U64 => (0, u64::MAX),
            _ => (0, u32::MAX.into()),
        };
        value.max(min.into()).min(max.into())
    }
}

/// A value that is computed when it is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Special {
    SharedBase,
    SharedLimit,
    PrivateBase,
    PrivateLimit,
    Vccz,
    Execz,
    Scc,
}

/// A decoded operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Operand {
    Absent,
    /// An index into the scalar file: see [`sreg`].
    Scalar(u8),
    Vgpr(u8),
    Agpr(u8),
    Integer(i8),
    /// An index into [`INLINE_FLOATS`].
    Float(u8),
    Literal(u32),
    Special(Special),
}

/// The floats that have an encoding of their own. The last is the hardware's 1/(2π).
pub(crate) const INLINE_FLOATS: [f64; 9] = [
    0.5,
    -0.5,
    1.0,
    -1.0,
    2.0,
    -2.0,
    4.0,
    -4.0,
    f64::from_bits(0x3fc4_5f30_6dc9_c882),
];

/// The source encoding that stands for the word after the instruction.
pub(crate) const LITERAL: u32 = 255;

impl Target {
    /// The registers that an operand of type `ty` occupies.
    pub(crate) fn registers(self, ty: Ty) -> usize {
        match ty {
            Ty::Mask => self.mask_registers(),
            _ => ty.registers(),
        }
    }

    /// Decodes a source field of up to nine bits; `None` if the encoding is reserved.
    pub(crate) fn source(self, code: u32, ty: Ty, literal: Option<u32>) -> Option<Operand> {
        Some(match code {
            _ if ty == Ty::Void => Operand::Absent,
            0..=127 => self.scalar(code, self.registers(ty))?,
            128..=192 => Operand::Integer((code - 128) as i8),
            193..=208 => Operand::Integer(-((code - 192) as i8)),
            235 => Operand::Special(Special::SharedBase),
            236 => Operand::Special(Special::SharedLimit),
            237 => Operand::Special(Special::PrivateBase),
            238 => Operand::Special(Special::PrivateLimit),
            240..=248 => Operand::Float((code - 240) as u8),
            251 => Operand::Special(Special::Vccz),
            252 => Operand::Special(Special::Execz),
            253 => Operand::Special(Special::Scc),
            LITERAL => Operand::Literal(literal?),
            256.. if ty != Ty::Mask => Operand::Vgpr(code as u8),
            _ => return None,
        })
    }

    /// `count` scalar registers from encoding `code`, if they all exist.
    pub(crate) fn scalar(self, code: u32, count: usize) -> Option<Operand> {
        match count {
            0 => Some(Operand::Absent),
            _ => self.scalar_index(code, count).map(Operand::Scalar),
        }
    }

    /// The index of the first of them. A group starts at an even one, but `null` stands for any number.
    pub(crate) fn scalar_index(self, code: u32, count: usize) -> Option<u8> {
        let swaps = self.generation() >= Generation::Gfx11 && code as usize | 1 == sreg::NULL;
        let index = code as usize ^ usize::from(swaps);
        let exists = match count {
            0 => true,
            _ if index == sreg::NULL => self.generation() != Generation::Gfx9,
            2.. if index % 2 == 1 => false,
            _ => index + count <= 128 && !(index..index + count).contains(&sreg::NULL),
        };
        exists.then_some(index as u8)
    }
}

impl Operand {
    pub(crate) const NULL: Self = Self::Scalar(sreg::NULL as u8);

    /// The bits that a constant gives an operand of type `ty`.
    pub(crate) fn constant(self, ty: Ty) -> Option<u64> {
        Some(match (self, ty) {
            (Self::Absent | Self::NULL, _) => 0,
            (Self::Integer(value), _) if ty.is_wide() => i64::from(value) as u64,
            (Self::Integer(value), _) => u64::from(i32::from(value) as u32),
            (Self::Float(index), _) => {
                let format = match ty {
                    Ty::F16 | Ty::F16x2 => Format::F16,
                    Ty::Bf16 => Format::BF16,
                    Ty::U64 | Ty::I64 | Ty::F64 | Ty::Mask => Format::F64,
                    _ => Format::F32,
                };
                format.nearest(INLINE_FLOATS[usize::from(index)])
            }
            (Self::Literal(word), Ty::F64) => u64::from(word) << 32,
            (Self::Literal(word), Ty::I64) => i64::from(word as i32) as u64,
            (Self::Literal(word), _) => word.into(),
            _ => return None,
        })
    }
}
