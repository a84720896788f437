//! Tries each layer of the stack in a prepared process, from the bottom up.

use std::time::Duration;

use super::{Doctor, libraries};
use crate::agent::dbgapi::pci::PciAddress;
use crate::agent::platform::{loaded, places};
use crate::dbgapi::{AgentState, EventKind, Library, Process, RuntimeState};
use crate::launch::{self, Gpu, Memory, Source};
use crate::model::doctor::GpuFacts;
use crate::rocm::platform::Platform;
use crate::{Error, Result};

const KERNEL: &str = r#"extern "C" __global__ void squares(unsigned *out) {
  out[threadIdx.x] = threadIdx.x * threadIdx.x;
}"#;
const WORK_ITEMS: u32 = 64;
const KERNEL_DEADLINE: Duration = Duration::from_secs(60);

impl From<Gpu> for GpuFacts {
    fn from(gpu: Gpu) -> Self {
        Self {
            index: gpu.index(),
            name: gpu.name().to_owned(),
            target: gpu.target().to_owned(),
            compute_units: gpu.compute_units(),
            wave_size: gpu.wave_size(),
            cooperative: gpu.supports_cooperative(),
        }
    }
}

pub(super) fn describe(platform: &Platform) -> String {
    let kind = if platform.is_software() {
        "the software GPU"
    } else {
        "hardware"
    };
    let root = &platform.installation().root;
    let version = places::version_under(root).map(|version| format!(" {version}"));
    let version = version.unwrap_or_default();
    format!("{kind}, with the ROCm{version} in {}", root.display())
}

/// Runs every check whose needs are met. Only a dbgapi that does not load is an error: it is bad
/// input, as for any other command.
pub(super) fn everything(doctor: &mut Doctor<'_>, platform: &Platform) -> Result<()> {
    let installation = platform.installation();
    let library = Library::load(&installation.dbgapi)?;
    let version = library.version().to_string();
    let caveat = crate::agent::dbgapi::library::caveat(library.version());
    let caveat = caveat.map(|text| format!("; {text}")).unwrap_or_default();
    let build = library.build_name().map_err(Error::from);
    doctor.check(
        "dbgapi",
        build.map(|build| ((), format!("{version}, built as `{build}`{caveat}"))),
    );

    if let Some((gpu, all)) = doctor.check("runtime", start(platform)) {
        doctor.findings.environment = Some(platform.environment(gpu.arch(), all.len(), &version));
        doctor.findings.gpus = all;
        let r_version = loaded::r_version(&installation.hsa);
        doctor.findings.r_version = r_version;
        doctor.check("attach", attach(library, &gpu, r_version));
        if let Some(code) = doctor.check("compile", compile(&gpu)) {
            doctor.check("launch", run(&gpu, &code));
        }
        doctor.check("cooperative", cooperative(&gpu));
    }
    doctor.findings.libraries = libraries::loaded(installation, Some(&version));
    Ok(())
}

fn start(platform: &Platform) -> Result<((Gpu, Vec<GpuFacts>), String)> {
    let count = Gpu::count()?;
    if count == 0 {
        return Err(Error::environment(
            "HIP finds no GPU: this ROCm may be older than the GPU. Name another with `--rocm \
             DIR`; AMD_LOG_LEVEL=3 makes HIP give its reasons",
        ));
    }
    let all = (0..count).map(|index| Gpu::open(index).map(GpuFacts::from));
    let all = all.collect::<Result<_>>()?;
    let gpu = Gpu::open(platform.device())?;
    let detail = format!(
        "HIP starts, and device {} of {count} is {}",
        gpu.index(),
        gpu.arch()
    );
    Ok(((gpu, all), detail))
}

fn attach(library: Library, gpu: &Gpu, r_version: Option<i32>) -> Result<((), String)> {
    let process = Process::attach_with(library)?;
    let mut state = None;
    while let Some(event) = process.next_event()? {
        if let EventKind::Runtime(reported) = event.kind() {
            state = Some(reported);
        }
        process.event_processed(event)?;
    }
    let mut supported = false;
    for agent in process.agents()? {
        supported |= PciAddress::of(&process, agent)?.shares_board_with(gpu.pci_address()?)
            && process.agent_state(agent)? == AgentState::SUPPORTED;
    }
    let version = process.version();
    process.detach()?;

    let abi = r_version.map_or("unknown".to_owned(), |version| version.to_string());
    if !supported {
        return Err(Error::environment(format!(
            "dbgapi {version} cannot debug this {}: it is older than the GPU (choose another with \
             `--dbgapi`), or the GPU's firmware or Linux's amdgpu driver is too old for debugging",
            gpu.arch()
        )));
    }
    if state != Some(RuntimeState::LOADED_SUCCESS) {
        return Err(Error::environment(format!(
            "dbgapi {version} refuses the runtime, whose debug ABI (r_version) is {abi}; choose a \
             dbgapi as new as the runtime with `--dbgapi`, and end any other debugger of this GPU"
        )));
    }
    Ok((
        (),
        format!("dbgapi attaches; the runtime's debug ABI (r_version) is {abi}"),
    ))
}

fn compile(gpu: &Gpu) -> Result<(Vec<u8>, String)> {
    let code = launch::compile(&Source::new("squares.hip", KERNEL), gpu.target())?;
    Ok((code, format!("hiprtc builds for {}", gpu.target())))
}

fn run(gpu: &Gpu, code: &[u8]) -> Result<((), String)> {
    let expected: Vec<u32> = (0..WORK_ITEMS).map(|id| id * id).collect();
    let out = gpu.buffer::<u32>(expected.len(), Memory::Device)?;
    let launch = gpu
        .load(code)?
        .launch("squares")
        .grid(1)
        .block(WORK_ITEMS)
        .arg(&out);
    launch.start()?.wait(KERNEL_DEADLINE)?;
    if out.read::<u32>()? != expected {
        return Err(Error::failed(
            "a kernel that squares its ids gave wrong results",
        ));
    }
    Ok(((), "a kernel runs, and its results are right".into()))
}

fn cooperative(gpu: &Gpu) -> Result<((), String)> {
    if !gpu.supports_cooperative() {
        return Err(Error::unsupported(
            "the driver offers this GPU no global wave sync, so no kernel can sync its grid",
        ));
    }
    let across = if gpu.supports_multi_device() {
        ", across GPUs too"
    } else {
        ""
    };
    Ok(((), format!("HIP offers cooperative launches{across}")))
}
