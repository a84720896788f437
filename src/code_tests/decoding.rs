use std::fmt::Write;

use super::{ARCHITECTURES, Line, Noise, builds, disassemble, fixture, tool};
use crate::code::CodeObject;
use crate::code::arch::Generation;
use crate::code::isa::{self, Op};

/// What an instruction is, as far as both a mnemonic and an [`Op`] tell.
fn class_of_op(op: Op) -> &'static str {
    match op {
        Op::Wait => "wait",
        Op::Sleep(_) => "sleep",
        Op::End => "end",
        Op::Jump(_) => "jump",
        Op::Branch(_) => "branch",
        Op::GetPc { .. } => "getpc",
        Op::SetPc { .. } => "setpc",
        Op::Call { .. } | Op::CallTo(_) => "call",
        Op::Barrier => "barrier",
        Op::BarrierSignal => "signal",
        Op::Gws => "gws",
        Op::ReadLane { .. } => "readlane",
        Op::WriteLane { .. } => "writelane",
        _ => "other",
    }
}

fn class_of_line(line: &Line) -> &'static str {
    let name = line.mnemonic.as_str();
    match name {
        "s_sleep" => "sleep",
        "s_branch" => "jump",
        "s_getpc_b64" => "getpc",
        "s_setpc_b64" => "setpc",
        "s_swappc_b64" | "s_call_b64" => "call",
        "ds_gws_barrier" => "gws",
        "v_readlane_b32" => "readlane",
        "v_writelane_b32" => "writelane",
        "s_cbranch_join" | "s_cbranch_i_fork" | "s_cbranch_g_fork" | "s_waitcnt_depctr" => "other",
        _ if line.is_barrier() => "barrier",
        _ if name.starts_with("s_barrier_signal") => "signal",
        _ if name.starts_with("s_cbranch_") => "branch",
        _ if name.starts_with("s_endpgm") || name == "s_code_end" => "end",
        _ if name.starts_with("s_wait") && name.contains("cnt") => "wait",
        _ => "other",
    }
}

#[test]
fn compiled_code_decodes_as_llvm_disassembles_it() {
    for (arch, level) in builds() {
        let fixture = fixture("barriers.hip", arch, level);
        assert_eq!(fixture.object.arch(), arch);
        let generation = Generation::of(arch).unwrap();
        for line in &fixture.lines {
            let code = fixture.object.read(line.address, line.length).unwrap();
            let decoded = isa::decode(generation, code, line.address)
                .unwrap_or_else(|| panic!("{arch}: {line:?}"));
            assert_eq!(
                (u64::from(decoded.length), class_of_op(decoded.op)),
                (line.length, class_of_line(line)),
                "{arch}: {line:?}"
            );
            let is_memory = |kind| {
                ["global_", "flat_"]
                    .iter()
                    .any(|space| line.mnemonic.starts_with(&format!("{space}{kind}")))
            };
            match decoded.op {
                Op::Jump(target) | Op::Branch(target) => {
                    assert_eq!(target, line.branch_target(), "{arch}: {line:?}")
                }
                Op::Load { coherent } if is_memory("load") => {
                    let marked = |word: &String| {
                        ["glc", "sc0", "sc1", "scope:"]
                            .iter()
                            .any(|mark| word.starts_with(mark))
                    };
                    assert_eq!(coherent, line.words.iter().any(marked), "{arch}: {line:?}");
                }
                op => assert_eq!(
                    [false, op == Op::Store, op == Op::Atomic],
                    ["load", "store", "atomic"].map(is_memory),
                    "{arch}: {line:?}"
                ),
            }
        }
    }
}

/// Compilers use little of an instruction set, so let noise find the rest.
#[test]
fn any_instruction_that_llvm_knows_has_the_same_length_and_class() {
    const SAMPLES: usize = 12_000;
    for arch in ARCHITECTURES.into_iter().chain(["gfx1010", "gfx1151"]) {
        let mut noise = Noise(1);
        let mut assembly = String::new();
        let mut samples = Vec::new();
        for index in 0..SAMPLES {
            // Mostly clear bits, since reserved ones must be.
            let mut sparse = || noise.next() & noise.next() & noise.next();
            let mut words = [sparse(), sparse(), sparse(), sparse(), 0];
            words[0] =
                words[0] & 0xff | noise.next() & if index % 2 == 0 { !0xff } else { 0xffff_0000 };
            match index % 8 {
                0 => words[0] |= 0xff, // A literal.
                1 => words[1] = words[1] & !0x1ff | 0xff,
                2 => words[0] = words[0] & 0x7f_ffff | 0xbe80_0000 | noise.next() & 1 << 24, // SOP1, SOPP.
                _ => {}
            }
            let [a, b, c, d, e] = words;
            writeln!(assembly, "sample{index}: .long {a}, {b}, {c}, {d}, {e}").unwrap();
            samples.push(words);
        }
        let cpu = format!("-mcpu={arch}");
        let object = tool(
            "llvm-mc",
            &["-triple=amdgcn-amd-amdhsa", &cpu, "-filetype=obj", "INPUT"],
            assembly.as_bytes(),
        );
        let mut lines = disassemble(&object);
        // Only each sample's first instruction; LLVM marks operands that are not allowed.
        lines.retain(|line| {
            line.address % 20 == 0
                && line.mnemonic != ".long"
                && !line.words.iter().any(|word| word.contains("/*"))
        });
        assert!(lines.len() > SAMPLES / 4, "{arch}: {}", lines.len());
        let mut wrong = Vec::new();
        for line in &lines {
            let words = samples[usize::try_from(line.address / 20).unwrap()];
            let code: Vec<u8> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
            let decoded = isa::decode(Generation::of(arch).unwrap(), &code, line.address);
            let found = decoded.map(|decoded| (u64::from(decoded.length), class_of_op(decoded.op)));
            if found != Some((line.length, class_of_line(line))) {
                wrong.push(format!(
                    "{:08x?} {} {:?} {}: {found:?}",
                    &words[..2],
                    line.mnemonic,
                    line.words,
                    line.length
                ));
            }
        }
        assert!(
            wrong.is_empty(),
            "{arch}: {} differ:\n{}",
            wrong.len(),
            wrong[..wrong.len().min(12)].join("\n")
        );
    }
}

fn with_machine(arch: &'static str, machine: u8) -> CodeObject {
    const FLAGS: usize = 48;
    let mut bytes = fixture("barriers.hip", arch, 3).object.bytes().to_vec();
    bytes[FLAGS] = machine;
    CodeObject::parse(bytes.into()).unwrap()
}

#[test]
fn a_gfx1250_object_is_read() {
    let object = with_machine("gfx1201", 0x49);
    assert_eq!(object.arch(), "gfx1250");
    assert_eq!(object.sites().len(), 1);
    assert_eq!(
        object.barriers(),
        fixture("barriers.hip", "gfx1201", 3).object.barriers()
    );
}

#[test]
fn an_unlisted_machine_is_named_by_the_metadata() {
    assert_eq!(with_machine("gfx1100", 0xfe).arch(), "gfx1100");
}
