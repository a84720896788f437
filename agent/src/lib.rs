//! The debug agent: one thread that owns dbgapi, the handles that talk to it, and the session that
//! carries out the probe options. This crate is internal to waveprobe, which re-exports the few
//! items that are its public API.
//!
//! It knows nothing of launching: whoever loads code tells it so.
#![allow(
    missing_docs,
    reason = "`pub` here means shared between our own crates"
)]

mod breakpoint;
pub mod child;
pub mod dbgapi;
pub mod engine;
pub mod exit;
mod handle;
pub mod mailbox;
pub mod observe;
pub mod options;
pub mod own_memory;
pub mod platform;
pub mod refusal;
mod runtime;
mod show;
pub mod stranded;
pub mod tap;
pub mod thread;
mod wave;

use waveprobe_core::model::stop::{Place, Reason};
use waveprobe_core::{Error, ErrorKind, Result};
use waveprobe_core::{capture, code, diagnose, expr, model, output, report};

pub use breakpoint::{Breakpoint, BreakpointId};
pub use handle::{Agent, Event};
pub use show::Show;
pub use wave::{Space, StepSize, StoppedWave};

/// Why a library did not load, in the dynamic loader's own words.
pub fn loader_reason(error: &libloading::Error) -> String {
    std::error::Error::source(error)
        .unwrap_or(error)
        .to_string()
}
