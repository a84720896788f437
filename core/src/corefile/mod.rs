//! Core files: the GPU's, which ROCr writes after a fault, and the host's, which Linux writes.
//!
//! ROCr's has the driver's state and the mappings of render nodes. The save areas, the rings and
//! the list of code objects are usually ordinary memory, and so in the host's. Both are untrusted,
//! and may be larger than memory, so only their headers and notes are loaded.

pub mod image;
mod state;

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use object::LittleEndian as Le;
use object::elf::{self, FileHeader64};
use object::read::ReadCache;
use object::read::elf::{FileHeader, ProgramHeader};

pub use self::state::State;
use crate::{Error, Result};

const MACHINE_AMDGPU: u16 = 224;
const NOTE_STATE: u32 = 33;
const NOTE_PROCESS: u32 = 3;
const NOTE_FILES: u32 = 0x4649_4c45;
const LARGEST_NOTES: u64 = 256 << 20;

struct Segment {
    address: u64,
    size: u64,
    offset: u64,
    /// How much of it the file holds.
    stored: u64,
}

pub struct CoreFile {
    pub path: PathBuf,
    file: File,
    /// By address.
    segments: Vec<Segment>,
    /// The driver's state. A host's core has it if the two have been merged.
    pub state: Option<Vec<u8>>,
    pub is_hosts: bool,
    /// The process's id, and the start of its command line.
    pub process: Option<(u32, String)>,
    /// Whether the process had the software GPU's memory mapped.
    pub is_of_software_gpu: bool,
}

/// Whether a file with this start is a core file, of any machine.
pub fn is_core(head: &[u8]) -> bool {
    head.starts_with(b"\x7fELF") && matches!(head.get(16..18), Some([4, 0] | [0, 4]))
}

/// ROCr 7.2 aligns the offsets of its segments, but writes them straight after the note. A code
/// object's header, which starts a segment, shows whether this file is such a one.
fn missing_padding(file: &File, segments: &[Segment], notes: &[(u64, u64)]) -> u64 {
    let gap = || {
        segments
            .first()?
            .offset
            .checked_sub(notes.first()?.0)?
            .checked_sub(notes[0].1)
    };
    let has_header = |before: u64| {
        segments.iter().any(|segment| {
            let mut head = [0; 4];
            let read = file.read_exact_at(&mut head, segment.offset.saturating_sub(before));
            read.is_ok() && head == *b"\x7fELF"
        })
    };
    gap()
        .filter(|&gap| gap < 16 && !has_header(0) && has_header(gap))
        .unwrap_or(0)
}

impl CoreFile {
    pub fn open(path: &Path) -> Result<Self> {
        let refuse = |why| Error::input(format!("cannot read {}: {why}", path.display()));
        Self::read_headers(path).map_err(refuse)
    }

    fn read_headers(path: &Path) -> io::Result<Self> {
        let bad = |why: &str| io::Error::other(why.to_owned());
        let metadata = path.metadata()?;
        if !metadata.is_file() {
            return Err(bad("a core must be a regular file"));
        }
        let (file, mut head) = (File::open(path)?, [0; 20]);
        if file.read_exact_at(&mut head, 0).is_err() || !is_core(&head) {
            return Err(bad("it is not a core file"));
        } else if head[4..6] != [2, 1] {
            return Err(bad("it is the core of a 32-bit or big-endian process"));
        }
        let cache = ReadCache::new(&file);
        let cut = |_| bad("it is truncated or damaged: its headers are not whole");
        let header = FileHeader64::<Le>::parse(&cache).map_err(cut)?;
        let (mut segments, mut notes, mut end) = (Vec::new(), Vec::new(), 0);
        for segment in header.program_headers(Le, &cache).map_err(cut)? {
            let (offset, stored) = segment.file_range(Le);
            let (address, size) = (segment.p_vaddr(Le), segment.p_memsz(Le));
            end = end.max(offset.saturating_add(stored) * u64::from(stored > 0));
            match segment.p_type(Le) {
                // Under a limit on its size, ROCr leaves the headers that remain as zeros.
                elf::PT_NULL if u16::from_le_bytes([head[18], head[19]]) == MACHINE_AMDGPU => {
                    return Err(bad("it is truncated: raise `ulimit -c`, or make room"));
                }
                elf::PT_LOAD if address.checked_add(size).is_none() || stored > size => {
                    return Err(bad("it is damaged: a segment's sizes are impossible"));
                }
                elf::PT_LOAD => segments.push(Segment {
                    address,
                    size,
                    offset,
                    stored,
                }),
                elf::PT_NOTE if stored <= LARGEST_NOTES => notes.push((offset, stored)),
                _ => {}
            }
        }
        let missing = missing_padding(&file, &segments, &notes);
        segments
            .iter_mut()
            .for_each(|it| it.offset = it.offset.saturating_sub(missing));
        if end.saturating_sub(missing) > metadata.len() {
            let has = metadata.len();
            return Err(bad(&format!(
                "it is truncated: it has {has} of {end} bytes"
            )));
        }
        segments.sort_by_key(|segment| segment.address);
        let mut core = Self {
            path: path.to_owned(),
            file,
            segments,
            state: None,
            is_hosts: u16::from_le_bytes([head[18], head[19]]) != MACHINE_AMDGPU,
            process: None,
            is_of_software_gpu: false,
        };
        for (offset, size) in notes.into_iter().take(16) {
            let mut bytes = vec![0; usize::try_from(size).map_err(io::Error::other)?];
            core.file.read_exact_at(&mut bytes, offset)?;
            core.read_notes(&bytes)
                .ok_or_else(|| bad("it is damaged: a note runs past its end"))?;
        }
        Ok(core)
    }

    /// ROCr gives its notes an alignment of 2, meaning 4, which ELF readers refuse.
    fn read_notes(&mut self, mut rest: &[u8]) -> Option<()> {
        while let Some(head) = rest.split_off(..12) {
            let [name, size, kind] = head.as_chunks().0.first_chunk()?.map(u32::from_le_bytes);
            let name = rest.split_off(..(name as usize).next_multiple_of(4))?;
            let text = rest.get(..size as usize)?;
            rest = rest
                .get(text.len().next_multiple_of(4)..)
                .unwrap_or_default();
            match (name.split(|&byte| byte == 0).next()?, kind) {
                (b"AMDGPU", NOTE_STATE) => self.state = Some(text.to_vec()),
                (b"CORE", NOTE_PROCESS) => {
                    // `elf_prpsinfo`, as on every 64-bit Linux.
                    let pid = u32::from_le_bytes(*text.get(24..)?.first_chunk()?);
                    let command = text.get(56..)?.split(|&byte| byte == 0).next()?;
                    self.process = Some((pid, String::from_utf8_lossy(command).trim().into()));
                }
                (b"CORE", NOTE_FILES) => {
                    let mut names = text.split(|&byte| byte == 0);
                    self.is_of_software_gpu = names.any(|it| it.starts_with(b"/memfd:softgpu"));
                }
                _ => {}
            }
        }
        Some(())
    }

    fn segment_at(&self, address: u64) -> Option<&Segment> {
        let below = self.segments.partition_point(|it| it.address <= address);
        let segment = self.segments[..below].last()?;
        (address - segment.address < segment.size).then_some(segment)
    }

    /// Fills the start of `bytes` from one segment, and returns how much.
    fn read(&self, address: u64, bytes: &mut [u8]) -> usize {
        let Some(segment) = self.segment_at(address) else {
            return 0;
        };
        let inside = address - segment.address;
        let left = usize::try_from(segment.stored.saturating_sub(inside)).unwrap_or(usize::MAX);
        let count = left.min(bytes.len());
        let offset = segment.offset.saturating_add(inside);
        let read = self.file.read_exact_at(&mut bytes[..count], offset);
        read.map_or(0, |()| count)
    }

    /// Whether this is the host's core of the process that `gpu` is of. Addresses are random, so
    /// only that process has a mapping where each of the other's starts.
    pub fn belongs_to(&self, gpu: &Self, state: &State) -> bool {
        let has = |it: &Segment| self.segment_at(it.address).is_some();
        let pid = self.process.as_ref().map(|process| process.0);
        self.is_hosts
            && pid
                .zip(gpu.pid_in_name())
                .is_none_or(|pids| pids.0 == pids.1)
            && self.segment_at(state.r_debug).is_some()
            && gpu.segments.iter().all(has)
    }

    /// The number in `gpucore.PID`.
    pub fn pid_in_name(&self) -> Option<u32> {
        let name = self.path.file_name()?.to_str()?;
        name.strip_prefix("gpucore.")?
            .split('.')
            .next()?
            .parse()
            .ok()
    }
}

/// The memory of a process, from its cores.
pub struct Memory(pub Vec<CoreFile>);

impl Memory {
    /// Fills the start of `bytes`, and returns how much.
    pub fn read(&self, address: u64, bytes: &mut [u8]) -> usize {
        let mut done = 0;
        while let Some(at) = address
            .checked_add(done as u64)
            .filter(|_| done < bytes.len())
        {
            let mut counts = self.0.iter().map(|core| core.read(at, &mut bytes[done..]));
            match counts.find(|&count| count > 0) {
                Some(count) => done += count,
                None => break,
            }
        }
        done
    }

    pub fn has(&self, address: u64) -> bool {
        self.read(address, &mut [0]) == 1
    }
}
