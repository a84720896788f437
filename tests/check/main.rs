//! `waveprobe check`: the suite on real builds of dbgapi, on sabotaged ones, and its runner.

#[path = "../common/mod.rs"]
mod common;

mod builds;
mod reports;
mod runner;
mod sabotage;
mod support;
