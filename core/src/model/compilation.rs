//! What passes between a program and its compiler process.

use std::ffi::CString;

use serde::{Deserialize, Serialize};

/// The role of that process.
pub const ROLE: &str = "compiler";
/// The files of its folder that hold the source and the code object.
pub const SOURCE: &str = "source";
pub const CODE: &str = "code";

#[derive(Debug, Serialize, Deserialize)]
pub struct Request {
    /// The library's path.
    pub hiprtc: std::ffi::OsString,
    pub options: Vec<CString>,
    /// If the source is assembly, comgr's name for its target.
    pub isa: Option<CString>,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Reply {
    Compiled,
    /// The compiler's messages.
    Rejected(String),
    /// Why the compiler could not be used at all.
    Unusable(String),
}
