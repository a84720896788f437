//! An in-process debug agent for AMD GPUs: launch a HIP kernel, stop its waves through amd-dbgapi,
//! and read every lane. Without a GPU, AMD's libraries run on a software one.
//!
//! Everything happens inside [`isolated`], which prepares a process. There, a [`Gpu`] compiles and
//! launches, and a [`Probe`] sets [`Breakpoint`]s and hands out [`StoppedWave`]s. [`dbgapi`] is the
//! library itself, typed and safe.
//!
//! ```
#![doc = include_str!("../examples/read_lanes.rs")]
//! ```
#![cfg_attr(
    not(feature = "embed"),
    allow(
        dead_code,
        unused_imports,
        reason = "the preloaded library has no command line"
    )
)]

mod agent;
#[cfg(feature = "embed")]
mod audit;
mod capture;
#[cfg(feature = "embed")]
mod check;
#[cfg(feature = "embed")]
#[doc(hidden)]
pub mod cli;
mod code;
mod diagnose;
mod error;
mod expr;
mod launch;
#[cfg(feature = "embed")]
mod measure;
mod model;
mod observe;
mod output;
mod report;
mod rocm;
#[cfg(feature = "embed")]
mod scenario;
#[doc(hidden)]
pub mod tool;

pub use agent::{Breakpoint, BreakpointId, Probe, Show, Space, StepSize, StoppedWave};
pub use error::{Error, ErrorKind, Result};
pub use launch::{
    Arg, Buffer, Dim, Gpu, Launch, Memory, Module, Running, Scalar, Source, compile, start_together,
};
#[cfg(feature = "embed")]
#[doc(hidden)]
pub use measure::bench;
pub use model::stop::{Frame, Place, Reason, Stop};
pub use model::value::{ScalarType, Value};
pub use rocm::dbgapi;
pub use rocm::platform::{Options, isolated};
