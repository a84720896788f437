//! Decoding against LLVM, for every opcode of every encoding, with random operands and modifiers.
//!
//! LLVM's disassembler picks the real instructions out of random words, and its assembler gives
//! their canonical encodings. We decode those and print what we understood; LLVM must assemble that
//! text to the same words.

use std::collections::{BTreeMap, BTreeSet};

use softgpu_isa::{Arch, Instruction, Target};

use crate::spelling::generation;
use crate::{common, encodings, llvm};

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

fn samples(target: Target) -> Vec<Sample> {
    let texts = llvm::disassemble(target, &encodings::candidates(target));
    // LLVM also prints operands that only other architectures, or pixel shaders, have, cache policies,
    // and the first half of a matrix instruction with scales.
    let foreign = [
        "src_pops",
        "lds_direct",
        "TH_LOAD",
        "TH_STORE",
        " tfe",
        "/*Invalid",
        "ld_scale",
    ];
    let is_foreign = |text: &String| {
        let has = |part: &str| text.contains(part);
        foreign.into_iter().any(has)
            || match generation(target) {
                // There are five types to choose from.
                9 => {
                    has("null")
                        || has("f8f6f4")
                            && [":5", ":6", ":7"]
                                .iter()
                                .any(|it| has(&format!("cbsz{it}")) || has(&format!("blgp{it}")))
                }
                // A matrix of scalar registers, and one more cache policy. And a 16-bit constant that
                // LLVM assembles as a literal, for which DPP leaves no word.
                _ => {
                    has("mma") && (has("src_") || has("null"))
                        || has("s_buffer_load") && has("glc")
                        || has("16_e64_dpp") && has(", 0x")
                }
            }
    };
    let texts: BTreeSet<_> = texts.into_iter().filter(|text| !is_foreign(text)).collect();
    let texts = Vec::from_iter(texts);
    let encodings = llvm::assemble_each(target, &texts);
    let pairs = texts.into_iter().zip(encodings);
    pairs
        .filter_map(|(text, words)| {
            Some(Sample {
                text,
                words: words?,
            })
        })
        .collect()
}

/// The names of the opcodes that agree, or else an example of each that does not.
fn round_trip(target: Target, wrong: &mut BTreeMap<String, String>) -> BTreeSet<&'static str> {
    let mut complain = |sample: &Sample, ours: &str| {
        let example = format!(
            "{target:?}: `{}` {:08x?} as `{ours}`",
            sample.text, sample.words
        );
        wrong.insert(sample.mnemonic().to_owned(), example);
    };
    let mut implemented = Vec::new();
    for sample in samples(target) {
        let is_whole = Instruction::word_count(target.arch, &sample.words) == sample.words.len();
        match Instruction::decode(target, &sample.words) {
            Some(ours) if ours.mnemonic() != sample.mnemonic() => {
                complain(&sample, ours.mnemonic())
            }
            Some(ours) if !ours.is_implemented() => {}
            Some(ours) if is_whole => implemented.push((sample, ours)),
            _ => complain(&sample, "nothing, or another length"),
        }
    }
    let texts: Vec<_> = implemented
        .iter()
        .map(|(_, ours)| ours.to_string())
        .collect();
    for (((sample, _), text), words) in implemented
        .iter()
        .zip(&texts)
        .zip(llvm::assemble_each(target, &texts))
    {
        if words.as_ref() != Some(&sample.words) {
            complain(sample, text);
        }
    }
    println!("{target:?}: {} instructions", texts.len());
    implemented
        .iter()
        .map(|(_, ours)| ours.mnemonic())
        .collect()
}

#[test]
fn every_instruction_decodes_to_what_llvm_assembled() {
    let (mut wrong, mut unseen) = (BTreeMap::new(), Vec::new());
    let targets = Vec::from_iter(Target::all());
    for arch in Arch::ALL {
        // The short form takes one wave size of each, and leaves out what a later architecture nearly repeats.
        if matches!(arch, Arch::Gfx942 | Arch::Gfx1100) && common::scale(0, 1) == 0 {
            continue;
        }
        let own = targets
            .iter()
            .rev()
            .filter(|target| target.arch == arch)
            .take(common::scale(1, 2));
        let seen: BTreeSet<_> = own
            .flat_map(|&target| round_trip(target, &mut wrong))
            .collect();
        let missed = arch
            .opcodes()
            .filter(|&(name, runs)| runs && !seen.contains(name));
        unseen.extend(missed.map(|(name, _)| (arch, name)));
    }
    assert!(
        wrong.is_empty() && unseen.is_empty(),
        "{:#?}\nnever tried: {unseen:?}",
        wrong.values()
    );
}

/// The rows of the coverage table. An opcode is in the first group that has a prefix of it.
const GROUPS: [(&str, &[&str]); 7] = [
    ("Matrix", &["v_mfma", "v_smfmac", "v_wmma", "v_swmmac"]),
    (
        "Image, formatted buffer and graphics",
        &[
            "image_",
            "tbuffer_",
            "buffer_load_format",
            "buffer_store_format",
            "buffer_load_d16_format",
            "buffer_load_d16_hi_format",
            "buffer_store_d16_format",
            "buffer_store_d16_hi_format",
            "v_interp",
            "exp",
            "lds_",
            "ds_param_load",
            "ds_direct_load",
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
    let opcodes = Arch::ALL.map(|arch| BTreeMap::from_iter(arch.opcodes()));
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
    // Outside the first two groups, the manual names each opcode that is missing.
    let missing = opcodes
        .iter()
        .flatten()
        .filter(|(name, done)| !**done && group_of(name) > Some(1));
    absent.extend(missing.map(|(name, _)| format!("`{name}`")));
    absent.retain(|text| !manual.contains(text));
    assert!(
        absent.is_empty(),
        "docs/instruction-set.md lacks:\n{}",
        absent.join("\n")
    );
}
