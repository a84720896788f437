//! Captures: one file with a result, every wave's registers and LDS, and the code objects.
//!
//! docs/captures.md specifies the format. A capture is written as a stream and read by index, so
//! neither side holds more than one wave's registers at a time.

mod compare;
mod pairing;
mod read;
pub mod records;
#[cfg(test)]
mod tests;
mod write;

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use self::compare::{Comparison, Side};
pub use self::read::Capture;
pub use self::write::Writer;
use crate::model::dump::{Contents, Layout};
use crate::output::Draft;

/// The line ends and the control character show up a transfer as text.
pub const MAGIC: &[u8; 12] = b"\x89WPROBE\r\n\x1a\n\0";
const VERSION: u32 = 1;

/// A record's tag, length and checksum.
const RECORD_HEAD: u64 = 12;
/// The most that a record of JSON may inflate to, and that one of registers or LDS may hold.
const LARGEST_RECORD: u64 = 64 << 20;
/// Stands for no LDS in a wave's record.
const NO_LDS: u32 = u32::MAX;

type Tag = [u8; 4];
const ORIGIN: Tag = *b"HEAD";
const LAYOUT: Tag = *b"REGS";
const LDS: Tag = *b"LDS ";
const WAVE: Tag = *b"WAVE";
const CODE: Tag = *b"CODE";
const MEMORY: Tag = *b"MEMO";
const LAUNCH: Tag = *b"LNCH";
const STOPS: Tag = *b"STOP";
const RESULT: Tag = *b"DONE";

/// Who wrote a capture, and when.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Origin {
    /// waveprobe's version.
    pub waveprobe: String,
    /// The command line of the probed process.
    pub command: Vec<String>,
    pub host: String,
    pub pid: u32,
    /// In UTC.
    pub time: String,
    /// The last calls into dbgapi before the capture, and the last lines of its log, oldest first.
    pub dbgapi_calls: Vec<String>,
    pub dbgapi_log: Vec<String>,
    /// The core files that it was read from, if it was.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub cores: Vec<String>,
}

/// A code object, or a piece of the application's memory.
#[derive(Debug, Clone)]
pub struct Blob {
    /// The code object's URI, or what the memory was asked for as.
    pub name: String,
    /// The load bias, or the address.
    pub address: u64,
    bytes: Range<u64>,
}

impl Blob {
    pub fn size(&self) -> u64 {
        self.bytes.end - self.bytes.start
    }
}

#[derive(Debug, Clone)]
struct Body {
    layout: Arc<Layout>,
    registers: Range<u64>,
    lds: Option<Range<u64>>,
}

/// The registers and LDS in a capture's file.
#[derive(Debug)]
pub struct Bodies {
    file: File,
    /// By the wave's index in the dump.
    index: BTreeMap<usize, Body>,
}

impl Bodies {
    /// `None` for a wave that was not read whole.
    pub fn contents(&self, wave: usize) -> io::Result<Option<Contents>> {
        let Some(body) = self.index.get(&wave) else {
            return Ok(None);
        };
        let words = |range| {
            let bytes = read_range(&self.file, range)?;
            let words = bytes.as_chunks().0.iter().copied();
            io::Result::Ok(words.map(u32::from_le_bytes).collect())
        };
        Ok(Some(Contents {
            layout: Arc::clone(&body.layout),
            bytes: read_range(&self.file, &body.registers)?,
            lds: body.lds.as_ref().map(words).transpose()?,
        }))
    }
}

fn read_range(file: &File, range: &Range<u64>) -> io::Result<Vec<u8>> {
    let size = usize::try_from(range.end - range.start).map_err(io::Error::other)?;
    let mut bytes = vec![0; size];
    file.read_exact_at(&mut bytes, range.start)?;
    Ok(bytes)
}

/// Hands over a range of any size, piece by piece.
fn each_piece(
    file: &File,
    range: &Range<u64>,
    mut take: impl FnMut(&[u8]) -> io::Result<()>,
) -> io::Result<()> {
    const PIECE: u32 = 1 << 20;
    range.clone().step_by(PIECE as usize).try_for_each(|start| {
        take(&read_range(
            file,
            &(start..range.end.min(start + u64::from(PIECE))),
        )?)
    })
}

/// A file name for the `index`th code object, which nothing in `uri` can turn into a path.
pub fn code_file_name(index: usize, uri: &str) -> String {
    let path = uri.split(['#', '?']).next().unwrap_or_default();
    let stem = match path.strip_prefix("file://") {
        Some(path) => path.rsplit('/').next().unwrap_or_default(),
        None => "memory",
    };
    let safe = |c: char| if c.is_ascii_alphanumeric() { c } else { '_' };
    let stem: String = stem.chars().take(64).map(safe).collect();
    format!("{index}-{stem}.co")
}

/// Whether a code object or a piece of memory may be saved under this name.
pub fn is_saved_name(name: &str) -> bool {
    let is_code = name.starts_with(|c: char| c.is_ascii_digit()) && name.ends_with(".co");
    is_code || (name.starts_with("memory-0x") && name.ends_with(".bin"))
}

/// Makes the file `name` in `folder`. Whatever has that name is replaced, and a link not followed.
pub fn save_in(
    folder: &Path,
    name: &str,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> crate::Result<PathBuf> {
    let path = folder.join(name);
    let save = || {
        std::fs::create_dir_all(folder)?;
        let draft = Draft::named(&path)?;
        write(&mut draft.file())?;
        draft.commit()
    };
    save().map_err(|error| crate::output::cannot_write(&path, &error))?;
    Ok(path)
}
