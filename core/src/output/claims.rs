//! The files that this process is going to write, so that none is an input or is written twice.

use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use crate::{Error, Result};

/// Linux follows no more.
const MOST_LINKS: usize = 40;

/// Whether an output that is a folder may get a file of this name.
pub type Names = fn(&str) -> bool;

static CLAIMS: Mutex<Vec<Claim>> = Mutex::new(Vec::new());

struct Claim {
    /// As the user wrote it: `--json a.json`.
    label: String,
    path: PathBuf,
    names: Option<Names>,
}

/// What all the paths to one file have in common: the inode of the file or, if there is none yet,
/// of the nearest folder above it, with the names below that.
type Identity = (u64, u64, Vec<OsString>);

/// `path` without the links in its last part, which need not lead to a file.
fn followed(path: &Path) -> PathBuf {
    let mut path = std::path::absolute(path).unwrap_or_default();
    for _ in 0..MOST_LINKS {
        match fs::read_link(&path) {
            Ok(target) => path.set_file_name(target),
            Err(_) => break,
        }
    }
    path
}

fn identity(path: &Path) -> Option<Identity> {
    if let Ok(file) = fs::metadata(path) {
        return Some((file.dev(), file.ino(), Vec::new()));
    }
    let path = followed(path);
    let mut identity = identity(path.parent()?)?;
    identity.2.push(path.file_name()?.into());
    Some(identity)
}

fn is_same(a: &Path, b: &Path) -> bool {
    identity(a).is_some_and(|a| Some(a) == identity(b))
}

impl Claim {
    fn covers(&self, path: &Path) -> bool {
        let is_inside = |names: Names, path: PathBuf| {
            let name = path.file_name().unwrap_or_default();
            names(&name.to_string_lossy()) && is_same(&self.path.join(name), &path)
        };
        is_same(&self.path, path)
            || (self.names).is_some_and(|names| {
                is_inside(names, path.into()) || is_inside(names, followed(path))
            })
    }
}

/// Notes that the option `label` writes `path`, or files of these `names` in it. That is refused if
/// another option writes there too. Pipes and devices can be shared.
pub fn claim(label: String, path: &Path, names: Option<Names>) -> Result<()> {
    if super::is_stream(path) && !path.is_dir() {
        return Ok(());
    }
    let new = Claim {
        label,
        path: path.into(),
        names,
    };
    let mut claims = CLAIMS.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(old) = (claims.iter()).find(|old| old.covers(path) || new.covers(&old.path)) {
        return Err(Error::input(format!(
            "{} and {} would write the same file; give each a name of its own",
            old.label, new.label
        )));
    }
    claims.push(new);
    Ok(())
}

/// Refuses to go on if an output would destroy `input`.
pub fn check_input(input: &Path) -> Result<()> {
    let claims = CLAIMS.lock().unwrap_or_else(PoisonError::into_inner);
    match (claims.iter()).find(|claim| input.is_file() && claim.covers(input)) {
        Some(claim) => Err(Error::input(format!(
            "{} would overwrite the input {}; give the output another name",
            claim.label,
            input.display()
        ))),
        None => Ok(()),
    }
}
