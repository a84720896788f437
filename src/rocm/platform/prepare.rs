//! Starts a process on the platform that [`Options`] ask for.

#![allow(unsafe_code)]

use std::env;
use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::process::CommandExt;
use std::process::{self, Command};

use super::hardware::{self, Hardware};
use super::options::{DBGAPI_VARIABLE, DEVICE_VARIABLE, GPU_VARIABLE, ROCM_VARIABLE};
use super::{
    GpuSpec, Options, PLATFORM_VARIABLE, Platform, SOFT_GPU_VARIABLE, SoftGpu, installation,
    preload, program,
};
use crate::{Error, Result};

/// Makes the runtime report that no GPU supports images.
const NO_IMAGES_VARIABLE: &str = "HSA_DISABLE_IMAGE";
/// The id of the process that re-executed itself. Its children are not mistaken for it.
const ENTERED_VARIABLE: &str = "WAVEPROBE_ENTERED";

/// The GPU that a job gets.
pub(super) enum Choice {
    Hardware(Hardware),
    Software(SoftGpu),
}

impl Options {
    pub(super) fn choose_gpu(&self) -> Result<Choice> {
        let find_hardware = || {
            // Below a software GPU, the driver's files are the model's.
            match env::var_os(SOFT_GPU_VARIABLE) {
                Some(_) => Ok(None),
                None => Hardware::find(),
            }
        };
        match self.gpu_spec()? {
            GpuSpec::Software(gpu) => Ok(Choice::Software(gpu)),
            GpuSpec::Auto => Ok(find_hardware()?
                .map_or_else(|| Choice::Software(SoftGpu::default()), Choice::Hardware)),
            GpuSpec::Hardware => find_hardware()?.map(Choice::Hardware).ok_or_else(|| {
                Error::environment(
                    "there is no AMD GPU here: the amdgpu driver lists none; \
                     `--gpu soft` runs on the software GPU",
                )
            }),
        }
    }

    /// A command that starts a user's `program` on the chosen GPU, and on the ROCm that it would load
    /// anyway.
    pub(crate) fn program(&self, program: impl AsRef<OsStr>) -> Result<Command> {
        self.command(program.as_ref(), false)
    }

    /// A command that starts `program` as a prepared process. If it `is_ours`, it gets our choice of
    /// ROCm.
    ///
    /// On hardware this waits until no other job has the GPU. The GPU is taken until the command
    /// is dropped and its process has ended.
    fn command(&self, program: &OsStr, is_ours: bool) -> Result<Command> {
        let choice = self.choose_gpu()?;
        let device = self.device_index()?;
        let mut command = Command::new(program);
        command.envs(self.env.iter().map(|(name, value)| (name, value)));
        check_temporary(&command)?;

        let software = match &choice {
            Choice::Software(asked) => {
                let gpus = self.gpus_needed.max(device.saturating_add(1));
                let gpu = asked.with_room_for(gpus, self.cus_wanted);
                self.check_count(device, gpu.count() as usize)?;
                command.env(SOFT_GPU_VARIABLE, gpu.to_string());
                command.env(GPU_VARIABLE, format!("soft:{asked}"));
                // The model has no image instructions. Told so, HIP does not spend a quarter of its
                // start-up on compiling kernels that use them.
                if command
                    .get_envs()
                    .all(|(name, _)| name != NO_IMAGES_VARIABLE)
                    && env::var_os(NO_IMAGES_VARIABLE).is_none()
                {
                    command.env(NO_IMAGES_VARIABLE, "1");
                }
                Some(gpu)
            }
            Choice::Hardware(hardware) => {
                self.check_count(device, hardware.count())?;
                command.env(GPU_VARIABLE, "hw");
                None
            }
        };
        let installation = if is_ours {
            let installation = installation::search(self, software.is_some())?;
            installation.apply(&mut command);
            preload::audit(&mut command, false)?;
            Some(installation)
        } else {
            program::lead(self, software.is_some(), &mut command)?
        };
        let preload = preload::apply(&mut command)?;

        let root = installation.as_ref().map(|it| it.root.clone());
        let dbgapi = match &installation {
            Some(installation) => Some(installation.dbgapi.clone()),
            None => installation::chosen_dbgapi(self)?,
        };
        command.envs(root.iter().map(|root| (ROCM_VARIABLE, root)));
        command.envs(dbgapi.iter().map(|dbgapi| (DBGAPI_VARIABLE, dbgapi)));
        command.env(DEVICE_VARIABLE, device.to_string());
        let platform = Platform {
            installation,
            named_rocm: root.filter(|_| is_ours || self.rocm.is_some()),
            named_dbgapi: dbgapi.filter(|_| is_ours || self.dbgapi.is_some()),
            software,
            device,
            preload,
        };
        let platform = serde_json::to_string(&platform)
            .map_err(|error| Error::environment(format!("cannot pass on ROCm's paths: {error}")))?;
        command.env(PLATFORM_VARIABLE, platform);

        if let Choice::Hardware(hardware) = choice {
            let reservation = hardware.reserve()?;
            command.env(hardware::RESERVED_VARIABLE, reservation.names);
            bequeath(&mut command, reservation.locks);
        }
        Ok(command)
    }

    /// Replaces this process by a prepared copy of itself, unless it is that copy.
    ///
    /// Everything before the call happens twice, so call it before reading input or printing.
    pub(crate) fn enter(&self) -> Result<&'static Platform> {
        let id = process::id().to_string();
        if env::var(ENTERED_VARIABLE).is_ok_and(|entered| entered == id) {
            return Platform::current();
        }
        let error = self
            .same_program()?
            .args(env::args_os().skip(1))
            .env(ENTERED_VARIABLE, id)
            .exec();
        Err(Error::environment(format!(
            "cannot restart this program: {error}"
        )))
    }

    /// A [`command`](Self::command) for this process's own program, without arguments.
    pub(crate) fn same_program(&self) -> Result<Command> {
        // The link still leads to this program after its file is replaced by a new build.
        let program = env::current_exe().ok().filter(|path| path.exists());
        let program = program.unwrap_or_else(|| "/proc/self/exe".into());
        let mut command = self.command(program.as_os_str(), true)?;
        if let Some(name) = env::args_os().next() {
            command.arg0(name);
        }
        Ok(command)
    }

    fn check_count(&self, device: usize, count: usize) -> Result<()> {
        if device >= count {
            return Err(Error::input(format!(
                "there is no device {device}: the GPUs are numbered from 0, and there are {count}"
            )));
        }
        if self.gpus_needed > count {
            let needed = self.gpus_needed;
            return Err(Error::unsupported(format!(
                "this needs {needed} GPUs, and has {count}"
            )));
        }
        Ok(())
    }
}

/// HIP compiles kernels of its own as it starts, in the folder that LLVM takes for temporary files.
/// If it cannot, it reports hipErrorOutOfMemory.
fn check_temporary(command: &Command) -> Result<()> {
    let (variable, folder) = ["TMPDIR", "TMP", "TEMP", "TEMPDIR"]
        .map(|name| (name, crate::agent::platform::variable_of(command, name)))
        .into_iter()
        .find(|(_, folder)| !folder.is_empty())
        .unwrap_or(("TMPDIR", "/tmp".into()));
    let explain = |error| crate::output::no_temporary(variable, folder.as_ref(), &error);
    (tempfile::tempfile_in(&folder).map(drop)).map_err(|error| Error::environment(explain(error)))
}

/// Keeps `files`, and so their locks, open in the command's process.
fn bequeath(command: &mut Command, files: Vec<File>) {
    let keep_open = move || {
        for file in &files {
            // SAFETY: `file` owns the descriptor, and F_SETFD takes an integer.
            if unsafe { libc::fcntl(file.as_raw_fd(), libc::F_SETFD, 0) } == -1 {
                return Err(io::Error::last_os_error());
            }
        }
        Ok(())
    };
    // SAFETY: the closure allocates nothing and calls only `fcntl`, which is safe after a fork.
    unsafe { command.pre_exec(keep_open) };
}
