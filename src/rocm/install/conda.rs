//! Fetches conda-forge's packages through the machine's own client, and so its own mirrors.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

use super::work::{self, Doing, Work};
use crate::{Error, Result};

pub(super) struct Conda {
    program: PathBuf,
}

impl Conda {
    pub(super) fn find() -> Result<Self> {
        let on_path = ["micromamba", "mamba", "conda"]
            .into_iter()
            .filter_map(work::on_path);
        // Their shell hooks define a function, and leave the program itself off PATH.
        let hooked = ["MAMBA_EXE", "CONDA_EXE"]
            .into_iter()
            .filter_map(env::var_os);
        let mut programs = on_path.chain(hooked.map(PathBuf::from).filter(|path| path.is_file()));
        let program = programs.next().ok_or_else(|| {
            Error::environment(
                "set-up needs micromamba, mamba or conda on PATH, to fetch ROCr and HIP. Install \
                 micromamba, which is one file and needs no root; or install ROCm with its \
                 dbgapi package, and name it with `--rocm DIR`",
            )
        })?;
        Ok(Self { program })
    }

    /// Installs `packages` and their dependencies into the scratch folder `name`.
    pub(super) fn create(&self, work: &Work, name: &str, packages: &[&str]) -> Result<PathBuf> {
        let prefix = work.path(name);
        let mut command = Command::new(&self.program);
        command
            .args(["create", "--yes", "--quiet", "--prefix"])
            .arg(&prefix);
        command
            .args(["--override-channels", "--channel", "conda-forge"])
            .args(packages);
        // Leave nothing in the user's own package cache, and link to nothing outside the prefix.
        command.env("CONDA_PKGS_DIRS", work.path("conda-packages"));
        command
            .env("CONDA_ALWAYS_SOFTLINK", "false")
            .env("MAMBA_ALWAYS_SOFTLINK", "false");
        work::run(&mut command)?;
        self.unregister(&prefix, &work.path("aside"))
            .doing("tidy up after conda")?;
        Ok(prefix)
    }

    /// Takes `prefix` off the user's list of environments, on which micromamba always puts it.
    ///
    /// The only command for that removes the environment too, so it is given an empty one.
    fn unregister(&self, prefix: &Path, aside: &Path) -> io::Result<()> {
        fs::rename(prefix, aside)?;
        fs::create_dir_all(prefix.join("conda-meta"))?;
        fs::write(prefix.join("conda-meta/history"), "")?;
        // The clients ignore an entry that is left over.
        let _ = work::run(
            Command::new(&self.program)
                .args(["env", "remove", "--yes", "--prefix"])
                .arg(prefix),
        );
        if prefix.exists() {
            fs::remove_dir_all(prefix)?;
        }
        fs::rename(aside, prefix)
    }
}
