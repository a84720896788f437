//! What the driver will not debug.

use crate::agent::debugs_cooperative;
use crate::launch::Gpu;
use crate::{Error, Result};

/// Refuses a GPU on which KFD allows a cooperative queue or a debugger, but not both.
///
/// Ask before attaching or launching: dbgapi reports the driver's refusal as FATAL, and HIP as an
/// unexplained failure.
pub(crate) fn check_cooperative(gpu: &Gpu) -> Result<()> {
    let (index, arch) = (gpu.index(), gpu.arch());
    if !debugs_cooperative(arch) {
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
