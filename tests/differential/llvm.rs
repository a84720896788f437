//! LLVM's assembler and disassembler, as the reference for encodings.

use std::collections::HashSet;
use std::io::Write;
use std::process::Command;

use softgpu_isa::Target;

use crate::common::{self, Finished};
use crate::spelling::generation;

/// From gfx11, LLVM names the halves of VGPRs, as in `v1.h`, if `true_halves`. It then takes nothing else.
fn llvm_mc(target: Target, true_halves: bool, option: &str, input: &str) -> Finished {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(input.as_bytes()).unwrap();
    let mut command = Command::new(common::compiler_bin_7().join("llvm-mc"));
    command.args([
        "-triple=amdgcn-amd-amdhsa",
        "-mcpu",
        target.arch.name(),
        option,
    ]);
    command.arg(format!("-mattr=+wavefrontsize{}", target.lanes));
    if generation(target) >= 11 {
        command.arg(if true_halves {
            "-mattr=+real-true16"
        } else {
            "-mattr=-real-true16"
        });
    }
    let finished = common::finish(command.arg(file.path()));
    assert!(
        finished.status.code().is_some(),
        "llvm-mc crashed on {:?}: {}",
        file.keep().unwrap().1,
        finished.status
    );
    finished
}

/// The words of each line, or `None` where LLVM rejects it. Each line holds one instruction.
pub fn assemble_each(target: Target, lines: &[impl AsRef<str>]) -> Vec<Option<Vec<u32>>> {
    let mut words = assemble(target, true, lines);
    if generation(target) >= 11 {
        let rejected = || (0..lines.len()).filter(|&line| words[line].is_none());
        let (places, again): (Vec<_>, Vec<_>) =
            rejected().map(|line| (line, lines[line].as_ref())).unzip();
        for (line, second) in places.into_iter().zip(assemble(target, false, &again)) {
            words[line] = second;
        }
    }
    words
}

fn assemble(target: Target, true_halves: bool, lines: &[impl AsRef<str>]) -> Vec<Option<Vec<u32>>> {
    let source: String = lines
        .iter()
        .flat_map(|line| [line.as_ref(), "\n"])
        .collect();
    let Finished { stdout, stderr, .. } = llvm_mc(target, true_halves, "-show-encoding", &source);
    let rejected: HashSet<usize> = (stderr.lines())
        .filter_map(|line| {
            line.split_once(": error:")?
                .0
                .rsplit(':')
                .nth(1)?
                .parse()
                .ok()
        })
        .collect();
    let mut encodings = stdout.lines().filter_map(|line| {
        let list = line.split_once("encoding: [")?.1.trim_end_matches(']');
        let bytes: Vec<u8> = list
            .split(',')
            .map(|byte| u8::from_str_radix(&byte[2..], 16).unwrap())
            .collect();
        Some(
            bytes
                .as_chunks()
                .0
                .iter()
                .copied()
                .map(u32::from_le_bytes)
                .collect(),
        )
    });
    let words = (1..=lines.len())
        .map(|number| (!rejected.contains(&number)).then(|| encodings.next().unwrap()))
        .collect();
    assert_eq!(encodings.next(), None);
    words
}

/// The name of an instruction, or of a dual one's second half, without a suffix for the encoding.
pub fn mnemonic(text: &str) -> &str {
    let name = text
        .rsplit(":: ")
        .next()
        .unwrap()
        .split(' ')
        .next()
        .unwrap();
    let suffixes = ["_e64_dpp", "_e32", "_e64", "_sdwa", "_dpp"];
    suffixes
        .iter()
        .find_map(|suffix| name.strip_suffix(suffix))
        .unwrap_or(name)
}

/// The text of every instruction that LLVM finds in `candidates`.
pub fn disassemble(target: Target, candidates: &[Vec<u32>]) -> Vec<String> {
    let line = |words: &Vec<u32>| {
        format!(
            "{:?}\n",
            words
                .iter()
                .flat_map(|word| word.to_le_bytes())
                .collect::<Vec<_>>()
        )
    };
    let input: String = candidates.iter().map(line).collect();
    let output = llvm_mc(target, true, "-disassemble", &input).stdout;
    let lines = output.lines().map(str::trim);
    lines
        .filter(|line| !line.is_empty() && !line.starts_with('.'))
        .map(String::from)
        .collect()
}
