//! An AMDGCN decoder and interpreter. This crate is internal to waveprobe, and its interface may
//! change in any release.
//!
//! [`Interpreter::run`] executes one [`Wave`] until something happens that only the device can
//! handle, and returns that as an [`Exit`]. Launching, scheduling, barriers, trap entry and
//! context save are the device's. The wave reaches the device through an [`Env`].
//!
//! Every instruction completes before the next one starts, so wait counts and hazards do not exist.
//!
//! Code passes through four stages: `table` gives each opcode its meaning, `decode` splits words into
//! fields, `lower` turns an instruction into steps, and `cache` keeps those steps by block. A `step`
//! is a lane `kernel`, a bitwise scalar operation or a closure.
//!
//! Imports point one way: `interpreter`, `cache`, `lower`, `decode`, `product` and `wmma`, `table`, `kernel`,
//! `step` and `memory`, then `cpu`, and last the modules of plain values.
#![allow(
    clippy::cast_possible_truncation,
    reason = "taking the low bits of a register is what most instructions do"
)]

mod apply;
mod arch;
mod cache;
mod cpu;
mod decode;
mod env;
mod exit;
mod guard;
mod interpreter;
mod kernel;
mod lane;
mod lower;
mod memory;
mod narrow;
mod operand;
mod product;
mod simd;
mod softfloat;
mod split;
mod step;
mod table;
mod tlb;
mod transfer;
mod wave;
mod wide;
mod wmma;

pub use arch::{Arch, Target};
pub use decode::Instruction;
pub use env::{Access, Device, Env, Span, Watch, WatchMode};
pub use exit::{BarrierOp, Exit, GwsOp};
pub use guard::abandon_access;
pub use interpreter::Interpreter;
pub use simd::Simd;
pub use split::SplitRegister;
pub use wave::{LANES, Lanes, Wave, mode, sreg, status, trapsts};
