//! Bindings for the ioctls and sysfs flags of Linux's KFD driver.
//!
//! Internal to waveprobe, with no promise of stability. `cargo xtask bindings` writes the other
//! files of this crate; never edit them.

#![allow(missing_docs, unsafe_code, nonstandard_style, unnecessary_transmutes)]
#![allow(clippy::all, clippy::cast_possible_truncation)]
#![allow(clippy::undocumented_unsafe_blocks)]

mod generated;

pub use generated::*;
