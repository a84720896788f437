//! Installing ROCm's libraries into a private prefix.
//!
//! Each part of the prefix is put together in a scratch folder and published by one rename, so a
//! part that exists is complete, whenever an installation was interrupted. Installers take turns
//! under a lock; readers need none. No file in the prefix depends on where the prefix is.

mod apt;
mod archive;
mod compiler;
mod conda;
mod dbgapi;
mod runtime;
mod work;

use std::path::{Path, PathBuf};
use std::{env, path};

pub(crate) use crate::agent::platform::{library, notice};
use crate::model::environment::Dbgapi;
use crate::{Error, Result};
use apt::Apt;
use conda::Conda;
use work::Work;

/// The prefix's folder in the cache. A change of its layout or versions needs a new name.
const PREFIX_NAME: &str = "rocm-6.3.3";

/// The folder for everything that waveprobe keeps between runs. It may not exist yet.
pub(crate) fn cache_dir() -> Result<PathBuf> {
    let variable = |name| {
        env::var_os(name)
            .filter(|v| !v.is_empty())
            .map(PathBuf::from)
    };
    let base = || {
        let xdg = variable("XDG_CACHE_HOME").filter(|folder| folder.is_absolute());
        xdg.or_else(|| Some(env::home_dir()?.join(".cache")))
    };
    let folder = variable("WAVEPROBE_CACHE")
        .or_else(|| Some(base()?.join("waveprobe")))
        .and_then(|folder| path::absolute(folder).ok())
        .ok_or_else(|| Error::environment("there is no home folder; set WAVEPROBE_CACHE"))?;
    if !library::is_searchable(&folder) {
        return Err(Error::environment(format!(
            "the cache {} cannot stand in LD_LIBRARY_PATH, as it contains `:` or `;`; \
             set WAVEPROBE_CACHE to another folder",
            folder.display()
        )));
    }
    Ok(folder)
}

/// What to install besides the libraries, and from where.
#[derive(Debug, Default)]
pub(crate) struct Request {
    pub(crate) compiler: bool,
    /// Tries again a dbgapi that was passed over before.
    pub(crate) retry: bool,
    /// Replaces the Debian mirror of the machine's own sources.
    pub(crate) debian_mirror: Option<String>,
}

/// The private prefix, installed or not.
#[derive(Debug)]
pub(crate) struct Prefix {
    cache: PathBuf,
    root: PathBuf,
}

impl Prefix {
    pub(crate) fn locate() -> Result<Self> {
        cache_dir().map(Self::in_cache)
    }

    fn in_cache(cache: PathBuf) -> Self {
        let root = cache.join(PREFIX_NAME);
        Self { cache, root }
    }

    pub(crate) fn root(&self) -> &Path {
        &self.root
    }

    fn lib(&self) -> PathBuf {
        self.root.join("lib")
    }

    /// The builds of amd-dbgapi that are installed, newest first.
    pub(crate) fn dbgapi_builds(&self) -> Vec<Dbgapi> {
        dbgapi::builds(self)
    }

    /// The folder of `hipcc`, clang and LLVM's tools, if they are installed.
    pub(crate) fn compiler_bin(&self) -> Option<PathBuf> {
        Some(compiler::folder(self).join("bin")).filter(|bin| bin.is_dir())
    }

    /// Installs whatever is missing.
    pub(crate) fn install(&self, request: &Request) -> Result<()> {
        if self.missing(request).is_nothing() {
            return Ok(());
        }
        let work = Work::begin(&self.cache)?;
        // Whoever had the lock before may have done some of it.
        let missing = self.missing(request);
        let needs_conda = missing.runtime || missing.compiler;
        let needs_apt = missing.compiler || !missing.dbgapi.is_empty();
        let conda = needs_conda.then(Conda::find).transpose();
        let apt = needs_apt
            .then(|| Apt::find(request.debian_mirror.as_deref()))
            .transpose();
        let (conda, apt) = match (conda, apt) {
            (Err(first), Err(second)) => {
                return Err(Error::environment(format!("{first}\n{second}")));
            }
            (conda, apt) => (conda?, apt?),
        };

        if let Some(conda) = conda.as_ref().filter(|_| missing.runtime) {
            runtime::install(self, &work, conda)?;
        }
        if let Some(apt) = &apt {
            dbgapi::install(self, &work, apt, &missing.dbgapi)?;
        }
        dbgapi::link_newest(self, &work)?;
        if let (true, Some(conda), Some(apt)) = (missing.compiler, &conda, &apt) {
            compiler::install(self, &work, conda, apt)?;
        }
        Ok(())
    }

    fn missing(&self, request: &Request) -> Missing {
        Missing {
            runtime: !self.root.is_dir(),
            dbgapi: dbgapi::missing(self, request.retry),
            link: !self.lib().join(library::DBGAPI).is_file(),
            compiler: request.compiler && self.compiler_bin().is_none(),
        }
    }
}

struct Missing {
    runtime: bool,
    /// Debian's suites.
    dbgapi: Vec<&'static str>,
    /// The link to the default dbgapi.
    link: bool,
    compiler: bool,
}

impl Missing {
    fn is_nothing(&self) -> bool {
        !(self.runtime || self.link || self.compiler) && self.dbgapi.is_empty()
    }
}
