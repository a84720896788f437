//! The interpreter against independent references: LLVM's assembler, arithmetic, and the same
//! programs compiled for the host.
#![allow(
    clippy::cast_possible_truncation,
    reason = "the references take the low bits of registers"
)]

#[path = "../common/mod.rs"]
mod common;

mod arbitrary;
mod case;
mod control;
mod cross_lane;
mod decoding;
mod encodings;
mod float;
mod float8;
mod format;
mod generate;
mod gfx950;
mod integer;
mod lanewise;
mod llvm;
mod machine;
mod matrix;
mod memory;
mod memory_forms;
mod modifiers;
mod programs;
mod random;
mod rdna;
mod scalar;
mod scalar_float;
mod scaled;
mod sequences;
mod spaces;
mod spelling;

/// How many times the usual amount of random testing to do.
fn scale() -> u32 {
    std::env::var("WAVEPROBE_TEST_SCALE").map_or(1, |text| text.parse().expect("a whole number"))
}
