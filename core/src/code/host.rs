//! The calls of a thread on the host, from a copy of its stack and the files that it has mapped.
//!
//! Only x86-64 is known. The rules for each frame are those of `.eh_frame`.

use std::collections::HashMap;
use std::fs::File;
use std::io::Read;
use std::sync::Arc;

use gimli::{
    BaseAddresses, CfaRule, EhFrame, EhFrameHdr, LittleEndian, RegisterRule, UnwindContext,
    UnwindSection, X86_64,
};
use object::{Object, ObjectSection, ObjectSegment, ObjectSymbol};

use super::debug::DebugInfo;
use super::{SourceLine, names};

const MOST_FRAMES: usize = 64;
/// A larger file is not read, so a backtrace ends in it.
const LARGEST_FILE: u64 = 512 << 20;
/// The libraries in which a program waits, as against the code that calls them.
const SYSTEM: [&str; 12] = [
    "libc.so",
    "libc-",
    "libpthread",
    "libstdc++",
    "libc++",
    "libgcc_s",
    "ld-linux",
    "libamdhip64",
    "libhsa",
    "libwaveprobe",
    "librocprofiler",
    "libamd_comgr",
];

/// A thread at one moment.
pub struct Sampled {
    pub pc: u64,
    pub sp: u64,
    /// `rbp`, where it is known.
    pub frame: Option<u64>,
    /// From `sp` up.
    pub stack: Vec<u8>,
}

/// Where the program's own code has called out.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Call {
    /// The library's function, unless the thread is in the program's own code.
    pub callee: Option<String>,
    /// Whether that waits for a signal of the GPU's.
    pub awaits_gpu: bool,
    /// `file:line`, or else a function or a file.
    pub from: String,
}

struct Mapping {
    range: std::ops::Range<u64>,
    offset: u64,
    path: String,
}

/// The files of a process, each read when a frame first needs it.
pub struct Modules {
    mappings: Vec<Mapping>,
    files: HashMap<String, Option<Arc<[u8]>>>,
    lines: HashMap<String, Option<DebugInfo>>,
}

/// `sp`, `pc` and `rbp`.
type Registers = (u64, u64, Option<u64>);

impl Modules {
    /// From the text of `/proc/PID/maps`.
    pub fn new(maps: &str) -> Self {
        let mapping = |line: &str| {
            let hex = |text: &str| u64::from_str_radix(text, 16).ok();
            let mut fields = line.splitn(6, ' ');
            let (start, end) = fields.next()?.split_once('-')?;
            fields.next().filter(|rights| rights.contains('x'))?;
            Some(Mapping {
                range: hex(start)?..hex(end)?,
                offset: hex(fields.next()?)?,
                path: fields.nth(2)?.trim_start().into(),
            })
        };
        Self {
            mappings: maps.lines().filter_map(mapping).collect(),
            files: HashMap::new(),
            lines: HashMap::new(),
        }
    }

    /// The innermost call by the program's own code. The runtime's own threads have none.
    pub fn own_call(&mut self, thread: &Sampled) -> Option<Call> {
        let mut registers = (thread.sp, thread.pc, thread.frame);
        let (mut callee, mut fallback, mut awaits_gpu) = (None, None, false);
        for depth in 0..MOST_FRAMES {
            // A return address may lie past the end of its function.
            let Some((path, bytes, address)) = self.locate(registers.1 - u64::from(depth > 0))
            else {
                break;
            };
            let file = object::File::parse(&*bytes).ok()?;
            let (name, symbol) = (path.rsplit('/').next()?, symbol_at(&file, address));
            if SYSTEM.iter().any(|prefix| name.starts_with(prefix)) {
                awaits_gpu |= symbol
                    .as_ref()
                    .is_some_and(|it| it.contains("hsa_signal_wait"));
                // HIP's entry points end in jumps to functions that have no names.
                let is_hip = name.starts_with("libamdhip64");
                callee = symbol
                    .or_else(|| is_hip.then(|| "HIP".to_owned()))
                    .or(callee);
            } else {
                let debug = self.lines.entry(path.clone());
                let debug = debug.or_insert_with(|| DebugInfo::load(&bytes));
                let frames = debug.iter().flat_map(|debug| debug.frames(address));
                let lines: Vec<SourceLine> = frames.filter_map(|frame| frame.source).collect();
                let from = match lines
                    .iter()
                    .find(|line| !line.is_library() && !line.file.starts_with("/usr/"))
                {
                    Some(line) => {
                        return Some(Call {
                            callee,
                            awaits_gpu,
                            from: line.to_string(),
                        });
                    }
                    None => symbol.unwrap_or_else(|| name.to_owned()),
                };
                // A header's inline function is not yet the program's own code.
                let is_header =
                    !lines.is_empty() || from.starts_with("std::") || from.starts_with("__gthread");
                let call = fallback.get_or_insert(Call {
                    callee: callee.clone(),
                    awaits_gpu,
                    from: from.clone(),
                });
                if !is_header {
                    return Some(Call {
                        from,
                        ..call.clone()
                    });
                }
            }
            match caller(&file, address, registers, thread) {
                Some(outer) if outer.1 != 0 => registers = outer,
                _ => break,
            }
        }
        fallback
    }

    /// The file that holds code, and the ELF address in it.
    fn locate(&mut self, pc: u64) -> Option<(String, Arc<[u8]>, u64)> {
        let mapping = self.mappings.iter().find(|it| it.range.contains(&pc))?;
        let read = || {
            let mut bytes = Vec::new();
            let size = std::fs::metadata(&mapping.path)
                .ok()
                .filter(|it| it.is_file())?
                .len();
            let mut file = File::open(&mapping.path)
                .ok()
                .filter(|_| size <= LARGEST_FILE)?;
            file.read_to_end(&mut bytes).ok().map(|_| bytes.into())
        };
        let bytes = self
            .files
            .entry(mapping.path.clone())
            .or_insert_with(read)
            .clone()?;
        let offset = pc - mapping.range.start + mapping.offset;
        let address = object::File::parse(&*bytes)
            .ok()?
            .segments()
            .find_map(|segment| {
                let (start, size) = segment.file_range();
                let within = offset.checked_sub(start).filter(|&within| within < size)?;
                segment.address().checked_add(within)
            })?;
        Some((mapping.path.clone(), bytes, address))
    }
}

fn symbol_at(file: &object::File, address: u64) -> Option<String> {
    let all = file.dynamic_symbols().chain(file.symbols());
    let holding = all.filter(|it| address.wrapping_sub(it.address()) < it.size());
    // Of a function's aliases, the one that programs call has no underscores in front.
    let name = holding
        .filter_map(|it| it.name().ok())
        .min_by_key(|name| name.starts_with("__"))?;
    Some(names::plain(name))
}

/// The distance from `rsp` up to `rbp` in a function with the prologue of unoptimised code. Linux does
/// not tell a sleeping thread's `rbp`.
fn locals(file: &object::File, address: u64) -> Option<u64> {
    let function = file
        .symbols()
        .find(|it| address.wrapping_sub(it.address()) < it.size())?;
    let code = file
        .section_by_name(".text")?
        .data_range(function.address(), function.size())
        .ok()??;
    let code = code.strip_prefix(b"\xf3\x0f\x1e\xfa").unwrap_or(code); // endbr64
    // push rbp; mov rbp, rsp; sub rsp, N
    match *code.strip_prefix(b"\x55\x48\x89\xe5")? {
        [0x48, 0x83, 0xec, size, ..] => Some(size.into()),
        [0x48, 0x81, 0xec, a, b, c, d, ..] => Some(u32::from_le_bytes([a, b, c, d]).into()),
        _ => None,
    }
}

fn caller(
    file: &object::File,
    address: u64,
    (sp, _, frame): Registers,
    thread: &Sampled,
) -> Option<Registers> {
    let (header, section) = (
        file.section_by_name(".eh_frame_hdr")?,
        file.section_by_name(".eh_frame")?,
    );
    let bases = BaseAddresses::default()
        .set_eh_frame_hdr(header.address())
        .set_eh_frame(section.address());
    let header = EhFrameHdr::new(header.data().ok()?, LittleEndian)
        .parse(&bases, 8)
        .ok()?;
    let (frames, mut context) = (
        EhFrame::new(section.data().ok()?, LittleEndian),
        UnwindContext::new(),
    );
    let table = header.table()?;
    let row = table
        .unwind_info_for_address(
            &frames,
            &bases,
            &mut context,
            address,
            EhFrame::cie_from_offset,
        )
        .ok()?;
    let top = match *row.cfa() {
        CfaRule::RegisterAndOffset {
            register: X86_64::RSP,
            offset,
        } => sp.checked_add_signed(offset)?,
        CfaRule::RegisterAndOffset {
            register: X86_64::RBP,
            offset,
        } => frame
            .or_else(|| sp.checked_add(locals(file, address)?))?
            .checked_add_signed(offset)?,
        _ => return None,
    };
    let saved = |register| match row.register(register) {
        Some(RegisterRule::Offset(offset)) => {
            let at =
                usize::try_from(top.checked_add_signed(offset)?.checked_sub(thread.sp)?).ok()?;
            Some(u64::from_le_bytes(*thread.stack.get(at..)?.first_chunk()?))
        }
        _ => None,
    };
    Some((top, saved(X86_64::RA)?, saved(X86_64::RBP).or(frame)))
}
