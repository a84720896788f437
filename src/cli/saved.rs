//! Reads a saved result back, whichever command wrote it. Nothing here needs ROCm.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};
use serde_json::error::Category;

use crate::capture::{Capture, MAGIC};
use crate::model::audit::Audit;
use crate::model::doctor::Findings;
use crate::model::measure::Measurement;
use crate::model::outcome::Outcome;
use crate::model::sites::Listing;
use crate::model::suite::Suite;
use crate::output::SCHEMA;
use crate::{Error, Result};

const LARGEST_FILE: u64 = 4 << 30;
/// How much of a file is read before deciding whether it can be a result at all.
const HEAD: u64 = 64 << 10;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// What a file holds. It serialises as the result itself.
#[derive(Debug, Serialize)]
#[serde(untagged)]
pub(super) enum Saved {
    Run(Box<Outcome>),
    Measure(Box<Measurement>),
    Capture(Box<Capture>),
    Sites(Listing),
    Check(Box<Suite>),
    Audit(Box<Audit>),
    Doctor(Box<Findings>),
}

impl Saved {
    /// Reads `path`, which may be a pipe; `-` is standard input.
    pub(super) fn load(path: &Path) -> Result<Self> {
        let decode = |read| match read {
            Input::Json(bytes) => Self::parse(&bytes),
            Input::Capture(file) => match Capture::open(file) {
                Ok(capture) => Ok(Self::Capture(Box::new(capture))),
                Err(error) => Err(error.to_string()),
            },
        };
        read(path)
            .and_then(decode)
            .map_err(|why| Error::input(format!("cannot read {}: {why}", path.display())))
    }

    /// The command that writes this kind of result.
    pub(super) fn command(&self) -> &'static str {
        match self {
            Self::Measure(_) => "measure",
            Self::Run(outcome) if outcome.program.is_some() => "exec",
            Self::Capture(capture) if capture.outcome.program.is_some() => "exec",
            Self::Run(_) | Self::Capture(_) => "run",
            Self::Sites(_) => "sites",
            Self::Check(_) => "check",
            Self::Audit(_) => "audit",
            Self::Doctor(_) => "doctor",
        }
    }

    fn parse(bytes: &[u8]) -> Result<Self, String> {
        let json = bytes.strip_prefix(BYTE_ORDER_MARK).unwrap_or(bytes);
        let keys = keys(json)?;
        // A result is known by a key that only its kind has.
        if keys.contains_key("stops") {
            decode(json).map(Self::Run)
        } else if keys.contains_key("series") {
            decode(json).map(Self::Measure)
        } else if keys.contains_key("assumptions") {
            decode(json).map(Self::Audit)
        } else if keys.contains_key("checks") {
            decode(json).map(Self::Doctor)
        } else if keys.contains_key("code_objects") {
            decode(json).map(Self::Sites)
        } else if keys.contains_key("cases") && keys.contains_key("environment") {
            decode(json).map(Self::Check)
        } else {
            Err("it holds no result that this waveprobe can show: those are of run, exec, check, measure, sites, doctor and audit".into())
        }
    }
}

enum Input {
    Json(Vec<u8>),
    /// A capture is read by index, so it stays in a file.
    Capture(File),
}

fn read(path: &Path) -> Result<Input, String> {
    let mut from: Box<dyn Read> = match path.to_str() {
        Some("-") => Box::new(std::io::stdin()),
        _ => Box::new(File::open(path).map_err(|error| error.to_string())?),
    };
    let mut bytes = Vec::new();
    let mut read_up_to = |limit, bytes: &mut Vec<u8>| {
        let read = from.by_ref().take(limit).read_to_end(bytes);
        read.map_err(|error| error.to_string())
    };
    read_up_to(HEAD, &mut bytes)?;
    if bytes.starts_with(&MAGIC[..4]) {
        let file = match path.to_str() != Some("-") && path.is_file() {
            true => File::open(path),
            false => tempfile::tempfile().and_then(|mut copy| {
                std::io::copy(&mut bytes.chain(from).take(LARGEST_FILE), &mut copy).map(|_| copy)
            }),
        };
        return file.map(Input::Capture).map_err(|error| error.to_string());
    }
    check_head(&bytes)?;
    if read_up_to(LARGEST_FILE, &mut bytes)? as u64 == LARGEST_FILE {
        return Err(format!("it is over {} GiB", LARGEST_FILE >> 30));
    }
    Ok(Input::Json(bytes))
}

/// Refuses what cannot be the start of a result.
fn check_head(head: &[u8]) -> Result<(), &'static str> {
    let text = head.strip_prefix(BYTE_ORDER_MARK).unwrap_or(head);
    match text.trim_ascii_start() {
        [b'{', ..] => Ok(()),
        [] => Err("it is empty"),
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => Err("it is in UTF-16; save it as UTF-8"),
        [0x1f, 0x8b, ..] => Err("it is compressed with gzip; unpack it first"),
        _ => Err("it is not a result of waveprobe; save one with --json FILE or --capture FILE"),
    }
}

/// The top-level keys of a result whose schema this build knows.
fn keys(json: &[u8]) -> Result<BTreeMap<String, IgnoredAny>, String> {
    #[derive(Deserialize)]
    struct Version {
        schema: Option<serde_json::Value>,
    }

    let schema = decode::<Version>(json)?.schema;
    let Some(schema) = schema else {
        return Err("it is JSON, but not a result of waveprobe: it has no schema number".into());
    };
    match schema.as_u64() {
        None | Some(0) => Err(format!("its schema is {schema}, not a whole number from 1")),
        Some(schema) if schema > SCHEMA.into() => Err(format!(
            "a newer waveprobe wrote it, in schema {schema}; this one reads up to schema {SCHEMA}"
        )),
        Some(_) => decode(json),
    }
}

fn decode<T: DeserializeOwned>(json: &[u8]) -> Result<T, String> {
    serde_json::from_slice(json).map_err(|error| match error.classify() {
        Category::Eof => format!("it is truncated: {error}"),
        Category::Syntax | Category::Io => format!("it is not valid JSON: {error}"),
        Category::Data => format!("the result is damaged: {error}"),
    })
}
