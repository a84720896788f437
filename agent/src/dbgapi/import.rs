//! Standing in, for a while, for a function that dbgapi imports.
//!
//! This changes one pointer in dbgapi's own table of imports, and no code. It works however the probe
//! was loaded, which interposing does not.
#![allow(unsafe_code)]

use std::ffi::{CStr, OsStr};
use std::os::unix::ffi::OsStrExt;

use object::{Object, ObjectSymbol, ObjectSymbolTable, RelocationTarget};

use crate::own_memory;

/// Dropping it puts the real function back.
pub(super) struct Diverted {
    slot: u64,
    original: [u8; 8],
}

impl Diverted {
    /// `None` if the library does not import `name`, as one that wraps another build does not.
    ///
    /// # Safety
    /// `function` can be called as `name` is, and dbgapi stays loaded until this is dropped.
    pub(super) unsafe fn to(name: &str, function: *const ()) -> Option<Self> {
        // SAFETY: zeros are a valid `Dl_info`. `dladdr` only compares the address, and on success the
        // name is the loader's own string.
        let (file, base) = unsafe {
            let mut found: libc::Dl_info = std::mem::zeroed();
            let address = std::ptr::without_provenance(super::library::address());
            (libc::dladdr(address, &raw mut found) != 0).then_some(())?;
            (CStr::from_ptr(found.dli_fname), found.dli_fbase as u64)
        };
        let bytes = std::fs::read(OsStr::from_bytes(file.to_bytes())).ok()?;
        let elf = object::File::parse(&*bytes).ok()?;
        // The file may have been replaced since it was loaded.
        let id = elf.section_by_name(".note.gnu.build-id")?;
        let stored = object::ObjectSection::data(&id).ok()?;
        let mut loaded = vec![0; stored.len()];
        own_memory::read(base + object::ObjectSection::address(&id), &mut loaded).ok()?;
        (loaded == stored).then_some(())?;

        let symbols = elf.dynamic_symbol_table()?;
        let is_it = |target| match target {
            RelocationTarget::Symbol(index) => {
                (symbols.symbol_by_index(index)).is_ok_and(|symbol| symbol.name() == Ok(name))
            }
            _ => false,
        };
        let (offset, _) = elf.dynamic_relocations()?.find(|it| is_it(it.1.target()))?;
        let (slot, mut original) = (base + offset, [0; 8]);
        own_memory::read(slot, &mut original).ok()?;
        own_memory::write(slot, &(function as u64).to_ne_bytes()).ok()?;
        Some(Self { slot, original })
    }
}

impl Drop for Diverted {
    fn drop(&mut self) {
        let _ = own_memory::write(self.slot, &self.original);
    }
}
