//! `waveprobe check`: the suite on real builds of dbgapi, on sabotaged ones, and its runner.

#[path = "../common/mod.rs"]
mod common;

mod builds;
mod instrumented;
mod reports;
mod reproducers;
mod runner;
mod sabotage;
mod support;
