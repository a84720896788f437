//! The samples of one metric at one point of a sweep.

use std::fmt;

use indexmap::IndexMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::metric::{Transfer, Unit};
use crate::model::environment::GpuKind;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Param {
    Number(u64),
    Text(String),
}

impl From<u32> for Param {
    fn from(number: u32) -> Self {
        Self::Number(number.into())
    }
}

impl From<&str> for Param {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

impl fmt::Display for Param {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(f),
            Self::Text(text) => text.fmt(f),
        }
    }
}

/// A point of a sweep. The order of the names is for display, and does not make two differ.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Params(pub IndexMap<String, Param>);

impl Params {
    pub fn with(mut self, name: &str, value: impl Into<Param>) -> Self {
        self.0.insert(name.into(), value.into());
        self
    }

    pub fn without(mut self, name: &str) -> Self {
        self.0.shift_remove(name);
        self
    }

    pub fn number(&self, name: &str) -> Option<u64> {
        match self.0.get(name)? {
            Param::Number(number) => Some(*number),
            Param::Text(_) => None,
        }
    }

    pub fn text(&self, name: &str) -> Option<&str> {
        match self.0.get(name)? {
            Param::Text(text) => Some(text),
            Param::Number(_) => None,
        }
    }
}

impl std::hash::Hash for Params {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        let mut entries: Vec<_> = self.0.iter().collect();
        entries.sort_unstable();
        entries.hash(state);
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Series {
    pub metric: String,
    pub params: Params,
    pub unit: Unit,
    pub gpu: GpuKind,
    /// Whether a figure from the software GPU says anything of hardware.
    pub carries_over: Transfer,
    /// One for each round, in order.
    #[serde(serialize_with = "numbers", deserialize_with = "some_samples")]
    pub samples: Vec<f64>,
    #[serde(serialize_with = "number")]
    pub median: f64,
    #[serde(serialize_with = "number")]
    pub p95: f64,
    #[serde(serialize_with = "number")]
    pub p99: f64,
    /// The bootstrap interval of the median.
    #[serde(serialize_with = "numbers")]
    pub ci95: [f64; 2],
}

/// Writes a whole number without a fraction, so that a count reads back as an integer.
#[derive(Serialize)]
struct Number(#[serde(serialize_with = "number")] f64);

#[allow(clippy::cast_possible_truncation, reason = "checked by the round trip")]
fn number<S: Serializer>(&value: &f64, to: S) -> Result<S::Ok, S::Error> {
    match value as i64 {
        whole if whole as f64 == value => to.serialize_i64(whole),
        _ => to.serialize_f64(value),
    }
}

fn numbers<S: Serializer>(values: &[f64], to: S) -> Result<S::Ok, S::Error> {
    to.collect_seq(values.iter().copied().map(Number))
}

fn some_samples<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<f64>, D::Error> {
    Some(Vec::deserialize(from)?)
        .filter(|samples| !samples.is_empty())
        .ok_or_else(|| serde::de::Error::custom("a series has no samples"))
}
