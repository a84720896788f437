//! What `--watch` and `--capture-memory` name.

use std::str::FromStr;
use std::sync::Arc;

use crate::expr::Condition;
use crate::model::hex::Hex;
use crate::{Error, Result};

/// How much of a device variable an offset names.
const WORD: u64 = 4;

#[derive(Debug, Clone, PartialEq, Eq)]
enum Target {
    Address(u64, u64),
    Named(String, Part),
    /// A part of a source variable, such as `p->next[i]`.
    Selection,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Part {
    Whole,
    Element(u64),
    WordAt(u64),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct WatchTarget {
    text: Arc<str>,
    target: Target,
}

impl FromStr for WatchTarget {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let target = || {
            if text.starts_with("0x") {
                let (address, size) = text.split_once('+').unwrap_or((text, "4"));
                return Some(Target::Address(
                    Hex::parse(address)?.0,
                    size.parse().ok().filter(|&size| size > 0)?,
                ));
            }
            let (name, part) = match (text.split_once('['), text.split_once('+')) {
                (Some((name, index)), _) => (
                    name,
                    Part::Element(index.strip_suffix(']')?.trim().parse().ok()?),
                ),
                (_, Some((name, offset))) => (name, Part::WordAt(offset.parse().ok()?)),
                _ => (text, Part::Whole),
            };
            (!name.is_empty()).then(|| Target::Named(name.to_owned(), part))
        };
        let selection = || {
            text.parse::<Condition>()
                .ok()?
                .root_name()
                .map(|_| Target::Selection)
        };
        let target = target().or_else(selection).ok_or_else(|| {
            Error::input("a target is NAME[INDEX], NAME, NAME+OFFSET, 0xADDRESS[+BYTES], or a part of a variable such as p->x")
        })?;
        Ok(Self {
            text: text.into(),
            target,
        })
    }
}

/// An array that can be watched: its address, and the size and number of its elements.
type Array = (u64, u64, u64);

/// A buffer argument of a launch of ours, under one of its names.
pub type NamedBuffer = (String, Array);

impl WatchTarget {
    pub fn text(&self) -> &str {
        &self.text
    }

    /// What it names in the source, without its [`offset`](Self::offset).
    pub(crate) fn expression(&self) -> Option<Condition> {
        match &self.target {
            Target::Address(..) => None,
            Target::Named(name, Part::WordAt(_)) => name.parse().ok(),
            Target::Named(..) | Target::Selection => self.text.parse().ok(),
        }
    }

    pub(crate) fn offset(&self) -> Option<u64> {
        match self.target {
            Target::Named(_, Part::WordAt(offset)) => Some(offset),
            _ => None,
        }
    }

    /// The name that its [`offset`](Self::offset) counts from.
    pub(crate) fn counted_from(&self) -> Option<&str> {
        match &self.target {
            Target::Named(name, Part::WordAt(_)) => Some(name),
            _ => None,
        }
    }

    /// Whether it has the name of one of these buffers.
    pub(crate) fn is_in(&self, buffers: &[NamedBuffer]) -> bool {
        matches!(&self.target, Target::Named(name, _) if buffers.iter().any(|it| it.0 == *name))
    }

    /// The address and size of each copy of it: of a `known` buffer, or else of a device variable,
    /// which `find` looks up.
    pub(crate) fn ranges(
        &self,
        known: &[NamedBuffer],
        find: impl FnOnce(&str) -> Vec<(u64, u64)>,
    ) -> Result<Vec<(u64, u64)>> {
        let (name, part) = match &self.target {
            Target::Address(address, size) => return Ok(vec![(*address, *size)]),
            Target::Named(name, part) => (name, *part),
            Target::Selection => {
                return Err(Error::input(format!(
                    "the code describes no variable that {} is part of; is it compiled with -g?",
                    self.text
                )));
            }
        };
        let mut arrays: Vec<Array> = known
            .iter()
            .filter(|buffer| buffer.0 == *name)
            .map(|buffer| buffer.1)
            .collect();
        if arrays.is_empty() {
            let found = find(name);
            if let (Part::Element(_), false) = (part, found.is_empty()) {
                return Err(Error::input(format!(
                    "the size of an element of the device variable `{name}` is not known; write {name}+OFFSET, in bytes"
                )));
            }
            arrays.extend(found.into_iter().map(|(address, size)| (address, 1, size)));
        }
        if arrays.is_empty() {
            let mut names: Vec<&str> = known.iter().map(|buffer| buffer.0.as_str()).collect();
            names.sort_unstable();
            names.dedup();
            let choices = if names.is_empty() {
                String::new()
            } else {
                format!("; the buffers are {}", names.join(", "))
            };
            return Err(Error::input(format!(
                "no buffer argument or device variable has the name `{name}`{choices}"
            )));
        }
        arrays.dedup();
        let beyond = |count, unit| {
            Error::input(format!(
                "there is no {}: `{name}` has {count} {unit}",
                self.text
            ))
        };
        let range = |(address, size, count): Array| match part {
            Part::Whole => Ok((address, size * count)),
            Part::Element(index) if index < count => Ok((address + index * size, size)),
            Part::Element(_) => Err(beyond(count, "elements")),
            Part::WordAt(at) if at < size * count => {
                Ok((address + at, WORD.min(size * count - at)))
            }
            Part::WordAt(_) => Err(beyond(size * count, "bytes")),
        };
        arrays.into_iter().map(range).collect()
    }
}
