//! `show gpucore.PID`: a core is read through dbgapi into a capture, which is then shown.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use super::Global;
use super::saved::Saved;
use crate::agent::child::Folder;
use crate::agent::observe::postmortem::Cores;
use crate::model::stops::Excess;
use crate::rocm::platform::installation;
use crate::{Error, Result};

/// A pipe is not looked into, since that would consume it.
fn is_core(path: &Path) -> bool {
    let mut head = [0; 18];
    let read = || File::open(path)?.read_exact(&mut head);
    path.is_file() && { read }().is_ok() && waveprobe_core::corefile::is_core(&head)
}

/// [`Saved::load`], for a core too. For one, the program starts again with ROCm's libraries.
pub(super) fn load(
    path: &Path,
    host: Option<&Path>,
    excess: Excess,
    global: &Global,
) -> Result<Saved> {
    if !is_core(path) {
        let saved = Saved::load(path, excess)?;
        return match host {
            Some(_) => Err(Error::input("--host-core goes with a GPU's core file")),
            None => Ok(saved),
        };
    }
    let cores = Cores::open(path, host)?;
    // No GPU is used, so none is looked for or reserved.
    let options = global.options().gpu("soft");
    let newer = options.clone().setup(false).rocm("7.2");
    let takes_newer = cores.may_be_newer()
        && options.named_rocm().is_none()
        && installation::find(&newer).is_ok();
    let platform = if takes_newer { newer } else { options }.enter()?;
    let folder = Folder::new()
        .map_err(|error| Error::environment(format!("cannot make a temporary folder: {error}")))?;
    let capture = folder.path().join("core.wpc");
    cores.capture(platform, &capture)?;
    Saved::load(&capture, excess)
}
