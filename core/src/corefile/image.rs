//! Makes a code object again from the segments that were loaded of it.
//!
//! Those have the metadata, the code and the dynamic symbols, but no debug information.

use object::LittleEndian as Le;
use object::elf::{self, FileHeader64};
use object::read::elf::{FileHeader, ProgramHeader};

const PAGE: u64 = 4096;
const LARGEST: u64 = 1 << 30;
const SYMBOL_SIZE: u64 = 24;

/// Fills the start of a buffer from an address on, and returns how much it filled.
pub type Read<'a> = &'a dyn Fn(u64, &mut [u8]) -> usize;

fn bytes_at(read: Read, address: u64, size: u64) -> Option<Vec<u8>> {
    let mut bytes = vec![0; usize::try_from(size).ok().filter(|_| size <= LARGEST)?];
    (read(address, &mut bytes) == bytes.len()).then_some(bytes)
}

/// Where the code object that holds `address` is loaded: at the nearest ELF header below it.
pub fn start_below(read: Read, address: u64) -> Option<u64> {
    let pages =
        (0..LARGEST / PAGE).map_while(|page| (address & !(PAGE - 1)).checked_sub(page * PAGE));
    let mut heads = pages.map_while(|page| Some((page, bytes_at(read, page, 4)?)));
    Some(heads.find(|head| head.1 == b"\x7fELF")?.0)
}

/// Whether the first page and the code of `file` are what is loaded at `bias`, as far as that can
/// be read. If not, the file has been built again.
pub fn is_loaded(read: Read, bias: u64, file: &[u8]) -> bool {
    let segments = FileHeader64::<Le>::parse(file).and_then(|it| it.program_headers(Le, file));
    let is_fixed = |it: &&elf::ProgramHeader64<Le>| {
        it.p_type(Le) == elf::PT_LOAD && it.p_flags(Le).0 & elf::PF_X.0 != 0
    };
    segments.is_ok_and(|segments| {
        segments.iter().filter(is_fixed).all(|segment| {
            let loaded = bytes_at(
                read,
                bias.wrapping_add(segment.p_vaddr(Le)),
                segment.p_filesz(Le),
            );
            loaded.is_none_or(|loaded| segment.data(Le, file) == Ok(&loaded))
        })
    })
}

/// An ELF file with the segments loaded at `bias`, and sections for their code and symbols.
pub fn rebuild(read: Read, bias: u64) -> Option<Vec<u8>> {
    let head = bytes_at(read, bias, PAGE)?;
    let header = FileHeader64::<Le>::parse(&*head).ok()?;
    let segments = header.program_headers(Le, &*head).ok()?;
    let loaded = |address: u64, size| bytes_at(read, bias.wrapping_add(address), size);
    let (mut file, mut sections, mut tags) = (Vec::new(), Vec::new(), Vec::new());
    for segment in segments {
        let (address, (offset, size)) = (segment.p_vaddr(Le), segment.file_range(Le));
        if segment.p_type(Le) == elf::PT_DYNAMIC {
            let bytes = loaded(address, size)?;
            tags.extend(bytes.as_chunks().0.iter().copied().map(u64::from_le_bytes));
        } else if segment.p_type(Le) == elf::PT_LOAD {
            let start = usize::try_from(offset).ok().filter(|_| offset <= LARGEST)?;
            let bytes = loaded(address, size)?;
            file.resize(file.len().max(start + bytes.len()), 0);
            file[start..][..bytes.len()].copy_from_slice(&bytes);
            if segment.p_flags(Le).0 & elf::PF_X.0 != 0 {
                sections.push(section(1, 6, [address, offset, size], 0, 0));
            }
        }
    }
    let tag = |wanted| Some(tags.as_chunks::<2>().0.iter().find(|it| it[0] == wanted)?[1]);
    // DT_HASH, DT_STRTAB, DT_SYMTAB and DT_STRSZ. All lie in the first segment, at their offsets.
    let (hash, strings, symbols, size) = (tag(4)?, tag(5)?, tag(6)?, tag(10)?);
    let count = u32::from_le_bytes(*loaded(hash, 8)?.last_chunk()?);
    let tables = [
        [0; 64],
        section(3, 2, [strings, strings, size], 0, 0),
        section(
            11,
            2,
            [symbols, symbols, u64::from(count) * SYMBOL_SIZE],
            1,
            SYMBOL_SIZE,
        ),
    ];
    let start = file.len().next_multiple_of(8);
    file.resize(start, 0);
    file.extend(tables.iter().chain(&sections).flatten());
    let count = u16::try_from(tables.len() + sections.len()).ok()?;
    // `e_shoff`, and then `e_shentsize`, `e_shnum` and `e_shstrndx`.
    file[40..48].copy_from_slice(&(start as u64).to_le_bytes());
    file[58..64].copy_from_slice([64, count, 1].map(u16::to_le_bytes).as_flattened());
    Some(file)
}

/// A section's header, without a name. `place` is its address, offset and size.
fn section(kind: u64, flags: u64, place: [u64; 3], link: u64, entry: u64) -> [u8; 64] {
    let [address, offset, size] = place;
    bytemuck::cast([kind << 32, flags, address, offset, size, link, 1, entry].map(u64::to_le_bytes))
}
