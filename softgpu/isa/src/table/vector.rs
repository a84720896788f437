//! The shape of a vector ALU row.
//!
//! A row may say what it does twice. Its kernel is fast, and covers the usual case. Its `Precise`
//! function takes one lane at a time, and also covers clamping, rounding modes and exceptions.

use super::scaled::Conversion;
use crate::kernel::Kernel;
use crate::operand::Ty;
use crate::softfloat::Fpu;

/// Gives the unbounded result, which is then wrapped or, with `clamp`, saturated. A carry is a
/// result that does not fit.
pub(crate) type IntegerFn = fn(i128, i128, i128) -> i128;

/// Gives a result that is then rounded to the destination's type. Integers pass as their values.
pub(crate) type FloatFn = fn(&mut Fpu, f64, f64, f64) -> f64;

#[derive(Clone, Copy)]
pub(crate) enum Precise {
    None,
    Integer(IntegerFn),
    /// One for each way in which the first two sources' `neg` bits call them signed.
    BySigns(&'static [IntegerFn; 4]),
    Float(FloatFn),
}

/// How operands reach a row's function, and where its result goes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Form {
    Plain,
    /// Writes only a mask. The sources are exchanged if `swap`, and the result negated if `invert`.
    Compare {
        swap: bool,
        invert: bool,
        writes_exec: bool,
    },
    /// The function is applied to each half; the row's types are those of one half.
    Packed,
    /// The low half comes from the first source and the high half from the second.
    PackedMove,
    /// The function gives each of four words, with the first source moving on a byte for each.
    Sliding,
    /// Each source is single or half precision, as `op_sel_hi` says.
    Mixed {
        high: bool,
    },
    /// The third source is the mask of lower lanes, in the low or the high half of a wave.
    CountBelow {
        high: bool,
    },
    /// Each bit of the result is looked up in a table that takes the place of the modifiers.
    TruthTable,
    /// In each two groups of this many lanes, the destination's second and the source's first swap.
    SwapGroups(u8),
    /// Each lane reads one in its row of 16, or if `crosses` in the other row of its 32. The second
    /// source says which: as a VGPR if `varies`, and otherwise with the third, four bits for a lane.
    PermuteRows {
        crosses: bool,
        varies: bool,
    },
    /// Each lane reads the one that is 32 away.
    PermuteHalves,
    /// M0 is added to the number of the source, of the destination, or of both.
    Relative(Relative),
    /// Converts several values between formats.
    Convert(Conversion),
    ReadFirstLane,
    ReadLane,
    WriteLane,
    Swap,
    ClearExceptions,
    Nothing,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Relative {
    Source,
    Destination,
    Both,
    /// Each has its own ten bits of M0.
    Apart,
    /// The same, and they exchange their values.
    Swap,
}

/// Properties of a row.
pub(crate) mod flag {
    /// Also writes a mask.
    pub(crate) const CARRY_OUT: u32 = 1 << 0;
    /// The third source is the destination.
    pub(crate) const ACCUMULATES: u32 = 1 << 1;
    /// The second source is a literal, and the register that follows the first is the third.
    pub(crate) const LITERAL_FACTOR: u32 = 1 << 2;
    /// The third source is a literal.
    pub(crate) const LITERAL_ADDEND: u32 = 1 << 3;
    /// A 16-bit result leaves the other half of its register alone, instead of clearing it.
    pub(crate) const KEEPS_HALF: u32 = 1 << 4;
    /// Denormals are flushed, whatever MODE says.
    pub(crate) const FLUSHES: u32 = 1 << 5;
    /// Reads the lane's bit of VCC, besides its sources.
    pub(crate) const READS_VCC: u32 = 1 << 6;
    /// The source is an AGPR.
    pub(crate) const FROM_AGPR: u32 = 1 << 7;
    /// The destination is an AGPR.
    pub(crate) const TO_AGPR: u32 = 1 << 8;
    /// The only exception is integer division by zero.
    pub(crate) const INTEGER_EXCEPTIONS: u32 = 1 << 9;
    /// Float sources are only bits, whatever MODE says.
    pub(crate) const BITWISE: u32 = 1 << 10;
    /// SDWA's destination fields are ignored.
    pub(crate) const WHOLE_RESULT: u32 = 1 << 11;
    /// Raises no exception.
    pub(crate) const SILENT: u32 = 1 << 12;
    /// The result is the byte that the top two bits of `op_sel` choose.
    pub(crate) const BYTE_RESULT: u32 = 1 << 13;
    /// The 16-bit sources are bfloat16, for which AMD does not define the inline floats.
    pub(crate) const BFLOAT: u32 = 1 << 14;
    /// The operands are scalar registers, or the result SCC, and EXEC does not matter.
    pub(crate) const SCALAR: u32 = 1 << 15;
    /// The first source is the high half of its register.
    pub(crate) const HIGH_SOURCE: u32 = 1 << 16;
    /// From gfx12, the low two bits of `op_sel` choose a byte of the first source.
    pub(crate) const BYTE_SOURCE: u32 = 1 << 17;
}

#[derive(Clone, Copy)]
pub(crate) struct Vector {
    pub(crate) dst: Ty,
    pub(crate) src: [Ty; 3],
    pub(crate) form: Form,
    flags: u32,
    pub(crate) kernel: Option<Kernel>,
    pub(crate) precise: Precise,
}

impl Vector {
    /// `types` are the destination's and then the sources'.
    pub(crate) const fn new(types: &[Ty]) -> Self {
        let mut all = [Ty::Void; 4];
        all.split_at_mut(types.len()).0.copy_from_slice(types);
        let [dst, a, b, c] = all;
        let (form, precise) = (Form::Plain, Precise::None);
        Self {
            dst,
            src: [a, b, c],
            form,
            flags: 0,
            kernel: None,
            precise,
        }
    }

    pub(crate) const fn fast(self, kernel: Kernel) -> Self {
        Self {
            kernel: Some(kernel),
            ..self
        }
    }

    pub(crate) const fn with(self, flags: u32) -> Self {
        Self {
            flags: self.flags | flags,
            ..self
        }
    }

    pub(crate) const fn form(self, form: Form) -> Self {
        Self { form, ..self }
    }

    pub(crate) const fn exact(self, function: IntegerFn) -> Self {
        Self {
            precise: Precise::Integer(function),
            ..self
        }
    }

    pub(crate) const fn by_signs(self, functions: &'static [IntegerFn; 4]) -> Self {
        Self {
            precise: Precise::BySigns(functions),
            ..self
        }
    }

    pub(crate) const fn real(self, function: FloatFn) -> Self {
        Self {
            precise: Precise::Float(function),
            ..self
        }
    }

    pub(crate) const fn has(&self, flag: u32) -> bool {
        self.flags & flag != 0
    }

    pub(crate) const fn writes_mask(&self) -> bool {
        self.has(flag::CARRY_OUT) || matches!(self.form, Form::Compare { .. })
    }

    /// The type of a whole operand, where the row gives that of one half.
    pub(crate) fn whole(&self, ty: Ty) -> Ty {
        match (self.form, ty) {
            (Form::Packed, Ty::U16 | Ty::I16) => Ty::I16x2,
            (Form::Packed, Ty::F16) => Ty::F16x2,
            (Form::Packed | Form::PackedMove, Ty::F32) => Ty::F32x2,
            _ => ty,
        }
    }
}

pub(super) type Entry = (&'static str, Vector);
