//! Feeds libFuzzer's inputs to the target that `WAVEPROBE_FUZZ` names.
#![no_main]

use std::sync::LazyLock;

use softgpu_isa::{Arch, Instruction};

static TARGET: LazyLock<fn(&[u8])> = LazyLock::new(|| {
    let name = std::env::var("WAVEPROBE_FUZZ").expect("WAVEPROBE_FUZZ names a target");
    match name.as_str() {
        "instruction" => instruction,
        name => waveprobe::cli::fuzzing::target(name).expect("a target's name"),
    }
});

fn instruction(bytes: &[u8]) {
    let words = bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes);
    let words: Vec<u32> = words.collect();
    for arch in [Arch::Gfx90a, Arch::Gfx942] {
        drop(Instruction::decode(arch, &words).map(|decoded| decoded.to_string()));
    }
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| TARGET(bytes));
