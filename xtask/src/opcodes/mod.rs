//! Writes the software GPU's opcode numbers, by asking LLVM what each number is called.
//!
//! An opcode counts if LLVM disassembles it with some operands, and assembles that text to the same
//! opcode again.

mod formats;

use std::collections::{BTreeMap, HashSet};
use std::fmt::Write;
use std::path::Path;
use std::process::Command;

use crate::{Result, workspace};
use formats::{ARCHITECTURES, Format};

/// `s_movk_i32 s77, 0x7777`, which stands before each candidate.
const MARK: (u32, &str) = (0xb04d_7777, "s_movk_i32 s77, 0x7777");

#[derive(Clone, Copy)]
struct Candidate<'a> {
    format: &'a Format,
    opcode: u32,
    words: u128,
}

pub fn write(llvm_mc: &Path) -> Result {
    for (arch, formats) in ARCHITECTURES {
        let formats = formats.iter().copied().flatten();
        let candidates: Vec<_> = formats.flat_map(candidates).collect();
        let mut table = format!("# {arch}'s opcodes, from `cargo xtask opcodes`.\n");
        for (name, places) in names(llvm_mc, arch, &candidates)? {
            writeln!(table, "{name} {}", places.join(" "))?;
        }
        let folder = workspace::root().join("softgpu/isa/opcodes");
        std::fs::write(folder.join(format!("{arch}.txt")), table)?;
    }
    Ok(())
}

fn candidates(format: &Format) -> Vec<Candidate<'_>> {
    let combine = |so_far: Vec<u128>, part: &&[u128]| {
        let with = |words: u128| part.iter().map(move |more| words | more);
        so_far.into_iter().flat_map(with).collect()
    };
    let operands = format.operands.iter().fold(vec![0], combine);
    let places = || (0..128).filter(|place| format.field >> place & 1 == 1);
    let mut all = Vec::new();
    for opcode in 0..format.count {
        let bits = places().zip(0..);
        let field: u128 = bits
            .map(|(place, bit)| u128::from(opcode >> bit & 1) << place)
            .sum();
        all.extend(operands.iter().map(|operands| Candidate {
            format,
            opcode,
            words: u128::from(format.base) | field | operands,
        }));
    }
    all
}

/// Each name, with the spaces and numbers that it has.
fn names(
    llvm_mc: &Path,
    arch: &str,
    candidates: &[Candidate<'_>],
) -> Result<BTreeMap<String, Vec<String>>> {
    let run = |option: &str, input: String| -> Result<(String, String)> {
        let file = workspace::target_folder()?.join("opcodes.s");
        std::fs::write(&file, input)?;
        let output = Command::new(llvm_mc)
            .args(["-triple=amdgcn-amd-amdhsa", "-mcpu", arch, option])
            .args(
                ("gfx11".."gfx13")
                    .contains(&arch)
                    .then_some("-mattr=+real-true16"),
            )
            .arg(file)
            .output()
            .map_err(|error| format!("{}: {error}", llvm_mc.display()))?;
        let errors = String::from_utf8(output.stderr)?;
        if output.status.code().is_none() || errors.contains("not a recognized processor") {
            return Err(format!("llvm-mc fails for {arch}; version 22 is needed").into());
        }
        Ok((String::from_utf8(output.stdout)?, errors))
    };
    // A last word of zeros keeps LLVM from reading past the end for a literal.
    let line = |it: &Candidate<'_>| {
        let words = [&it.words.to_le_bytes()[..], &[0; 4]].concat();
        format!("{:?}\n{words:?}\n", MARK.0.to_le_bytes())
    };
    let (listing, _) = run("-disassemble", candidates.iter().map(line).collect())?;
    let texts = listing.split(MARK.1).skip(1);
    let known: Vec<_> = (candidates.iter().zip(texts))
        .filter_map(|(candidate, text)| Some((candidate, text.trim().lines().next()?)))
        .collect();
    let source = known.iter().flat_map(|(_, text)| [text, "\n"]).collect();
    let (listing, errors) = run("-show-encoding", source)?;
    let number_of = |line: &str| {
        let place = line.split_once(": error:")?.0;
        place.rsplit(':').nth(1)?.parse().ok()
    };
    let rejected: HashSet<usize> = errors.lines().filter_map(number_of).collect();
    let accepted = (1..).zip(known).filter(|(at, _)| !rejected.contains(at));
    let mut names = BTreeMap::<String, Vec<String>>::new();
    for ((_, (candidate, text)), words) in accepted.zip(listing.lines().filter_map(encoding)) {
        let identity = candidate.format.field | u128::from(candidate.format.base) | 0xfc00_0000;
        // LLVM may have made a shorter instruction of the words before the opcode.
        let is_cut = words >> 64 == 0 && candidate.format.field >> 64 != 0;
        if (words ^ candidate.words) & identity != 0 || is_cut {
            continue;
        }
        let name = text.rsplit(":: ").next().unwrap_or(text);
        let name = name.split(' ').next().unwrap_or(name);
        let name = name.trim_end_matches("_e32").trim_end_matches("_e64");
        let place = format!("{}:{}", candidate.format.space, candidate.opcode);
        let places = names.entry(name.into()).or_default();
        if !places.contains(&place) {
            places.push(place);
        }
    }
    Ok(names)
}

/// The first words of an instruction in the assembler's listing.
fn encoding(line: &str) -> Option<u128> {
    let list = line.split_once("encoding: [")?.1.trim_end_matches(']');
    let byte = |text: &str| u128::from_str_radix(text.trim_start_matches("0x"), 16).unwrap_or(0);
    let bytes = list.split(',').map(byte).zip(0..16);
    Some(bytes.map(|(byte, at)| byte << (8 * at)).sum())
}
