//! The cases, one module for each group.
//!
//! What they expect comes from dbgapi's header, LLVM's AMDGPU guide, the instruction set or the
//! kernels' own arithmetic. A case that a known defect fails tests that defect alone.

mod architecture;
mod arguments;
mod attach;
mod barrier;
mod driver;
mod errors;
mod faults;
mod fixtures;
mod freeze;
mod instructions;
mod library;
mod memory;
mod process;
mod registers;
mod scenarios;
mod step;
mod watch;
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
    waves::CASES,
    registers::CASES,
    memory::CASES,
    step::CASES,
    watch::CASES,
    faults::CASES,
    freeze::CASES,
    arguments::CASES,
    errors::CASES,
    driver::CASES,
];

/// What nearly every case needs.
mod prelude {
    pub(super) use super::fixtures::*;
    pub(super) use crate::check::case::{Case, case};
    pub(super) use crate::check::context::Context;
    pub(super) use crate::check::judge::*;
    pub(super) use crate::check::rig::Rig;
    pub(super) use crate::dbgapi::*;
}
