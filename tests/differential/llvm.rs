//! LLVM's assembler and disassembler, as the reference for encodings.

use std::collections::HashSet;
use std::io::Write;
use std::path::Path;
use std::process::Command;

use softgpu_isa::Arch;

use crate::common::{self, Finished};

/// The oldest tools that know `arch`.
fn bin(arch: Arch) -> &'static Path {
    match arch {
        Arch::Gfx90a | Arch::Gfx942 => common::compiler_bin(),
        Arch::Gfx950 => common::compiler_bin_7(),
    }
}

fn llvm_mc(arch: Arch, option: &str, input: &str) -> Finished {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(input.as_bytes()).unwrap();
    let mut command = Command::new(bin(arch).join("llvm-mc"));
    command.args(["-triple=amdgcn-amd-amdhsa", "-mcpu", arch.name(), option]);
    let finished = common::finish(command.arg(file.path()));
    assert!(
        finished.status.code().is_some(),
        "llvm-mc crashed: {}",
        finished.status
    );
    finished
}

/// The words of each line, or `None` where LLVM rejects it. Each line holds one instruction.
pub fn assemble_each(arch: Arch, lines: &[impl AsRef<str>]) -> Vec<Option<Vec<u32>>> {
    let source: String = lines
        .iter()
        .flat_map(|line| [line.as_ref(), "\n"])
        .collect();
    let Finished { stdout, stderr, .. } = llvm_mc(arch, "-show-encoding", &source);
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

/// The name of an instruction, without a suffix for the encoding.
pub fn mnemonic(text: &str) -> &str {
    let name = text.split(' ').next().unwrap();
    let suffixes = ["_e32", "_e64", "_sdwa", "_dpp"];
    suffixes
        .iter()
        .find_map(|suffix| name.strip_suffix(suffix))
        .unwrap_or(name)
}

/// The text of every instruction that LLVM finds in `candidates`.
pub fn disassemble(arch: Arch, candidates: &[Vec<u32>]) -> Vec<String> {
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
    let output = llvm_mc(arch, "-disassemble", &input).stdout;
    let lines = output.lines().map(str::trim);
    lines
        .filter(|line| !line.is_empty() && !line.starts_with('.'))
        .map(String::from)
        .collect()
}
