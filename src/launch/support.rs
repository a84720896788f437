//! What the driver will not debug.

use crate::agent::refusal;
use crate::launch::Gpu;
use crate::{Error, Result};

/// Refuses a GPU on which KFD allows a cooperative queue or a debugger, but not both.
///
/// Ask before attaching or launching: dbgapi reports the driver's refusal as FATAL, and HIP as an
/// unexplained failure.
pub(crate) fn check_cooperative(gpu: &Gpu) -> Result<()> {
    let (index, arch) = (gpu.index(), gpu.arch());
    if refusal::is_certain(arch) {
        return Err(Error::unsupported(format!(
            "GPU {index} is a {arch}, where the driver does not debug cooperative launches"
        )));
    }
    if !gpu.supports_cooperative() {
        return Err(Error::unsupported(format!(
            "GPU {index} ({arch}) has no cooperative launch"
        )));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use crate::agent::tap::{Fault, Ioctl, Tap};
    use crate::{ErrorKind, Gpu, Options, Probe, Result, Source};

    /// As on a chip that the table allows, under a driver that does not.
    #[test]
    fn the_drivers_refusal_is_explained_whichever_comes_second() -> Result<()> {
        Options::default().gpu("soft").setup(true).isolated(|| {
            let refused = |ioctl, job: &dyn Fn() -> Result<()>| {
                let fault = Fault::Errno(Ioctl::named(ioctl).unwrap(), libc::EBUSY);
                Tap::find().unwrap().inject(fault, 1);
                let error = job().unwrap_err();
                assert_eq!(error.kind(), ErrorKind::Unsupported, "{error}");
                assert!(error.to_string().contains("gfx1150 to gfx1153 Linux 6.12"));
            };
            let module = Gpu::open(0)?.compile(&Source::new("k.hip", "__global__ void k() {}"))?;
            let launch = module.launch("k").cooperative(true);
            refused("ALLOC_QUEUE_GWS", &|| launch.start().map(drop));
            refused("ENABLE", &|| Probe::attach().map(drop));
            Ok(())
        })
    }
}
