//! What bindgen is asked for, one function to a generated file.
//!
//! Each takes the folder that holds the package's headers. Only the package's own items are
//! listed, so that the output does not depend on the machine's C library.

use std::fmt::Write;
use std::fs;
use std::path::Path;

use bindgen::{Builder, EnumVariation, RustEdition, RustTarget};

use crate::Result;

/// The part of HIP that is bound, as regular expressions.
const HIP_FUNCTIONS: &[&str] = &[
    "hipInit",
    "hip(Driver|Runtime)GetVersion",
    "hipGet(Device|DeviceCount|DevicePropertiesR0600|ErrorName|ErrorString|LastError)",
    "hipSetDevice(Flags)?",
    "hipDevice(Get|GetAttribute|GetName|GetPCIBusId|GetUuid|TotalMem|Synchronize|Reset)",
    "hipDevice([GS]etLimit|CanAccessPeer|EnablePeerAccess|DisablePeerAccess)",
    "hip(Malloc|MallocManaged|ExtMallocWithFlags|Free|MemGetInfo)",
    "hipHost(Malloc|Free|GetDevicePointer)",
    "hipMemcpy(|Async|HtoD|DtoH|DtoD|Peer|WithStream)",
    "hipMemset(|Async|D8|D32)",
    "hipStream(AddCallback|Create|CreateWithFlags|CreateWithPriority|Destroy|Query|Synchronize|WaitEvent)",
    "hipExtStreamCreateWithCUMask",
    "hipEvent(Create|CreateWithFlags|Destroy|Record|Query|Synchronize|ElapsedTime)",
    "hipModule(Load|LoadData|Unload|GetFunction|GetGlobal)",
    "hipFuncGetAttribute",
    "hipModuleLaunch(Kernel|CooperativeKernel|CooperativeKernelMultiDevice)",
    "hipModuleOccupancy.*",
];

fn builder(include: &Path, name: &str, source: &str) -> Result<Builder> {
    let rust = RustTarget::stable(89, 0).map_err(|error| error.to_string())?;
    Ok(bindgen::builder()
        .header_contents(name, source)
        .clang_arg(format!("-I{}", include.display()))
        .rust_target(rust)
        .rust_edition(RustEdition::Edition2024)
        .generate_comments(false)
        // A newer ROCm returns values that a Rust enum could not hold.
        .default_enum_style(EnumVariation::Consts)
        .prepend_enum_name(false)
        .derive_default(true)
        .wrap_unsafe_ops(true)
        .use_core())
}

/// Makes the functions fields of a struct, each a `Result`, since builds differ in their symbols.
fn loaded(builder: Builder, name: &str) -> Builder {
    builder
        .dynamic_library_name(name)
        .dynamic_link_require_all(false)
}

const DBGAPI: &str = "#include <amd-dbgapi/amd-dbgapi.h>";

pub fn dbgapi(include: &Path) -> Result<Builder> {
    Ok(loaded(builder(include, "dbgapi.h", DBGAPI)?, "Dbgapi")
        .allowlist_item("(amd_dbgapi|AMD_DBGAPI)_.*"))
}

/// The two types whose layout or values changed after 0.70.
pub fn dbgapi_70(include: &Path) -> Result<Builder> {
    Ok(builder(include, "dbgapi.h", DBGAPI)?
        .allowlist_type("amd_dbgapi_(callbacks_[st]|process_info_t)")
        .allowlist_recursively(false)
        .raw_line("use super::*;"))
}

pub fn hsa(include: &Path) -> Result<Builder> {
    let source = "
        #include <stdint.h>
        #include <hsa/hsa.h>
        #include <hsa/hsa_ext_amd.h>
        #include <hsa/hsa_ven_amd_loader.h>
        #include <hsa/amd_hsa_queue.h>
        #include <hsa/amd_hsa_signal.h>
        #include <hsa/hsa_api_trace.h>";
    Ok(loaded(builder(include, "hsa.hpp", source)?, "Hsa")
        // The second makes hsa_api_trace.h look for its neighbours where packages put them.
        .clang_args(["-std=c++14", "-DAMD_INTERNAL_BUILD"])
        .ignore_methods()
        .allowlist_function("hsa_.*")
        // Declared by the headers, but reachable only through a table.
        .blocklist_function("hsa_(ven|ext)_.*")
        .allowlist_type("(hsa|amd)_.*|HsaApiTable")
        .allowlist_var("(HSA|AMD)_.*"))
}

pub fn hip(include: &Path) -> Result<Builder> {
    let source = "#include <hip/hip_runtime_api.h>";
    Ok(loaded(builder(include, "hip.h", source)?, "Hip")
        .clang_arg("-D__HIP_PLATFORM_AMD__")
        .allowlist_function(HIP_FUNCTIONS.join("|"))
        .allowlist_var("hip(HostMalloc|Stream|Event|Cooperative|DeviceMalloc|DeviceSchedule|MemAttach|Occupancy).*"))
}

pub fn hiprtc(include: &Path) -> Result<Builder> {
    let source = "#include <hip/hiprtc.h>";
    Ok(loaded(builder(include, "hiprtc.h", source)?, "Hiprtc")
        .clang_arg("-D__HIP_PLATFORM_AMD__")
        .allowlist_function("hiprtc.*")
        .blocklist_function("hiprtcLink.*"))
}

pub fn kfd(include: &Path) -> Result<Builder> {
    let mut source = String::from("#include <linux/kfd_ioctl.h>\n#include <linux/kfd_sysfs.h>\n");
    // bindgen cannot evaluate `_IOWR(...)`, but the compiler can: restate each as a constant.
    let header = fs::read_to_string(include.join("linux/kfd_ioctl.h"))?;
    let requests = header
        .lines()
        .filter_map(|line| line.strip_prefix("#define")?.split_whitespace().next())
        .filter(|name| name.starts_with("AMDKFD_IOC_"));
    for name in requests {
        writeln!(source, "static const unsigned long value_{name} = {name};")?;
        writeln!(source, "#undef {name}")?;
        writeln!(source, "static const unsigned long {name} = value_{name};")?;
    }
    Ok(builder(include, "kfd.h", &source)?
        .clang_arg(format!("-I{}", include.join("x86_64-linux-gnu").display()))
        .allowlist_file(".*/kfd_(ioctl|sysfs).h")
        .allowlist_var("AMDKFD_IOC_.*"))
}
