//! Feeds libFuzzer's inputs to the target that `WAVEPROBE_FUZZ` names.
#![no_main]

use std::sync::LazyLock;

use libfuzzer_sys::{fuzz_mutator, fuzz_target, fuzzer_mutate};
use softgpu_isa::{Instruction, Target};
use waveprobe::cli::fuzzing;

static NAME: LazyLock<String> =
    LazyLock::new(|| std::env::var("WAVEPROBE_FUZZ").expect("WAVEPROBE_FUZZ names a target"));

static TARGET: LazyLock<fn(&[u8]) -> bool> = LazyLock::new(|| match NAME.as_str() {
    "instruction" => instruction,
    name => fuzzing::target(name).expect("a target's name"),
});

/// Set when the inputs are seeds. A parser that refuses its seeds is hardly fuzzed at all.
static SEEDS: LazyLock<bool> = LazyLock::new(|| std::env::var_os("WAVEPROBE_SEEDS").is_some());

fn instruction(bytes: &[u8]) -> bool {
    let words = bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes);
    let words: Vec<u32> = words.collect();
    let decoded = Target::all().filter_map(|target| Instruction::decode(target, &words));
    decoded
        .map(|instruction| instruction.to_string().len())
        .sum::<usize>()
        > 0
}

fn blindly(bytes: &mut Vec<u8>) {
    let size = bytes.len();
    bytes.resize(size + 64, 0);
    let size = fuzzer_mutate(bytes, size, size + 64);
    bytes.truncate(size);
}

fuzz_target!(|bytes: &[u8]| assert!(TARGET(bytes) || !*SEEDS, "the parser refuses this seed"));

fuzz_mutator!(|bytes: &mut [u8], size: usize, most: usize, seed: u32| {
    match fuzzing::mutate(&NAME, &bytes[..size], seed, blindly) {
        Some(next) if next.len() <= most => {
            bytes[..next.len()].copy_from_slice(&next);
            next.len()
        }
        _ => fuzzer_mutate(bytes, size, most),
    }
});
