//! Where each generation keeps an instruction's opcode, from AMD's instruction set manuals.

/// Words to combine with an opcode, as one number. LLVM knows an opcode if it accepts any of them.
type Operands = &'static [u128];

pub struct Format {
    /// The opcode space, as the tables name it.
    pub space: &'static str,
    /// The instruction with opcode 0.
    pub base: u32,
    /// The bits of the opcode.
    pub field: u128,
    pub count: u32,
    /// Each of these lists gives one part of the operands.
    pub operands: &'static [Operands],
}

/// `count` opcodes from bit `low`.
const fn format(
    space: &'static str,
    base: u32,
    (low, count): (u32, u32),
    operands: &'static [Operands],
) -> Format {
    Format {
        space,
        base,
        field: (count.next_power_of_two() as u128 - 1) << low,
        count,
        operands,
    }
}

/// `v0`, as a source of nine bits.
const V0: u128 = 256;
/// Up to three sources, each `s0`, `v0` or absent.
const SOURCES: [Operands; 3] = [&[0, V0 << 32], &[0, V0 << 41], &[0, V0 << 50]];
const LONG: &[Operands] = &[&[0, 64, 126], SOURCES[0], SOURCES[1], SOURCES[2]];
const HIGH_HALVES: Operands = &[0, 1 << 14 | 3 << 59];
const PACKED: &[Operands] = &[
    &[0, 64],
    HIGH_HALVES,
    &[0, V0 << 32 | V0 << 41, V0 << 32 | V0 << 41 | 320 << 50],
];
const SHORT: &[Operands] = &[&[0, V0]];
const CHANNELS: Operands = &[1 << 8, 3 << 8, 15 << 8];
/// `unorm` and `r128`, which ray tracing needs.
const IMAGE_FLAGS: Operands = &[0, 1 << 7 | 1 << 15, 1 << 12 | 1 << 15];

/// The formats that every generation has.
#[rustfmt::skip]
pub const SHARED: &[Format] = &[
    format("sop2", 0x8000_0000, (23, 96), &[]),
    format("sopk", 0xb000_0000, (23, 29), &[&[0, 124 << 16]]),
    format("sop1", 0xbe80_0000, (8, 256), &[&[0, 128]]),
    format("sopc", 0xbf00_0000, (16, 128), &[]),
    format("sopp", 0xbf80_0000, (16, 128), &[]),
    format("vop2", 0, (25, 62), SHORT),
    format("vop1", 0x7e00_0000, (9, 256), SHORT),
    format("vopc", 0x7c00_0000, (17, 256), SHORT),
];

/// No scalar address, and whether an atomic returns.
const FLAT_9: &[Operands] = &[&[0, 0x7f << 48], &[0, 1 << 16]];

#[rustfmt::skip]
pub const GFX9: &[Format] = &[
    format("smem", 0xc000_0000, (18, 256), &[&[0, 1 << 17]]),
    format("vop3", 0xd000_0000, (16, 896), LONG),
    format("vop3p", 0xd380_0000, (16, 128), &[&[0, 64], HIGH_HALVES, SOURCES[0], SOURCES[1], SOURCES[2]]),
    format("ds", 0xd800_0000, (17, 256), &[&[0, 1 << 16]]),
    format("flat", 0xdc00_0000, (18, 128), FLAT_9),
    format("scratch", 0xdc00_4000, (18, 128), FLAT_9),
    format("global", 0xdc00_8000, (18, 128), FLAT_9),
    format("mubuf", 0xe000_0000, (18, 128), &[&[0, 1 << 16]]),
    format("mtbuf", 0xe800_0000, (15, 16), &[]),
    format("mimg", 0xf000_0000, (18, 128), &[CHANNELS]),
];

/// What gfx10 brought, and its successors have kept.
#[rustfmt::skip]
pub const RDNA: &[Format] = &[
    format("vop3", 0xd400_0000, (16, 1024), LONG),
    format("vop3p", 0xcc00_0000, (16, 128), PACKED),
    format("ds", 0xd800_0000, (18, 256), &[&[0, 1 << 17]]),
    format("exp", 0xf800_0000, (0, 1), &[]),
];

const FLAT_10: &[Operands] = &[&[0, 0x7d << 48], &[0, 1 << 16]];

#[rustfmt::skip]
pub const GFX10: &[Format] = &[
    format("smem", 0xf400_0000, (18, 256), &[&[0, 0x7d << 57]]),
    format("flat", 0xdc00_0000, (18, 128), FLAT_10),
    format("scratch", 0xdc00_4000, (18, 128), FLAT_10),
    format("global", 0xdc00_8000, (18, 128), FLAT_10),
    format("mubuf", 0xe000_0000, (18, 256), &[&[0, 1 << 14]]),
    Format { field: 7 << 16 | 1 << 53, ..format("mtbuf", 0xe800_0000, (16, 16), &[]) },
    // The top bit of the opcode is the word's lowest, so it has a space of its own.
    format("mimg", 0xf000_0000, (18, 128), &[CHANNELS, IMAGE_FLAGS, &[0, 6 << 3]]),
    format("sample", 0xf000_0001, (18, 128), &[CHANNELS, IMAGE_FLAGS, &[0, 6 << 3]]),
    format("interp", 0xc800_0000, (16, 4), &[]),
];

/// What gfx11 brought, and gfx12 has kept.
#[rustfmt::skip]
pub const DUAL_ISSUE: &[Format] = &[
    // The first half is a move. Its opcodes are the first sixteen of the second's.
    format("vopd", 0xca00_0000, (17, 32), &[&[257 | 1 << 9 | V0 << 32, 257 | V0 << 32]]),
    format("interp", 0xcd00_0000, (16, 32), &[&[V0 << 32 | V0 << 41 | V0 << 50]]),
    format("ldsdir", 0xce00_0000, (20, 4), &[]),
];

const FLAT_11: &[Operands] = &[&[0, 0x7c << 48], &[0, 1 << 14]];

#[rustfmt::skip]
pub const GFX11: &[Format] = &[
    format("smem", 0xf400_0000, (18, 256), &[&[0, 0x7c << 57]]),
    format("flat", 0xdc00_0000, (18, 128), FLAT_11),
    format("scratch", 0xdc01_0000, (18, 128), FLAT_11),
    format("global", 0xdc02_0000, (18, 128), FLAT_11),
    format("mubuf", 0xe000_0000, (18, 256), &[&[0, 1 << 14]]),
    format("mtbuf", 0xe800_0000, (15, 16), &[]),
    format("mimg", 0xf000_0000, (18, 256), &[CHANNELS, IMAGE_FLAGS, &[0, 6 << 2]]),
];

const FLAT_12: &[Operands] = &[&[0, 0x7c], &[0, 1 << 52]];
const IMAGE_12: &[Operands] = &[&[1 << 22, 3 << 22, 15 << 22], &[0, 6, 1 << 4]];

#[rustfmt::skip]
pub const GFX12: &[Format] = &[
    format("smem", 0xf400_0000, (13, 64), &[&[0, 0x7c << 57]]),
    format("flat", 0xec00_0000, (14, 256), FLAT_12),
    format("scratch", 0xed00_0000, (14, 256), FLAT_12),
    format("global", 0xee00_0000, (14, 256), FLAT_12),
    format("mubuf", 0xc400_0000, (14, 256), &[&[1 << 55], &[0, 1 << 52]]),
    format("mimg", 0xd000_0000, (14, 256), IMAGE_12),
    format("sample", 0xe400_0000, (14, 256), IMAGE_12),
];

/// A matrix instruction after `v_mfma_ld_scale_b32 v0, v0`, with `v0` for each of its own sources.
const SCALED: &[Format] = &[format(
    "scaled",
    0xd3ac_0000,
    (80, 128),
    &[&[0x0402_0100_d380_0800_0002_0100 << 32]],
)];

pub const ARCHITECTURES: [(&str, &[&[Format]]); 7] = [
    ("gfx90a", &[SHARED, GFX9]),
    ("gfx942", &[SHARED, GFX9]),
    ("gfx950", &[SHARED, GFX9, SCALED]),
    ("gfx1030", &[SHARED, RDNA, GFX10]),
    ("gfx1100", &[SHARED, RDNA, DUAL_ISSUE, GFX11]),
    ("gfx1151", &[SHARED, RDNA, DUAL_ISSUE, GFX11]),
    ("gfx1201", &[SHARED, RDNA, DUAL_ISSUE, GFX12]),
];
