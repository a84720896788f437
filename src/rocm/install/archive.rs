//! Carries the prefix to a machine with no network, as a tar archive.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{self, Path};
use std::process::Command;

use super::library::{self, HSA};
use super::work::{self, Doing, Work};
use super::{PREFIX_NAME, Prefix, compiler, dbgapi};
use crate::{Error, Result};

impl Prefix {
    /// Packs the installed prefix into `archive`, which appears only when it is complete.
    pub(crate) fn export(&self, archive: &Path, with_compiler: bool) -> Result<()> {
        let _unchanging = Work::begin(&self.cache)?;
        let writing = format!("write {}", archive.display());
        // tar takes a relative name with a colon for one on another machine.
        let archive = path::absolute(archive).doing(&writing)?;
        let draft = tempfile::Builder::new()
            .permissions(fs::Permissions::from_mode(0o666))
            .suffix(archive.file_name().unwrap_or_default())
            .tempfile_in(archive.parent().unwrap_or(&archive))
            .doing(&writing)?;

        let mut tar = Command::new("tar");
        tar.args(["--create", "--auto-compress", "--file"])
            .arg(draft.path());
        if !with_compiler {
            tar.arg(format!("--exclude={PREFIX_NAME}/{}", compiler::FOLDER));
        }
        work::run(tar.arg("--directory").arg(&self.cache).arg(PREFIX_NAME))?;
        draft
            .persist(&archive)
            .map(drop)
            .map_err(Into::into)
            .doing(&writing)
    }

    /// Installs the parts in `archive` that the prefix lacks.
    pub(crate) fn import(&self, archive: &Path, needs_compiler: bool) -> Result<()> {
        let bad = |reason: &dyn std::fmt::Display| {
            Error::input(format!(
                "cannot install from {}: {reason}",
                archive.display()
            ))
        };
        let file = archive.canonicalize().map_err(|error| bad(&error))?;
        let work = Work::begin(&self.cache)?;
        work.step(&format!("the contents of {}", archive.display()), || {
            let packed = Self::in_cache(work.path("archive"));
            fs::create_dir(&packed.cache).doing("make a scratch folder")?;
            let mut tar = Command::new("tar");
            tar.args(["--extract", "--no-same-owner", "--file"])
                .arg(file);
            work::run(tar.arg("--directory").arg(&packed.cache)).map_err(|error| bad(&error))?;

            if library::find(&packed.lib(), HSA).is_none() || packed.dbgapi_builds().is_empty() {
                return Err(bad(&format!(
                    "it holds no {PREFIX_NAME}; make it with `setup --export`"
                )));
            }
            if needs_compiler && packed.compiler_bin().is_none() {
                return Err(bad(&"it holds no compiler; export it with `--compiler`"));
            }
            self.take_parts_of(&packed)?;
            dbgapi::link_newest(self, &work)
        })
    }

    fn take_parts_of(&self, other: &Self) -> Result<()> {
        let parts = |prefix: &Self| {
            let builds = dbgapi::SUITES.map(|suite| dbgapi::folder(prefix, suite));
            [prefix.root.clone(), compiler::folder(prefix)]
                .into_iter()
                .chain(builds)
        };
        for (theirs, ours) in parts(other).zip(parts(self)) {
            if theirs.exists() && !ours.exists() {
                work::publish(&theirs, &ours)?;
            }
        }
        Ok(())
    }
}
