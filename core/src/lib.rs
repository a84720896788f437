//! The part of waveprobe that needs no ROCm and no GPU. This crate is internal to waveprobe, which
//! re-exports the few items that are its public API.
#![forbid(unsafe_code)]
#![allow(
    missing_docs,
    reason = "`pub` here means shared between our own crates"
)]

pub mod arch;
pub mod capture;
pub mod code;
pub mod corefile;
pub mod diagnose;
mod error;
pub mod expr;
pub mod model;
pub mod output;
pub mod rehearse;
pub mod report;
pub mod script;

pub use error::{Error, ErrorKind, Result};
