//! Both stacks, and programs that bring a ROCm of their own.

#[path = "../common/mod.rs"]
mod common;

mod dbgapi;
mod jobs;
mod linking;
mod support;
