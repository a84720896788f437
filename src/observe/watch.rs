//! What `--watch` and `--capture-memory` name.

use std::str::FromStr;
use std::sync::Arc;

use crate::agent::Probe;
use crate::agent::thread::Link;
use crate::dbgapi::WatchKind;
use crate::launch::Launch;
use crate::model::hex::Hex;
use crate::{Error, Result};

/// A device variable has no element type that we know, so its index counts words.
const WORD: u64 = 4;

#[derive(Debug, Clone, PartialEq, Eq)]
enum Target {
    Address(u64, u64),
    Named(String, Option<u64>),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct WatchTarget {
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
            let (name, index) = match text.split_once('[') {
                Some((name, index)) => (name, Some(index.strip_suffix(']')?.trim().parse().ok()?)),
                None => (text, None),
            };
            (!name.is_empty()).then(|| Target::Named(name.to_owned(), index))
        };
        let target = target()
            .ok_or_else(|| Error::input("a target is NAME[INDEX], NAME or 0xADDRESS[+BYTES]"))?;
        Ok(Self {
            text: text.into(),
            target,
        })
    }
}

/// An array that can be watched: its address, and the size and number of its elements.
type Array = (u64, u64, u64);

/// The buffer arguments of a launch, by their names and as `arg0`, `arg1`...
fn buffers(launch: &Launch) -> Result<Vec<(String, Array)>> {
    let kernel = launch.module().code().find_kernel(&launch.kernel)?;
    let mut buffers = Vec::new();
    for (position, (parameter, argument)) in
        kernel.explicit_args().zip(launch.arguments()).enumerate()
    {
        if let Some(buffer) = argument.buffer() {
            let array = (
                buffer.address(),
                buffer.element_type().size() as u64,
                buffer.len() as u64,
            );
            let names = parameter
                .name
                .iter()
                .cloned()
                .chain([format!("arg{position}")]);
            buffers.extend(names.map(|name| (name, array)));
        }
    }
    Ok(buffers)
}

impl WatchTarget {
    /// Sets the watchpoints: one for each GPU that has its own copy.
    pub(crate) fn set(&self, probe: &Probe, launches: &[Launch]) -> Result<()> {
        self.set_on(probe.link(), self.ranges(probe.link(), launches)?)
    }

    pub(crate) fn text(&self) -> &str {
        &self.text
    }

    /// Sets watchpoints on some of its [`ranges`](Self::ranges).
    pub(crate) fn set_on(&self, link: &Link, ranges: Vec<(u64, u64)>) -> Result<()> {
        let label = Arc::clone(&self.text);
        link.batch(move |engine| {
            let mut watch = |(address, size)| {
                engine.watch(address, size, WatchKind::STORE_AND_RMW, Arc::clone(&label))
            };
            ranges
                .into_iter()
                .try_for_each(|range| watch(range).map(drop))
        })
    }

    /// The address and size of each copy of it.
    pub(crate) fn ranges(&self, link: &Link, launches: &[Launch]) -> Result<Vec<(u64, u64)>> {
        let (name, index) = match &self.target {
            Target::Address(address, size) => return Ok(vec![(*address, *size)]),
            Target::Named(name, index) => (name, *index),
        };
        let known = launches
            .iter()
            .map(buffers)
            .collect::<Result<Vec<_>>>()?
            .concat();
        let mut arrays: Vec<Array> = known
            .iter()
            .filter(|buffer| buffer.0 == *name)
            .map(|buffer| buffer.1)
            .collect();
        if arrays.is_empty() {
            let symbol = name.clone();
            let found = link.call(move |engine| Ok(engine.find_symbol(&symbol)))?;
            arrays.extend(
                found
                    .into_iter()
                    .map(|(address, size)| (address, size.clamp(1, WORD), size.div_ceil(WORD))),
            );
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
        let range = |(address, size, count): Array| match index {
            None => Ok((address, size * count)),
            Some(index) if index < count => Ok((address + index * size, size)),
            Some(_) => Err(Error::input(format!(
                "there is no {}: `{name}` has {count} elements",
                self.text
            ))),
        };
        arrays.into_iter().map(range).collect()
    }
}
