//! `waveprobe run FILE.wpc`: the GPU that a capture's dispatch runs on, and what options change.

use std::path::Path;

use super::Args;
use crate::launch::{Gpu, Launch, Module, Replay, check_cooperative};
use crate::model::outcome::VerdictKind;
use crate::rocm::platform::{GpuSpec, Options, Platform};
use crate::{Error, Result};

/// Unless the user names a GPU, a software one is that of the capture, seed and all.
pub(super) fn place(replay: &Replay, options: Options) -> Result<Options> {
    let gpu = &replay.capture().outcome.environment.gpu;
    Ok(match (options.gpu_spec()?, &gpu.spec) {
        (GpuSpec::Auto, Some(spec)) if spec.starts_with("soft") => options.gpu(spec),
        (GpuSpec::Auto, _) if !Path::new("/dev/kfd").exists() => {
            options.gpu(format!("soft:{}", gpu.arch))
        }
        _ => options,
    })
}

pub(super) fn launch(
    args: &Args,
    replay: Replay,
    gpu: &Gpu,
    platform: &Platform,
) -> Result<Launch> {
    let outcome = &replay.capture().outcome;
    let (kind, then) = (outcome.verdict.kind, outcome.environment.clone());
    if (kind == VerdictKind::Fault || kind.is_hang()) && !args.may_harm(platform) {
        return Err(Error::input(format!(
            "the capture's verdict is {kind}; on hardware, launching it again needs --allow-faults"
        )));
    }
    let module = args.with_launcher(Module::load(gpu, replay.code(gpu)?)?, platform)?;
    let given = args.arguments.iter().map(|it| it.materialise(gpu));
    let mut launch = replay.launch(&module, given.collect::<Result<_>>()?)?;
    launch.grid = args.grid.unwrap_or(launch.grid);
    launch.block = args.block.unwrap_or(launch.block);
    launch.lds = args.lds.unwrap_or(launch.lds);
    if args.cooperative || args.no_cooperative {
        launch = launch.cooperative(args.cooperative);
    }
    if launch.is_cooperative()? {
        check_cooperative(gpu)?;
    }
    let now = platform.environment(gpu.arch(), Gpu::count()?, "").gpu;
    if (now.kind, &now.spec) != (then.gpu.kind, &then.gpu.spec) {
        launch
            .notes
            .push(format!("the capture was taken on another GPU: {then}"));
    }
    launch.check().map(|()| launch)
}
