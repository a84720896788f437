//! Reads a saved result back, whichever command wrote it. Nothing here needs ROCm.

use std::collections::HashSet;
use std::fmt;
use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::path::Path;

use serde::de::{self, DeserializeOwned, IgnoredAny, MapAccess};
use serde::{Deserializer, Serialize};
use serde_json::error::Category;

use crate::capture::{Capture, MAGIC};
use crate::model::audit::Audit;
use crate::model::doctor::Findings;
use crate::model::measure::Measurement;
use crate::model::outcome::Outcome;
use crate::model::sites::Listing;
use crate::model::stops::{BUDGET, Excess};
use crate::model::suite::Suite;
use crate::output::{self, SCHEMA};
use crate::{Error, Result};

/// A pipe is copied to a file, up to this size.
const LARGEST_PIPE: u64 = 4 << 30;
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
    /// Reads `path`, which may be a pipe; `-` is standard input. `excess` says what becomes of the
    /// stops that a report does not list.
    pub(super) fn load(path: &Path, excess: Excess) -> Result<Self> {
        let load = || {
            let (file, head) = open(path)?;
            if head.starts_with(&MAGIC[..4]) {
                return Capture::open(file, excess).map(|capture| Self::Capture(capture.into()));
            }
            let start = head.len() - without_mark(&head).len();
            let json = Json(file, start as u64);
            excess.reading(|| json.reader()?(&json))
        };
        if excess == Excess::Spool && path.metadata().is_ok_and(|file| file.len() > BUDGET as u64) {
            // Otherwise the file would get the blame.
            output::scratch().map_err(Error::environment)?;
        }
        load().map_err(|why| Error::input(format!("cannot read {}: {why}", path.display())))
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
}

/// A file that can be read more than once, and its first bytes.
fn open(path: &Path) -> io::Result<(File, Vec<u8>)> {
    let is_stdin = path == Path::new("-");
    let mut from: Box<dyn Read> = match is_stdin {
        true => Box::new(io::stdin()),
        false => Box::new(File::open(path)?),
    };
    let mut head = Vec::new();
    from.by_ref().take(HEAD).read_to_end(&mut head)?;
    if !head.starts_with(&MAGIC[..4]) {
        check_head(&head).map_err(io::Error::other)?;
    }
    if !is_stdin && path.is_file() {
        return Ok((File::open(path)?, head));
    }
    let mut copy = output::scratch()?;
    if io::copy(&mut head.chain(from).take(LARGEST_PIPE), &mut copy)? == LARGEST_PIPE {
        let limit = LARGEST_PIPE >> 30;
        return Err(io::Error::other(format!(
            "it is over {limit} GiB, which is the limit for a pipe"
        )));
    }
    Ok((copy, head))
}

fn without_mark(head: &[u8]) -> &[u8] {
    head.strip_prefix(BYTE_ORDER_MARK).unwrap_or(head)
}

/// Refuses what cannot be the start of a result.
fn check_head(head: &[u8]) -> Result<(), &'static str> {
    match without_mark(head).trim_ascii_start() {
        [b'{', ..] => Ok(()),
        [] => Err("it is empty"),
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => Err("it is in UTF-16; save it as UTF-8"),
        head if waveprobe_core::corefile::is_core(head) => {
            Err("it is a core, which only `show` reads, and only from a regular file")
        }
        [0x1f, 0x8b, ..] => Err("it is compressed with gzip; unpack it first"),
        _ => Err("it is not a result of waveprobe; save one with --json FILE or --capture FILE"),
    }
}

/// A file, and where its JSON starts. It is never in memory whole.
struct Json(File, u64);

type Reader = fn(&Json) -> io::Result<Saved>;

impl Json {
    fn bytes(&self) -> io::Result<impl Read> {
        (&self.0).seek(SeekFrom::Start(self.1))?;
        Ok(BufReader::with_capacity(256 << 10, &self.0))
    }

    fn decode<T: DeserializeOwned>(&self) -> io::Result<T> {
        serde_json::from_reader(self.bytes()?).map_err(explain)
    }

    /// The way to read it, if it is a result whose schema this build knows.
    fn reader(&self) -> io::Result<Reader> {
        let mut top = Top::default();
        let scanned =
            serde_json::Deserializer::from_reader(self.bytes()?).deserialize_map(&mut top);
        // A scan that has stopped early complains of the rest.
        if !top.is_enough() {
            scanned.map_err(explain)?;
        }
        let why = match top.schema.as_ref().map(|schema| (schema, schema.as_u64())) {
            None => "it is JSON, but not a result of waveprobe: it has no schema number".into(),
            Some((schema, None | Some(0))) => {
                format!("its schema is {schema}, not a whole number from 1")
            }
            Some((_, Some(schema))) if schema > SCHEMA.into() => format!(
                "a newer waveprobe wrote it, in schema {schema}; this one reads up to schema {SCHEMA}"
            ),
            Some(_) => match top.reader() {
                Some(reader) => return Ok(reader),
                None => "it holds no result that this waveprobe can show: those are of run, exec, \
                         check, measure, sites, doctor and audit"
                    .into(),
            },
        };
        Err(io::Error::other(why))
    }
}

/// The schema and the first keys of a result.
#[derive(Default)]
struct Top {
    schema: Option<serde_json::Value>,
    keys: HashSet<String>,
}

impl Top {
    /// A result is known by a key that only its kind has.
    fn reader(&self) -> Option<Reader> {
        let kinds: [(&[&str], Reader); 6] = [
            (&["stops"], |json| json.decode().map(Saved::Run)),
            (&["series"], |json| json.decode().map(Saved::Measure)),
            (&["assumptions"], |json| json.decode().map(Saved::Audit)),
            (&["checks"], |json| json.decode().map(Saved::Doctor)),
            (&["code_objects"], |json| json.decode().map(Saved::Sites)),
            (&["cases", "environment"], |json| {
                json.decode().map(Saved::Check)
            }),
        ];
        let has = |keys: &[&str]| keys.iter().all(|&key| self.keys.contains(key));
        kinds
            .into_iter()
            .find(|kind| has(kind.0))
            .map(|kind| kind.1)
    }

    fn is_enough(&self) -> bool {
        self.schema.is_some() && self.reader().is_some()
    }
}

impl<'de> de::Visitor<'de> for &mut Top {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        while !self.is_enough()
            && let Some(key) = map.next_key::<String>()?
        {
            if key == "schema" {
                self.schema = map.next_value()?;
                continue;
            }
            self.keys.insert(key);
            if !self.is_enough() {
                map.next_value::<IgnoredAny>()?;
            }
        }
        Ok(())
    }
}

fn explain(error: serde_json::Error) -> io::Error {
    io::Error::other(match error.classify() {
        Category::Eof => format!("it is truncated: {error}"),
        Category::Syntax => format!("it is not valid JSON: {error}"),
        Category::Data => format!("the result is damaged: {error}"),
        Category::Io => return error.into(),
    })
}
