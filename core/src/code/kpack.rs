//! Recognising ROCm's kernel archives, which we do not read.
//!
//! ROCm's packaging can move a library's GPU code into a `.kpack` file for each architecture. It
//! empties `.hip_fatbin`, and adds a section that says in MessagePack where the archives are.

use object::{Object, ObjectSection};
use serde::Deserialize;

use super::{elf, names};
use crate::{Error, Result};

/// What an archive starts with.
pub(super) const MAGIC: &[u8] = b"KPAK";
const SECTION: &str = ".rocm_kpack_ref";
const REMEDY: &str = "waveprobe does not read kpack archives; `waveprobe exec` sees their code \
                      once a program has loaded it";

#[derive(Deserialize)]
struct Reference {
    kpack_search_paths: Vec<String>,
}

pub(super) fn archive_error() -> Error {
    Error::input(format!("it is a ROCm kernel archive. {REMEDY}"))
}

/// Fails if the host file's GPU code has been moved into archives.
pub(super) fn refuse_split(file: &elf::File) -> Result<()> {
    let Some(section) = file.section_by_name(SECTION) else {
        return Ok(());
    };
    let mut reader = rmp_serde::Deserializer::from_read_ref(section.data().unwrap_or_default());
    reader.set_max_depth(8);
    let paths = Reference::deserialize(&mut reader).map(|it| it.kpack_search_paths);
    let paths = paths.unwrap_or_default();
    let place = match paths.is_empty() {
        true => String::new(),
        false => format!(
            " ({})",
            names::listing(paths.iter().map(|path| path.escape_debug().to_string()))
        ),
    };
    Err(Error::input(format!(
        "its GPU code has been moved into kernel archives{place}. {REMEDY}"
    )))
}
