//! What `--watch` and `--capture-memory` name.

use std::str::FromStr;
use std::sync::Arc;

use crate::Agent;
use crate::dbgapi::{WatchKind, WatchpointId};
use crate::model::hex::Hex;
use crate::thread::Link;
use crate::{Error, Result};

/// How much of a device variable an offset names.
const WORD: u64 = 4;

#[derive(Debug, Clone, PartialEq, Eq)]
enum Target {
    Address(u64, u64),
    Named(String, Part),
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
        let target = target().ok_or_else(|| {
            Error::input("a target is NAME[INDEX], NAME, NAME+OFFSET or 0xADDRESS[+BYTES]")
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
    /// Sets the watchpoints, one for each GPU that has its own copy, and returns any warning.
    pub fn set(&self, probe: &Agent, known: &[NamedBuffer]) -> Result<Option<String>> {
        let mut warning = None;
        for range in self.ranges(probe.link(), known)? {
            warning = self.set_on(probe.link(), range)?.1.or(warning);
        }
        Ok(warning)
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// Sets a watchpoint on one of its [`ranges`](Self::ranges), and returns it with any warning.
    pub fn set_on(
        &self,
        link: &Link,
        (address, size): (u64, u64),
    ) -> Result<(WatchpointId, Option<String>)> {
        let label = Arc::clone(&self.text);
        link.batch(move |engine| {
            let id = engine.watch(address, size, WatchKind::STORE_AND_RMW, Arc::clone(&label))?;
            let covered = engine.process.watchpoint_size(id)?;
            let warning = (covered > size).then(|| {
                format!(
                    "the GPU watches the {covered} aligned bytes around {label}, so stores to its \
                     neighbours stop too"
                )
            });
            Ok((id, warning))
        })
    }

    /// The address and size of each copy of it.
    pub fn ranges(&self, link: &Link, known: &[NamedBuffer]) -> Result<Vec<(u64, u64)>> {
        let (name, part) = match &self.target {
            Target::Address(address, size) => return Ok(vec![(*address, *size)]),
            Target::Named(name, part) => (name, *part),
        };
        let mut arrays: Vec<Array> = known
            .iter()
            .filter(|buffer| buffer.0 == *name)
            .map(|buffer| buffer.1)
            .collect();
        if arrays.is_empty() {
            let symbol = name.clone();
            let found = link.call(move |engine| Ok(engine.find_symbol(&symbol)))?;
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
