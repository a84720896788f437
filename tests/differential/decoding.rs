//! Decoding against LLVM, for every opcode of every encoding, with random operands and modifiers.
//!
//! LLVM's disassembler picks the real instructions out of random words, and its assembler gives
//! their canonical encodings. We decode those and print what we understood; LLVM must assemble that
//! text to the same words.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::OnceLock;

use softgpu_isa::{Arch, Instruction};

use crate::llvm;
use crate::random::Random;

/// Random values for fields. Each is often zero, as it must be where an opcode does not use it.
struct Fields {
    random: Random,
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
            0 => {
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
                let control = self.random.below(0x60) + self.random.pick(&[0x40, 0x100, 0x100]);
                let flags = self.bits(5) << 19 | self.random.below(256) << 24;
                [word | 250, self.vgpr() | control << 8 | flags]
            }
            _ => [
                word | self.or_literal(Self::source),
                self.random.pick(&[LITERAL, 0x1234]),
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
const ENCODINGS: [(u32, Layout); 17] = [
    (96, |f, op| [0x8000_0000 | op << 23 | f.maybe(Fields::sgpr) << 16 | f.or_literal(Fields::scalar_source) << 8 | f.or_literal(Fields::scalar_source), LITERAL]),
    (29, |f, op| [0xb000_0000 | op << 23 | f.maybe(Fields::sgpr) << 16 | f.random.below(1 << 16), LITERAL]),
    (256, |f, op| [0xbe80_0000 | f.maybe(Fields::sgpr) << 16 | op << 8 | f.or_literal(Fields::scalar_source), LITERAL]),
    (128, |f, op| [0xbf00_0000 | op << 16 | f.or_literal(Fields::scalar_source) << 8 | f.or_literal(Fields::scalar_source), LITERAL]),
    (128, |f, op| [0xbf80_0000 | op << 16 | f.bits(4) | f.bits(16), LITERAL]),
    (256, |f, op| [0xc000_0000 | op << 18 | f.random.below(2) << 17 | f.bits(1) << 16 | f.bits(1) << 14 | f.maybe(Fields::sgpr) << 6 | (f.maybe(Fields::sgpr) / 2), f.bits(21) | f.bits(6) | f.bits(6) << 25]),
    (62, |f, op| { let word = op << 25 | f.vgpr() << 17 | f.vgpr() << 9; f.short(word, true) }),
    (128, |f, op| { let word = 0x7e00_0000 | f.maybe(Fields::vgpr) << 17 | op << 9; f.short(word, false) }),
    (256, |f, op| { let word = 0x7c00_0000 | op << 17 | f.vgpr() << 9; f.short(word, true) }),
    (896, |f, op| [0xd000_0000 | op << 16 | f.bits(1) << 15 | f.bits(4) << 11 | f.bits(3) << 8 | f.maybe(Fields::sgpr), f.three_sources() | f.bits(2) << 27 | f.bits(3) << 29]),
    (128, |f, op| [0xd380_4000 ^ f.bits(8) << 8 | op << 16 | (32 * f.random.below(4)), f.three_sources() | (3 ^ f.bits(2)) << 27 | f.bits(3) << 29]),
    (128, Fields::matrix),
    (256, |f, op| [0xd800_0000 | f.bits(1) << 25 | op << 17 | u32::from(op / 8 == 19) << 16 | f.bits(16), f.operand(1, Fields::vgpr) | f.operand(2, Fields::vgpr) << 8 | f.operand(3, Fields::vgpr) << 16 | f.maybe(Fields::vgpr) << 24]),
    (3 * 128, Fields::flat),
    (128, |f, op| [0xe000_0000 | op << 18 | f.bits(1) << 16 | (f.bits(1) & op >> 6) << 14 | f.bits(2) << 12 | f.bits(12), f.maybe(Fields::vgpr) | f.maybe(Fields::vgpr) << 8 | f.bits(5) << 16 | f.bits(1) << 23 | f.maybe(Fields::scalar_source) << 24]),
    (16, |f, op| [0xe800_0000 | op << 15, f.vgpr() << 8]),
    (128, |f, op| [0xf000_0000 | op << 18 | f.random.pick(&[1, 3, 15]) << 8, 0]),
];

const CANDIDATES_PER_OPCODE: u32 = 48;

pub fn candidates() -> Vec<Vec<u32>> {
    let mut fields = Fields {
        random: Random(1),
        operands: 0,
        has_modifiers: false,
    };
    let mut all = Vec::new();
    for (opcodes, layout) in ENCODINGS {
        for opcode in 0..opcodes {
            for round in 0..CANDIDATES_PER_OPCODE {
                (fields.operands, fields.has_modifiers) = (round % 4, round >= 16);
                all.push(layout(&mut fields, opcode).to_vec());
            }
        }
    }
    all
}

/// An instruction as LLVM prints and encodes it.
struct Sample {
    text: String,
    words: Vec<u32>,
}

impl Sample {
    fn mnemonic(&self) -> &str {
        llvm::mnemonic(&self.text)
    }
}

fn samples(arch: Arch) -> &'static [Sample] {
    static SAMPLES: [OnceLock<Vec<Sample>>; Arch::ALL.len()] =
        [const { OnceLock::new() }; Arch::ALL.len()];
    SAMPLES[arch as usize].get_or_init(|| {
        let texts: BTreeSet<_> = llvm::disassemble(arch, &candidates()).into_iter().collect();
        // LLVM also prints operands that only other architectures, or pixel shaders, have.
        let is_foreign = |text: &str| {
            ["null", "src_pops", "lds_direct"]
                .iter()
                .any(|name| text.contains(name))
        };
        let texts: Vec<_> = texts.into_iter().filter(|text| !is_foreign(text)).collect();
        let encodings = llvm::assemble_each(arch, &texts);
        let pairs = texts.into_iter().zip(encodings);
        pairs
            .filter_map(|(text, words)| {
                Some(Sample {
                    text,
                    words: words?,
                })
            })
            .collect()
    })
}

fn decode(arch: Arch, sample: &Sample) -> Instruction {
    Instruction::decode(arch, &sample.words).unwrap_or_else(|| {
        panic!(
            "{arch:?}: `{}` ({:08x?}) does not decode",
            sample.text, sample.words
        )
    })
}

/// The opcodes that LLVM has and that the interpreter executes.
pub fn implemented(arch: Arch) -> BTreeSet<&'static str> {
    let implemented = samples(arch)
        .iter()
        .filter(|sample| decode(arch, sample).is_implemented());
    implemented.map(Sample::mnemonic).collect()
}

#[test]
fn every_instruction_decodes_to_what_llvm_assembled() {
    for arch in Arch::ALL {
        let mut implemented = Vec::new();
        for sample in samples(arch) {
            let instruction = decode(arch, sample);
            assert_eq!(instruction.mnemonic(), sample.mnemonic(), "{arch:?}");
            if instruction.is_implemented() {
                let length = Instruction::word_count(arch, sample.words[0]);
                assert_eq!(length, sample.words.len(), "{arch:?}: {}", sample.text);
                implemented.push(sample);
            }
        }
        let ours: Vec<_> = implemented
            .iter()
            .map(|sample| decode(arch, sample).to_string())
            .collect();
        let reassembled = llvm::assemble_each(arch, &ours);
        let wrong: BTreeMap<_, _> = (implemented.iter().zip(&ours).zip(reassembled))
            .filter(|((sample, _), words)| words.as_ref() != Some(&sample.words))
            .map(|((sample, ours), _)| {
                (sample.mnemonic(), format!("`{}` as `{ours}`", sample.text))
            })
            .collect();
        assert!(wrong.is_empty(), "{arch:?} decodes {:#?}", wrong.values());
        println!("{arch:?}: {} instructions agree", ours.len());
    }
}

#[test]
fn our_opcodes_are_exactly_llvms() {
    let candidates = candidates();
    for arch in Arch::ALL {
        let decoded = candidates
            .iter()
            .filter_map(|words| Instruction::decode(arch, words));
        let ours: BTreeSet<_> = decoded.map(|instruction| instruction.mnemonic()).collect();
        let llvms: BTreeSet<_> = samples(arch).iter().map(Sample::mnemonic).collect();
        let differences: Vec<_> = ours.symmetric_difference(&llvms).collect();
        assert!(
            differences.is_empty(),
            "{arch:?}: only one side has {differences:?}"
        );
    }
}

/// The rows of the coverage table. An opcode is in the first group that has a prefix of it.
const GROUPS: [(&str, &[&str]); 7] = [
    ("Matrix", &["v_mfma", "v_smfmac"]),
    (
        "Image and formatted buffer",
        &[
            "image_",
            "tbuffer_",
            "buffer_load_format",
            "buffer_store_format",
        ],
    ),
    ("Scalar", &["s_"]),
    ("Vector", &["v_"]),
    ("LDS and GWS", &["ds_"]),
    (
        "Flat, global, scratch and buffer",
        &["flat_", "global_", "scratch_", "buffer_"],
    ),
    ("All", &[""]),
];

#[test]
fn the_manual_gives_the_coverage() {
    let manual = include_str!("../../docs/instruction-set.md");
    let group_of = |name: &str| {
        GROUPS
            .iter()
            .position(|(_, prefixes)| prefixes.iter().any(|prefix| name.starts_with(prefix)))
    };
    let opcodes = Arch::ALL.map(|arch| {
        let entry =
            |sample: &'static Sample| (sample.mnemonic(), decode(arch, sample).is_implemented());
        samples(arch).iter().map(entry).collect::<BTreeMap<_, _>>()
    });
    let mut absent = Vec::new();
    for (group, (title, _)) in GROUPS.into_iter().enumerate() {
        let cells = opcodes.each_ref().map(|opcodes| {
            let members = opcodes
                .iter()
                .filter(|(name, _)| title == "All" || group_of(name) == Some(group));
            format!(
                "{} of {}",
                members.clone().filter(|(_, done)| **done).count(),
                members.count()
            )
        });
        absent.push(format!("| {title} | {} |", cells.join(" | ")));
    }
    // Outside the first two groups, the manual names each opcode that is missing, or its family.
    let missing = opcodes
        .iter()
        .flatten()
        .filter(|(name, done)| !**done && group_of(name) > Some(1));
    absent.extend(
        missing.map(|(name, _)| match name.starts_with("v_cvt_scalef32_") {
            true => "`v_cvt_scalef32_*`".to_owned(),
            false => format!("`{name}`"),
        }),
    );
    absent.retain(|text| !manual.contains(text));
    assert!(
        absent.is_empty(),
        "docs/instruction-set.md lacks:\n{}",
        absent.join("\n")
    );
}
