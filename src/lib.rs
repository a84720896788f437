//! An in-process debug agent for AMD GPUs.

mod agent;
#[doc(hidden)]
pub mod cli;
mod code;
mod error;
mod expr;
mod launch;
mod model;
mod report;
mod rocm;

pub use error::{Error, ErrorKind, Result};
