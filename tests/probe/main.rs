//! The agent, through the public API and through `waveprobe run`.

#[path = "../common/mod.rs"]
mod common;

mod barrier;
mod breakpoints;
mod chips;
mod faults;
mod input;
mod lanes;
mod launcher;
mod memory;
mod newer_code;
mod own_kernel;
mod partitions;
mod seeds;
mod stepping;
mod support;
mod teardown;
mod values;
mod variables;
mod versions;
