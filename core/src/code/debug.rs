//! Source lines and inlined frames, from DWARF.
//!
//! Damaged debug information reads as absent: it never stops a session.

use std::fmt;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use gimli::{EndianArcSlice, LittleEndian};
use object::{CompressionFormat, Object, ObjectSection};

use super::{elf, names};

pub(super) type Reader = EndianArcSlice<LittleEndian>;

/// The most that one compressed debug section may unpack to.
const LARGEST_SECTION: u64 = 1 << 30;

/// A line of a source file.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct SourceLine {
    /// The path that the compiler recorded.
    pub file: String,
    pub line: u32,
}

impl SourceLine {
    /// The file's base name.
    pub fn file_name(&self) -> &str {
        self.file.rsplit('/').next().unwrap_or_default()
    }

    /// Whether the file belongs to HIP, the compiler, the device library or waveprobe.
    pub fn is_library(&self) -> bool {
        const FOLDERS: [&str; 6] = [
            "/include/hip/",
            "/amd_detail/",
            "/include/c++/",
            "/lib/clang/",
            "/ockl/src/",
            "/ocml/src/",
        ];
        let name = self.file_name();
        matches!(
            name,
            "waveprobe.h" | "waveprobe_prelude.h" | "waveprobe_scenario.h" | "hiprtc_runtime.h"
        ) || name.starts_with("__clang_")
            || FOLDERS.iter().any(|folder| self.file.contains(folder))
    }
}

impl fmt::Display for SourceLine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file_name(), self.line)
    }
}

/// One of the functions, inlined into each other, that an address belongs to.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct InlineFrame {
    /// Demangled, without parameters.
    pub function: String,
    /// In an outer frame, the line of the call.
    pub source: Option<SourceLine>,
}

/// An [`InlineFrame`] before its name is demangled.
pub(super) struct RawFrame {
    pub symbol: Option<String>,
    pub source: Option<SourceLine>,
    /// Tells one inlined copy of a function from another.
    pub instance: usize,
}

impl From<RawFrame> for InlineFrame {
    fn from(frame: RawFrame) -> Self {
        let function = frame
            .symbol
            .map_or_else(|| "??".to_owned(), |symbol| names::plain(&symbol));
        Self {
            function,
            source: frame.source,
        }
    }
}

/// Where a row of the line table starts.
#[derive(Clone, Copy)]
pub(super) struct Row {
    pub address: u64,
    pub statement: bool,
    /// Whether the function's frame is set up from here on.
    pub ends_prologue: bool,
}

/// The place that the line table gives an instruction. A line or column of 0 is unknown.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct Spot {
    pub file: String,
    pub line: u32,
    pub column: u32,
}

/// A file of the user's that a line table names.
pub(super) struct SourceFile {
    pub path: String,
    pub md5: Option<[u8; 16]>,
}

pub(super) struct DebugInfo {
    pub dwarf: Arc<gimli::Dwarf<Reader>>,
    /// The context caches what it parses, without locks of its own.
    context: Mutex<addr2line::Context<Reader>>,
    rows: OnceLock<Vec<Row>>,
}

impl DebugInfo {
    pub(super) fn load(bytes: &Arc<[u8]>) -> Option<Self> {
        let file = elf::File::parse(bytes).ok()?;
        file.section_by_name(".debug_info")?;
        let whole = Reader::new(bytes.clone(), LittleEndian);
        let section = |name: &str| {
            let section = file.section_by_name(name)?;
            let stored = section.compressed_file_range().ok()?;
            if stored.format == CompressionFormat::None {
                return Some(whole.range(elf::file_range(
                    stored.offset,
                    stored.compressed_size,
                    bytes.len(),
                )?));
            }
            (stored.uncompressed_size <= LARGEST_SECTION).then_some(())?;
            Some(Reader::new(
                section.uncompressed_data().ok()?.into(),
                LittleEndian,
            ))
        };
        let dwarf = gimli::Dwarf::load(|id| {
            Ok::<_, ()>(section(id.name()).unwrap_or_else(|| whole.range(0..0)))
        });
        let dwarf = Arc::new(dwarf.ok()?);
        let context = addr2line::Context::from_arc_dwarf(dwarf.clone()).ok()?;
        Some(Self {
            dwarf,
            context: Mutex::new(context),
            rows: OnceLock::new(),
        })
    }

    /// Innermost first; empty where nothing describes the address.
    pub(super) fn frames(&self, address: u64) -> Vec<RawFrame> {
        let mut frames = Vec::new();
        if address == u64::MAX {
            return frames; // The lookup adds one.
        }
        let context = self.context.lock().unwrap_or_else(PoisonError::into_inner);
        let Ok(mut found) = context.find_frames(address).skip_all_loads() else {
            return frames;
        };
        while let Ok(Some(frame)) = found.next() {
            let source = frame.location.and_then(|location| {
                let line = location.line.filter(|&line| line != 0)?;
                Some(SourceLine {
                    file: location.file?.to_owned(),
                    line,
                })
            });
            frames.push(RawFrame {
                symbol: frame
                    .function
                    .and_then(|name| Some(name.raw_name().ok()?.into_owned())),
                source,
                instance: frame.dw_die_offset.map_or(0, |offset| offset.0),
            });
        }
        frames
    }

    pub(super) fn spot(&self, address: u64) -> Option<Spot> {
        let context = self.context.lock().unwrap_or_else(PoisonError::into_inner);
        let location = context.find_location(address).ok()??;
        Some(Spot {
            file: location.file.unwrap_or_default().to_owned(),
            line: location.line.unwrap_or(0),
            column: location.column.unwrap_or(0),
        })
    }

    pub(super) fn files(&self) -> Vec<SourceFile> {
        let mut files = Vec::new();
        for unit in self.units() {
            let Some(header) = unit.line_program.as_ref().map(|program| program.header()) else {
                continue;
            };
            let text = |reader: Reader| String::from_utf8_lossy(reader.bytes()).into_owned();
            let string = |value| self.dwarf.attr_string(&unit, value).ok();
            for file in header.file_names() {
                let folder = file
                    .directory(header)
                    .filter(|_| file.directory_index() != 0);
                let parts = [
                    unit.comp_dir.clone(),
                    folder.and_then(string),
                    string(file.path_name()),
                ];
                let path = std::path::PathBuf::from_iter(parts.into_iter().flatten().map(text));
                let file_name = path.to_string_lossy().into_owned();
                let place = SourceLine {
                    file: file_name,
                    line: 0,
                };
                if !place.is_library() && !place.file.starts_with("/usr/include/") {
                    files.push(SourceFile {
                        path: place.file,
                        md5: header.file_has_md5().then(|| *file.md5()),
                    });
                }
            }
        }
        files
    }

    /// Every row of every line table, by address.
    pub(super) fn rows(&self) -> &[Row] {
        self.rows.get_or_init(|| {
            let mut rows = Vec::new();
            for program in self.units().filter_map(|unit| unit.line_program) {
                let mut program = program.rows();
                while let Ok(Some((_, row))) = program.next_row() {
                    if !row.end_sequence() {
                        rows.push(Row {
                            address: row.address(),
                            statement: row.is_stmt() && row.line().is_some(),
                            ends_prologue: row.prologue_end(),
                        });
                    }
                }
            }
            rows.sort_by_key(|row| (row.address, !row.statement));
            rows.dedup_by(|later, kept| {
                let is_same = later.address == kept.address;
                kept.ends_prologue |= is_same && later.ends_prologue;
                is_same
            });
            rows
        })
    }

    pub(super) fn units(&self) -> impl Iterator<Item = gimli::Unit<Reader>> {
        let mut headers = self.dwarf.units();
        std::iter::from_fn(move || headers.next().ok()?)
            .filter_map(|header| self.dwarf.unit(header).ok())
    }
}
