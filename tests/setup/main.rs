//! Set-up, the choice of a platform, and prepared processes.

#[path = "../common/mod.rs"]
mod common;

mod compiler;
mod doctor;
mod install;
mod isolated;
mod machine;
mod options;
mod soft;
