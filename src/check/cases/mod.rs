//! The cases, one module for each group.
//!
//! What they expect comes from dbgapi's header, LLVM's AMDGPU guide, the instruction set or the
//! kernels' own arithmetic. A case that a known defect fails tests that defect alone.

mod architecture;
mod arguments;
mod attach;
mod barrier;
mod buffers;
mod chip;
mod core;
mod driver;
mod errors;
mod exceptions;
mod faults;
mod fixtures;
mod freeze;
mod generations;
mod halted;
mod instructions;
mod library;
mod lifetimes;
mod logging;
mod memory;
mod process;
mod refusals;
mod registers;
mod scenarios;
mod scratch;
mod simulated;
mod special;
mod step;
mod watch;
mod watches;
mod waves;

use super::case::Case;

pub(super) const GROUPS: &[&[Case]] = &[
    barrier::CASES,
    scenarios::CASES,
    library::CASES,
    architecture::CASES,
    instructions::CASES,
    attach::CASES,
    process::CASES,
    lifetimes::CASES,
    waves::CASES,
    registers::CASES,
    special::CASES,
    halted::CASES,
    memory::CASES,
    scratch::CASES,
    step::CASES,
    simulated::CASES,
    buffers::CASES,
    generations::CASES,
    watch::CASES,
    watches::CASES,
    faults::CASES,
    exceptions::CASES,
    freeze::CASES,
    core::CASES,
    arguments::CASES,
    errors::CASES,
    driver::CASES,
    refusals::CASES,
    logging::CASES,
];

/// What nearly every case needs.
mod prelude {
    pub(super) use super::chip::*;
    pub(super) use super::fixtures::*;
    pub(super) use crate::check::case::{Case, Form, case};
    pub(super) use crate::check::context::Context;
    pub(super) use crate::check::judge::*;
    pub(super) use crate::check::rig::Rig;
    pub(super) use crate::dbgapi::*;
}
