//! Stress. `cargo test` runs a short form, and `cargo xtask stress` the long one.

#[path = "../common/mod.rs"]
mod common;

mod attaching;
mod cycles;
mod interruptions;
mod rounds;
mod surroundings;

use common::scale;
