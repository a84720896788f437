//! The options that every subcommand takes, and where its output goes.

use std::fmt;
use std::fs::{self, File};
use std::io::{self, BufWriter, ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde::Serialize;
use tempfile::NamedTempFile;

use crate::rocm::platform::Options;
use crate::{Error, Result};

pub(super) const SCHEMA: u32 = 1;

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Options of every command")]
pub(crate) struct Global {
    /// auto, hw, or soft[:ARCH][,count=N][,cus=N][,seed=N][,gws=replay|keep] [default: auto]
    #[arg(long, global = true, value_name = "GPU")]
    gpu: Option<String>,
    /// The ROCm prefix to use
    #[arg(long, global = true, value_name = "DIR")]
    rocm: Option<PathBuf>,
    /// The build of amd-dbgapi to use: a file, or an installed version such as 0.70
    #[arg(long, global = true, value_name = "LIB")]
    dbgapi: Option<PathBuf>,
    /// The index of the GPU to use [default: 0]
    #[arg(long, global = true, value_name = "N")]
    device: Option<usize>,
    /// Install ROCm's libraries first, if they are needed
    #[arg(long, global = true)]
    pub(super) setup: bool,
    /// Write the whole result as JSON; `-` is standard output
    #[arg(long, global = true, value_name = "FILE")]
    json: Option<PathBuf>,
}

impl Global {
    /// The platform that was asked for. A flag overrides its variable.
    pub(crate) fn options(&self) -> Options {
        let mut options = Options::default().setup(self.setup);
        if let Some(gpu) = &self.gpu {
            options = options.gpu(gpu);
        }
        if let Some(rocm) = &self.rocm {
            options = options.rocm(rocm);
        }
        if let Some(dbgapi) = &self.dbgapi {
            options = options.dbgapi(dbgapi);
        }
        if let Some(device) = self.device {
            options = options.device(device);
        }
        options
    }

    /// Refuses bad options now, rather than after long work.
    pub(super) fn check(&self) -> Result<()> {
        self.options().gpu_spec()?;
        match self.json.as_deref() {
            Some(path) if !self.json_to_stdout() => check_writable(path),
            _ => Ok(()),
        }
    }

    /// For a command that has no result of its own.
    pub(super) fn refuse_json(&self, command: &str) -> Result<()> {
        match self.json {
            Some(_) => Err(Error::input(format!(
                "`{command}` has no result for --json to hold"
            ))),
            None => Ok(()),
        }
    }

    fn json_to_stdout(&self) -> bool {
        self.json.as_deref() == Some(Path::new("-"))
    }

    /// Prints a line, or several, for people: to standard error if the JSON has standard output.
    pub(crate) fn print(&self, text: impl fmt::Display) {
        let text = text.to_string();
        let text = text.strip_suffix('\n').unwrap_or(&text);
        // A reader that has gone, such as `head`, must not cost the result or its exit code.
        let _ = if self.json_to_stdout() {
            writeln!(io::stderr(), "{text}")
        } else {
            writeln!(io::stdout(), "{text}")
        };
    }

    /// Writes `result`, a struct or a map, with the schema's version, if `--json` was given.
    pub(crate) fn write_json(&self, result: &impl Serialize) -> Result<()> {
        #[derive(Serialize)]
        struct Versioned<'a, T> {
            schema: u32,
            #[serde(flatten)]
            result: &'a T,
        }

        let Some(path) = &self.json else {
            return Ok(());
        };
        let write = |to: &mut dyn Write| {
            let mut to = BufWriter::new(to);
            let schema = SCHEMA;
            serde_json::to_writer(&mut to, &Versioned { schema, result })?;
            writeln!(to)?;
            to.flush()
        };
        let written = if self.json_to_stdout() {
            write(&mut io::stdout().lock())
        } else {
            write_whole(path, write)
        };
        match written {
            Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(Error::environment(
                format!("cannot write {}: {error}", path.display()),
            )),
            _ => Ok(()),
        }
    }
}

/// Checks that [`write_whole`] can write `path`, without touching what is there.
pub(super) fn check_writable(path: &Path) -> Result<()> {
    let checked = if path.is_dir() || path.as_os_str().as_encoded_bytes().ends_with(b"/") {
        Err(ErrorKind::IsADirectory.into())
    } else if is_stream(path) {
        Ok(())
    } else {
        draft_of(path).map(drop)
    };
    checked
        .map_err(|error| Error::input(format!("cannot write {}: {}", path.display(), error.kind())))
}

/// Writes a rendered report to `path`, whole or not at all.
pub(super) fn write_report(path: &Path, report: impl fmt::Display) -> Result<()> {
    write_whole(path, |to| to.write_all(report.to_string().as_bytes()))
        .map_err(|error| Error::environment(format!("cannot write {}: {error}", path.display())))
}

/// Replaces the file `path` in one step, so that a failure leaves what was there.
pub(super) fn write_whole(
    path: &Path,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    if is_stream(path) {
        return write(&mut File::options().append(true).open(path)?);
    }
    let (mut draft, destination) = draft_of(path)?;
    write(&mut draft)?;
    if let Ok(old) = fs::metadata(&destination) {
        draft.as_file().set_permissions(old.permissions())?;
    }
    draft.persist(destination)?;
    Ok(())
}

/// Whether `path` is a pipe, a device or a descriptor, which must be written to and not replaced.
fn is_stream(path: &Path) -> bool {
    let descriptor = ["/dev/stdout", "/dev/stderr", "/dev/fd"]
        .iter()
        .any(|d| path.starts_with(d));
    fs::metadata(path).is_ok_and(|file| descriptor || !file.is_file())
}

/// A new file beside the one that `path` leads to, and the path of that one.
fn draft_of(path: &Path) -> io::Result<(NamedTempFile, PathBuf)> {
    let destination = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    let draft = tempfile::Builder::new()
        .permissions(fs::Permissions::from_mode(0o666))
        .tempfile_in(destination.parent().unwrap_or(&destination))?;
    Ok((draft, destination))
}
