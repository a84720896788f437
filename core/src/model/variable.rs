//! A source variable or an expression, in every lane of a wave.

use std::fmt;
use std::sync::Arc;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize, Serializer};

use super::stop::Lanes;
use super::value::Value;

/// What stands for a value that the compiler did not keep.
pub const OPTIMISED_OUT: &str = "optimised out";

/// What a variable holds in one lane.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Datum {
    /// A number, an enumerator's number, a boolean or a pointer.
    Scalar(Value),
    /// A structure or a union, with the members of its bases.
    Members(Arc<[(Arc<str>, Datum)]>),
    /// An array. If it is too long to list, the last element is [`Unreadable`](Self::Unreadable).
    Elements(Arc<[Datum]>),
    /// The compiler kept no copy of it here.
    OptimisedOut,
    /// It cannot be read, for this reason.
    Unreadable(String),
}

impl Datum {
    /// The value of a scalar.
    pub fn value(&self) -> Option<Value> {
        match self {
            Self::Scalar(value) => Some(*value),
            _ => None,
        }
    }

    /// Whether a scalar is other than zero.
    pub fn is_true(&self) -> Option<bool> {
        self.value()
            .map(|value| crate::expr::Number::from(value).is_true())
    }

    /// The member or element at this position; a datum that is missing stands for its parts.
    fn part(&self, index: usize) -> Option<&Self> {
        match self {
            Self::Members(members) => members.get(index).map(|member| &member.1),
            Self::Elements(elements) => elements.get(index),
            _ => Some(self),
        }
    }
}

impl fmt::Display for Datum {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts: Vec<String> = match self {
            Self::Scalar(value) => return value.fmt(f),
            Self::OptimisedOut => return write!(f, "<{OPTIMISED_OUT}>"),
            Self::Unreadable(why) => return write!(f, "<{why}>"),
            Self::Members(all) => all
                .iter()
                .map(|it| format!("{} = {}", it.0, it.1))
                .collect(),
            Self::Elements(all) => all.iter().map(Self::to_string).collect(),
        };
        write!(f, "{{{}}}", parts.join(", "))
    }
}

/// A structure is an object, and an array an array. What is missing is `{"<unavailable>": WHY}`.
impl Serialize for Datum {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        const MISSING: &str = "<unavailable>";
        match self {
            Self::Scalar(value) => value.serialize(serializer),
            Self::Members(all) => serializer.collect_map(all.iter().map(|it| (&it.0, &it.1))),
            Self::Elements(all) => serializer.collect_seq(all.iter()),
            Self::OptimisedOut => serializer.collect_map([(MISSING, OPTIMISED_OUT)]),
            Self::Unreadable(why) => serializer.collect_map([(MISSING, why)]),
        }
    }
}

/// A source variable or an expression, in every lane of a wave.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Variable {
    /// The variable's name, or the expression as it was written.
    pub name: String,
    /// As the source spells it; empty for the result of arithmetic.
    #[serde(rename = "type")]
    pub type_name: String,
    /// Whether it is a parameter of its function.
    pub is_argument: bool,
    /// `None` for an inactive lane.
    pub lanes: Lanes<Datum>,
}

impl Variable {
    /// Whether the compiler has kept nothing of it.
    pub fn is_optimised_out(&self) -> bool {
        self.lanes.contains(&Some(Datum::OptimisedOut))
    }

    /// Adds each scalar in it under its own name, such as `p.a[1]`: to `values` if some lane has it,
    /// and to `unavailable`, with the reason, if some lane lacks it.
    #[doc(hidden)]
    pub fn flatten(
        &self,
        values: &mut IndexMap<Arc<str>, Lanes<Value>>,
        unavailable: &mut IndexMap<Arc<str>, String>,
    ) {
        let lanes: Vec<_> = self.lanes.iter().map(Option::as_ref).collect();
        let is_path = |c: char| c.is_alphanumeric() || "_.[]->@:".contains(c);
        let is_whole = |datum: &&Datum| matches!(datum, Datum::Members(_) | Datum::Elements(_));
        let name = match self.name.chars().all(is_path) || !lanes.iter().flatten().any(is_whole) {
            true => self.name.clone(),
            false => format!("({})", self.name),
        };
        let mut pending = vec![(name, lanes)];
        while let Some((name, lanes)) = pending.pop() {
            let names: Vec<String> = match lanes.iter().flatten().copied().find(is_whole) {
                Some(Datum::Members(all)) => {
                    all.iter().map(|it| format!("{name}.{}", it.0)).collect()
                }
                Some(Datum::Elements(all)) => {
                    (0..all.len()).map(|it| format!("{name}[{it}]")).collect()
                }
                _ => {
                    let why = lanes.iter().flatten().find_map(|datum| match datum {
                        Datum::OptimisedOut => Some(OPTIMISED_OUT.to_owned()),
                        Datum::Unreadable(why) => Some(why.clone()),
                        _ => None,
                    });
                    let scalars: Lanes<Value> = lanes.iter().map(|&lane| lane?.value()).collect();
                    // What a site recorded is not taken away.
                    if why.is_none() || scalars.iter().any(Option::is_some) {
                        values.entry(name.as_str().into()).or_insert(scalars);
                    } else if values.contains_key(name.as_str()) {
                        continue;
                    }
                    unavailable.extend(why.map(|why| (name.into(), why)));
                    continue;
                }
            };
            for (index, name) in names.into_iter().enumerate().rev() {
                pending.push((name, lanes.iter().map(|&lane| lane?.part(index)).collect()));
            }
        }
    }
}

/// How watched memory differs from when it was last read.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Change {
    /// What is watched, or the part of it that has changed.
    pub of: String,
    /// One for each element; in private memory, one for each lane.
    pub old: Lanes<Value>,
    pub new: Lanes<Value>,
}
