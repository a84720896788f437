//! A buffer's contents, in no more memory than the outputs need.

use std::fmt;

use serde::de::{self, SeqAccess};
use serde::ser::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::stops::Excess;
use super::value::{ScalarType, Value};
use crate::report::lanes;

/// How much of a buffer is printed unless all is asked for, in characters.
const WIDTH: usize = 160;

/// It serialises as a list of values.
#[derive(Debug)]
pub enum Elements {
    /// As the GPU has them.
    Packed(ScalarType, Vec<u8>),
    Listed(Vec<Value>),
    /// Only the line that a report prints.
    Abridged(String),
}

impl Elements {
    /// Keeps the line of a buffer with `len` elements, and takes no more of `values` than that shows.
    pub fn abridged(values: impl Iterator<Item = Value>, len: usize) -> Self {
        Self::Abridged(ending(beginning(values), len))
    }

    /// There are none in an abridged buffer.
    pub fn iter(&self) -> Box<dyn Iterator<Item = Value> + '_> {
        match self {
            Self::Packed(element, bytes) => Box::new(element.decode_all(bytes)),
            Self::Listed(values) => Box::new(values.iter().copied()),
            Self::Abridged(_) => Box::new(std::iter::empty()),
        }
    }

    /// How many values [`iter`](Self::iter) gives.
    pub fn count(&self) -> usize {
        match self {
            Self::Packed(element, bytes) => bytes.len() / element.size(),
            Self::Listed(values) => values.len(),
            Self::Abridged(_) => 0,
        }
    }

    pub fn text(&self, all: bool) -> String {
        match self {
            Self::Abridged(text) => text.clone(),
            _ if all => Vec::from_iter(lanes::parts(self.iter())).join(", "),
            _ => ending(beginning(self.iter()), self.count()),
        }
    }
}

/// The text of the first values, and whether there are more.
fn beginning(values: impl Iterator<Item = Value>) -> (String, bool) {
    let (mut text, mut parts) = (String::new(), lanes::parts(values));
    while text.len() <= WIDTH
        && let Some(part) = parts.next()
    {
        text.extend([if text.is_empty() { "" } else { ", " }, &part]);
    }
    (text, parts.has_more())
}

fn ending((text, has_more): (String, bool), len: usize) -> String {
    match has_more {
        true => format!("{text}, ... ({len} in all)"),
        false => text,
    }
}

impl Serialize for Elements {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Abridged(_) => Err(S::Error::custom("the buffer's elements were not kept")),
            _ => serializer.collect_seq(self.iter()),
        }
    }
}

impl<'de> Deserialize<'de> for Elements {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Excess::current() {
            Excess::Count => deserializer.deserialize_seq(Abridging),
            Excess::Keep | Excess::Spool => Vec::deserialize(deserializer).map(Self::Listed),
        }
    }
}

struct Abridging;

impl<'de> de::Visitor<'de> for Abridging {
    type Value = Elements;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a sequence")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Elements, A::Error> {
        let (mut len, mut failure) = (0, None);
        let next = || {
            list.next_element()
                .unwrap_or_else(|error| failure.replace(error).and(None))
        };
        let mut values = std::iter::from_fn(next).fuse().inspect(|_| len += 1);
        let beginning = beginning(&mut values);
        values.for_each(drop);
        failure.map_or(Ok(Elements::Abridged(ending(beginning, len))), Err)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_has_the_same_line() {
        let squares = |count: u32| Vec::from_iter((0..count).map(|n| n * n));
        for (words, end) in [
            (vec![7; 999], "7 x999"),
            (squares(999), ", ... (999 in all)"),
        ] {
            let packed = Elements::Packed(ScalarType::U32, bytemuck::cast_slice(&words).to_vec());
            let (json, line) = (serde_json::to_string(&packed).unwrap(), packed.text(false));
            assert_eq!(json, serde_json::to_string(&words).unwrap());
            assert!(line.ends_with(end) && line.len() < 2 * WIDTH, "{line}");
            for excess in [Excess::Keep, Excess::Count] {
                let read: Elements = excess.reading(|| serde_json::from_str(&json)).unwrap();
                assert_eq!(read.text(false), line);
            }
        }
        assert!(
            Excess::Count
                .reading(|| serde_json::from_str::<Elements>("[1, {}]"))
                .is_err()
        );
    }

    #[test]
    fn abridging_reads_only_what_it_shows() {
        let endless = (0..).map(|n: u32| Value::U32(n * n));
        assert!(
            Elements::abridged(endless, 5000)
                .text(true)
                .ends_with("(5000 in all)")
        );
    }
}
