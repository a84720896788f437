//! A dump: every wave of the process at one moment, grouped by where it stands.

use std::fmt;
use std::sync::Arc;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::dispatch::Dispatch;
use super::hex::Hex;
use super::outcome::Verdict;
use super::stop::{Frame, Lanes, Place, Reason};
use super::value::Value;

/// Why a dump was taken.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Trigger {
    Hang,
    Fault,
    /// SIGQUIT.
    Request,
    /// `--timeout`.
    Timeout,
    /// The barrier view of `--hold-workgroup`.
    Barrier,
}

impl fmt::Display for Trigger {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Dump {
    pub trigger: Trigger,
    /// The diagnosis at that moment. A program may go on, and end with another verdict.
    pub verdict: Verdict,
    /// The dispatches that had waves.
    pub dispatches: Vec<Dispatch>,
    /// Faults first, then by falling number of waves.
    pub spots: Vec<Spot>,
    /// By GPU, dispatch, workgroup and number.
    pub waves: Vec<Wave>,
}

/// What the waves with one pc, one chain of calls and one stop reason share.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Spot {
    pub location: Arc<str>,
    pub reason: Reason,
    pub pc: Hex,
    pub place: Place,
    pub source: Option<Arc<str>>,
    pub frames: Arc<[Frame]>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub frames_incomplete: Option<String>,
    /// The arithmetic exceptions of its first wave.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub exceptions: Vec<String>,
    /// The arguments and locals of its first wave, as in a stop.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub values: IndexMap<Arc<str>, Lanes<Value>>,
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub unavailable: IndexMap<Arc<str>, String>,
    /// The instructions around the pc.
    pub code: Vec<Instruction>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Instruction {
    pub address: Hex,
    pub text: Arc<str>,
    /// `file:line` and, if the file was there, the line's text. Only where the line changes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Wave {
    pub gpu: usize,
    pub dispatch: Option<u64>,
    pub workgroup: Option<[u32; 3]>,
    pub wave: Option<u32>,
    /// An index into the dump's spots.
    pub spot: usize,
    pub exec: Hex,
    /// Whether it was stopped before the dump.
    pub held: bool,
}

impl Dump {
    pub fn spot_of(&self, wave: &Wave) -> Option<&Spot> {
        self.spots.get(wave.spot)
    }

    pub(crate) fn kernel_of(&self, wave: &Wave) -> Option<&Arc<str>> {
        let mut dispatches = self.dispatches.iter();
        let dispatch = dispatches.find(|dispatch| Some(dispatch.id) == wave.dispatch);
        dispatch.map(|dispatch| &dispatch.kernel)
    }

    /// The waves of each spot.
    pub fn groups(&self) -> Vec<(&Spot, Vec<&Wave>)> {
        let mut groups: Vec<_> = self.spots.iter().map(|spot| (spot, Vec::new())).collect();
        for wave in &self.waves {
            if let Some(group) = groups.get_mut(wave.spot) {
                group.1.push(wave);
            }
        }
        groups
    }
}

/// The names and sizes in bytes of a wave's registers, in the order that they are stored.
pub type Layout = Vec<(Arc<str>, usize)>;

/// Every register of a wave, and its workgroup's LDS.
#[derive(Debug, Clone)]
pub struct Contents {
    pub layout: Arc<Layout>,
    pub bytes: Vec<u8>,
    pub lds: Option<Arc<[u32]>>,
}

impl Contents {
    /// Each register's name and bytes.
    pub fn registers(&self) -> impl Iterator<Item = (&str, &[u8])> {
        let mut rest = &self.bytes[..];
        self.layout.iter().map_while(move |(name, size)| {
            let bytes;
            (bytes, rest) = rest.split_at_checked(*size)?;
            Some((&**name, bytes))
        })
    }
}
