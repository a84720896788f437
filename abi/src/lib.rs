//! What the program and the preloaded library agree on. This crate is internal to waveprobe.
#![forbid(unsafe_code)]

pub mod exit;
pub mod tap;
