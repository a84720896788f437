//! One call into dbgapi in full: its arguments, its results, and what happened under it.
#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Mutex, PoisonError};

use super::Status;
use super::library::borrowed_text;
use super::signature::{self, Family, Kind, PREFIX, Query, Shape};
use crate::tap;

/// The most bytes of an argument or a result that are kept. A vector register has this many.
pub const BYTES_KEPT: usize = 256;
/// The most bytes, and elements of a list, that are printed.
const SHOWN: usize = 8;
/// The size of a breakpoint on every architecture so far.
const SAVED_BYTES: u64 = 4;

/// The names that dbgapi has given registers, whose handles say nothing to a reader.
static REGISTERS: Mutex<BTreeMap<u64, String>> = Mutex::new(BTreeMap::new());

/// An argument or a result.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Value {
    Handle(&'static str, u64),
    Handles(&'static str, Vec<u64>),
    Numbers(Vec<u64>),
    Constant(&'static Family, i64),
    Query(&'static Query),
    Text(String),
    /// The first bytes, and how many there were.
    Bytes(Vec<u8>, u64),
    Null,
}

/// One parameter of a call.
#[derive(Debug, Clone)]
pub struct Parameter {
    pub shape: Shape,
    /// What was passed, as the machine passes it.
    pub word: u64,
    pub given: Option<Value>,
    /// What a successful call stored there.
    pub got: Option<Value>,
}

/// A call.
#[derive(Debug, Clone)]
pub struct Record {
    pub function: &'static str,
    pub parameters: Vec<Parameter>,
    /// `None` until it returns.
    pub status: Option<Status>,
    pub start_ns: u64,
    /// Whether the client's allocations were made to fail.
    pub without_memory: bool,
    pub ioctls: Vec<tap::Call>,
    pub log: Vec<String>,
}

/// # Safety
/// `count` bytes at `address` are readable.
unsafe fn bytes_at<'a>(address: u64, count: usize) -> &'a [u8] {
    let start = std::ptr::with_exposed_provenance(usize::try_from(address).unwrap_or(0));
    match count {
        0 => &[],
        // SAFETY: the caller's promise.
        _ => unsafe { std::slice::from_raw_parts(start, count) },
    }
}

/// # Safety
/// `count` integers of `size` bytes at `address` are readable.
unsafe fn numbers_at(address: u64, size: usize, count: usize) -> Vec<u64> {
    let number =
        |bytes: &[u8]| (bytes.iter().rev()).fold(0, |high, &low| high << 8 | u64::from(low));
    // SAFETY: the caller's promise.
    let bytes = unsafe { bytes_at(address, size * count) };
    bytes.chunks(size).map(number).collect()
}

/// # Safety
/// As for [`bytes_at`].
unsafe fn first_bytes(address: u64, count: u64) -> Value {
    let kept = usize::try_from(count).map_or(BYTES_KEPT, |count| count.min(BYTES_KEPT));
    // SAFETY: the caller's promise.
    Value::Bytes(unsafe { bytes_at(address, kept) }.to_vec(), count)
}

/// The low half of a word, as the C enumeration that it is.
fn enumerated(family: &'static Family, word: u64) -> Value {
    let [low, ..] = bytemuck::cast::<u64, [i32; 2]>(word);
    Value::Constant(family, low.into())
}

impl Value {
    /// The number, if it is one.
    pub fn number(&self) -> Option<u64> {
        match self {
            Self::Numbers(numbers) if numbers.len() == 1 => Some(numbers[0]),
            _ => None,
        }
    }
}

impl Record {
    /// # Safety
    /// Each pointer among `words` is null, or valid as the header describes it.
    pub(super) unsafe fn begin(function: &'static str, words: &[u64]) -> Self {
        let (mut parameters, mut query) = (Vec::<Parameter>::new(), None);
        let words_then_zeros = words.iter().copied().chain(std::iter::repeat(0));
        for (&shape, word) in signature::of(function, words.len())
            .iter()
            .zip(words_then_zeros)
        {
            let before = parameters.last().and_then(|it| it.given.as_ref()?.number());
            // SAFETY: the caller's promise.
            let given = unsafe {
                match shape {
                    Shape::Handle(label) => Some(Value::Handle(label, word)),
                    Shape::Number => Some(Value::Numbers(vec![word])),
                    Shape::Constant(family) => Some(enumerated(family, word)),
                    Shape::Query => {
                        query = signature::query(function, word);
                        Some(query.map_or_else(|| Value::Numbers(vec![word]), Value::Query))
                    }
                    Shape::Opaque | Shape::Callbacks => None,
                    _ if word == 0 => Some(Value::Null),
                    Shape::Size => Some(Value::Numbers(numbers_at(word, 8, 1))),
                    Shape::Input => Some(first_bytes(word, before.unwrap_or(0))),
                    Shape::Saved => Some(first_bytes(word, SAVED_BYTES)),
                    Shape::Out(_) => None,
                }
            };
            let shape = match shape {
                Shape::Out(Kind::Answer) => Shape::Out(query.map_or(Kind::Other, |it| it.answer)),
                _ => shape,
            };
            let got = None;
            parameters.push(Parameter {
                shape,
                word,
                given,
                got,
            });
        }
        Self {
            function,
            parameters,
            status: None,
            start_ns: super::journal::now_ns(),
            without_memory: super::callbacks::is_without_memory(),
            ioctls: Vec::new(),
            log: Vec::new(),
        }
    }

    /// # Safety
    /// The call has just returned `status`, and its pointers are still valid.
    pub(super) unsafe fn finish(&mut self, status: Status) {
        self.status = Some(status);
        if status != Status::SUCCESS {
            return;
        }
        let mut before = 0;
        for parameter in &mut self.parameters {
            let word = parameter.word;
            // SAFETY: the caller's promise; the call has filled each place as its header says.
            parameter.got = unsafe {
                let first = |size| numbers_at(word, size, 1)[0];
                match parameter.shape {
                    _ if word == 0 => None,
                    Shape::Size => Some(Value::Numbers(vec![first(8)])),
                    Shape::Out(Kind::Handle(label)) => Some(Value::Handle(label, first(8))),
                    Shape::Out(Kind::Constant(family)) => Some(enumerated(family, first(4))),
                    Shape::Out(Kind::Numbers { bytes, count }) => {
                        Some(Value::Numbers(numbers_at(word, bytes, count)))
                    }
                    Shape::Out(Kind::Text) => {
                        Some(Value::Text(borrowed_text(first(8) as *const _)))
                    }
                    Shape::Out(Kind::List(label)) => {
                        let count = usize::try_from(before).ok().filter(|_| first(8) != 0);
                        Some(Value::Handles(
                            label,
                            numbers_at(first(8), 8, count.unwrap_or(0)),
                        ))
                    }
                    Shape::Out(Kind::Bytes) => {
                        // A broken library may claim more than there was room for.
                        Some(first_bytes(word, before))
                    }
                    _ => None,
                }
            };
            let number = |value: &Option<Value>| value.as_ref()?.number();
            let sizes = [number(&parameter.given), number(&parameter.got)];
            before = sizes.into_iter().flatten().min().unwrap_or(0);
        }
        if let (Some(Value::Handle("register", number)), Some(Value::Text(name))) =
            (self.arguments().next(), self.results().next())
            && self.query().is_some_and(|it| it.name.ends_with("_NAME"))
        {
            let mut names = REGISTERS.lock().unwrap_or_else(PoisonError::into_inner);
            names.insert(*number, name.clone());
        }
    }

    pub fn arguments(&self) -> impl Iterator<Item = &Value> {
        self.parameters.iter().filter_map(|it| it.given.as_ref())
    }

    pub fn results(&self) -> impl Iterator<Item = &Value> {
        self.parameters.iter().filter_map(|it| it.got.as_ref())
    }

    pub fn query(&self) -> Option<&'static Query> {
        self.arguments().find_map(|value| match value {
            Value::Query(query) => Some(*query),
            _ => None,
        })
    }

    /// The function with its arguments, but for optional results that were not asked for.
    pub fn entry(&self) -> String {
        let mut arguments = Vec::from_iter(self.arguments());
        while self.status.is_none_or(|it| it == Status::SUCCESS)
            && arguments.last() == Some(&&Value::Null)
        {
            arguments.pop();
        }
        match arguments.is_empty() {
            true => self.function.into(),
            false => format!("{}({})", self.function, joined(arguments)),
        }
    }

    /// The status with the results.
    pub fn outcome(&self) -> Option<String> {
        let (status, results) = (self.status?, joined(self.results()));
        Some(match results.is_empty() {
            true => status.to_string(),
            false => format!("{status}: {results}"),
        })
    }
}

/// The name of the register with this handle, if dbgapi has been asked for it.
pub fn register_name(number: u64) -> Option<String> {
    let names = REGISTERS.lock().unwrap_or_else(PoisonError::into_inner);
    names.get(&number).cloned()
}

fn joined(values: impl IntoIterator<Item = impl fmt::Display>) -> String {
    Vec::from_iter(values.into_iter().map(|value| value.to_string())).join(", ")
}

/// Small numbers are counts, and large ones are addresses or bits.
pub fn number_text(number: u64) -> String {
    match number {
        ..4096 => number.to_string(),
        _ => format!("{number:#x}"),
    }
}

impl fmt::Display for Record {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.outcome() {
            Some(outcome) => write!(f, "{} returned {outcome}", self.entry()),
            None => write!(f, "{} has not returned", self.entry()),
        }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let more = |count: u64| if count > SHOWN as u64 { " ..." } else { "" };
        match self {
            Self::Handle(label, number) => match register_name(*number) {
                Some(name) if *label == "register" => f.write_str(&name),
                _ => write!(f, "{label}_{number}"),
            },
            Self::Handles(label, numbers) => {
                let shown = numbers
                    .iter()
                    .take(SHOWN)
                    .map(|&it| Self::Handle(label, it));
                write!(f, "[{}{}]", joined(shown), more(numbers.len() as u64))
            }
            Self::Numbers(numbers) => match numbers[..] {
                [number] => f.write_str(&number_text(number)),
                _ => write!(f, "[{}]", joined(numbers)),
            },
            Self::Constant(family, value) => match family.names(*value) {
                Some(names) => f.write_str(&names.join("|").replace(PREFIX, "")),
                None => write!(f, "{value:#x}"),
            },
            Self::Query(query) => f.write_str(query.name.trim_start_matches(PREFIX)),
            Self::Text(text) => write!(f, "{text:?}"),
            Self::Bytes(bytes, count) => {
                let shown = Vec::from_iter(bytes.iter().take(SHOWN).map(|it| format!("{it:02x}")));
                write!(f, "[{}{}]", shown.join(" "), more(*count))
            }
            Self::Null => f.write_str("NULL"),
        }
    }
}
