//! The conformance suite for amd-dbgapi.
//!
//! The [`runner`] deals the cases out to each machine of a [`build`], a few for each [`process`].
//! There, [`child`] runs the [`cases`], each of which drives the GPU through a [`context`] and a
//! [`rig`], and tells the [`judge`] what is wrong.

mod build;
mod case;
mod cases;
pub(crate) mod child;
mod context;
mod coverage;
mod diary;
mod judge;
mod known;
mod process;
mod reproducer;
mod rig;
mod runner;
mod sanitizer;
pub(crate) mod scripts;
mod survey;

pub(crate) use build::Build;
pub(crate) use case::{Shard, Test, select};
pub(crate) use known::KnownFailures;
pub(crate) use reproducer::Reproducer;
pub(crate) use runner::Runner;
