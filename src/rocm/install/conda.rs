//! Fetches conda-forge's packages through the machine's own client, and so its own mirrors.

use std::env;
use std::path::PathBuf;
use std::process::Command;

use super::work::{self, Work};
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
        // Leave nothing in the user's own package cache or list of environments, and link to
        // nothing outside the new one.
        command.env("CONDA_PKGS_DIRS", work.path("conda-packages"));
        for client in ["CONDA", "MAMBA"] {
            command.env(format!("{client}_REGISTER_ENVS"), "false");
            command.env(format!("{client}_ALWAYS_SOFTLINK"), "false");
        }
        work::run(&mut command)?;
        Ok(prefix)
    }
}
