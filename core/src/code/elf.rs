//! The ELF container of a code object: segments, sections, symbols, notes and relocations.

use std::collections::HashMap;
use std::ops::Range;

use object::elf;
use object::read::elf::{ElfFile64, FileHeader, ProgramHeader};
use object::{LittleEndian as Le, Object, ObjectSection, ObjectSymbol, ObjectSymbolTable};
use object::{RelocationTarget, SectionKind, SymbolKind};

use crate::{Error, Result};

pub(super) const MAGIC: &[u8] = b"\x7fELF";
const MACHINE_AMDGPU: [u8; 2] = 224u16.to_le_bytes();
const NOTE_METADATA: u32 = 32;

pub(super) type File<'a> = ElfFile64<'a, Le>;

/// Whether `bytes` start like an ELF file for an AMD GPU.
pub(super) fn is_amdgpu(bytes: &[u8]) -> bool {
    bytes.starts_with(MAGIC) && bytes.get(18..20) == Some(&MACHINE_AMDGPU)
}

pub(super) fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::input(format!("damaged code object: {cause}"))
}

/// A function or a variable in the symbol table.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Symbol {
    /// As it stands in the table, so mangled.
    pub symbol: String,
    pub address: u64,
    pub size: u64,
    pub is_exported: bool,
}

/// The part of a loadable segment that the file holds.
struct Segment {
    address: u64,
    file: Range<usize>,
}

/// What is kept of the container. Every file range in it has been checked.
pub(super) struct Image {
    pub flags: u32,
    segments: Vec<Segment>,
    /// The addresses of executable sections.
    pub text: Vec<Range<u64>>,
    /// By address.
    pub functions: Vec<Symbol>,
    pub variables: Vec<Symbol>,
    /// The symbols in code that are not functions, as an assembly file's labels are.
    pub labels: Vec<Symbol>,
    /// Whether local functions have lost their symbols.
    pub stripped: bool,
    /// The address that the loader stores at each relocated address.
    pub pointers: HashMap<u64, u64>,
    /// The addresses of the global offset table, whose pointers never change.
    pub got: Range<u64>,
    /// The addresses of site tables.
    pub site_tables: Vec<Range<u64>>,
}

impl Image {
    /// Returns the image and its MessagePack metadata notes.
    pub(super) fn parse(bytes: &[u8]) -> Result<(Self, Vec<&[u8]>)> {
        if !is_amdgpu(bytes) {
            return Err(Error::input("not an AMD GPU code object"));
        }
        let file = File::parse(bytes).map_err(damaged)?;
        if file.kind() == object::ObjectKind::Relocatable {
            return Err(Error::input(
                "the code object is not linked; link it with `ld.lld -shared`",
            ));
        }
        let mut image = Self {
            flags: file.elf_header().e_flags(Le).0,
            segments: Vec::new(),
            text: Vec::new(),
            functions: Vec::new(),
            variables: Vec::new(),
            labels: Vec::new(),
            stripped: file.symbol_table().is_none(),
            pointers: pointers(&file),
            got: 0..0,
            site_tables: Vec::new(),
        };
        let mut notes = Vec::new();
        for header in file.elf_program_headers() {
            if header.p_type(Le) == elf::PT_LOAD {
                let (offset, size) = header.file_range(Le);
                let address = header.p_vaddr(Le);
                // With half the address space to spare, adding a length or a branch cannot overflow.
                let file = file_range(offset, size, bytes.len()).filter(|_| address < 1 << 62);
                let file = file.ok_or_else(|| damaged("a segment lies outside the file"))?;
                image.segments.push(Segment { address, file });
            }
            if let Some(mut list) = header.notes(Le, bytes).map_err(damaged)? {
                while let Some(note) = list.next().map_err(damaged)? {
                    if note.name() == b"AMDGPU" && note.n_type(Le).0 == NOTE_METADATA {
                        notes.push(note.desc());
                    }
                }
            }
        }
        for section in file.sections() {
            let range = section.address()..section.address().saturating_add(section.size());
            if section.name() == Ok(super::site::SECTION) {
                image.site_tables.push(range);
            } else if section.name() == Ok(".got") {
                image.got = range;
            } else if section.kind() == SectionKind::Text {
                image.text.push(range);
            }
        }
        image.read_symbols(&file);
        Ok((image, notes))
    }

    fn read_symbols(&mut self, file: &File) {
        for entry in file.symbols().chain(file.dynamic_symbols()) {
            let list = match entry.kind() {
                _ if entry.is_undefined() => continue,
                SymbolKind::Text => &mut self.functions,
                SymbolKind::Data => &mut self.variables,
                SymbolKind::Unknown
                    if entry.section_index().is_some()
                        && self.text.iter().any(|it| it.contains(&entry.address())) =>
                {
                    &mut self.labels
                }
                _ => continue,
            };
            if let Ok(name) = entry.name() {
                list.push(Symbol {
                    symbol: name.to_owned(),
                    address: entry.address(),
                    size: entry.size(),
                    is_exported: entry.is_global(),
                });
            }
        }
        for list in [&mut self.functions, &mut self.variables] {
            list.sort_by(|a, b| (a.address, &a.symbol).cmp(&(b.address, &b.symbol)));
            list.dedup();
        }
    }

    /// Where in the file the `length` bytes loaded at `address` come from.
    pub(super) fn locate(&self, address: u64, length: u64) -> Option<Range<usize>> {
        self.segments.iter().find_map(|segment| {
            let inside = file_range(
                address.checked_sub(segment.address)?,
                length,
                segment.file.len(),
            )?;
            Some(segment.file.start + inside.start..segment.file.start + inside.end)
        })
    }

    /// From `address` to the end of its segment.
    pub(super) fn locate_rest(&self, address: u64) -> Option<Range<usize>> {
        let start = self.locate(address, 1)?.start;
        let segment = self
            .segments
            .iter()
            .find(|segment| segment.file.contains(&start))?;
        Some(start..segment.file.end)
    }
}

/// `size` bytes at `offset`, if they lie within `limit`.
pub(super) fn file_range(offset: u64, size: u64, limit: usize) -> Option<Range<usize>> {
    let start = usize::try_from(offset).ok()?;
    let end = start.checked_add(usize::try_from(size).ok()?)?;
    (end <= limit).then_some(start..end)
}

fn pointers(file: &File) -> HashMap<u64, u64> {
    let symbols = file.dynamic_symbol_table();
    let relocations = file.dynamic_relocations().into_iter().flatten();
    relocations
        .filter_map(|(place, relocation)| {
            let base = match relocation.target() {
                RelocationTarget::Symbol(index) => {
                    symbols.as_ref()?.symbol_by_index(index).ok()?.address()
                }
                _ => 0,
            };
            Some((place, base.wrapping_add_signed(relocation.addend())))
        })
        .collect()
}
