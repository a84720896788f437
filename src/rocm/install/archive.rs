//! Carries prefixes to a machine with no network, as a tar archive with a folder for each.

use std::fs;
use std::path::{self, Path};
use std::process::Command;

use super::library::{self, HSA};
use super::work::{self, Doing, Work};
use super::{Prefix, Stack, cache_dir, compiler, dbgapi, debian};
use crate::agent::child::Folder;
use crate::{Error, Result};

/// Packs the installed `stacks` into `archive`, which appears only when it is complete.
pub(crate) fn export(stacks: &[Stack], archive: &Path, with_compiler: bool) -> Result<()> {
    let cache = cache_dir()?;
    let _unchanging = Work::begin(&cache)?;
    let writing = format!("write {}", archive.display());
    // tar takes a relative name with a colon for one on another machine.
    let archive = path::absolute(archive).doing(&writing)?;
    let folder = Folder::new_in(archive.parent().unwrap_or(&archive), ".waveprobe-");
    let folder = folder.doing(&writing)?;
    let draft = folder.path().join(archive.file_name().unwrap_or_default());

    let mut tar = Command::new("tar");
    tar.args(["--create", "--auto-compress", "--file"])
        .arg(&draft);
    let folders = stacks.iter().map(|stack| stack.folder());
    if !with_compiler {
        let exclude = |folder| format!("--exclude={folder}/{}", compiler::FOLDER);
        tar.args(folders.clone().map(exclude));
    }
    work::run(tar.arg("--directory").arg(&cache).args(folders))?;
    fs::rename(draft, &archive).doing(&writing)
}

/// Installs the missing parts of `stacks`, or of all in `archive`, and returns which those were.
pub(crate) fn import(stacks: &[Stack], archive: &Path, needs_compiler: bool) -> Result<Vec<Stack>> {
    let bad = |reason: &dyn std::fmt::Display| {
        Error::input(format!(
            "cannot install from {}: {reason}",
            archive.display()
        ))
    };
    let file = archive.canonicalize().map_err(|error| bad(&error))?;
    let work = Work::begin(&cache_dir()?)?;
    work.step(&format!("the contents of {}", archive.display()), || {
        let folder = work.path("archive");
        fs::create_dir(&folder).doing("make a scratch folder")?;
        let mut tar = Command::new("tar");
        tar.args(["--extract", "--no-same-owner", "--file"])
            .arg(file);
        work::run(tar.arg("--directory").arg(&folder)).map_err(|error| bad(&error))?;

        let packed = |stack: Stack| Prefix::in_cache(stack, folder.clone());
        let held = Stack::ALL.into_iter().filter(|&it| packed(it).is_whole());
        let held: Vec<Stack> = held.collect();
        if let Some(stack) = stacks.iter().find(|stack| !held.contains(stack)) {
            return Err(bad(&format!(
                "it holds no ROCm {stack}; make it with `setup --stack {stack} --export`"
            )));
        }
        if held.is_empty() {
            return Err(bad(&"it holds no ROCm; make it with `setup --export`"));
        }
        let taken = if stacks.is_empty() { &held } else { stacks };
        if needs_compiler && taken.iter().any(|&it| packed(it).compiler_bin().is_none()) {
            return Err(bad(&"it holds no compiler; export it with `--compiler`"));
        }
        for &stack in taken {
            Prefix::of(stack)?.take(&packed(stack), &work)?;
        }
        Ok(taken.to_vec())
    })
}

impl Prefix {
    fn is_whole(&self) -> bool {
        library::find(&self.lib(), HSA).is_some() && !self.dbgapi_builds().is_empty()
    }

    fn take(&self, other: &Self, work: &Work) -> Result<()> {
        // The machine that exported it may have a newer glibc.
        if self.stack == Stack::Rocm7 {
            debian::fit_runtime(other.root())?;
            if other.compiler_bin().is_some() {
                debian::fit_compiler(&compiler::folder(other))?;
            }
        }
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
        match self.stack {
            Stack::Rocm6 => dbgapi::link_newest(self, work),
            Stack::Rocm7 => Ok(()),
        }
    }
}
