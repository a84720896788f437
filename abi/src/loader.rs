//! What the program tells the audit library, and the names of ROCm's libraries.

/// The folders, separated by colons, that serve a program which finds no ROCm.
pub const FALLBACK_VARIABLE: &str = "WAVEPROBE_FALLBACK";
/// Set if those folders are the ROCm that the user named, which a program gets whatever it finds.
pub const FORCED_VARIABLE: &str = "WAVEPROBE_FALLBACK_FORCED";

/// The HSA runtime.
pub const HSA: &str = "libhsa-runtime64.so";
/// The HIP runtime.
pub const HIP: &str = "libamdhip64.so";
/// HIP's compiler at run time.
pub const HIPRTC: &str = "libhiprtc.so";
/// The code object manager, which holds a whole LLVM.
pub const COMGR: &str = "libamd_comgr.so";
/// The debugger's library.
pub const DBGAPI: &str = "librocm-dbgapi.so";

/// Whether `file` is the library `name`, in any version. A wheel may add a hash: `libx-0a1b2c3d.so`.
pub fn is_called(file: impl AsRef<std::path::Path>, name: &str) -> bool {
    let file = file.as_ref().file_name().unwrap_or_default();
    let file = file.to_string_lossy();
    let rest = file.strip_prefix(name.trim_end_matches(".so"));
    rest.and_then(|rest| rest.split_once(".so"))
        .is_some_and(|(hash, _)| hash.chars().all(|c| c == '-' || c.is_ascii_hexdigit()))
}
