//! Random instructions in every encoding, for LLVM to pick the real ones from.

use softgpu_isa::{Arch, Instruction, Target};

use crate::random::Random;
use crate::spelling::generation;

/// Random values for fields. Each is often zero, as it must be where an opcode does not use it.
struct Fields {
    random: Random,
    generation: u32,
    /// How many operands this candidate has, so that the unused ones are zero together.
    operands: u32,
    has_modifiers: bool,
}

impl Fields {
    fn bits(&mut self, count: u32) -> u32 {
        let wanted = self.has_modifiers && self.random.one_in(3);
        if wanted {
            self.random.below(1 << count)
        } else {
            0
        }
    }

    fn sgpr(&mut self) -> u32 {
        let aligned = 4 * self.random.below(20);
        self.random.pick(&[
            aligned,
            aligned,
            aligned,
            aligned,
            aligned + 1,
            102,
            106,
            112,
            124,
            if self.generation > 9 { 125 } else { 104 },
            126,
        ])
    }

    fn vgpr(&mut self) -> u32 {
        2 * self.random.below(120) + u32::from(self.random.one_in(8))
    }

    fn scalar_source(&mut self) -> u32 {
        let sgpr = self.sgpr();
        let (integer, float) = (128 + self.random.below(81), 240 + self.random.below(9));
        let special = self.random.pick(&[235, 236, 237, 238, 251, 252, 253]);
        self.random
            .pick(&[sgpr, sgpr, sgpr, integer, float, special])
    }

    fn source(&mut self) -> u32 {
        if self.random.one_in(3) {
            self.scalar_source()
        } else {
            256 + self.vgpr()
        }
    }

    /// `field`, if the candidate has that many operands.
    fn operand(&mut self, number: u32, field: fn(&mut Self) -> u32) -> u32 {
        if number <= self.operands {
            field(self)
        } else {
            0
        }
    }

    fn maybe(&mut self, field: fn(&mut Self) -> u32) -> u32 {
        if self.random.one_in(3) {
            0
        } else {
            field(self)
        }
    }

    fn or_literal(&mut self, field: fn(&mut Self) -> u32) -> u32 {
        if self.random.one_in(5) {
            255
        } else {
            self.maybe(field)
        }
    }

    /// A VOP1, VOP2 or VOPC instruction, given all but its first source.
    fn short(&mut self, word: u32, has_second: bool) -> [u32; 2] {
        let selects =
            |random: &mut Random| random.below(7) | (random.below(8) * random.below(2)) << 3;
        match self.random.below(4) {
            0 if self.generation < 11 => {
                let second = if has_second {
                    selects(&mut self.random) | self.bits(1) << 7
                } else {
                    0
                };
                let dst = self.random.below(7) | self.random.below(3) << 3 | self.bits(3) << 5;
                let dst = if word >> 25 == 0x3e {
                    self.maybe(|f| f.sgpr() | 0x80)
                } else {
                    dst
                };
                let first = selects(&mut self.random) | self.bits(1) << 7;
                [
                    word | 249,
                    (self.vgpr() % 100) | dst << 8 | first << 16 | second << 24,
                ]
            }
            1 => {
                let (code, second) = self.dpp();
                [word | code, second]
            }
            _ => [
                word | self.or_literal(Self::source),
                self.random.pick(&[LITERAL, 0x1234]),
            ],
        }
    }

    /// The first source field, and the word that it announces.
    fn dpp(&mut self) -> (u32, u32) {
        if self.generation > 9 && self.random.one_in(3) {
            return (
                233 + self.random.below(2),
                self.vgpr() | self.random.below(1 << 24) << 8,
            );
        }
        let control = self.random.below(0x70) + self.random.pick(&[0x40, 0x100, 0x100]);
        let inactive = u32::from(self.generation > 9) & self.random.below(2);
        (
            250,
            self.vgpr()
                | control << 8
                | inactive << 18
                | self.bits(5) << 19
                | self.random.below(256) << 24,
        )
    }

    /// VOP3 or VOP3P from gfx10 on, where a literal or DPP may follow.
    fn long(&mut self, first: u32, modifiers: u32) -> [u32; 3] {
        let second = self.three_sources() | modifiers;
        match self.random.below(6) {
            0 if self.generation > 10 => {
                let (code, third) = self.dpp();
                [first, second & !511 | code, third & !(15 << 20)]
            }
            1 => {
                let low = 9 * self.random.below(3);
                [
                    first,
                    second & !(511 << low) | 255 << low,
                    self.random.pick(&[LITERAL, 0x1234]),
                ]
            }
            _ => [first, second, LITERAL],
        }
    }

    fn wmma(&mut self, opcode: u32) -> [u32; 3] {
        let [dst, a, b, c] = [0, 1, 2, 3].map(|quarter| 64 * quarter + self.random.below(32));
        let c = if self.operands == 0 {
            self.scalar_source()
        } else {
            256 + c
        };
        [
            0xcc00_4000
                | opcode << 16
                | self.bits(1) << 15
                | self.bits(3) << 11
                | self.bits(3) << 8
                | dst,
            (256 + a) | (256 + b) << 9 | c << 18 | 3 << 27 | self.bits(3) << 29,
            LITERAL,
        ]
    }

    /// The halves' sources must be in different banks, and so must their destinations.
    fn dual(&mut self, opcodes: u32) -> [u32; 3] {
        let mut half = |bank: u32| {
            let vgpr = 4 * self.random.below(60) + bank;
            let first = if self.operands == 0 {
                self.or_literal(Self::scalar_source)
            } else {
                256 + vgpr
            };
            first | ((self.maybe(|f| 4 * f.random.below(60) + 1) * (1 + bank)) % 256) << 9
        };
        let (x, y) = (half(0), half(1));
        let (first, second) = (self.random.below(14), opcodes % 32);
        [
            0xc800_0000 | first << 22 | second << 17 | x,
            y | self.random.below(1 << 15) << 17,
            LITERAL,
        ]
    }

    fn null(&self) -> u32 {
        if self.generation == 10 { 125 } else { 124 }
    }

    fn or_null(&mut self, field: fn(&mut Self) -> u32) -> u32 {
        if self.random.one_in(2) {
            self.null()
        } else {
            field(self)
        }
    }

    /// Whether an atomic returns. In another instruction the bit is a cache policy.
    fn returns(&mut self, opcode: u32) -> u32 {
        u32::from(opcode >= 48) & self.random.below(2)
    }

    fn rdna_flat(&mut self, opcode: u32) -> [u32; 3] {
        let (segment, opcode) = (opcode / 128, opcode % 128);
        let scalar = match segment {
            0 => self.null(),
            1 if self.generation == 10 && self.random.one_in(4) => 0x7f,
            _ => self.or_null(Self::sgpr),
        };
        let [address, data, dst] = [(); 3].map(|()| self.maybe(Self::vgpr));
        let (returns, has_vector) = (
            self.returns(opcode),
            u32::from(segment == 1) & self.random.below(2),
        );
        let second = address | data << 8 | scalar << 16 | dst << 24;
        match self.generation {
            10 => [
                0xdc00_0000
                    | opcode << 18
                    | returns << 16
                    | segment << 14
                    | self.bits(1) << 13
                    | self.bits(12),
                second,
                LITERAL,
            ],
            11 => [
                0xdc00_0000 | opcode << 18 | segment << 16 | returns << 14 | self.bits(13),
                second | has_vector << 23,
                LITERAL,
            ],
            _ => [
                0xec00_0000 | segment << 24 | opcode << 14 | scalar,
                dst | has_vector << 17 | returns << 20 | data << 23,
                address | self.bits(24) << 8,
            ],
        }
    }

    fn rdna_buffer(&mut self, opcode: u32) -> [u32; 3] {
        let [address, data] = [(); 2].map(|()| self.maybe(Self::vgpr));
        let (returns, kind, descriptor) = (self.returns(opcode), self.bits(2), self.bits(5));
        let second = address | data << 8 | descriptor << 16 | self.maybe(Self::scalar_source) << 24;
        let first = 0xe000_0000 | opcode << 18 | returns << 14 | self.bits(12);
        match self.generation {
            10 => [first | self.bits(1) << 16 | kind << 12, second, LITERAL],
            11 => [first, second | kind << 22, LITERAL],
            _ => [
                0xc400_0000 | opcode << 14 | self.or_null(Self::sgpr),
                data | descriptor << 11 | returns << 20 | 1 << 23 | kind << 30,
                address | self.bits(23) << 8,
            ],
        }
    }

    fn three_sources(&mut self) -> u32 {
        if self.operands == 3 && self.random.one_in(4) {
            // `v0` suits even the widest operand.
            return 256 | 256 << 9 | 256 << 18;
        }
        (0..3)
            .map(|index| self.operand(index + 1, Self::source) << (9 * index))
            .sum()
    }

    fn matrix(&mut self, opcode: u32) -> [u32; 2] {
        let [dst, a, b, c] = [(); 4].map(|()| 32 * self.random.below(8));
        let c = match self.operands {
            0 => self.scalar_source(),
            _ => 256 + c,
        };
        [
            0xd380_0000 | opcode << 16 | self.random.below(2) << 15 | self.bits(7) << 8 | dst,
            (256 + a) | (256 + b) << 9 | c << 18 | self.random.below(4) << 27 | self.bits(3) << 29,
        ]
    }

    /// gfx950's matrix instructions with scales.
    fn scaled(&mut self, opcode: u32) -> Vec<u32> {
        (self.operands, self.has_modifiers) = (3, true);
        let [first, second] = self.matrix(opcode);
        let scales = (256 + self.vgpr()) | (256 + self.vgpr()) << 9 | self.bits(2) << 27;
        vec![
            0xd3ac_0000 | self.bits(2) << 11,
            scales,
            first & !0x7800 | 0x800,
            second,
        ]
    }

    fn flat(&mut self, opcode: u32) -> [u32; 2] {
        let (segment, opcode) = (opcode / 128, opcode % 128);
        let scalar = if segment == 0 {
            0
        } else if self.random.one_in(2) {
            0x7f
        } else {
            self.sgpr()
        };
        let [address, data, dst] = [(); 3].map(|()| self.maybe(Self::vgpr));
        let returns = if opcode >= 64 {
            self.random.below(2)
        } else {
            0
        };
        [
            0xdc00_0000 | opcode << 18 | returns << 16 | segment << 14 | self.bits(14),
            address | data << 8 | scalar << 16 | self.bits(1) << 23 | dst << 24,
        ]
    }
}

/// Also `s_nop` with an operand, so it is harmless after an instruction that takes no literal.
const LITERAL: u32 = 0xbf80_1234;

type Layout = fn(&mut Fields, u32) -> [u32; 2];

/// The opcodes and the layout of each encoding, from AMD's instruction set manuals.
#[rustfmt::skip]
const SHARED: &[(u32, Layout)] = &[
    (96, |f, op| [0x8000_0000 | op << 23 | f.maybe(Fields::sgpr) << 16 | f.or_literal(Fields::scalar_source) << 8 | f.or_literal(Fields::scalar_source), LITERAL]),
    (29, |f, op| [0xb000_0000 | op << 23 | f.maybe(Fields::sgpr) << 16 | f.random.below(1 << 16), LITERAL]),
    (256, |f, op| [0xbe80_0000 | f.maybe(Fields::sgpr) << 16 | op << 8 | f.or_literal(Fields::scalar_source), LITERAL]),
    (128, |f, op| [0xbf00_0000 | op << 16 | f.or_literal(Fields::scalar_source) << 8 | f.or_literal(Fields::scalar_source), LITERAL]),
    (128, |f, op| [0xbf80_0000 | op << 16 | f.bits(4) | f.bits(16), LITERAL]),
    (62, |f, op| { let word = op << 25 | f.vgpr() << 17 | f.vgpr() << 9; f.short(word, true) }),
    (128, |f, op| { let word = 0x7e00_0000 | f.maybe(Fields::vgpr) << 17 | op << 9; f.short(word, false) }),
    (256, |f, op| { let word = 0x7c00_0000 | op << 17 | f.vgpr() << 9; f.short(word, true) }),
];

#[rustfmt::skip]
const GFX9: &[(u32, Layout)] = &[
    (256, |f, op| [0xc000_0000 | op << 18 | f.random.below(2) << 17 | f.bits(1) << 16 | f.bits(1) << 14 | f.maybe(Fields::sgpr) << 6 | (f.maybe(Fields::sgpr) / 2), f.bits(21) | f.bits(6) | f.bits(6) << 25]),
    (896, |f, op| [0xd000_0000 | op << 16 | f.bits(1) << 15 | f.bits(4) << 11 | f.bits(3) << 8 | f.maybe(Fields::sgpr), f.three_sources() | f.bits(2) << 27 | f.bits(3) << 29]),
    (128, |f, op| [0xd380_4000 ^ f.bits(8) << 8 | op << 16 | (32 * f.random.below(4)), f.three_sources() | (3 ^ f.bits(2)) << 27 | f.bits(3) << 29]),
    (128, Fields::matrix),
    (256, |f, op| [0xd800_0000 | f.bits(1) << 25 | op << 17 | u32::from(op / 8 == 19) << 16 | f.bits(16), f.operand(1, Fields::vgpr) | f.operand(2, Fields::vgpr) << 8 | f.operand(3, Fields::vgpr) << 16 | f.maybe(Fields::vgpr) << 24]),
    (3 * 128, Fields::flat),
    (128, |f, op| [0xe000_0000 | op << 18 | f.bits(1) << 16 | (f.bits(1) & op >> 6) << 14 | f.bits(2) << 12 | f.bits(12), f.maybe(Fields::vgpr) | f.maybe(Fields::vgpr) << 8 | f.bits(5) << 16 | f.bits(1) << 23 | f.maybe(Fields::scalar_source) << 24]),
    (16, |f, op| [0xe800_0000 | op << 15, f.vgpr() << 8]),
    (128, |f, op| [0xf000_0000 | op << 18 | f.random.pick(&[1, 3, 15]) << 8, 0]),
];

type LongLayout = fn(&mut Fields, u32) -> [u32; 3];

#[rustfmt::skip]
const RDNA: &[(u32, LongLayout)] = &[
    (64, |f, op| [0xf400_0000 | op << if f.generation == 12 { 13 } else { 18 } | f.maybe(Fields::sgpr) << 6 | (f.maybe(Fields::sgpr) / 2), f.bits(if f.generation == 12 { 24 } else { 21 }) | f.maybe(|f| f.or_null(Fields::sgpr)) << 25, LITERAL]),
    (1024, |f, op| { let first = 0xd400_0000 | op << 16 | f.bits(1) << 15 | f.bits(4) << 11 | f.bits(3) << 8 | f.maybe(Fields::sgpr); let modifiers = f.bits(2) << 27 | f.bits(3) << 29; f.long(first, modifiers) }),
    (128, |f, op| { let first = 0xcc00_4000 ^ f.bits(8) << 8 | op << 16 | f.vgpr(); let modifiers = (3 ^ f.bits(2)) << 27 | f.bits(3) << 29; f.long(first, modifiers) }),
    (128, Fields::wmma),
    (3 * 32, Fields::dual),
    (256, |f, op| [0xd800_0000 | op << 18 | u32::from(f.generation < 12 && op / 8 == 3) << 17 & f.random.below(2) << 17 | f.bits(16), f.operand(1, Fields::vgpr) | f.operand(2, Fields::vgpr) << 8 | f.operand(3, Fields::vgpr) << 16 | f.maybe(Fields::vgpr) << 24, LITERAL]),
    (3 * 128, Fields::rdna_flat),
    (256, Fields::rdna_buffer),
];

const CANDIDATES_PER_OPCODE: u32 = 48;
/// A number that we take for no opcode gets fewer.
const CANDIDATES_PER_GAP: usize = 4;

pub fn candidates(target: Target) -> Vec<Vec<u32>> {
    let generation = generation(target);
    let mut fields = Fields {
        random: Random(1),
        generation,
        operands: 0,
        has_modifiers: false,
    };
    // Zero is an instruction of its own from gfx10 on.
    let mut all = vec![vec![0, LITERAL, LITERAL]];
    let mut add = |opcodes: u32, layout: &dyn Fn(&mut Fields, u32) -> [u32; 3]| {
        for opcode in 0..opcodes {
            let candidate = |round| {
                (fields.operands, fields.has_modifiers) = (round % 4, round >= 16);
                // The last words keep LLVM from reading past the end for a literal.
                [&layout(&mut fields, opcode)[..], &[LITERAL; 2]].concat()
            };
            let own: Vec<_> = (0..CANDIDATES_PER_OPCODE).map(candidate).collect();
            let is_known = own
                .iter()
                .any(|words| Instruction::decode(target, words).is_some());
            all.extend(own.into_iter().take(if is_known {
                usize::MAX
            } else {
                CANDIDATES_PER_GAP
            }));
        }
    };
    let (short, long) = if generation == 9 {
        (GFX9, &[][..])
    } else {
        (&[][..], RDNA)
    };
    for &(opcodes, layout) in SHARED.iter().chain(short) {
        add(opcodes, &|fields, opcode| {
            let [first, second] = layout(fields, opcode);
            [first, second, LITERAL]
        });
    }
    long.iter()
        .for_each(|(opcodes, layout)| add(*opcodes, layout));
    if target.arch == Arch::Gfx950 {
        all.extend((0..8 * CANDIDATES_PER_OPCODE).map(|round| fields.scaled(45 + round % 2)));
    }
    // LLVM 22 crashes on a literal in the instructions for split barriers.
    all.retain(|words| generation < 12 || !matches!(words[0] & 0xff80_ffff, code @ 0xbe80_4e00..0xbe80_5800 if code as u8 == 255));
    all
}
