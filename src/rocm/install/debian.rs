//! The 7.2 stack, which comes whole from Debian: its libraries, and its optional compiler.

use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;
use std::{fs, io};

use super::apt::{Apt, MANIFEST};
use super::catalogue::Wanted;
use super::library::{self, DBGAPI, HIP, HIPRTC};
use super::work::{self, Doing, Work};
use super::{Prefix, compiler, glibc};
use crate::agent::platform::places::VERSION_FILE;
use crate::{Error, Result};

const RUNTIME: [&str; 6] = [
    "libhsa-runtime64-1",
    "libamdhip64-7",
    "libhiprtc7",
    "libhiprtc-builtins7",
    "libamd-comgr3",
    "librocm-dbgapi0",
];
const HEADERS: [&str; 4] = [
    "libhsa-runtime-dev",
    "libamdhip64-dev",
    "libamd-comgr-dev",
    "amd-dbgapi-dev",
];
/// Every machine has these, and its shell must not meet ours on the library path.
const THE_MACHINES: [&str; 5] = ["libc6", "libgcc-s1", "libtinfo6", "liblzma5", "zlib1g"];
/// The names of LLVM's packages, before its major version.
const LLVM: [&str; 5] = ["clang-", "clang-tools-", "libclang-cpp", "lld-", "llvm-"];
const TOOLS: &str = "clang clang++ clang-offload-bundler clang-linker-wrapper lld ld.lld llvm-dis \
    llvm-dwarfdump llvm-mc llvm-objcopy llvm-objdump llvm-offload-binary llvm-readelf llvm-readobj";
const LIBRARY_FOLDER: &str = "usr/lib/x86_64-linux-gnu";

/// Starts one of LLVM's tools, which Debian builds to find their libraries in system folders.
const LAUNCHER: &str = r#"#!/bin/sh
llvm=$(dirname "$(dirname "$(readlink -f "$0")")")
export LD_LIBRARY_PATH="$llvm/../lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
exec "$llvm/libexec/TOOL" "$@"
"#;

/// Debian's libraries have no run path, so a program's must be an RPATH, which they inherit.
const HIPCC_OPTIONS: &str = r#"-Xlinker --disable-new-dtags \
    --hip-version=HIP_VERSION --rocm-device-lib-path="$llvm/lib/clang/LLVM_VERSION/amdgcn/bitcode" \
    -isystem "$rocm/include""#;

fn of_this_release(name: impl Into<String>) -> Wanted {
    Wanted::between(name, "7.2", "7.3")
}

pub(super) fn install_runtime(prefix: &Prefix, work: &Work, apt: &Apt) -> Result<()> {
    work.step("ROCr, HIP, hiprtc and amd-dbgapi 7.2", || {
        let is_needed = |name: &str| {
            name.starts_with("lib") && !name.ends_with("-dev") && !THE_MACHINES.contains(&name)
        };
        let mut packages = apt.choose(work, RUNTIME.map(of_this_release).into(), is_needed)?;
        packages.extend(apt.choose(work, HEADERS.map(of_this_release).into(), |_| false)?);
        let runtime = packages.iter().find(|package| package.name == RUNTIME[0]);
        let version = runtime.map_or("7.2", |package| package.upstream());
        let unpacked = apt.unpack_chosen(work, "rocm7", &packages)?;
        let staged = work.path("rocm7-prefix");
        arrange_runtime(&unpacked, &staged, version).doing("take ROCm from its packages")?;
        fit_runtime(&staged)?;
        work::publish(&staged, prefix.root())
    })
}

fn arrange_runtime(unpacked: &Path, staged: &Path, version: &str) -> io::Result<()> {
    take_libraries(unpacked, &staged.join("lib"))?;
    fs::rename(unpacked.join("usr/include"), staged.join("include"))?;
    fs::rename(unpacked.join(MANIFEST), staged.join(MANIFEST))?;
    let note = staged.join(VERSION_FILE);
    note.parent().map_or(Ok(()), fs::create_dir)?;
    fs::write(note, format!("{version}\n"))
}

fn take_libraries(unpacked: &Path, to: &Path) -> io::Result<()> {
    fs::create_dir_all(to)?;
    let entries = fs::read_dir(unpacked.join(LIBRARY_FOLDER))?.flatten();
    let is_library = |path: &Path| path.is_file() && path.to_string_lossy().contains(".so");
    // Whether a link leads anywhere is seen before its target moves.
    let libraries: Vec<_> = entries.filter(|entry| is_library(&entry.path())).collect();
    let mut libraries = libraries.iter();
    libraries.try_for_each(|entry| fs::rename(entry.path(), to.join(entry.file_name())))
}

/// Makes the libraries under `root` load on this machine, or says why they do not.
pub(super) fn fit_runtime(root: &Path) -> Result<()> {
    glibc::fit(root, &["lib"], glibc::version())?;
    let lib = root.join("lib");
    for name in [HIP, HIPRTC, DBGAPI] {
        let refuse = |why: &str| Error::environment(format!("ROCm 7.2 does not load here: {why}"));
        let file = library::find(&lib, name).ok_or_else(|| refuse(&format!("it has no {name}")))?;
        let problems = library::load_problems(&file, |ldd| {
            ldd.env("LD_LIBRARY_PATH", &lib);
        });
        problems.first().map_or(Ok(()), |why| Err(refuse(why)))?;
    }
    Ok(())
}

pub(super) fn fit_compiler(folder: &Path) -> Result<()> {
    glibc::fit(folder, &["lib", "libexec"], glibc::version())
}

pub(super) fn install_compiler(prefix: &Prefix, work: &Work, apt: &Apt) -> Result<()> {
    // clang shares LLVM's library with comgr.
    let [llvm, _] = numbers_of(prefix, "libLLVM.so")?;
    let [major, minor, patch] = numbers_of(prefix, HIP)?;
    work.step(&format!("clang {llvm}"), || {
        let mut wanted = Vec::from(LLVM.map(|stem| Wanted::any(format!("{stem}{llvm}"))));
        wanted.push(Wanted::any(format!("libclang-common-{llvm}-dev")));
        wanted.push(of_this_release(format!("rocm-device-libs-{llvm}")));
        let packages = apt.choose(work, wanted, |_| false)?;
        let unpacked = apt.unpack_chosen(work, "clang7", &packages)?;
        let staged = work.path("rocm7-llvm");
        let options = HIPCC_OPTIONS
            .replace("HIP_VERSION", &format!("{major}.{minor}.{patch}"))
            .replace("LLVM_VERSION", &llvm.to_string());
        arrange_compiler(&unpacked, &staged, llvm)
            .and_then(|()| compiler::write_hipcc(&staged, &options))
            .doing("take clang from its packages")?;
        fit_compiler(&staged)?;
        let mut clang = Command::new(staged.join("libexec/clang"));
        work::run(clang.arg("--version").env("LD_LIBRARY_PATH", prefix.lib()))?;
        work::publish(&staged, &compiler::folder(prefix))
    })
}

/// The first numbers of the version in the name of one of the prefix's libraries.
fn numbers_of<const N: usize>(prefix: &Prefix, name: &str) -> Result<[u32; N]> {
    let read = || {
        let file = library::find(&prefix.lib(), name)?.canonicalize().ok()?;
        let numbers = library::parse_version(library::version_in_name(&file)?)?;
        numbers.first_chunk().copied()
    };
    read().ok_or_else(|| prefix.damaged())
}

fn arrange_compiler(unpacked: &Path, staged: &Path, llvm: u32) -> io::Result<()> {
    let from = unpacked.join(format!("usr/lib/llvm-{llvm}"));
    take_libraries(unpacked, &staged.join("lib"))?;
    fs::rename(from.join("lib/clang"), staged.join("lib/clang"))?;
    fs::rename(unpacked.join(MANIFEST), staged.join(MANIFEST))?;
    fs::create_dir(staged.join("bin"))?;
    fs::create_dir(staged.join("libexec"))?;
    for tool in TOOLS.split_whitespace() {
        let (source, target) = (
            from.join("bin").join(tool),
            staged.join("libexec").join(tool),
        );
        match fs::read_link(&source) {
            Ok(other) => symlink(other, target)?,
            Err(_) => fs::rename(source, target)?,
        }
        let launcher = LAUNCHER.replace("TOOL", tool);
        compiler::write_script(&staged.join("bin").join(tool), &launcher)?;
    }
    Ok(())
}
