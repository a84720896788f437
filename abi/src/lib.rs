//! What the program and the libraries that it puts into a process agree on. This crate is internal
//! to waveprobe.

pub mod exit;
pub mod link_map;
pub mod loader;
pub mod tap;
