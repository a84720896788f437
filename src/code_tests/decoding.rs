use std::fmt::Write;

use super::{ARCHITECTURES, Line, Noise, builds, disassemble, fixture, stack_for, tool_of};
use crate::arch::Architecture;
use crate::code::CodeObject;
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

fn is_integer(word: &str) -> bool {
    word.contains("0x") || word.parse::<i64>().is_ok()
}

fn class_of_line(line: &Line) -> &'static str {
    let name = line.mnemonic.as_str();
    match name {
        "s_sleep" => "sleep",
        "s_branch" => "jump",
        // By a distance that is not a constant, it goes where we cannot follow.
        "s_add_pc_i64" if is_integer(&line.words[0]) => "jump",
        "s_add_pc_i64" => "end",
        "s_getpc_b64" | "s_get_pc_i64" => "getpc",
        "s_setpc_b64" | "s_set_pc_i64" => "setpc",
        "s_swappc_b64" | "s_call_b64" | "s_swap_pc_i64" | "s_call_i64" => "call",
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
    for (arch, level) in builds().chain([("gfx1250", 3)]) {
        let fixture = fixture("barriers.hip", arch, level);
        assert_eq!(fixture.object.arch(), arch);
        let generation = Architecture::named(arch).unwrap().generation;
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
    for arch in ARCHITECTURES
        .into_iter()
        .chain(["gfx950", "gfx1010", "gfx1151", "gfx1250"])
    {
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
        let object = tool_of(
            stack_for(arch),
            "llvm-mc",
            &["-triple=amdgcn-amd-amdhsa", &cpu, "-filetype=obj", "INPUT"],
            assembly.as_bytes(),
        );
        let mut lines = disassemble(arch, &object);
        // Only each sample's first instruction; LLVM marks operands that are not allowed.
        lines.retain(|line| {
            line.address % 20 == 0
                && line.mnemonic != ".long"
// LLVM 22 shows a literal after gfx9's VOP3 and after VOPD3, but assembles neither.
&& !(arch == "gfx950" && line.length == 12)
&& !(line.mnemonic.starts_with("v_dual_") && line.length == 16)
                && !line.words.iter().any(|word| word.contains("/*"))
        });
        assert!(lines.len() > SAMPLES / 4, "{arch}: {}", lines.len());
        let mut wrong = Vec::new();
        for line in &lines {
            let words = samples[usize::try_from(line.address / 20).unwrap()];
            let code: Vec<u8> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
            let decoded = isa::decode(
                Architecture::named(arch).unwrap().generation,
                &code,
                line.address,
            );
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

#[test]
fn a_scaled_matrix_instruction_is_one_instruction() {
    let operands = "f32_16x16x128_f8f6f4 v[0:7], v[8:23], v[24:39], v[40:47]";
    for (arch, text) in [
        (
            "gfx950",
            "v_mfma_scale_f32_16x16x128_f8f6f4 v[0:3], v[4:11], v[12:19], v[20:23], v24, v25"
                .into(),
        ),
        ("gfx1250", format!("v_wmma_scale_{operands}, v1, v2")),
        (
            "gfx1250",
            format!("v_wmma_scale16_{operands}, v[2:3], v[4:5]"),
        ),
    ] {
        let cpu = format!("-mcpu={arch}");
        let args = ["-triple=amdgcn", &cpu, "-show-encoding", "INPUT"];
        let shown = tool_of(stack_for(arch), "llvm-mc", &args, text.as_bytes());
        let shown = String::from_utf8(shown).unwrap();
        let bytes = shown.split("0x").skip(1);
        let code = Vec::from_iter(bytes.map(|byte| u8::from_str_radix(&byte[..2], 16).unwrap()));
        let generation = Architecture::named(arch).unwrap().generation;
        let decoded = isa::decode(generation, &code, 0).unwrap();
        assert_eq!((code.len(), decoded.length), (16, 16), "{text}");
    }
}

fn with_machine(arch: &'static str, machine: u8) -> CodeObject {
    const FLAGS: usize = 48;
    let mut bytes = fixture("barriers.hip", arch, 3).object.bytes().to_vec();
    bytes[FLAGS] = machine;
    CodeObject::parse(bytes.into()).unwrap()
}

#[test]
fn the_barriers_of_gfx1250_are_where_llvm_shows_them() {
    let fixture = fixture("barriers.hip", "gfx1250", 3);
    // The library's loops sleep for 1 or 2, and so does that of `hand_written`.
    let waits = fixture.lines.iter().filter(|line| {
        let polls = line.mnemonic == "s_sleep" && ["1", "2"].contains(&line.words[0].as_str());
        line.is_barrier() || (polls && line.function != "hand_written")
    });
    let found = fixture.object.barriers().iter();
    assert_eq!(
        Vec::from_iter(found.map(|barrier| barrier.address)),
        Vec::from_iter(waits.map(|line| line.address))
    );
    let syncs = |name| {
        fixture
            .object
            .syncs_grid(fixture.object.find_kernel(name).unwrap())
    };
    assert_eq!(
        ["plain", "grid", "nested<int>"].map(|name| syncs(name).is_some()),
        [false, true, true]
    );
}

#[test]
fn an_unlisted_machine_is_named_by_the_metadata_and_nothing_is_guessed() {
    let object = with_machine("gfx1100", 0xfe);
    assert_eq!(object.arch(), "gfx1100");
    let listing = object.listing(String::new());
    let grid = listing
        .kernels
        .iter()
        .find(|kernel| kernel.name == "grid")
        .unwrap();
    assert_eq!(grid.grid_sync.as_deref(), Some("unknown"));
    assert!(grid.occupancy.is_none() && listing.barriers.is_empty());
}
