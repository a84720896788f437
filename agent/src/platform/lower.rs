//! Lets a library that was built on a newer distribution load on an older one.
//!
//! The dynamic loader refuses a file that asks for a symbol version which the machine's C or C++
//! library lacks. Often only a few imports have that version, and an older function does their job.
//! Those imports are pointed at the older functions, in place: no table changes its size.

use object::LittleEndian as Le;
use object::elf::{self, FileHeader64};
use object::read::elf::{FileHeader, Sym};

/// The oldest version of a library's symbols, which every file that uses the library asks for too.
fn base_of(version: &str) -> Option<&'static str> {
    match version.split_once('_')?.0 {
        "GLIBC" => Some("GLIBC_2.2.5"),
        "CXXABI" => Some("CXXABI_1.3"),
        _ => None,
    }
}

/// The older function that stands in for `symbol`. Its name is never longer.
fn stand_in(symbol: &str) -> Option<&str> {
    match symbol {
        // glibc 2.38 made these faster.
        "fmod" | "fmodf" => Some(symbol),
        // GCC 14 calls this where earlier ones call `std::terminate`.
        "__cxa_call_terminate" => Some("_ZSt9terminatev"),
        // C23's `strtol` and `scanf` families also read `0b` numbers.
        _ => symbol.strip_prefix("__isoc23_"),
    }
}

/// Bytes to write, and their offset in the file.
pub type Edit = (usize, Vec<u8>);

/// The edits that free `file` of each version that `is_missing`, or why none can.
pub fn edits(file: &[u8], is_missing: impl Fn(&str) -> bool) -> Result<Vec<Edit>, String> {
    let damaged = |error: object::Error| error.to_string();
    let header = FileHeader64::<Le>::parse(file).map_err(damaged)?;
    let sections = header.sections(Le, file).map_err(damaged)?;
    let (Some((mut needs, link)), Some((versions, _))) = (
        sections.gnu_verneed(Le, file).map_err(damaged)?,
        sections.gnu_versym(Le, file).map_err(damaged)?,
    ) else {
        return Ok(Vec::new());
    };
    let strings = sections.strings(Le, file, link).map_err(damaged)?;
    let mut all = Vec::new();
    while let Some((_, mut entries)) = needs.next().map_err(damaged)? {
        while let Some(entry) = entries.next().map_err(damaged)? {
            let name = entry.name(Le, strings).map_err(damaged)?;
            all.push((String::from_utf8_lossy(name), entry));
        }
    }

    let symbols = (sections.symbols(Le, file, elf::SHT_DYNSYM)).map_err(damaged)?;
    let mut edits = Vec::new();
    let mut write = |place: &[u8], bytes: &[u8]| {
        edits.push((place.as_ptr().addr() - file.as_ptr().addr(), bytes.to_vec()));
    };
    for (version, entry) in all.iter().filter(|(version, _)| is_missing(version)) {
        let index = entry.vna_other.get(Le);
        let imports = symbols.iter().zip(versions);
        for (symbol, its) in imports.filter(|(_, its)| its.0.get(Le).index() == index) {
            let stored = symbol.name(Le, strings).map_err(damaged)?;
            let name = String::from_utf8_lossy(stored);
            let older = stand_in(&name).ok_or_else(|| format!("it needs {name} of {version}"))?;
            // Another name may share the end of this one, so that is kept where it can be.
            let skipped = name.len() - older.len();
            write(&stored[skipped..], older.as_bytes());
            let offset = symbol.st_name.get(Le) + u32::try_from(skipped).unwrap_or_default();
            write(object::bytes_of(&symbol.st_name), &offset.to_le_bytes());
            write(object::bytes_of(its), &elf::VER_NDX_GLOBAL.0.to_le_bytes());
        }
        let base = all
            .iter()
            .find(|(name, _)| Some(&**name) == base_of(version));
        let (_, base) = base.ok_or_else(|| format!("it needs {version}"))?;
        for (ours, its) in [
            (&entry.vna_name, &base.vna_name),
            (&entry.vna_hash, &base.vna_hash),
        ] {
            write(object::bytes_of(ours), object::bytes_of(its));
        }
    }
    Ok(edits)
}
