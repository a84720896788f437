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

mod audit;
mod check;
#[doc(hidden)]
pub mod cli;
#[cfg(test)]
mod code_tests;
mod launch;
mod measure;
mod probe;
mod rocm;
mod scenario;
mod script;

use waveprobe_agent::{self as agent, observe};
use waveprobe_core::{arch, capture, code, model, output, report};

pub use agent::{Breakpoint, BreakpointId, Show, Space, StepSize, StoppedWave, dbgapi};
pub use launch::{
    Arg, Buffer, Dim, Gpu, Launch, Memory, Module, Running, Scalar, Source, compile, start_together,
};
#[doc(hidden)]
pub use measure::bench;
pub use model::stop::{Frame, Place, Reason, Stop};
pub use model::value::{ScalarType, Value};
pub use model::variable::{Datum, Variable};
pub use probe::Probe;
pub use rocm::platform::{Options, isolated};
pub use waveprobe_core::{Error, ErrorKind, Result};
