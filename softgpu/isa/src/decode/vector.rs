//! The vector ALU's encodings, brought to one set of fields.

use super::{Words, bit, bits, byte};
use crate::arch::{Generation, Target};
use crate::operand::{LITERAL, Operand, Ty};
use crate::sreg;
use crate::table::Space;
use crate::table::vector::{Form, Vector, flag};

/// Values of the first source field that announce another word.
const DPP8: u32 = 233;
const DPP8_INACTIVE: u32 = 234;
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

/// Which lane each lane reads.
#[derive(Clone, Copy)]
pub(crate) enum Pattern {
    /// One of the patterns within rows of 16.
    Control(u16),
    /// Three bits for each lane of eight.
    Eights(u32),
}

#[derive(Clone, Copy)]
pub(crate) struct Dpp {
    pub(crate) pattern: Pattern,
    /// A lane whose source is invalid reads zero, instead of being disabled.
    pub(crate) bound_control: bool,
    /// An inactive lane is a valid source.
    pub(crate) reads_inactive: bool,
    pub(crate) bank_mask: u8,
    pub(crate) row_mask: u8,
}

#[derive(Clone, Copy)]
pub(crate) enum Encoding {
    /// VOP1, VOP2, VOPC, half of VOPD, or one of the scalar ALU's.
    Short,
    Sdwa(Sdwa),
    /// VOP3.
    Long,
    /// VOP3P.
    Packed,
}

/// Modifier fields have one bit for each source, from bit 0.
#[derive(Clone, Copy)]
pub(crate) struct VectorFields {
    pub(crate) encoding: Encoding,
    pub(crate) dpp: Option<Dpp>,
    pub(crate) dst: Operand,
    /// Where a comparison or a carry goes.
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

impl VectorFields {
    /// The byte that `op_sel` chooses in a row with [`flag::BYTE_SOURCE`].
    pub(crate) fn source_byte(&self) -> u8 {
        self.op_sel >> 1 & 1 | (self.op_sel & 1) << 1
    }
}

const PLAIN: VectorFields = VectorFields {
    encoding: Encoding::Short,
    dpp: None,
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

/// Whether a first source field announces SDWA or DPP.
pub(super) fn extends(generation: Generation, code: u32) -> bool {
    match code {
        SDWA => generation < Generation::Gfx11,
        DPP8 | DPP8_INACTIVE => generation != Generation::Gfx9,
        _ => code == DPP,
    }
}

/// The operand fields, before the row gives them a meaning.
struct Codes {
    dst: u32,
    mask_dst: u32,
    src: [u32; 3],
    literal: Option<u32>,
}

impl Codes {
    /// Those of an encoding that has two sources, and implies VCC.
    fn short(dst: u32, [a, b]: [u32; 2], literal: u32) -> Self {
        let vcc = sreg::VCC as u32;
        Self {
            dst,
            mask_dst: vcc,
            src: [a, b, vcc],
            literal: Some(literal),
        }
    }
}

pub(super) fn decode(
    target: Target,
    space: Space,
    row: &Vector,
    words: Words,
) -> Option<VectorFields> {
    let [first, second, ..] = words;
    let (fields, codes) = match space {
        Space::Vop3 | Space::Vop3p => long(target, space, row, words),
        Space::Vop1 | Space::Vop2 | Space::Vopc => short(target, row, first, second)?,
        _ => {
            let sources = [bits(first, 7, 0), bits(first, 15, 8)];
            let op_sel = row.has(flag::HIGH_SOURCE).into();
            (
                VectorFields { op_sel, ..PLAIN },
                Codes::short(bits(first, 22, 16), sources, second),
            )
        }
    };
    resolve(target, row, fields, codes)
}

/// The halves of a dual instruction, which only a wave of 32 has.
pub(super) fn decode_dual(
    target: Target,
    rows: [&Vector; 2],
    [first, second, literal, _]: Words,
) -> Option<[VectorFields; 2]> {
    let half = |row, word, dst| {
        let sources = [bits(word, 8, 0), VGPR + bits(word, 16, 9)];
        resolve(target, row, PLAIN, Codes::short(dst, sources, literal))
    };
    // One destination is even, and the other odd.
    let dst = bits(second, 31, 24);
    let halves = [
        half(rows[0], first, dst)?,
        half(rows[1], second, bits(second, 23, 17) << 1 | !dst & 1)?,
    ];
    (target.lanes == 32).then_some(halves)
}

fn resolve(
    target: Target,
    row: &Vector,
    mut fields: VectorFields,
    mut codes: Codes,
) -> Option<VectorFields> {
    if row.form == Form::TruthTable {
        fields.truth_table = fields.omod << 6 | fields.abs << 3 | fields.neg;
        (fields.omod, fields.abs, fields.neg) = (0, 0, 0);
    }
    if row.has(flag::ACCUMULATES) {
        codes.src[2] = codes.dst + if row.has(flag::SCALAR) { 0 } else { VGPR };
        if row.whole(row.dst).is_half() {
            fields.op_sel = fields.op_sel & !4 | fields.op_sel >> 1 & 4;
        }
    } else if row.has(flag::LITERAL_FACTOR) {
        codes.src = [codes.src[0], LITERAL, codes.src[1]];
        fields.op_sel = fields.op_sel & !2 | (fields.op_sel & 2) << 1;
    } else if row.has(flag::LITERAL_ADDEND) {
        codes.src[2] = LITERAL;
    }
    for (index, code) in codes.src.into_iter().enumerate() {
        fields.src[index] = target.source(code, row.whole(row.src[index]), codes.literal)?;
    }
    if row.has(flag::FROM_AGPR) {
        let Operand::Vgpr(index) = fields.src[0] else {
            return None;
        };
        fields.src[0] = Operand::Agpr(index);
    }
    fields.dst = match row.form {
        _ if row.dst == Ty::Void => Operand::Absent,
        _ if row.has(flag::SCALAR) => target.scalar(codes.dst, 1)?,
        Form::ReadFirstLane | Form::ReadLane => target.scalar(codes.dst, 1)?,
        _ => super::vector_register(codes.dst as u8, row.has(flag::TO_AGPR)),
    };
    fields.mask_dst = match row.form {
        Form::Compare { .. } if row.has(flag::SCALAR) => sreg::NULL as u8,
        Form::Compare {
            writes_exec: true, ..
        } if target.generation() != Generation::Gfx9 => sreg::EXEC as u8,
        _ if row.writes_mask() => target.scalar_index(codes.mask_dst, target.mask_registers())?,
        _ => 0,
    };
    Some(fields)
}

/// The modifiers of VOP3P.
pub(super) fn packed_modifiers(first: u32, second: u32) -> VectorFields {
    VectorFields {
        encoding: Encoding::Packed,
        clamp: bit(first, 15),
        neg: bits(second, 31, 29) as u8,
        neg_hi: bits(first, 10, 8) as u8,
        op_sel: bits(first, 13, 11) as u8,
        op_sel_hi: (bits(second, 28, 27) | bits(first, 14, 14) << 2) as u8,
        ..PLAIN
    }
}

fn long(
    target: Target,
    space: Space,
    row: &Vector,
    [first, second, third, _]: Words,
) -> (VectorFields, Codes) {
    let (generation, dst) = (target.generation(), bits(first, 7, 0));
    let mut codes = Codes {
        dst,
        mask_dst: dst,
        src: [0, 9, 18].map(|low| bits(second, low + 8, low)),
        literal: (generation != Generation::Gfx9).then_some(third),
    };
    let mut fields = packed_modifiers(first, second);
    if space == Space::Vop3 {
        let (clamp, neg, omod) = (fields.clamp, fields.neg, bits(second, 28, 27) as u8);
        fields = VectorFields {
            encoding: Encoding::Long,
            clamp,
            neg,
            omod,
            ..PLAIN
        };
        if row.has(flag::CARRY_OUT) {
            codes.mask_dst = bits(first, 14, 8);
        } else {
            fields.abs = bits(first, 10, 8) as u8;
            fields.op_sel = bits(first, 14, 11) as u8;
        }
    }
    if generation >= Generation::Gfx11 && extends(generation, codes.src[0]) {
        fields.dpp = Some(dpp(generation, &mut codes, third));
    }
    (fields, codes)
}

fn short(target: Target, row: &Vector, first: u32, second: u32) -> Option<(VectorFields, Codes)> {
    let generation = target.generation();
    let sources = [bits(first, 8, 0), VGPR + bits(first, 16, 9)];
    let (mut fields, mut codes) = (PLAIN, Codes::short(bits(first, 24, 17), sources, second));
    match codes.src[0] {
        code if !extends(generation, code) => {}
        SDWA => sdwa(&mut fields, &mut codes, row, second)?,
        _ if matches!(row.form, Form::Compare { .. }) && generation < Generation::Gfx11 => {
            return None;
        }
        code => {
            if code == DPP {
                (fields.neg, fields.abs) = (two_bits(second, 20, 22), two_bits(second, 21, 23));
            }
            fields.dpp = Some(dpp(generation, &mut codes, second));
        }
    }
    if generation >= Generation::Gfx11 {
        // The top bit of a VGPR's number chooses the half, for an operand of 16 bits.
        let [a, b, _] = &mut codes.src;
        for (place, code, ty) in [
            (0, a, row.src[0]),
            (1, b, row.src[1]),
            (3, &mut codes.dst, row.dst),
        ] {
            if row.whole(ty).is_half() && (*code >= VGPR || place == 3) {
                fields.op_sel |= u8::from(bit(*code, 7)) << place;
                *code &= !0x80;
            }
        }
    }
    Some((fields, codes))
}

fn two_bits(word: u32, low: u32, high: u32) -> u8 {
    u8::from(bit(word, low)) | u8::from(bit(word, high)) << 1
}

fn dpp(generation: Generation, codes: &mut Codes, word: u32) -> Dpp {
    let kind = std::mem::replace(&mut codes.src[0], VGPR + bits(word, 7, 0));
    codes.literal = None;
    match kind {
        DPP => Dpp {
            pattern: Pattern::Control(bits(word, 16, 8) as u16),
            bound_control: bit(word, 19),
            reads_inactive: generation != Generation::Gfx9 && bit(word, 18),
            bank_mask: byte(word, 24) & 15,
            row_mask: byte(word, 28),
        },
        _ => Dpp {
            pattern: Pattern::Eights(word >> 8),
            bound_control: true,
            reads_inactive: kind == DPP8_INACTIVE,
            bank_mask: 15,
            row_mask: 15,
        },
    }
}

fn sdwa(fields: &mut VectorFields, codes: &mut Codes, row: &Vector, word: u32) -> Option<()> {
    (codes.src[0], codes.literal) = (VGPR + bits(word, 7, 0), None);
    (fields.neg, fields.abs) = (two_bits(word, 20, 28), two_bits(word, 21, 29));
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
    if matches!(row.form, Form::Compare { .. }) {
        if bit(word, 15) {
            codes.mask_dst = bits(word, 14, 8);
        }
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
    Some(())
}
