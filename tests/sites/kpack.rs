//! Files from ROCm's kernel archives are refused for what they are.

use std::fs;
use std::process::Command;

use crate::common::{build_hip, compiler_bin, finish};
use crate::sites;

#[test]
fn a_program_whose_code_is_in_archives_says_which() {
    let folder = tempfile::tempdir().unwrap();
    let [reference, split] = ["reference", "split"].map(|name| folder.path().join(name));
    // A MessagePack map of two keys, the second with an array of one string.
    let map = b"\x82\xabkernel_name\xa3app\xb2kpack_search_paths\x91\xb1.kpack/app1.kpack";
    fs::write(&reference, map).unwrap();
    let mut objcopy = Command::new(compiler_bin().join("llvm-objcopy"));
    objcopy
        .arg(format!(
            "--add-section=.rocm_kpack_ref={}",
            reference.display()
        ))
        .arg(build_hip(
            "tests/softgpu/programs/tutorial.hip",
            &["-O1", "-g"],
        ))
        .arg(&split);
    finish(&mut objcopy).succeeds();
    sites(&split, &[])
        .exits(2)
        .says("moved into kernel archives (.kpack/app1.kpack)");
}

#[test]
fn an_archive_is_not_taken_for_source() {
    let archive = tempfile::NamedTempFile::new().unwrap();
    fs::write(&archive, b"KPAK\x01\0\0\0\x10\0\0\0\0\0\0\0\x80").unwrap();
    sites(archive.path(), &[]).exits(2).says("kernel archive");
}
