//! A HIP translation unit and the options to compile it with.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::{Error, Result};

/// HIP device code, with the options to compile it with.
///
/// The source may include `waveprobe.h`, the `<hip/...>` headers and the common standard ones
/// (`<cstdint>`, `<cmath>`, `<limits>` and the like); none has to be on disk. It is compiled as
/// C++17 with debug information, at `-O2` unless [`opt_level`](Self::opt_level) says otherwise.
#[derive(Debug, Clone)]
pub struct Source {
    /// The name that messages and line tables give; absolute for a file.
    pub(super) path: PathBuf,
    /// Where `#include "..."` looks first.
    pub(super) directory: Option<PathBuf>,
    pub(super) text: Vec<u8>,
    pub(super) opt_level: u8,
    pub(super) defines: Vec<String>,
    pub(super) include_dirs: Vec<PathBuf>,
    pub(super) features: BTreeSet<Feature>,
}

/// A choice that a kernel has from gfx10 on, by the name of clang's `-m` option. Earlier
/// architectures always work in these ways.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum)]
pub(crate) enum Feature {
    /// Waves of 64 lanes, not 32
    #[value(name = "wavefrontsize64")]
    Wave64,
    /// Each workgroup on one compute unit, not on a pair
    #[value(name = "cumode")]
    CuMode,
}

impl Feature {
    pub(crate) fn option(self) -> &'static str {
        match self {
            Self::Wave64 => "-mwavefrontsize64",
            Self::CuMode => "-mcumode",
        }
    }
}

impl Source {
    /// Source text that messages and line tables will call `name`.
    pub fn new(name: impl Into<String>, text: impl Into<String>) -> Self {
        Self::with_bytes(name.into().into(), text.into().into_bytes())
    }

    /// Reads a source file, in UTF-8, an 8-bit encoding or UTF-16 with a byte-order mark.
    /// Its `#include "..."` lines are relative to it.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let unreadable = |error| Error::input(format!("cannot read {}: {error}", path.display()));
        let bytes = std::fs::read(path).map_err(unreadable)?;
        let path = std::path::absolute(path).map_err(unreadable)?;
        Ok(Self {
            directory: path.parent().map(Path::to_owned),
            ..Self::with_bytes(path, bytes)
        })
    }

    fn with_bytes(path: PathBuf, bytes: Vec<u8>) -> Self {
        Self {
            path,
            directory: None,
            text: without_byte_order_mark(bytes),
            opt_level: 2,
            defines: Vec::new(),
            include_dirs: Vec::new(),
            features: BTreeSet::new(),
        }
    }

    /// Sets the optimisation level, 0 to 3.
    #[must_use]
    pub fn opt_level(mut self, level: u8) -> Self {
        self.opt_level = level;
        self
    }

    /// Defines a macro, written as for `-D`: `NAME` or `NAME=VALUE`.
    #[must_use]
    pub fn define(mut self, definition: impl Into<String>) -> Self {
        self.defines.push(definition.into());
        self
    }

    /// Adds a directory to search for included files, as `-I` does.
    #[must_use]
    pub fn include_dir(mut self, directory: impl AsRef<Path>) -> Self {
        let directory = directory.as_ref();
        let absolute = std::path::absolute(directory).unwrap_or_else(|_| directory.to_owned());
        self.include_dirs.push(absolute);
        self
    }

    #[must_use]
    pub(crate) fn feature(mut self, feature: Feature) -> Self {
        self.features.insert(feature);
        self
    }

    /// The name given to [`new`](Self::new), or the file's absolute path.
    pub fn name(&self) -> &Path {
        &self.path
    }

    pub(crate) fn is_assembly(&self) -> bool {
        let extension = self.path.extension().and_then(|it| it.to_str());
        matches!(extension, Some("s" | "S" | "asm"))
    }

    /// The text, with anything that is not UTF-8 replaced.
    pub fn text(&self) -> std::borrow::Cow<'_, str> {
        String::from_utf8_lossy(&self.text)
    }
}

/// Drops a byte-order mark, which is legal only at the very start of what the compiler reads.
fn without_byte_order_mark(bytes: Vec<u8>) -> Vec<u8> {
    let utf16 = |text: &[u8], unit: fn([u8; 2]) -> u16| {
        let units: Vec<u16> = text.as_chunks().0.iter().copied().map(unit).collect();
        String::from_utf16_lossy(&units).into_bytes()
    };
    match bytes.as_slice() {
        [0xef, 0xbb, 0xbf, text @ ..] => text.to_vec(),
        [0xff, 0xfe, text @ ..] => utf16(text, u16::from_le_bytes),
        [0xfe, 0xff, text @ ..] => utf16(text, u16::from_be_bytes),
        _ => bytes,
    }
}
