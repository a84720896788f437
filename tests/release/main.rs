//! What version 0.1.0 promised: its Rust API, flags, exit codes and JSON keys.
//!
//! Additions pass these tests, and a removal or a change fails them. Mend the product then, and
//! leave the tests as they are.

#[path = "../common/mod.rs"]
mod common;
#[macro_use]
mod promise;

mod dbgapi_program;
mod dbgapi_signatures;
mod dbgapi_values;
mod flags;
mod program;
mod results;
mod signatures;
mod values;

/// The folder of these tests.
const HERE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/release");
