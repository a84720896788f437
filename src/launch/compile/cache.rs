//! Compiled code objects, kept between runs.
//!
//! An entry's name is a digest of everything known before compiling. The entry lists the files
//! that the compiler then read, and is used only while they are unchanged. Entries appear by
//! rename and end in a checksum, so a reader sees a whole one or none. The cache is only an
//! optimisation: whatever goes wrong in it is a miss.

use std::ffi::OsStr;
use std::fs;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use sha2::{Digest, Sha256};

/// The version of the entries' format, and their directory's name.
const FORMAT: &str = "v1";
/// Beyond this many entries, the older half is removed.
const CAPACITY: usize = 2000;

/// A file's path, and the digest of its contents or `None` if there is no such file.
type Input = (Vec<u8>, Option<[u8; 32]>);

/// The place of one compilation's result.
pub(super) struct Entry {
    directory: PathBuf,
    path: PathBuf,
}

impl Entry {
    /// The entry under `cache` for the compilation that `key` describes.
    pub(super) fn new<'a>(cache: &Path, key: impl IntoIterator<Item = &'a [u8]>) -> Self {
        let mut digest = Sha256::new();
        for part in key {
            digest.update(part.len().to_le_bytes());
            digest.update(part);
        }
        let directory = cache.join("kernels").join(FORMAT);
        let path = directory.join(format!("{:x}", digest.finalize()));
        Self { directory, path }
    }

    /// The code and its inputs, if the entry is whole and they are unchanged.
    pub(super) fn load(&self) -> Option<(Vec<u8>, Vec<PathBuf>)> {
        let stored = fs::read(&self.path).ok()?;
        let (mut body, sum) = stored.split_last_chunk()?;
        if checksum(body) != *sum {
            return None;
        }
        let inputs: Vec<Input> = rmp_serde::from_read(&mut body).ok()?;
        let unchanged = |(path, digest): &Input| digest_of(OsStr::from_bytes(path)) == *digest;
        let paths = inputs
            .iter()
            .map(|input| OsStr::from_bytes(&input.0).into());
        (inputs.iter().all(unchanged)).then(|| (body.to_vec(), paths.collect()))
    }

    /// Keeps `code`, unless one of `inputs` was edited after the compilation `began`.
    pub(super) fn store(
        &self,
        code: &[u8],
        inputs: &[PathBuf],
        began: SystemTime,
    ) -> io::Result<()> {
        let digests: Vec<Input> = inputs
            .iter()
            .map(|path| (path.as_os_str().as_bytes().to_vec(), digest_of(path)))
            .collect();
        let meanwhile = began..=SystemTime::now();
        if inputs
            .iter()
            .filter_map(|path| modified(path))
            .any(|time| meanwhile.contains(&time))
        {
            return Ok(());
        }
        let mut body = rmp_serde::to_vec(&digests).map_err(io::Error::other)?;
        body.extend_from_slice(code);
        body.extend_from_slice(&checksum(&body));

        fs::create_dir_all(&self.directory)?;
        self.make_room()?;
        let mut file = tempfile::NamedTempFile::new_in(&self.directory)?;
        file.write_all(&body)?;
        file.persist(&self.path)?;
        Ok(())
    }

    fn make_room(&self) -> io::Result<()> {
        let entries = fs::read_dir(&self.directory)?.flatten();
        let mut paths: Vec<PathBuf> = entries.map(|entry| entry.path()).collect();
        if paths.len() >= CAPACITY {
            paths.sort_by_cached_key(|path| modified(path));
            for path in &paths[..paths.len() - CAPACITY / 2] {
                // Another process may be making room too.
                let _ = fs::remove_file(path);
            }
        }
        Ok(())
    }
}

fn modified(path: &Path) -> Option<SystemTime> {
    fs::metadata(path).and_then(|file| file.modified()).ok()
}

fn digest_of(path: impl AsRef<Path>) -> Option<[u8; 32]> {
    fs::read(path)
        .ok()
        .map(|bytes| Sha256::digest(bytes).into())
}

fn checksum(bytes: &[u8]) -> [u8; 4] {
    crc32fast::hash(bytes).to_le_bytes()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_damaged_entry_is_a_miss() {
        let cache = tempfile::tempdir().unwrap();
        let entry = Entry::new(cache.path(), [&b"key"[..]]);
        entry.store(b"code", &[], SystemTime::now()).unwrap();
        assert_eq!(entry.load().unwrap().0, b"code");
        let whole = fs::read(&entry.path).unwrap();
        for length in 0..whole.len() {
            fs::write(&entry.path, &whole[..length]).unwrap();
            assert_eq!(entry.load(), None, "cut to {length} bytes");
        }
    }

    #[test]
    fn code_is_not_kept_if_an_input_changed_while_it_compiled() {
        let cache = tempfile::tempdir().unwrap();
        let header = cache.path().join("a.h");
        fs::write(&header, "edited").unwrap();
        let entry = Entry::new(cache.path(), [&b"key"[..]]);
        entry
            .store(b"code", &[header], SystemTime::UNIX_EPOCH)
            .unwrap();
        assert_eq!(entry.load(), None);
    }

    #[test]
    fn a_full_cache_shrinks() {
        let cache = tempfile::tempdir().unwrap();
        let entry = Entry::new(cache.path(), [&b"key"[..]]);
        fs::create_dir_all(&entry.directory).unwrap();
        for name in 0..CAPACITY {
            fs::write(entry.directory.join(name.to_string()), "").unwrap();
        }
        entry.store(b"code", &[], SystemTime::now()).unwrap();
        assert_eq!(
            fs::read_dir(&entry.directory).unwrap().count(),
            CAPACITY / 2 + 1
        );
        assert_eq!(entry.load().unwrap().0, b"code");
    }
}
