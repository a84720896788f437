//! Writing results to files, whole or not at all.

use std::fs::{self, File};
use std::io::{self, BufWriter, ErrorKind, Seek, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde::Serialize;
use tempfile::NamedTempFile;

use crate::{Error, Result};

/// The version of every JSON result.
pub const SCHEMA: u32 = 1;

/// Writes `result`, a struct or a map, with the schema's version. The path `-` is standard output.
pub fn write_json(path: &Path, result: &impl Serialize) -> Result<()> {
    #[derive(Serialize)]
    struct Versioned<'a, T> {
        schema: u32,
        #[serde(flatten)]
        result: &'a T,
    }

    let write = |to: &mut dyn Write| {
        let mut to = BufWriter::new(to);
        let schema = SCHEMA;
        serde_json::to_writer(&mut to, &Versioned { schema, result })?;
        writeln!(to)?;
        to.flush()
    };
    let written = if path == Path::new("-") {
        write(&mut io::stdout().lock())
    } else {
        write_whole(path, write)
    };
    match written {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(cannot_write(path, &error)),
        _ => Ok(()),
    }
}

pub fn cannot_write(path: &Path, error: &io::Error) -> Error {
    Error::environment(format!("cannot write {}: {error}", path.display()))
}

/// Checks that [`write_whole`] can write `path`, without touching what is there.
pub fn check_writable(path: &Path) -> Result<()> {
    let checked = if path.is_dir() || path.as_os_str().as_encoded_bytes().ends_with(b"/") {
        Err(ErrorKind::IsADirectory.into())
    } else if is_stream(path) {
        Ok(())
    } else {
        Draft::of(path).map(drop)
    };
    checked.map_err(|error| {
        let why = match error.kind() {
            ErrorKind::NotFound => "its folder does not exist".to_owned(),
            kind => kind.to_string(),
        };
        Error::input(format!("cannot write {}: {why}", path.display()))
    })
}

/// Replaces the file `path` in one step, so that a failure leaves what was there.
pub fn write_whole(
    path: &Path,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    if is_stream(path) {
        return write(&mut File::options().append(true).open(path)?);
    }
    let draft = Draft::of(path)?;
    write(&mut draft.file())?;
    draft.commit()
}

/// Whether `path` is a pipe, a device or a descriptor, which must be written to and not replaced.
fn is_stream(path: &Path) -> bool {
    let descriptor = ["/dev/stdout", "/dev/stderr", "/dev/fd"]
        .iter()
        .any(|d| path.starts_with(d));
    fs::metadata(path).is_ok_and(|file| descriptor || !file.is_file())
}

/// A regular file that is on its way to a path. Dropping it leaves no trace.
pub enum Draft {
    /// Beside the file that it will replace.
    Beside(NamedTempFile, PathBuf),
    /// To be copied to a stream, so that a slow reader never holds the writer up.
    Aside(File, PathBuf),
}

impl Draft {
    pub fn of(path: &Path) -> io::Result<Self> {
        if is_stream(path) {
            return Ok(Self::Aside(tempfile::tempfile()?, path.to_owned()));
        }
        let destination = path.canonicalize().or_else(|_| std::path::absolute(path))?;
        let draft = tempfile::Builder::new()
            .permissions(fs::Permissions::from_mode(0o666))
            .tempfile_in(destination.parent().unwrap_or(&destination))?;
        Ok(Self::Beside(draft, destination))
    }

    pub fn file(&self) -> &File {
        match self {
            Self::Beside(draft, _) => draft.as_file(),
            Self::Aside(file, _) => file,
        }
    }

    pub fn commit(self) -> io::Result<()> {
        match self {
            Self::Beside(draft, destination) => {
                if let Ok(old) = fs::metadata(&destination) {
                    draft.as_file().set_permissions(old.permissions())?;
                }
                draft.persist(destination)?;
            }
            Self::Aside(mut file, stream) => {
                file.rewind()?;
                io::copy(&mut file, &mut File::options().append(true).open(stream)?)?;
            }
        }
        Ok(())
    }
}
