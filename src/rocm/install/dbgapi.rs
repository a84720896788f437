//! The 6.3 stack's builds of amd-dbgapi, one from each of two Debian suites.
//!
//! Each stands under `dbgapi/SUITE` as its packages lay it out, header included. A suite that is
//! passed over leaves a note, so that `--setup` does not fetch it again before every command.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use super::apt::Apt;
use super::library::{self, DBGAPI};
use super::work::{self, Doing, Work};
use super::{Prefix, notice};
use crate::{Error, Result};

pub(super) const SUITES: [&str; 2] = ["sid", "trixie"];
const PACKAGES: &[&str] = &["librocm-dbgapi0", "amd-dbgapi-dev"];
const LIBRARY_FOLDER: &str = "usr/lib/x86_64-linux-gnu";

pub(super) fn folder(prefix: &Prefix, suite: &str) -> PathBuf {
    prefix.root().join("dbgapi").join(suite)
}

fn note(prefix: &Prefix, suite: &str) -> PathBuf {
    folder(prefix, suite).with_extension("passed-over")
}

/// The suites that are still to be fetched.
pub(super) fn missing(prefix: &Prefix, retry: bool) -> Vec<&'static str> {
    let settled = |suite| folder(prefix, suite).exists() || !retry && note(prefix, suite).exists();
    SUITES.into_iter().filter(|suite| !settled(suite)).collect()
}

/// Installs each suite's build. One is enough: sid moves on, and may outgrow this machine's libc.
pub(super) fn install(prefix: &Prefix, work: &Work, apt: &Apt, suites: &[&str]) -> Result<()> {
    let mut failures = Vec::new();
    for &suite in suites {
        let what = format!("amd-dbgapi from Debian {suite}");
        if let Err(error) = work.step(&what, || install_suite(prefix, work, apt, suite)) {
            failures.push((suite, format!("cannot use {what}: {error}")));
        }
    }
    let Some(fallback) = prefix.dbgapi_builds().into_iter().next() else {
        let reasons: Vec<String> = failures.into_iter().map(|(_, reason)| reason).collect();
        return Err(Error::environment(reasons.join("\n")));
    };
    for (suite, reason) in failures {
        notice(&reason);
        let version = &fallback.version;
        notice(format_args!(
            "going on with dbgapi {version}; `waveprobe setup` tries {suite} again"
        ));
        fs::write(note(prefix, suite), reason).doing("write to the prefix")?;
    }
    Ok(())
}

fn install_suite(prefix: &Prefix, work: &Work, apt: &Apt, suite: &str) -> Result<()> {
    let staged = apt.unpack(work, suite, &format!("dbgapi-{suite}"), PACKAGES)?;
    let build = library::dbgapi_in(&staged.join(LIBRARY_FOLDER))
        .ok_or_else(|| Error::environment(format!("its packages have no {DBGAPI}")))?;
    let problems = library::load_problems(&build.path, |ldd| {
        ldd.env("LD_LIBRARY_PATH", prefix.lib());
    });
    if let Some(problem) = problems.first() {
        let version = build.version;
        return Err(Error::environment(format!(
            "version {version} does not load: {problem}"
        )));
    }
    work::publish(&staged, &folder(prefix, suite))?;
    // There is a note only after an earlier failure.
    let _ = fs::remove_file(note(prefix, suite));
    Ok(())
}

/// Makes the newest build the prefix's own, for waveprobe and for programs that link to dbgapi.
pub(super) fn link_newest(prefix: &Prefix, work: &Work) -> Result<()> {
    let root = prefix.root().canonicalize().doing("find the prefix")?;
    let builds = prefix.dbgapi_builds();
    let Some(newest) = builds
        .first()
        .and_then(|build| build.path.strip_prefix(&root).ok())
    else {
        return Err(prefix.damaged());
    };
    // The plain name comes last, because it marks this step as done.
    for name in [format!("{DBGAPI}.0"), DBGAPI.to_owned()] {
        let staged = work.path(&name);
        symlink(Path::new("..").join(newest), &staged).doing("link to dbgapi")?;
        work::publish(&staged, &prefix.lib().join(name))?;
    }
    Ok(())
}
