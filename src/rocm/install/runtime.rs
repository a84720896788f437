//! The 6.3 stack's first part: ROCr, HIP, hiprtc and comgr.
//!
//! Its `lib` goes first on the library path of users' programs, so it gets only what ROCm loads.
//! The rest of the conda environment would shadow the machine's curl, OpenSSL and ncurses.

use std::os::unix::fs::symlink;
use std::path::Path;
use std::{fs, io};

use super::Prefix;
use super::conda::Conda;
use super::library::{self, COMGR, Elf, HIP, HIPRTC, HSA};
use super::work::{self, Doing, Work};
use crate::Result;

const PACKAGES: &[&str] = &["hip-runtime-amd=6.3.3", "rocr-runtime=6.3.3"];
/// What is loaded by name; the rest follows from their dependencies.
const LIBRARIES: [&str; 5] = [HSA, HIP, HIPRTC, "libhiprtc-builtins.so", COMGR];

pub(super) fn install(prefix: &Prefix, work: &Work, conda: &Conda) -> Result<()> {
    work.step("ROCr, HIP and hiprtc 6.3.3", || {
        let environment = conda.create(work, "runtime-environment", PACKAGES)?;
        let staged = work.path("runtime");
        select(&environment, &staged).doing("take ROCm's libraries from its packages")?;
        work::publish(&staged, prefix.root())
    })
}

fn select(environment: &Path, staged: &Path) -> io::Result<()> {
    let (from, to) = (environment.join("lib"), staged.join("lib"));
    fs::create_dir_all(&to)?;
    for library in LIBRARIES {
        let names = library::names_of(&from, library);
        if names.is_empty() {
            return Err(io::Error::other(format!("they have no {library}")));
        }
        names.iter().try_for_each(|name| take(&from, &to, name))?;
    }
    // Newer builds of dbgapi ask for comgr 3, but call only functions that 2 has too.
    symlink(COMGR, to.join(format!("{COMGR}.3")))?;

    fs::create_dir(staged.join("include"))?;
    fs::rename(environment.join("include/hsa"), staged.join("include/hsa"))
}

/// Takes the library `name` and its dependencies, except those left to the machine, such as libc.
fn take(from: &Path, to: &Path, name: &str) -> io::Result<()> {
    let Ok(file) = from.join(name).canonicalize() else {
        return Ok(());
    };
    let real_name = file.file_name().unwrap_or_default();
    let first_time = !to.join(real_name).exists();
    if first_time {
        let copy = |_| fs::copy(&file, to.join(real_name)).map(drop);
        fs::hard_link(&file, to.join(real_name)).or_else(copy)?;
    }
    if !to.join(name).exists() {
        symlink(real_name, to.join(name))?;
    }
    if first_time {
        let elf = Elf::read(&file).map_err(|why| io::Error::other(format!("{name}: {why}")))?;
        elf.needed()
            .iter()
            .try_for_each(|needed| take(from, to, needed))?;
    }
    Ok(())
}
