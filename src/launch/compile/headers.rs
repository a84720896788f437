//! The headers that every source can include without having them on disk.

use std::path::Path;
use std::{fs, io};

/// Name and text of the headers that have content of their own.
pub(super) const SUPPLIED: [(&str, &str); 3] = [
    ("waveprobe.h", crate::code::SITE_HEADER),
    (
        "waveprobe_scenario.h",
        include_str!("../../../kernels/waveprobe_scenario.h"),
    ),
    ("waveprobe_prelude.h", include_str!("prelude.h")),
];

/// Headers that stand for the prelude: hiprtc has already declared the rest of what they hold.
pub(super) const ALIASES: &str = "\
    hip/hip_runtime.h hip/hip_runtime_api.h hip/hip_cooperative_groups.h hip/hip_common.h \
    hip/hip_version.h hip/hip_ext.h hip/hip_fp16.h hip/hip_bf16.h hip/hip_bfloat16.h \
    hip/hip_complex.h hip/hip_vector_types.h hip/hip_math_constants.h hip/math_functions.h \
    hip/device_functions.h hip/amd_detail/amd_hip_runtime.h hip/amd_detail/amd_hip_atomic.h \
    hip/amd_detail/amd_hip_unsafe_atomics.h hip/amd_detail/amd_hip_cooperative_groups.h \
    hip/amd_detail/amd_device_functions.h hip/amd_detail/amd_warp_functions.h \
    assert.h cassert float.h cfloat inttypes.h cinttypes limits.h climits math.h cmath \
    stdbool.h stddef.h cstddef stdint.h cstdint stdio.h cstdio stdlib.h cstdlib string.h cstring \
    algorithm limits type_traits utility iostream string vector";

/// Writes every header under `directory`.
pub(super) fn write(directory: &Path) -> io::Result<()> {
    fs::create_dir_all(directory.join("hip/amd_detail"))?;
    let aliases = ALIASES
        .split_whitespace()
        .map(|name| (name, "#include <waveprobe_prelude.h>\n"));
    SUPPLIED
        .into_iter()
        .chain(aliases)
        .try_for_each(|(name, text)| fs::write(directory.join(name), text))
}
