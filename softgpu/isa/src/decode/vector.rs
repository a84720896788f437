//! The vector ALU's encodings, brought to one set of fields.

use super::{bit, bits, byte};
use crate::operand::{LITERAL, Operand, Ty};
use crate::sreg;
use crate::table::vector::{Form, Vector, flag};
use crate::table::{Space, VOP1, VOP2};

/// Values of the first source field that announce a second word.
const SDWA: u32 = 249;
const DPP: u32 = 250;

/// Added to a VGPR's number to give its source encoding.
const VGPR: u32 = 256;

/// The bytes of a register that an SDWA operand uses: one of four, one of two words, or all.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Select(pub(crate) u8);

impl Select {
    fn new(code: u32) -> Option<Self> {
        (code <= 6).then_some(Self(code as u8))
    }

    /// The offset and width in bits, unless it is the whole register.
    pub(crate) fn field(self) -> Option<(u32, u32)> {
        match u32::from(self.0) {
            byte @ 0..=3 => Some((8 * byte, 8)),
            word @ 4..=5 => Some((16 * (word - 4), 16)),
            _ => None,
        }
    }
}

/// What becomes of the destination's bits outside an SDWA result.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Unused {
    Zero,
    SignExtend,
    Preserve,
}

#[derive(Clone, Copy)]
pub(crate) struct Sdwa {
    pub(crate) dst: Select,
    pub(crate) unused: Unused,
    pub(crate) src: [Select; 2],
    pub(crate) sign_extend: [bool; 2],
}

#[derive(Clone, Copy)]
pub(crate) struct Dpp {
    pub(crate) control: u16,
    /// A lane whose source is invalid reads zero, instead of being disabled.
    pub(crate) bound_control: bool,
    pub(crate) bank_mask: u8,
    pub(crate) row_mask: u8,
}

#[derive(Clone, Copy)]
pub(crate) enum Encoding {
    /// VOP1, VOP2 or VOPC.
    Short,
    Sdwa(Sdwa),
    Dpp(Dpp),
    /// VOP3.
    Long,
    /// VOP3P.
    Packed,
}

/// Modifier fields have one bit for each source, from bit 0.
#[derive(Clone, Copy)]
pub(crate) struct VectorFields {
    pub(crate) encoding: Encoding,
    pub(crate) dst: Operand,
    /// The scalar pair for a comparison or carry.
    pub(crate) mask_dst: u8,
    pub(crate) src: [Operand; 3],
    pub(crate) abs: u8,
    pub(crate) neg: u8,
    pub(crate) neg_hi: u8,
    /// Bit 3 is the destination's.
    pub(crate) op_sel: u8,
    pub(crate) op_sel_hi: u8,
    pub(crate) clamp: bool,
    pub(crate) omod: u8,
    pub(crate) truth_table: u8,
}

/// The VOP3 number of a VOP1, VOP2 or VOPC instruction.
pub(super) fn short_opcode(word: u32) -> u32 {
    match bits(word, 30, 25) {
        0x3e => bits(word, 24, 17),
        0x3f if !bit(word, 16) => u32::from(VOP1) + bits(word, 15, 9),
        0x3f => u32::MAX,
        opcode => u32::from(VOP2) + opcode,
    }
}

pub(super) fn short_is_extended(row: &Vector, word: u32) -> bool {
    row.has(flag::LITERAL_FACTOR | flag::LITERAL_ADDEND)
        || matches!(bits(word, 8, 0), LITERAL | SDWA | DPP)
}

/// The operand fields, before the row gives them a meaning.
struct Codes {
    dst: u32,
    mask_dst: u32,
    src: [u32; 3],
    literal: Option<u32>,
}

pub(super) fn decode(
    space: Space,
    row: &Vector,
    first: u32,
    second: Option<u32>,
) -> Option<VectorFields> {
    let mut fields = VectorFields {
        encoding: Encoding::Short,
        dst: Operand::Absent,
        mask_dst: 0,
        src: [Operand::Absent; 3],
        abs: 0,
        neg: 0,
        neg_hi: 0,
        op_sel: 0,
        op_sel_hi: 7,
        clamp: false,
        omod: 0,
        truth_table: 0,
    };
    let mut codes = if bit(first, 31) {
        long(&mut fields, space, row, first, second?)
    } else {
        short(&mut fields, row, first, second)?
    };
    if row.form == Form::TruthTable {
        fields.truth_table = fields.omod << 6 | fields.abs << 3 | fields.neg;
        (fields.omod, fields.abs, fields.neg) = (0, 0, 0);
    }
    if row.has(flag::ACCUMULATES) {
        codes.src[2] = VGPR + codes.dst;
    } else if row.has(flag::LITERAL_FACTOR) {
        codes.src = [codes.src[0], LITERAL, codes.src[1]];
    } else if row.has(flag::LITERAL_ADDEND) {
        codes.src[2] = LITERAL;
    }
    for (index, code) in codes.src.into_iter().enumerate() {
        fields.src[index] = Operand::source(code, row.whole(row.src[index]), codes.literal)?;
    }
    if row.has(flag::FROM_AGPR) {
        let Operand::Vgpr(index) = fields.src[0] else {
            return None;
        };
        fields.src[0] = Operand::Agpr(index);
    }
    fields.dst = match row.form {
        Form::ReadFirstLane | Form::ReadLane => Operand::scalar(codes.dst, 1)?,
        _ if row.dst == Ty::Void => Operand::Absent,
        _ => super::vector_register(codes.dst as u8, row.has(flag::TO_AGPR)),
    };
    if row.writes_mask() {
        Operand::scalar(codes.mask_dst, 2)?;
        fields.mask_dst = codes.mask_dst as u8;
    }
    Some(fields)
}

fn long(fields: &mut VectorFields, space: Space, row: &Vector, first: u32, second: u32) -> Codes {
    let dst = bits(first, 7, 0);
    let mut mask_dst = dst;
    fields.encoding = Encoding::Long;
    fields.clamp = bit(first, 15);
    fields.neg = bits(second, 31, 29) as u8;
    if space == Space::Vop3p {
        fields.encoding = Encoding::Packed;
        fields.neg_hi = bits(first, 10, 8) as u8;
        fields.op_sel = bits(first, 13, 11) as u8;
        fields.op_sel_hi = (bits(second, 28, 27) | bits(first, 14, 14) << 2) as u8;
    } else {
        fields.omod = bits(second, 28, 27) as u8;
        if row.has(flag::CARRY_OUT) {
            mask_dst = bits(first, 14, 8);
        } else {
            fields.abs = bits(first, 10, 8) as u8;
            fields.op_sel = bits(first, 14, 11) as u8;
        }
    }
    Codes {
        dst,
        mask_dst,
        src: [0, 9, 18].map(|low| bits(second, low + 8, low)),
        literal: None,
    }
}

fn short(
    fields: &mut VectorFields,
    row: &Vector,
    first: u32,
    second: Option<u32>,
) -> Option<Codes> {
    let vcc = sreg::VCC as u32;
    let mut codes = Codes {
        dst: bits(first, 24, 17),
        mask_dst: vcc,
        src: [bits(first, 8, 0), VGPR + bits(first, 16, 9), vcc],
        literal: second,
    };
    let (SDWA | DPP, Some(word)) = (codes.src[0], second) else {
        return Some(codes);
    };
    let is_compare = matches!(row.form, Form::Compare { .. });
    let is_dpp = codes.src[0] == DPP;
    let two_bits = |a, b| u8::from(bit(word, a)) | u8::from(bit(word, b)) << 1;
    codes.literal = None;
    codes.src[0] = VGPR + bits(word, 7, 0);
    if is_dpp {
        (fields.neg, fields.abs) = (two_bits(20, 22), two_bits(21, 23));
        fields.encoding = Encoding::Dpp(Dpp {
            control: bits(word, 16, 8) as u16,
            bound_control: bit(word, 19),
            bank_mask: byte(word, 24) & 15,
            row_mask: byte(word, 28),
        });
        return (!is_compare).then_some(codes);
    }
    (fields.neg, fields.abs) = (two_bits(20, 28), two_bits(21, 29));
    for (index, is_scalar) in [bit(word, 23), bit(word, 31)].into_iter().enumerate() {
        codes.src[index] -= if is_scalar { VGPR } else { 0 };
    }
    let mut sdwa = Sdwa {
        dst: Select(6),
        unused: Unused::Zero,
        src: [
            Select::new(bits(word, 18, 16))?,
            Select::new(bits(word, 26, 24))?,
        ],
        sign_extend: [bit(word, 19), bit(word, 27)],
    };
    if is_compare {
        codes.mask_dst = if bit(word, 15) {
            bits(word, 14, 8)
        } else {
            vcc
        };
    } else {
        if !row.has(flag::WHOLE_RESULT) {
            let choices = [Unused::Zero, Unused::SignExtend, Unused::Preserve];
            sdwa.dst = Select::new(bits(word, 10, 8))?;
            sdwa.unused = *choices.get(bits(word, 12, 11) as usize)?;
        }
        fields.clamp = bit(word, 13);
        fields.omod = bits(word, 15, 14) as u8;
    }
    fields.encoding = Encoding::Sdwa(sdwa);
    Some(codes)
}
