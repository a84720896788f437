//! Shared libraries with no code, which only tell the dynamic loader what it has no call for.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use object::elf::{self, Dyn64, DynamicTag, FileHeader64, ProgramHeader64, Sym64};
use object::{I64, LittleEndian as Le, U16, U32, U64, bytes_of, bytes_of_slice};

/// A library called `name` that stands for `target`: whoever needs the one finds the other's symbols.
pub(super) fn alias(name: &str, target: &Path) -> Vec<u8> {
    library(&[(elf::DT_SONAME, Path::new(name)), (elf::DT_NEEDED, target)])
}

/// A library that loads `target`, whose dependencies are then looked for in `folder`.
pub(super) fn with_run_path(target: &Path, folder: &Path) -> Vec<u8> {
    library(&[(elf::DT_RPATH, folder), (elf::DT_NEEDED, target)])
}

/// Headers, a dynamic section, one null symbol and the strings, in one segment.
fn library(entries: &[(DynamicTag, &Path)]) -> Vec<u8> {
    const HEADER: u16 = 64;
    const SEGMENT: u16 = 56;
    const SYMBOL: u64 = size_of::<Sym64<Le>>() as u64;

    let (mut dynamic, mut strings) = (Vec::new(), vec![0]);
    for &(tag, text) in entries {
        dynamic.push((tag, strings.len() as u64));
        strings.extend(text.as_os_str().as_bytes().iter().chain(&[0]));
    }
    let dynamic_at = u64::from(HEADER + 3 * SEGMENT);
    let dynamic_size = ((entries.len() + 5) * size_of::<Dyn64<Le>>()) as u64;
    let symbols_at = dynamic_at + dynamic_size;
    dynamic.extend([
        (elf::DT_SYMTAB, symbols_at),
        (elf::DT_SYMENT, SYMBOL),
        (elf::DT_STRTAB, symbols_at + SYMBOL),
        (elf::DT_STRSZ, strings.len() as u64),
        (elf::DT_NULL, 0),
    ]);
    let dynamic = Vec::from_iter(dynamic.into_iter().map(|(tag, value)| Dyn64 {
        d_tag: I64::new(Le, tag),
        d_val: U64::new(Le, value),
    }));

    let segment = |kind, at: u64, size: u64, align: u64| ProgramHeader64 {
        p_type: U32::new(Le, kind),
        p_flags: U32::new(Le, elf::PF_R | elf::PF_W),
        p_offset: U64::new(Le, at),
        p_vaddr: U64::new(Le, at),
        p_paddr: U64::new(Le, at),
        p_filesz: U64::new(Le, size),
        p_memsz: U64::new(Le, size),
        p_align: U64::new(Le, align),
    };
    let size = symbols_at + SYMBOL + strings.len() as u64;
    let segments = [
        segment(elf::PT_LOAD, 0, size, 4096),
        segment(elf::PT_DYNAMIC, dynamic_at, dynamic_size, 8),
        // Without this, the loader would make every stack executable.
        segment(elf::PT_GNU_STACK, 0, 0, 16),
    ];
    let header = FileHeader64 {
        e_ident: elf::Ident {
            magic: elf::ELFMAG,
            class: elf::ELFCLASS64,
            data: elf::ELFDATA2LSB,
            version: elf::EV_CURRENT,
            os_abi: elf::ELFOSABI_NONE,
            abi_version: 0,
            padding: [0; 7],
        },
        e_type: U16::new(Le, elf::ET_DYN),
        e_machine: U16::new(Le, elf::EM_X86_64),
        e_version: U32::new(Le, elf::EV_CURRENT.0.into()),
        e_entry: U64::default(),
        e_phoff: U64::new(Le, HEADER.into()),
        e_shoff: U64::default(),
        e_flags: U32::default(),
        e_ehsize: U16::new(Le, HEADER),
        e_phentsize: U16::new(Le, SEGMENT),
        e_phnum: U16::new(Le, 3),
        e_shentsize: U16::default(),
        e_shnum: U16::default(),
        e_shstrndx: U16::default(),
    };
    let symbol = [0; size_of::<Sym64<Le>>()];
    let (segments, dynamic) = (bytes_of_slice(&segments), bytes_of_slice(&dynamic));
    [bytes_of(&header), segments, dynamic, &symbol, &strings].concat()
}
