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
pub mod end;
mod engine;
pub mod experiment;
mod handle;
mod link;
pub mod mailbox;
pub mod observe;
pub mod options;
pub mod own_memory;
pub mod plan;
pub mod platform;
pub mod refusal;
pub mod runtime;
pub mod session;
mod show;
pub mod stranded;
pub mod tap;
mod target;
mod wave;

use waveprobe_core::model::stop::{Place, Reason};
use waveprobe_core::{Error, ErrorKind, Result, rehearse};
use waveprobe_core::{capture, code, diagnose, expr, model, output, report};

pub use breakpoint::{Breakpoint, BreakpointId};
pub use engine::Setup;
pub use handle::{Agent, Event};
pub use link::{Link, changing_code, loading_code};
pub use show::Show;
pub use target::NamedBuffer;
pub use wave::{Space, StepSize, StoppedWave};

/// Why a library did not load, in the dynamic loader's own words.
pub fn loader_reason(error: &libloading::Error) -> String {
    std::error::Error::source(error)
        .unwrap_or(error)
        .to_string()
}
