//! An in-process debug agent for AMD GPUs.

mod agent;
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
