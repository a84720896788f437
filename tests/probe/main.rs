//! The agent, through the public API and through `waveprobe run`.

#[path = "../common/mod.rs"]
mod common;

mod barrier;
mod breakpoints;
mod faults;
mod input;
mod lanes;
mod memory;
mod own_kernel;
mod stepping;
mod support;
mod teardown;
mod values;
mod versions;
