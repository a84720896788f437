//! What the manual tells a user to do.

#[path = "../common/mod.rs"]
mod common;

mod audit;
mod commands;
mod reports;
mod stored;
