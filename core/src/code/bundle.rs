//! Finding code objects in whatever holds them: offload bundles, compressed or not, and the
//! `.hip_fatbin` section of a host executable, shared library or object file.
//!
//! The layouts are those of clang's offload bundler.

use std::io::Read;
use std::sync::Arc;

use object::{Object, ObjectSection};

use super::{CodeObject, elf, kpack};
use crate::{Error, Result};

const BUNDLE: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
const COMPRESSED: &[u8] = b"CCOB";

/// The most that one compressed bundle may unpack to.
const LARGEST_BUNDLE: u64 = 2 << 30;
/// The most that all of a file's code objects may take together.
const LARGEST_TOTAL: u64 = 4 << 30;
const MOST_ENTRIES: u64 = 4096;

/// A code object found in a file.
#[derive(Debug, Clone)]
pub struct Embedded {
    /// The architecture with its features: `gfx90a`, `gfx90a:xnack-`.
    pub target: String,
    pub bytes: Arc<[u8]>,
}

impl Embedded {
    /// The target without its features.
    pub fn arch(&self) -> &str {
        self.target.split(':').next().unwrap_or_default()
    }
}

/// Whether `bytes` start like something that [`extract`] reads, as opposed to source text.
pub fn is_binary(bytes: &[u8]) -> bool {
    [elf::MAGIC, BUNDLE, COMPRESSED, kpack::MAGIC]
        .iter()
        .any(|magic| bytes.starts_with(magic))
}

/// Every code object in a file, in order and never none. A program has one for each architecture
/// and translation unit.
pub fn extract(bytes: &[u8]) -> Result<Vec<Embedded>> {
    if elf::is_amdgpu(bytes) {
        let object = CodeObject::parse(bytes.into())?;
        return Ok(vec![Embedded {
            target: object.arch,
            bytes: object.bytes,
        }]);
    }
    let mut found = Found::default();
    if bytes.starts_with(elf::MAGIC) {
        found.read_bundles(fat_binary(bytes)?)?;
    } else if bytes.starts_with(kpack::MAGIC) {
        return Err(kpack::archive_error());
    } else if is_binary(bytes) {
        found.read_bundles(bytes)?;
    } else {
        return Err(Error::input(
            "not a code object, an offload bundle, an executable or a shared library",
        ));
    }
    match (found.objects.is_empty(), found.skipped) {
        (false, _) => Ok(found.objects),
        (true, None) => Err(Error::input("the offload bundle holds no AMD GPU code")),
        (true, Some(id)) => Err(Error::input(format!(
            "the bundle's entry `{id}` is bitcode or another form that is not machine code"
        ))),
    }
}

fn fat_binary(bytes: &[u8]) -> Result<&[u8]> {
    let unreadable = |cause| Error::input(format!("cannot read the ELF file: {cause}"));
    let file = elf::File::parse(bytes).map_err(unreadable)?;
    kpack::refuse_split(&file)?;
    let section = file.section_by_name(".hip_fatbin");
    let section =
        section.ok_or_else(|| Error::input("no GPU code: the file has no .hip_fatbin section"))?;
    section.data().map_err(unreadable)
}

fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::input(format!("damaged offload bundle: {cause}"))
}

fn take<'a>(rest: &mut &'a [u8], length: u64) -> Result<&'a [u8]> {
    let length = usize::try_from(length).unwrap_or(usize::MAX);
    rest.split_off(..length)
        .ok_or_else(|| damaged("it is cut short"))
}

/// A little-endian number of `size` bytes.
fn number(rest: &mut &[u8], size: u64) -> Result<u64> {
    Ok(take(rest, size)?
        .iter()
        .rev()
        .fold(0, |value, &byte| value << 8 | u64::from(byte)))
}

#[derive(Default)]
struct Found {
    objects: Vec<Embedded>,
    total: u64,
    /// A device entry that is no code object.
    skipped: Option<String>,
}

impl Found {
    /// The linker concatenates the bundles of all translation units, with zeros between them.
    fn read_bundles(&mut self, mut rest: &[u8]) -> Result<()> {
        while let Some(start) = rest.iter().position(|&byte| byte != 0) {
            rest = &rest[start..];
            let length = if rest.starts_with(COMPRESSED) {
                let (unpacked, length) = unpack(rest)?;
                self.read_bundle(&unpacked)?;
                length
            } else {
                self.read_bundle(rest)?
            };
            rest = &rest[length..];
        }
        Ok(())
    }

    /// Returns the bundle's length.
    fn read_bundle(&mut self, bundle: &[u8]) -> Result<usize> {
        let mut header = bundle
            .strip_prefix(BUNDLE)
            .ok_or_else(|| damaged("its magic number is wrong"))?;
        let count = number(&mut header, 8)?;
        if count > MOST_ENTRIES {
            return Err(damaged(format!(
                "it claims {count} entries, and the limit is {MOST_ENTRIES}"
            )));
        }
        let mut end = 0;
        for _ in 0..count {
            let (offset, size, id_length) = (
                number(&mut header, 8)?,
                number(&mut header, 8)?,
                number(&mut header, 8)?,
            );
            let id = String::from_utf8_lossy(take(&mut header, id_length)?);
            let range = elf::file_range(offset, size, bundle.len());
            let range = range.ok_or_else(|| {
                damaged(format!("the entry `{}` lies outside it", id.escape_debug()))
            })?;
            end = end.max(range.end);
            let bytes = &bundle[range];
            if elf::is_amdgpu(bytes) {
                self.total += size;
                if self.total > LARGEST_TOTAL {
                    return Err(Error::input(format!(
                        "the file holds over {} GiB of GPU code, which is the limit",
                        LARGEST_TOTAL >> 30
                    )));
                }
                // An id is KIND-ARCH-VENDOR-OS-ENVIRONMENT-TARGET, with an empty environment.
                let target = id.find("gfx").map_or(&*id, |start| &id[start..]);
                self.objects.push(Embedded {
                    target: target.to_owned(),
                    bytes: bytes.into(),
                });
            } else if !bytes.is_empty() && !id.starts_with("host-") {
                self.skipped = Some(id.escape_debug().to_string());
            }
        }
        Ok(end.max(bundle.len() - header.len()))
    }
}

/// Returns a compressed bundle's contents, and its own length.
fn unpack(bundle: &[u8]) -> Result<(Vec<u8>, usize)> {
    let mut rest = &bundle[COMPRESSED.len()..];
    let (version, method) = (number(&mut rest, 2)?, number(&mut rest, 2)?);
    let (total, size) = match version {
        1 => (None, number(&mut rest, 4)?),
        2 => (Some(number(&mut rest, 4)?), number(&mut rest, 4)?),
        3 => (Some(number(&mut rest, 8)?), number(&mut rest, 8)?),
        _ => {
            return Err(Error::input(format!(
                "the compressed bundle has version {version}; this waveprobe reads 1 to 3"
            )));
        }
    };
    take(&mut rest, 8)?; // A hash.
    if size > LARGEST_BUNDLE {
        return Err(Error::input(format!(
            "the compressed bundle unpacks to {size} bytes; the limit is {} GiB",
            LARGEST_BUNDLE >> 30
        )));
    }
    let header = bundle.len() - rest.len();
    if let Some(total) = total {
        rest = take(&mut rest, total.saturating_sub(header as u64))?;
    }
    let available = rest.len();
    // The buffer grows with the data, so a false size allocates nothing.
    let mut unpacked = Vec::new();
    match method {
        0 => flate2::bufread::ZlibDecoder::new(&mut rest)
            .take(size + 1)
            .read_to_end(&mut unpacked),
        1 => {
            let decoder = ruzstd::decoding::StreamingDecoder::new_with_max_window_size(
                &mut rest,
                LARGEST_BUNDLE,
            );
            decoder
                .map_err(damaged)?
                .take(size + 1)
                .read_to_end(&mut unpacked)
        }
        _ => return Err(damaged(format!("compression method {method} is unknown"))),
    }
    .map_err(damaged)?;
    if unpacked.len() as u64 != size {
        return Err(damaged(format!(
            "it does not unpack to the {size} bytes that it claims"
        )));
    }
    let unread = if total.is_some() { 0 } else { rest.len() };
    Ok((unpacked, header + available - unread))
}
