//! `waveprobe measure`, and `show` and `compare` of its results.
//!
//! A loaded machine only makes things slower, so times are checked against lower bounds and
//! against each other's definitions, and everything else by counting.

#[path = "../common/mod.rs"]
mod common;

mod barrier;
mod compare;
mod input;
mod memory;
mod own;
mod reports;
mod support;
mod suspend;
