//! An AMDGCN decoder and interpreter. This crate is internal to waveprobe, and its interface may
//! change in any release.
//!
//! [`Interpreter::run`] executes one [`Wave`] until something happens that only the device can
//! handle, and returns that as an [`Exit`]. Launching, scheduling, barriers, trap entry and
//! context save are the device's. The wave reaches the device through an [`Env`].
//!
//! Every instruction completes before the next one starts, so wait counts and hazards do not exist.

mod arch;
mod env;
mod exit;
mod interpreter;
mod wave;

pub use arch::Arch;
pub use env::{Access, Device, Env, Span, Watch, WatchMode};
pub use exit::{Exit, GwsOp};
pub use interpreter::Interpreter;
pub use wave::{LANES, Lanes, Wave, mode, sreg, status, trapsts};
