//! Writing results so that nothing is lost: files whole or not at all, text through a [`Stream`]
//! that remembers a failure, and neither over a file that the command reads.

mod claims;
mod draft;
mod stream;

use std::fs::File;
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::Path;

use serde::Serialize;

pub use self::claims::{Names, check_input, claim};
pub use self::draft::Draft;
pub use self::stream::{Stream, take_failure};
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
    if path == Path::new("-") {
        judge(Path::new(stream::STDOUT), write(&mut io::stdout().lock()))
    } else {
        write_whole(path, write)
    }
}

/// Replaces the file `path` in one step, so that a failure leaves what was there.
pub fn write_whole(
    path: &Path,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<()> {
    let attempt = || {
        if is_stream(path) {
            return write(&mut File::options().append(true).open(path)?);
        }
        let draft = Draft::of(path)?;
        write(&mut draft.file())?;
        draft.commit()
    };
    judge(path, attempt())
}

/// A reader that has gone, such as `head`, has had all that it wants, so that is no failure.
fn judge(path: &Path, written: io::Result<()>) -> Result<()> {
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

/// Whether `path` is a pipe, a device or a descriptor, which must be written to and not replaced.
fn is_stream(path: &Path) -> bool {
    let descriptor = ["/dev/stdout", "/dev/stderr", "/dev/fd"]
        .iter()
        .any(|d| path.starts_with(d));
    std::fs::metadata(path).is_ok_and(|file| descriptor || !file.is_file())
}

/// A temporary file without a name, which therefore ends with the process.
pub fn scratch() -> io::Result<File> {
    tempfile::tempfile().map_err(|error| no_temporary("TMPDIR", &std::env::temp_dir(), &error))
}

/// Says that `folder`, which `variable` names, cannot hold temporary files.
pub fn no_temporary(variable: &str, folder: &Path, error: &io::Error) -> io::Error {
    let why = match error.kind() {
        ErrorKind::NotFound => "it does not exist".to_owned(),
        kind => kind.to_string(),
    };
    io::Error::other(format!(
        "cannot make a temporary file in {}: {why}; set {variable} to another folder",
        folder.display()
    ))
}
