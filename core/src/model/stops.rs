//! Any number of stops, in bounded memory.
//!
//! The first ones are kept for the text report. Once there are more, all go to a file as lines of
//! JSON, from which a result's `stops` are written.

use std::cell::Cell;
use std::fmt;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek};
use std::os::unix::fs::FileExt;

use serde::de::{self, SeqAccess};
use serde::ser::{Error as _, SerializeSeq};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::RawValue;

use super::stop::{Register, Stop};

/// About how many bytes of stops stay in memory.
pub const BUDGET: usize = 8 << 20;

/// What is done with the stops beyond the budget.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Excess {
    /// There is no budget.
    #[default]
    Keep,
    Spool,
    Count,
}

thread_local! {
    /// How stops are being deserialised. serde has no other way to pass a setting down.
    static READING: Cell<Excess> = const { Cell::new(Excess::Keep) };
}

impl Excess {
    /// How whatever is being deserialised now is treated.
    pub(super) fn current() -> Self {
        READING.get()
    }

    /// Treats in this way the stops of whatever `read` deserialises.
    pub fn reading<T>(self, read: impl FnOnce() -> T) -> T {
        let before = READING.replace(self);
        let result = read();
        READING.set(before);
        result
    }
}

/// Stops in the order of their arrival.
#[derive(Debug, Default)]
pub struct Stops {
    excess: Excess,
    kept: Vec<Stop>,
    weight: usize,
    count: u64,
    /// The file, and its length.
    spool: Option<(File, u64)>,
}

impl Stops {
    pub fn new(excess: Excess) -> Self {
        Self {
            excess,
            ..Self::default()
        }
    }

    /// Writes each stop to `file` at once, where it outlives a crash of the process.
    pub fn logged_in(self, file: File) -> Self {
        Self {
            spool: Some((file, 0)),
            ..self
        }
    }

    /// The earliest stops.
    pub fn kept(&self) -> &[Stop] {
        &self.kept
    }

    /// How many came after those that were kept.
    pub fn more(&self) -> u64 {
        self.count - self.kept.len() as u64
    }

    pub fn count(&self) -> u64 {
        self.count
    }

    /// Counts stops that nobody has recorded.
    pub fn skip(&mut self, count: u64) {
        self.count = self.count.saturating_add(count);
    }

    fn has_room(&self) -> bool {
        self.excess == Excess::Keep || (self.weight < BUDGET && self.more() == 0)
    }

    pub fn push(&mut self, stop: Stop) -> io::Result<()> {
        if !self.has_room() {
            return self.spill(|| Ok(serde_json::to_vec(&stop)?));
        }
        if self.spool.is_some() {
            self.append(serde_json::to_vec(&stop)?)?;
        }
        self.weight += weight(&stop);
        self.count += 1;
        self.kept.push(stop);
        Ok(())
    }

    /// [`push`](Self::push), for a stop that is JSON already.
    pub fn push_json(&mut self, line: &[u8]) -> io::Result<()> {
        if self.has_room() {
            return self.push(serde_json::from_slice(line)?);
        }
        serde_json::from_slice::<&RawValue>(line)?;
        self.spill(|| Ok(line.to_vec()))
    }

    fn spill(&mut self, line: impl FnOnce() -> io::Result<Vec<u8>>) -> io::Result<()> {
        if self.excess == Excess::Spool {
            if self.spool.is_none() {
                self.spool = Some((crate::output::scratch()?, 0));
                for index in 0..self.kept.len() {
                    self.append(serde_json::to_vec(&self.kept[index])?)?;
                }
            }
            self.append(line()?)?;
        }
        self.count += 1;
        Ok(())
    }

    fn append(&mut self, mut line: Vec<u8>) -> io::Result<()> {
        if let Some((file, length)) = &mut self.spool {
            line.push(b'\n');
            file.write_all_at(&line, *length)?;
            *length += line.len() as u64;
        }
        Ok(())
    }

    /// Hands over the JSON of every stop that has been recorded.
    pub fn each_json(&self, mut take: impl FnMut(&[u8]) -> io::Result<()>) -> io::Result<()> {
        match &self.spool {
            Some((file, length)) if self.more() > 0 => {
                let mut file = file;
                file.rewind()?;
                each_line(file.take(*length), take)
            }
            _ => (self.kept.iter()).try_for_each(|stop| take(&serde_json::to_vec(stop)?)),
        }
    }
}

/// Hands over each line without its end. A last one that has no end was cut short, and is left out.
pub fn each_line(from: impl Read, mut take: impl FnMut(&[u8]) -> io::Result<()>) -> io::Result<()> {
    let (mut from, mut line) = (BufReader::with_capacity(64 << 10, from), Vec::new());
    loop {
        line.clear();
        from.read_until(b'\n', &mut line)?;
        match line.strip_suffix(b"\n") {
            Some(whole) => take(whole)?,
            None => return Ok(()),
        }
    }
}

/// Roughly the bytes that a stop takes.
fn weight(stop: &Stop) -> usize {
    const ENTRY: usize = 64;
    let register = |register: &Option<Register>| match register {
        Some(Register::Vector(words)) => ENTRY + 4 * words.len(),
        _ => ENTRY,
    };
    size_of::<Stop>()
        + stop.values.len() * (ENTRY + 16 * stop.lanes.min(64))
        + (stop.unavailable.len() + stop.changes.len() * stop.lanes.min(64)) * ENTRY
        + stop.registers.values().map(register).sum::<usize>()
        + stop.lds().map_or(0, size_of_val)
}

impl Serialize for Stops {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if self.more() == 0 {
            return self.kept.serialize(serializer);
        }
        let mut list = serializer.serialize_seq(None)?;
        let mut refusal = None;
        let read = self.each_json(|line| {
            let stop: &RawValue = serde_json::from_slice(line)?;
            refusal = list.serialize_element(stop).err();
            (refusal.iter()).try_for_each(|_| Err(io::ErrorKind::Other.into()))
        });
        match (refusal, read) {
            (Some(error), _) => Err(error),
            (None, Err(error)) => Err(S::Error::custom(error)),
            (None, Ok(())) => list.end(),
        }
    }
}

impl<'de> Deserialize<'de> for Stops {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(Self::new(READING.get()))
    }
}

impl<'de> de::Visitor<'de> for Stops {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list of stops")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut list: A) -> Result<Self, A::Error> {
        loop {
            let added = if self.has_room() {
                list.next_element()?.map(|stop| self.push(stop))
            } else if self.excess == Excess::Count {
                let stop: Option<de::IgnoredAny> = list.next_element()?;
                stop.map(|_| self.spill(|| Ok(Vec::new())))
            } else {
                // Only the white space of JSON can hold a line's end.
                let line = |stop: &RawValue| Ok(stop.get().replace('\n', "").into_bytes());
                let stop: Option<Box<RawValue>> = list.next_element()?;
                stop.map(|stop| self.spill(|| line(&stop)))
            };
            match added {
                Some(added) => added.map_err(de::Error::custom)?,
                None => return Ok(self),
            }
        }
    }
}
