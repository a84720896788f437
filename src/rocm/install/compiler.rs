//! A prefix's optional part: clang for whole HIP programs, LLVM's tools, and headers.
//!
//! This installs the 6.3 stack's, and has what the 7.2 stack's shares with it.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::Prefix;
use super::apt::Apt;
use super::catalogue::Wanted;
use super::conda::Conda;
use super::work::{self, Doing, Work};
use crate::Result;

/// `clang-tools` has the offload bundler.
const PACKAGES: &[&str] = &[
    "clangxx=19",
    "clang-tools=19",
    "lld=19",
    "llvm-tools=19",
    "rocm-device-libs=6.4.3",
];

/// Its folder in the prefix.
pub(super) const FOLDER: &str = "llvm";

const HIPCC: &str = include_str!("hipcc.sh");
const HIPCC_OPTIONS: &str = r#"--hip-version=6.3.42134 \
    --rocm-device-lib-path="$llvm/lib/amdgcn/bitcode" \
    -isystem "$llvm/debian/hip/usr/include" -isystem "$rocm/include" \
    -idirafter "$rocm/dbgapi/sid/usr/include" -idirafter "$rocm/dbgapi/trixie/usr/include""#;

pub(super) fn folder(prefix: &Prefix) -> PathBuf {
    prefix.root().join(FOLDER)
}

pub(super) fn install(prefix: &Prefix, work: &Work, conda: &Conda, apt: &Apt) -> Result<()> {
    work.step("clang 19 and HIP's headers", || {
        let headers = vec![Wanted::between("libamdhip64-dev", "6.3", "7")];
        let hip = apt.unpack_chosen(work, "hip", &apt.choose(work, headers, |_| false)?)?;
        // For clients of the driver's debug interface, which Debian 12's own headers predate.
        let linux = apt.unpack(work, "sid", "linux", &["linux-libc-dev"])?;
        let staged = conda.create(work, "llvm", PACKAGES)?;
        work::publish(&hip, &staged.join("debian/hip"))?;
        work::publish(&linux, &staged.join("debian/linux"))?;
        finish(&staged).doing("configure clang")?;
        work::publish(&staged, &folder(prefix))
    })
}

fn finish(staged: &Path) -> io::Result<()> {
    let bin = staged.join("bin");
    // The packages write the environment's path into clang's configuration, and it is about to move.
    for entry in fs::read_dir(&bin)? {
        let path = entry?.path();
        if path.extension().is_some_and(|extension| extension == "cfg") {
            let text =
                fs::read_to_string(&path)?.replace(&*staged.to_string_lossy(), "<CFGDIR>/..");
            fs::write(path, text)?;
        }
    }
    write_hipcc(staged, HIPCC_OPTIONS)
}

/// Writes `bin/hipcc`, which gives clang `options`, in a shell's words, before the user's.
pub(super) fn write_hipcc(staged: &Path, options: &str) -> io::Result<()> {
    let script = HIPCC.replace("STACK_OPTIONS", options);
    write_script(&staged.join("bin/hipcc"), &script)
}

pub(super) fn write_script(path: &Path, text: &str) -> io::Result<()> {
    fs::write(path, text)?;
    fs::set_permissions(path, fs::Permissions::from_mode(0o755))
}
