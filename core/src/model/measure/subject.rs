//! A kernel of the user's own that was measured.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Subject {
    pub kernel: String,
    /// The file that it was launched from, or else the program that launched it.
    pub file: Option<String>,
    pub command: Option<Vec<String>>,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    /// `None` for `measure suspend`.
    pub barrier: Option<ChosenBarrier>,
    pub output: Output,
}

/// Who waits for whom at a barrier, from the least to the most.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Scope {
    /// A stamped statement in whose code no barrier was recognised.
    Unknown,
    Workgroup,
    Grid,
}

impl fmt::Display for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Unknown => "barrier",
            Self::Workgroup => "workgroup barrier",
            Self::Grid => "grid barrier",
        })
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ChosenBarrier {
    pub scope: Scope,
    /// `FILE:LINE`, or without a line table `FUNCTION+OFFSET`.
    pub source: String,
    pub stamped: bool,
}

/// How each launch's output compared with that of the first launch with no debugger.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Output {
    /// What was compared, such as `buffer 1`. It is empty if there was nothing.
    pub compared: Vec<String>,
    /// Whether all launches with no debugger agreed.
    pub repeatable: bool,
    /// The launches with a debugger, and how many of them differed.
    pub launches: u64,
    pub differing: u64,
    /// What differed first, and under which condition.
    pub first_difference: Option<String>,
}

impl Output {
    /// Whether it is the debugger that made a difference.
    pub fn was_changed(&self) -> bool {
        self.repeatable && self.differing > 0
    }
}
