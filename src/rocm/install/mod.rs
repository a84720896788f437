//! Installing ROCm's libraries into a private prefix, one for each [`Stack`].
//!
//! Each part of the prefix is put together in a scratch folder and published by one rename, so a
//! part that exists is complete, whenever an installation was interrupted. Installers take turns
//! under a lock; readers need none. No file in the prefix depends on where the prefix is.

mod apt;
pub(crate) mod archive;
mod catalogue;
mod compiler;
mod conda;
mod dbgapi;
mod debian;
pub(crate) mod glibc;
mod runtime;
mod work;

use std::path::{Path, PathBuf};

use crate::agent::platform::places;
pub(crate) use crate::agent::platform::places::{Stack, cache_dir};
pub(crate) use crate::agent::platform::{library, notice};
use crate::model::environment::Dbgapi;
use crate::{Error, Result};
use apt::Apt;
use conda::Conda;
use work::Work;
pub(crate) use work::on_path;

/// What to install besides the libraries, and from where.
#[derive(Debug, Default)]
pub(crate) struct Request {
    pub(crate) compiler: bool,
    /// Tries again a dbgapi that was passed over before.
    pub(crate) retry: bool,
    /// Replaces the Debian mirror of the machine's own sources.
    pub(crate) debian_mirror: Option<String>,
}

/// A stack's private prefix, installed or not.
#[derive(Debug)]
pub(crate) struct Prefix {
    stack: Stack,
    cache: PathBuf,
    root: PathBuf,
}

impl Prefix {
    pub(crate) fn of(stack: Stack) -> Result<Self> {
        cache_dir().map(|cache| Self::in_cache(stack, cache))
    }

    /// The prefix of every stack, with the default first.
    pub(crate) fn all() -> Result<Vec<Self>> {
        Stack::ALL.into_iter().map(Self::of).collect()
    }

    fn in_cache(stack: Stack, cache: PathBuf) -> Self {
        let root = cache.join(stack.folder());
        Self { stack, cache, root }
    }

    pub(crate) fn stack(&self) -> Stack {
        self.stack
    }

    pub(crate) fn is_installed(&self) -> bool {
        self.root.is_dir()
    }

    pub(crate) fn root(&self) -> &Path {
        &self.root
    }

    fn lib(&self) -> PathBuf {
        self.root.join("lib")
    }

    /// The builds of amd-dbgapi that are installed, newest first.
    pub(crate) fn dbgapi_builds(&self) -> Vec<Dbgapi> {
        places::dbgapi_under(&self.root)
    }

    /// The folder of `hipcc`, clang and LLVM's tools, if they are installed.
    pub(crate) fn compiler_bin(&self) -> Option<PathBuf> {
        Some(compiler::folder(self).join("bin")).filter(|bin| bin.is_dir())
    }

    /// The files that were changed to suit an older glibc.
    pub(crate) fn adjusted(&self) -> Vec<PathBuf> {
        let files_of = |part: PathBuf| {
            let names = glibc::adjusted(&part).into_iter();
            names.map(move |name| part.join(name))
        };
        let parts = [self.root.clone(), compiler::folder(self)];
        parts.into_iter().flat_map(files_of).collect()
    }

    fn damaged(&self) -> Error {
        let root = self.root.display();
        Error::environment(format!("{root} is damaged; remove it and set up again"))
    }

    /// Installs whatever is missing.
    pub(crate) fn install(&self, request: &Request) -> Result<()> {
        if self.missing(request).is_nothing() {
            return Ok(());
        }
        let work = Work::begin(&self.cache)?;
        // Whoever had the lock before may have done some of it.
        let missing = self.missing(request);
        match self.stack {
            Stack::Rocm6 => self.install_6(&work, request, &missing),
            Stack::Rocm7 => self.install_7(&work, request, &missing),
        }
    }

    fn install_7(&self, work: &Work, request: &Request, missing: &Missing) -> Result<()> {
        let apt = Apt::find(request.debian_mirror.as_deref())?;
        if missing.runtime {
            debian::install_runtime(self, work, &apt)?;
        }
        if missing.compiler {
            debian::install_compiler(self, work, &apt)?;
        }
        Ok(())
    }

    fn install_6(&self, work: &Work, request: &Request, missing: &Missing) -> Result<()> {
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
            runtime::install(self, work, conda)?;
        }
        if let Some(apt) = &apt {
            dbgapi::install(self, work, apt, &missing.dbgapi)?;
        }
        dbgapi::link_newest(self, work)?;
        if let (true, Some(conda), Some(apt)) = (missing.compiler, &conda, &apt) {
            compiler::install(self, work, conda, apt)?;
        }
        Ok(())
    }

    fn missing(&self, request: &Request) -> Missing {
        // The 7.2 stack's dbgapi is part of its runtime.
        let apart = self.stack == Stack::Rocm6;
        let suites = apart.then(|| dbgapi::missing(self, request.retry));
        Missing {
            runtime: !self.is_installed(),
            dbgapi: suites.unwrap_or_default(),
            link: apart && !self.lib().join(library::DBGAPI).is_file(),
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
