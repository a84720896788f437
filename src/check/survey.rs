//! The first child of a run: what are the GPU and the build, and can the one debug the other?

use std::fs;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::context::Context;
use super::judge::{Halt, Outcome, set_up};
use super::rig::Rig;
use crate::agent::platform::disassembler::Disassembler;
use crate::agent::platform::loaded;
use crate::dbgapi::{EventKind, RuntimeState, Status, journal};
use crate::launch::Gpu;
use crate::launch::check_cooperative;
use crate::model::environment::Environment;

pub(super) const FILE: &str = "survey";

/// What is known before anything that may crash. An error here is the user's `--dbgapi`.
pub(super) type Surveyed = Result<Survey, String>;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Survey {
    pub(super) environment: Environment,
    pub(super) version: [u32; 3],
    pub(super) disassembler: Disassembler,
    pub(super) notes: Vec<String>,
}

/// Writes the [`Survey`], and then ends as unsupported if no case can mean anything here.
pub(super) fn take(context: &Context, folder: &Path) -> Outcome {
    let write = |surveyed: Surveyed| {
        let json = serde_json::to_vec(&surveyed).map_err(Into::into);
        let written = json.and_then(|json| fs::write(folder.join(FILE), json));
        written.map_err(|error| Halt::Unresolved(format!("cannot write the survey: {error}")))
    };
    let version = match context.library() {
        Ok(library) => library.version(),
        Err(Halt::Unresolved(reason)) => return write(Err(reason)),
        Err(halt) => return Err(halt),
    };
    let (gpu, platform) = (context.gpu()?, context.platform);
    let mut notes = Vec::from_iter(check_cooperative(&gpu).err().map(|why| why.to_string()));
    notes.extend(crate::agent::dbgapi::library::caveat(version));
    if let Some(abi) = loaded::r_version(&platform.installation().hsa)
        && let Some(newest) = version.newest_runtime().filter(|&newest| newest < abi)
    {
        notes.push(format!(
            "dbgapi {version} runs on a newer runtime than it supports (r_version {abi}, and it \
             knows up to {newest}), so a failure that is not a known defect may come from that alone"
        ));
    }
    write(Ok(Survey {
        environment: platform.environment(gpu.arch(), set_up(Gpu::count())?, &version.to_string()),
        version: [version.major, version.minor, version.patch],
        disassembler: Disassembler::of(&platform.installation().dbgapi),
        notes,
    }))?;

    // This also fills the compiler's cache, before many cases ask for the same kernels at once.
    let module = context.kernels()?;
    context.finish(&set_up(module.launch("nothing").start())?)?;

    let rig = Rig::attach_only(context)?;
    let unknown = rig.architecture(module.code().elf_machine()).err();
    if unknown.is_some_and(|error| error.status() == Status::INVALID_ELF_AMDGPU_MACHINE) {
        let arch = gpu.arch();
        return Err(Halt::Unsupported(format!(
            "dbgapi {version} does not know {arch}"
        )));
    }
    let first = rig.next_event()?.map(|event| event.kind());
    if first == Some(EventKind::Runtime(RuntimeState::LOADED_ERROR_RESTRICTION)) {
        let log = journal::recent_messages().join("; ");
        return Err(Halt::Unsupported(format!(
            "dbgapi {version} refuses this runtime: {log}"
        )));
    }
    Ok(())
}
