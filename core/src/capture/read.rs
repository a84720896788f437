//! Reading a capture, which may come from anywhere.
//!
//! Opening checks every record. Nothing is allocated by a size that the file claims and does not
//! have, or beyond [`LARGEST_RECORD`].

use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};

use flate2::read::DeflateDecoder;
use serde::de::DeserializeOwned;
use serde::ser::Serializer;

use super::*;
use crate::model::hex::Hex;
use crate::model::launched::Launched;
use crate::model::outcome::Outcome;
use crate::model::stops::{Excess, Stops, each_line};

const MOST_LAUNCHES: usize = 256;
const LARGEST_LAUNCH: usize = 1 << 20;
/// No GPU has this many layouts of registers among its resident kernels, or registers in one.
const MOST_LAYOUTS: usize = 1024;
const MOST_REGISTERS: usize = 4096;
const LONGEST_REGISTER_NAME: usize = 64;

#[derive(Debug)]
pub struct Capture {
    pub origin: Origin,
    pub outcome: Outcome,
    pub bodies: Bodies,
    pub code: Vec<Blob>,
    pub memory: Vec<Blob>,
    pub launches: Vec<Launched>,
}

/// What the records so far have given.
#[derive(Default)]
struct Parts {
    origin: Option<Origin>,
    outcome: Option<Outcome>,
    layouts: Vec<Arc<Layout>>,
    lds: Vec<Range<u64>>,
    index: BTreeMap<usize, Body>,
    code: Vec<Blob>,
    memory: Vec<Blob>,
    launches: Vec<Launched>,
    stops: Vec<Range<u64>>,
}

fn damaged(why: impl std::fmt::Display) -> io::Error {
    io::Error::other(format!("the capture is damaged: {why}"))
}

/// Splits `N` bytes off the front of `range`.
fn take<const N: usize>(file: &File, range: &mut Range<u64>) -> io::Result<[u8; N]> {
    if range.end - range.start < N as u64 {
        return Err(damaged("a record is too short"));
    }
    let mut bytes = [0; N];
    file.read_exact_at(&mut bytes, range.start)?;
    range.start += N as u64;
    Ok(bytes)
}

fn bounded(range: Range<u64>) -> io::Result<Range<u64>> {
    if range.end - range.start > LARGEST_RECORD {
        return Err(damaged(format!(
            "a record is over {} MiB",
            LARGEST_RECORD >> 20
        )));
    }
    Ok(range)
}

fn inflate(file: &File, range: Range<u64>) -> io::Result<Vec<u8>> {
    let (deflated, mut bytes) = (read_range(file, &bounded(range)?)?, Vec::new());
    let mut from = DeflateDecoder::new(&deflated[..]).take(LARGEST_RECORD + 1);
    from.read_to_end(&mut bytes).map_err(damaged)?;
    bounded(0..bytes.len() as u64)?;
    Ok(bytes)
}

/// serde_json refuses more than 128 levels of nesting.
fn json<T: DeserializeOwned>(file: &File, range: Range<u64>) -> io::Result<T> {
    serde_json::from_slice(&inflate(file, range)?).map_err(damaged)
}

fn blob(file: &File, mut range: Range<u64>) -> io::Result<Blob> {
    let address = u64::from_le_bytes(take(file, &mut range)?);
    let length = u16::from_le_bytes(take(file, &mut range)?);
    let name = range.start..range.start + u64::from(length);
    if name.end > range.end {
        return Err(damaged("a name runs past its record"));
    }
    Ok(Blob {
        name: String::from_utf8_lossy(&read_range(file, &name)?).into_owned(),
        address,
        bytes: name.end..range.end,
    })
}

impl Parts {
    /// A record of an unknown kind is passed over, so that kinds can be added.
    fn add(&mut self, file: &File, tag: Tag, range: Range<u64>) -> io::Result<()> {
        match tag {
            ORIGIN => self.origin = Some(json(file, range)?),
            LAYOUT => {
                let layout: Layout = json(file, range)?;
                let is_odd = |(name, _): &(Arc<str>, usize)| name.len() > LONGEST_REGISTER_NAME;
                if self.layouts.len() == MOST_LAYOUTS
                    || layout.len() > MOST_REGISTERS
                    || layout.iter().any(is_odd)
                {
                    return Err(damaged("its lists of registers are too long"));
                }
                self.layouts.push(Arc::new(layout));
            }
            LDS => self.lds.push(bounded(range)?),
            WAVE => self.add_wave(file, bounded(range)?)?,
            CODE => self.code.push(blob(file, range)?),
            MEMORY => self.memory.push(blob(file, range)?),
            LAUNCH if self.launches.len() < MOST_LAUNCHES => {
                let launched: Launched = json(file, range)?;
                if launched.arguments.len()
                    + launched.symbol.len()
                    + 16 * launched.allocations.len()
                    > LARGEST_LAUNCH
                {
                    return Err(damaged("a launch has too many arguments"));
                }
                self.launches.push(launched);
            }
            STOPS => self.stops.push(range),
            RESULT => self.outcome = Some(json(file, range)?),
            _ => {}
        }
        Ok(())
    }

    fn add_wave(&mut self, file: &File, mut range: Range<u64>) -> io::Result<()> {
        let mut field = || take(file, &mut range).map(u32::from_le_bytes);
        let (wave, layout, lds) = (field()?, field()?, field()?);
        let lacking = |what| {
            damaged(format!(
                "wave {wave} refers to {what} that it does not hold"
            ))
        };
        let layout = self.layouts.get(layout as usize);
        let layout = layout.ok_or_else(|| lacking("registers"))?;
        let sizes = layout.iter().map(|register| register.1 as u64);
        if sizes.fold(0, u64::saturating_add) != range.end - range.start {
            return Err(damaged(format!(
                "wave {wave} has not the size of its registers"
            )));
        }
        let lds = match self.lds.get(lds as usize) {
            None if lds != NO_LDS => return Err(lacking("LDS")),
            lds => lds.cloned(),
        };
        let body = Body {
            layout: Arc::clone(layout),
            registers: range,
            lds,
        };
        self.index.insert(wave as usize, body);
        Ok(())
    }
}

impl Capture {
    /// `file` is a regular file that starts with [`MAGIC`], or with as much of it as it has.
    pub fn open(file: File, excess: Excess) -> io::Result<Self> {
        let mut rest = 0..file.metadata()?.len();
        let length = rest.end;
        let truncated = || {
            io::Error::other(format!(
                "the capture is truncated: it breaks off after {length} bytes"
            ))
        };
        if length < MAGIC.len() as u64 + 4 {
            return Err(truncated());
        }
        if take(&file, &mut rest)? != *MAGIC {
            return Err(damaged(
                "its first bytes are changed; was it transferred as text?",
            ));
        }
        match u32::from_le_bytes(take(&file, &mut rest)?) {
            0 => return Err(damaged("its version is 0")),
            VERSION => {}
            version => {
                return Err(io::Error::other(format!(
                    "a newer waveprobe wrote this capture, in version {version}; this one reads up \
                     to version {VERSION}"
                )));
            }
        }

        let mut parts = Parts::default();
        let mut outcome = loop {
            let at = rest.start;
            if length - at < RECORD_HEAD {
                return Err(truncated());
            }
            let tag = take(&file, &mut rest)?;
            let size = u32::from_le_bytes(take(&file, &mut rest)?);
            let checksum = u32::from_le_bytes(take(&file, &mut rest)?);
            let payload = rest.start..rest.start + u64::from(size);
            if payload.end > length {
                return Err(truncated());
            }
            rest.start = payload.end;
            let mut sum = crc32fast::Hasher::new();
            sum.update(&tag);
            each_piece(&file, &payload, |piece| {
                sum.update(piece);
                Ok(())
            })?;
            if sum.finalize() != checksum {
                return Err(damaged(format!(
                    "the record at byte {at} fails its checksum"
                )));
            }
            parts.add(&file, tag, payload)?;
            if let Some(outcome) = parts.outcome.take() {
                break outcome;
            }
        };
        if !rest.is_empty() {
            return Err(damaged("it goes on after its end"));
        }
        outcome.stops = read_stops(&file, &parts.stops, excess)?;
        Ok(Self {
            origin: parts.origin.ok_or_else(|| damaged("it has no header"))?,
            outcome,
            bodies: Bodies {
                file,
                index: parts.index,
            },
            code: parts.code,
            memory: parts.memory,
            launches: parts.launches,
        })
    }

    pub fn bytes_of(&self, blob: &Blob) -> io::Result<Vec<u8>> {
        read_range(&self.bodies.file, &blob.bytes)
    }

    /// Writes the code objects and the memory into `folder`, under names of our own making.
    pub fn extract(&self, folder: &Path) -> crate::Result<Vec<PathBuf>> {
        let code = self.code.iter().enumerate();
        let code = code.map(|(index, blob)| (code_file_name(index, &blob.name), blob));
        let memory = self.memory.iter();
        let memory = memory.map(|blob| (format!("memory-{:#x}.bin", blob.address), blob));
        let save = |(name, blob): (String, &Blob)| {
            save_in(folder, &name, |to| {
                each_piece(&self.bodies.file, &blob.bytes, |piece| to.write_all(piece))
            })
        };
        code.chain(memory).map(save).collect()
    }
}

fn read_stops(file: &File, records: &[Range<u64>], excess: Excess) -> io::Result<Stops> {
    let mut stops = Stops::new(excess);
    for range in records {
        let lines = inflate(file, range.clone())?;
        each_line(&lines[..], |line| stops.push_json(line)).map_err(|error| {
            match error.kind() {
                io::ErrorKind::InvalidData | io::ErrorKind::UnexpectedEof => damaged(error),
                _ => error,
            }
        })?;
    }
    Ok(stops)
}

/// The result as `--json` gave it, and `capture` for what else the file holds.
impl Serialize for Capture {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Listed<'a> {
            name: &'a str,
            address: Hex,
            bytes: u64,
        }
        #[derive(Serialize)]
        struct Extras<'a> {
            #[serde(flatten)]
            origin: &'a Origin,
            code_objects: Vec<Listed<'a>>,
            memory: Vec<Listed<'a>>,
        }
        #[derive(Serialize)]
        struct Whole<'a> {
            #[serde(flatten)]
            outcome: &'a Outcome,
            capture: Extras<'a>,
        }
        fn listed(blob: &Blob) -> Listed<'_> {
            Listed {
                name: &blob.name,
                address: Hex(blob.address),
                bytes: blob.size(),
            }
        }

        let whole = Whole {
            outcome: &self.outcome,
            capture: Extras {
                origin: &self.origin,
                code_objects: self.code.iter().map(listed).collect(),
                memory: self.memory.iter().map(listed).collect(),
            },
        };
        whole.serialize(serializer)
    }
}
