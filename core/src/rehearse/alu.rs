//! The arithmetic that addresses, counts and the conditions of loops are made of.
//!
//! Functions take their sources as bits. Only as many words of a result count as its destination has.
#![allow(clippy::cast_possible_truncation)]

use std::cmp::Ordering;

pub(super) type Function = fn(u64, u64, u64) -> u64;

fn low(bits: u64) -> u64 {
    bits & 0xffff_ffff
}

fn signed(bits: u64) -> i64 {
    (bits as i32).into()
}

/// The lowest `width` bits.
pub(super) fn field(bits: u64, width: u64) -> u64 {
    if width >= 64 {
        bits
    } else {
        bits & ((1 << width) - 1)
    }
}

pub(super) fn extend(bits: u64, width: u64) -> i64 {
    match width {
        0 => 0,
        64.. => bits as i64,
        _ => (bits << (64 - width)) as i64 >> (64 - width),
    }
}

fn single(bits: u64) -> f32 {
    f32::from_bits(bits as u32)
}

fn double(bits: u64) -> f64 {
    f64::from_bits(bits)
}

fn bits(real: f32) -> u64 {
    real.to_bits().into()
}

fn or_none(bits: u64, position: u32) -> u64 {
    if bits == 0 { u64::MAX } else { position.into() }
}

/// Bit 32 of the result is the carry or the borrow.
pub(super) fn carrying(name: &str) -> Option<Function> {
    Some(match name {
        "s_add_u32" | "s_addc_u32" | "s_add_co_u32" | "s_add_co_ci_u32" | "v_add_co_u32"
        | "v_addc_co_u32" | "v_add_co_ci_u32" => |a, b, c| low(a) + low(b) + c,
        "s_sub_u32" | "s_subb_u32" | "s_sub_co_u32" | "s_sub_co_ci_u32" | "v_sub_co_u32"
        | "v_subb_co_u32" | "v_sub_co_ci_u32" => |a, b, c| low(a).wrapping_sub(low(b) + c),
        "v_subrev_co_u32" | "v_subbrev_co_u32" | "v_subrev_co_ci_u32" => {
            |a, b, c| low(b).wrapping_sub(low(a) + c)
        }
        _ => return None,
    })
}

pub(super) fn scalar(stem: &str) -> Option<Function> {
    Some(match stem {
        "movk_i32" => |a, _, _| extend(a, 16) as u64,
        // The destination is the third source.
        "addk_i32" | "addk_co_i32" => |a, _, c| c.wrapping_add(extend(a, 16) as u64),
        "mulk_i32" => |a, _, c| c.wrapping_mul(extend(a, 16) as u64),
        "bitset0_b32" => |a, _, c| c & !(1 << (a & 31)),
        "bitset1_b32" => |a, _, c| c | 1 << (a & 31),
        "andn2_b32" | "andn2_b64" | "and_not1_b32" | "and_not1_b64" => |a, b, _| a & !b,
        "orn2_b32" | "orn2_b64" | "or_not1_b32" | "or_not1_b64" => |a, b, _| a | !b,
        "nand_b32" | "nand_b64" => |a, b, _| !(a & b),
        "nor_b32" | "nor_b64" => |a, b, _| !(a | b),
        "lshl_b32" => |a, b, _| a << (b & 31),
        "lshl_b64" => |a, b, _| a << (b & 63),
        "lshr_b32" => |a, b, _| low(a) >> (b & 31),
        "lshr_b64" => |a, b, _| a >> (b & 63),
        "ashr_i32" => |a, b, _| (signed(a) >> (b & 31)) as u64,
        "ashr_i64" => |a, b, _| (a as i64 >> (b & 63)) as u64,
        "lshl1_add_u32" => |a, b, _| (a << 1).wrapping_add(b),
        "lshl2_add_u32" => |a, b, _| (a << 2).wrapping_add(b),
        "lshl3_add_u32" => |a, b, _| (a << 3).wrapping_add(b),
        "lshl4_add_u32" => |a, b, _| (a << 4).wrapping_add(b),
        "bfe_u32" => |a, b, _| field(low(a) >> (b & 31), b >> 16 & 127),
        "bfe_i32" => |a, b, _| extend((signed(a) >> (b & 31)) as u64, b >> 16 & 127) as u64,
        "bfe_u64" => |a, b, _| field(a >> (b & 63), b >> 16 & 127),
        "bfe_i64" => |a, b, _| extend((a as i64 >> (b & 63)) as u64, b >> 16 & 127) as u64,
        "bcnt1_i32_b32" => |a, _, _| low(a).count_ones().into(),
        "bcnt1_i32_b64" => |a, _, _| a.count_ones().into(),
        "ff1_i32_b64" | "ctz_i32_b64" => |a, _, _| or_none(a, a.trailing_zeros()),
        "flbit_i32_b64" | "clz_i32_u64" => |a, _, _| or_none(a, a.leading_zeros()),
        "sext_i32_i8" => |a, _, _| extend(a, 8) as u64,
        "sext_i32_i16" => |a, _, _| extend(a, 16) as u64,
        "abs_i32" => |a, _, _| signed(a).unsigned_abs(),
        _ => return shared(stem),
    })
}

/// Whether a scalar instruction sets SCC to "the result is not 0"; `None` if it leaves SCC alone.
pub(super) fn tests_result(name: &str) -> Option<bool> {
    let starts = |prefixes: &[&str]| prefixes.iter().any(|it| name[2..].starts_with(it));
    let leaves = [
        "mov", "mul", "bitset", "bfm", "brev", "ff1", "flbit", "ctz", "clz", "sext", "add_nc",
        "sub_nc", "getreg", "pack", "cvt",
    ];
    let tests = [
        "and", "or", "xor", "xnor", "n", "lshl_", "lshr", "ashr", "bfe", "bcnt", "abs",
    ];
    (!starts(&leaves) && !name.ends_with("f32")).then(|| starts(&tests))
}

/// Whether the destination is also the third source.
pub(super) fn accumulates(name: &str) -> bool {
    let names = ["s_addk", "s_mulk", "s_bitset", "v_fmac", "v_mac", "s_fmac"];
    names.iter().any(|prefix| name.starts_with(prefix))
}

pub(super) fn vector(stem: &str) -> Option<Function> {
    Some(match stem {
        "accvgpr_read_b32" | "accvgpr_write_b32" | "accvgpr_mov_b32" => |a, _, _| a,
        "subrev_u32" | "subrev_nc_u32" => |a, b, _| b.wrapping_sub(a),
        "add_u16" | "add_nc_u16" => |a, b, _| field(a.wrapping_add(b), 16),
        "sub_u16" | "sub_nc_u16" => |a, b, _| field(a.wrapping_sub(b), 16),
        "mov_b16" | "cvt_u32_u16" => |a, _, _| field(a, 16),
        "and_b16" | "or_b16" | "xor_b16" => return shared(&stem.replace("16", "32")),
        "lshlrev_b16" => |a, b, _| field(b << (a & 15), 16),
        "lshrrev_b16" => |a, b, _| field(b, 16) >> (a & 15),
        "lshlrev_b32" => |a, b, _| b << (a & 31),
        "lshlrev_b64" => |a, b, _| b << (a & 63),
        "lshrrev_b32" => |a, b, _| low(b) >> (a & 31),
        "lshrrev_b64" => |a, b, _| b >> (a & 63),
        "ashrrev_i32" => |a, b, _| (signed(b) >> (a & 31)) as u64,
        "ashrrev_i64" => |a, b, _| (b as i64 >> (a & 63)) as u64,
        "add3_u32" => |a, b, c| a.wrapping_add(b).wrapping_add(c),
        "or3_b32" => |a, b, c| a | b | c,
        "xor3_b32" => |a, b, c| a ^ b ^ c,
        "and_or_b32" => |a, b, c| a & b | c,
        "xad_u32" => |a, b, c| (a ^ b).wrapping_add(c),
        "lshl_or_b32" => |a, b, c| a << (b & 31) | c,
        "lshl_add_u32" | "lshl_add_u64" => |a, b, c| (a << (b & 31)).wrapping_add(c),
        "add_lshl_u32" => |a, b, c| a.wrapping_add(b) << (c & 31),
        "mul_u32_u24" => |a, b, _| field(a, 24) * field(b, 24),
        "mul_i32_i24" => |a, b, _| (extend(a, 24) * extend(b, 24)) as u64,
        "mul_hi_u32_u24" => |a, b, _| (field(a, 24) * field(b, 24)) >> 32,
        "mad_u32_u24" => |a, b, c| (field(a, 24) * field(b, 24)).wrapping_add(c),
        "mad_i32_i24" => |a, b, c| c.wrapping_add_signed(extend(a, 24) * extend(b, 24)),
        "mad_u64_u32" | "mad_co_u64_u32" => |a, b, c| (low(a) * low(b)).wrapping_add(c),
        "mad_i64_i32" | "mad_co_i64_i32" => |a, b, c| c.wrapping_add_signed(signed(a) * signed(b)),
        "bfe_u32" => |a, b, c| field(low(a) >> (b & 31), c & 31),
        "bfe_i32" => |a, b, c| extend((signed(a) >> (b & 31)) as u64, c & 31) as u64,
        "bfi_b32" => |a, b, c| a & b | !a & c,
        "alignbit_b32" => |a, b, c| (a << 32 | low(b)) >> (c & 31),
        "bcnt_u32_b32" => |a, b, _| b.wrapping_add(low(a).count_ones().into()),
        // The third source is the mask of the lanes below this one.
        "mbcnt_lo_u32_b32" => |a, b, c| b.wrapping_add(low(a & c).count_ones().into()),
        "mbcnt_hi_u32_b32" => |a, b, c| b.wrapping_add((a & c >> 32).count_ones().into()),
        _ => return shared(stem),
    })
}

fn shared(stem: &str) -> Option<Function> {
    Some(match stem {
        "mov_b32" | "mov_b64" => |a, _, _| a,
        "not_b32" | "not_b64" => |a, _, _| !a,
        "and_b32" | "and_b64" => |a, b, _| a & b,
        "or_b32" | "or_b64" => |a, b, _| a | b,
        "xor_b32" | "xor_b64" => |a, b, _| a ^ b,
        "xnor_b32" | "xnor_b64" => |a, b, _| !(a ^ b),
        "add_u32" | "add_i32" | "add_co_i32" | "add_nc_u32" | "add_nc_u64" => {
            |a, b, _| a.wrapping_add(b)
        }
        "sub_u32" | "sub_i32" | "sub_co_i32" | "sub_nc_u32" | "sub_nc_u64" => {
            |a, b, _| a.wrapping_sub(b)
        }
        "mul_i32" | "mul_lo_u32" | "mul_u64" => |a, b, _| a.wrapping_mul(b),
        "mul_hi_u32" => |a, b, _| (low(a) * low(b)) >> 32,
        "mul_hi_i32" => |a, b, _| ((signed(a) * signed(b)) >> 32) as u64,
        "min_u32" => |a, b, _| low(a).min(low(b)),
        "max_u32" => |a, b, _| low(a).max(low(b)),
        "min_i32" => |a, b, _| signed(a).min(signed(b)) as u64,
        "max_i32" => |a, b, _| signed(a).max(signed(b)) as u64,
        "bfm_b32" => |a, b, _| field(u64::MAX, a & 31) << (b & 31),
        "brev_b32" | "bfrev_b32" => |a, _, _| (a as u32).reverse_bits().into(),
        "ff1_i32_b32" | "ffbl_b32" | "ctz_i32_b32" => |a, _, _| or_none(low(a), a.trailing_zeros()),
        "flbit_i32_b32" | "ffbh_u32" | "clz_i32_u32" => {
            |a, _, _| or_none(low(a), (a as u32).leading_zeros())
        }
        _ => return real(stem),
    })
}

/// Reciprocals and roots are exact here, and so may differ from the GPU's in the last place.
fn real(stem: &str) -> Option<Function> {
    Some(match stem {
        "add_f32" => |a, b, _| bits(single(a) + single(b)),
        "sub_f32" => |a, b, _| bits(single(a) - single(b)),
        "subrev_f32" => |a, b, _| bits(single(b) - single(a)),
        "mul_f32" => |a, b, _| bits(single(a) * single(b)),
        "fma_f32" | "fmac_f32" | "mad_f32" | "mac_f32" | "fmaak_f32" | "fmamk_f32"
        | "madak_f32" | "madmk_f32" => |a, b, c| bits(single(a).mul_add(single(b), single(c))),
        "min_f32" => |a, b, _| bits(single(a).min(single(b))),
        "max_f32" => |a, b, _| bits(single(a).max(single(b))),
        "rcp_f32" | "rcp_iflag_f32" => |a, _, _| bits(single(a).recip()),
        "sqrt_f32" => |a, _, _| bits(single(a).sqrt()),
        "trunc_f32" => |a, _, _| bits(single(a).trunc()),
        "floor_f32" => |a, _, _| bits(single(a).floor()),
        // The last step of a division has the operands themselves.
        "div_fixup_f32" => |_, b, c| bits(single(c) / single(b)),
        "div_fixup_f64" => |_, b, c| (double(c) / double(b)).to_bits(),
        "add_f64" => |a, b, _| (double(a) + double(b)).to_bits(),
        "mul_f64" => |a, b, _| (double(a) * double(b)).to_bits(),
        "fma_f64" | "fmac_f64" => |a, b, c| double(a).mul_add(double(b), double(c)).to_bits(),
        "min_f64" => |a, b, _| double(a).min(double(b)).to_bits(),
        "max_f64" => |a, b, _| double(a).max(double(b)).to_bits(),
        "cvt_f32_u32" => |a, _, _| bits(a as u32 as f32),
        "cvt_f32_i32" => |a, _, _| bits(a as i32 as f32),
        "cvt_f32_ubyte0" => |a, _, _| bits((a as u8).into()),
        "cvt_u32_f32" => |a, _, _| (single(a) as u32).into(),
        "cvt_i32_f32" => |a, _, _| single(a) as i32 as u64,
        "cvt_f64_u32" => |a, _, _| f64::from(a as u32).to_bits(),
        "cvt_f64_i32" => |a, _, _| f64::from(a as i32).to_bits(),
        "cvt_u32_f64" => |a, _, _| (double(a) as u32).into(),
        "cvt_i32_f64" => |a, _, _| double(a) as i32 as u64,
        "cvt_f64_f32" => |a, _, _| f64::from(single(a)).to_bits(),
        "cvt_f32_f64" => |a, _, _| bits(double(a) as f32),
        _ => return None,
    })
}

/// What an atomic operation stores, given the old value, its data, and what a swap expects.
pub(super) fn atomic(name: &str) -> Option<Function> {
    let is = |word: &str| name.split('_').any(|own| own == word);
    Some(match () {
        () if is("f32") => is("add").then_some(real("add_f32")?)?,
        () if is("f64") => is("add").then_some(real("add_f64")?)?,
        () if is("pk") => return None,
        () if is("cmpswap") || is("cmpst") || is("cmpstore") => {
            |a, b, c| if a == c { b } else { a }
        }
        () if is("swap") || is("wrxchg") || is("storexchg") => |_, b, _| b,
        () if is("add") => |a, b, _| a.wrapping_add(b),
        () if is("sub") => |a, b, _| a.wrapping_sub(b),
        () if is("inc") => |a, b, _| if a >= b { 0 } else { a + 1 },
        () if is("dec") => |a, b, _| if a == 0 || a > b { b } else { a - 1 },
        () if is("and") => |a, b, _| a & b,
        () if is("or") => |a, b, _| a | b,
        () if is("xor") => |a, b, _| a ^ b,
        () if is("umax") || (is("max") && (is("u32") || is("u64"))) => |a, b, _| a.max(b),
        () if is("umin") || (is("min") && (is("u32") || is("u64"))) => |a, b, _| a.min(b),
        () if is("x2") || is("i64") => return None,
        () if is("smax") || is("max") => shared("max_i32")?,
        () if is("smin") || is("min") => shared("min_i32")?,
        () => return None,
    })
}

/// A comparison.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Test {
    /// Whether it holds for less, equal, greater and unordered.
    holds: [bool; 4],
    /// `u`, `i`, `f`, or `b` for the test of a bit.
    kind: u8,
    pub(super) width: u64,
    /// Whether the second operand is a signed 16-bit immediate.
    short: bool,
}

impl Test {
    /// From `cmp_lt_u32` and the like.
    pub(super) fn named(stem: &str) -> Option<Self> {
        let (head, ty) = stem.rsplit_once('_')?;
        let (kind, width) = (*ty.as_bytes().first()?, ty.get(1..)?.parse().ok()?);
        let relation = head.rsplit('_').next()?;
        let accepted: u8 = match relation {
            "lt" => 0b0001,
            "eq" | "bitcmp0" => 0b0010,
            "le" => 0b0011,
            "gt" | "bitcmp1" => 0b0100,
            "ne" | "lg" => 0b0101,
            "ge" => 0b0110,
            "o" => 0b0111,
            "u" => 0b1000,
            "nge" => 0b1001,
            "nlg" => 0b1010,
            "ngt" => 0b1011,
            "nle" => 0b1100,
            "neq" => 0b1101,
            "nlt" => 0b1110,
            _ => return None,
        };
        (width >= 32 || (width == 16 && kind != b'f')).then(|| Self {
            holds: [0, 1, 2, 3].map(|bit| accepted >> bit & 1 == 1),
            kind,
            width,
            short: head.starts_with("cmpk") && kind == b'i',
        })
    }

    pub(super) fn is_real(self) -> bool {
        self.kind == b'f'
    }

    /// Whether it asks only for equality, so that a count can step over its bound.
    pub(super) fn is_equality(self) -> bool {
        self.holds[0] == self.holds[2]
    }

    pub(super) fn real(self, bits: u64) -> f64 {
        if self.width == 64 {
            double(bits)
        } else {
            single(bits).into()
        }
    }

    /// The operands as they are compared.
    pub(super) fn operands(self, a: u64, b: u64) -> [u64; 2] {
        match self.kind {
            b'b' => [a >> (b % self.width) & 1, 0],
            _ if self.short => [low(a), low(extend(b, 16) as u64)],
            _ => [field(a, self.width), field(b, self.width)],
        }
    }

    pub(super) fn holds(self, [a, b]: [u64; 2]) -> bool {
        let order = match self.kind {
            b'f' => self.real(a).partial_cmp(&self.real(b)),
            b'i' => Some(extend(a, self.width).cmp(&extend(b, self.width))),
            _ => Some(a.cmp(&b)),
        };
        self.holds[match order {
            Some(Ordering::Less) => 0,
            Some(Ordering::Equal) => 1,
            Some(Ordering::Greater) => 2,
            None => 3,
        }]
    }
}
