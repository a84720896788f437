//! The conformance suite for amd-dbgapi.
//!
//! The [`runner`] starts one process for each run of a case and watches it from [`process`]. In
//! that process, [`child`] runs one of the [`cases`], which drives the GPU through a [`context`]
//! and a [`rig`], and tells the [`judge`] what is wrong.

mod case;
mod cases;
pub(crate) mod child;
mod context;
mod coverage;
mod judge;
mod known;
mod process;
mod rig;
mod runner;
mod survey;

pub(crate) use case::{Shard, Variant, select};
pub(crate) use known::KnownFailures;
pub(crate) use runner::{Build, Runner};
