//! The table of architectures and the occupancy that follows from it, with clang 22 as the judge.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

use serde_json::Value as Json;

use crate::common::{compiler_bin_7, finish, scale};
use crate::{items, sites};

/// [`compile_file`] for `occupancy.hip`, which needs no headers.
fn compile(target: &[&str]) -> (Json, BTreeMap<String, u64>) {
    compile_file(
        "tests/sites/occupancy.hip",
        &[target, &["-nogpuinc", "-nogpulib"]].concat(),
    )
}

/// The listing of a source, and each kernel's waves on a SIMD according to clang's remarks. `target`
/// is the architecture, and then options.
fn compile_file(source: &str, target: &[&str]) -> (Json, BTreeMap<String, u64>) {
    let code = tempfile::NamedTempFile::new().unwrap();
    let mut hipcc = Command::new(compiler_bin_7().join("hipcc"));
    hipcc
        .arg(Path::new(env!("CARGO_MANIFEST_DIR")).join(source))
        .args(["-O2", "-Rpass-analysis=kernel-resource-usage"])
        .args(["--offload-device-only", "--no-gpu-bundle-output", "-o"])
        .arg(code.path())
        .arg(format!("--offload-arch={}", target[0]))
        .args(&target[1..]);
    let remarks = finish(&mut hipcc).succeeds().stderr;
    let after = |label: &'static str| {
        let rests = remarks.split(label).skip(1);
        rests.map(|rest| rest.split_whitespace().next().unwrap())
    };
    let waves = after("Occupancy [waves/SIMD]:").map(|count| count.parse().unwrap());
    let waves = after("Function Name:").map(Into::into).zip(waves).collect();
    let listing = sites(code.path(), &["--json", "-"]).succeeds().json();
    (listing["code_objects"][0].clone(), waves)
}

fn agrees(target: &[&str]) {
    let (object, remarks) = compile(target);
    assert_eq!(object["target"], target[0]);
    assert_eq!(object["warnings"], serde_json::json!([]), "{target:?}");
    let listed = items(&object, "kernels").filter_map(|kernel| {
        let waves = kernel["occupancy"]["waves_per_simd"].as_u64()?;
        Some((kernel["name"].as_str()?.to_owned(), waves))
    });
    let listed: BTreeMap<_, _> = listed.collect();
    assert_eq!(remarks.len(), 16, "{target:?}");
    // The chips of these differ, and clang assumes the smallest.
    if ["gfx9-4-generic", "gfx11-generic"].contains(&target[0]) {
        assert_eq!(listed, BTreeMap::new());
    } else {
        assert_eq!(listed, remarks, "{target:?}");
    }
}

#[test]
fn every_architecture_that_clang_knows_has_its_occupancy() {
    let mut clang = Command::new(compiler_bin_7().join("clang"));
    let listed = finish(clang.args(["--target=amdgcn-amd-amdhsa", "--print-supported-cpus"]));
    let listed = listed.stdout + &listed.stderr;
    let is_debugged = |name: &&str| name.starts_with("gfx9") || name.starts_with("gfx1");
    let all: Vec<&str> = listed.split_whitespace().filter(is_debugged).collect();
    assert!(all.contains(&"gfx1250") && all.contains(&"gfx9-generic"));
    all.into_iter().for_each(|arch| agrees(&[arch]));
}

#[test]
fn the_wave_size_and_the_mode_are_the_kernels_own() {
    for &arch in scale(
        &["gfx1100"][..],
        &["gfx1010", "gfx1030", "gfx1100", "gfx1201"],
    ) {
        agrees(&[arch, "-mwavefrontsize64"]);
        agrees(&[arch, "-mcumode"]);
    }
}

#[test]
fn the_resource_that_runs_out_is_named() {
    let (object, _) = compile(&["gfx90a"]);
    // A compute unit has 4 SIMDs of 8 slots, 512 VGPRs and 800 SGPRs each, and 64 KiB of LDS.
    for (name, workgroups, limit) in [
        ("slots_768", 2, "wave-slots"),
        ("vgprs_128", 3, "vgprs"),
        ("sgprs_101", 7, "sgprs"),
        ("lds_20_256", 3, "lds"),
    ] {
        let kernel = items(&object, "kernels").find(|kernel| kernel["name"] == name);
        let occupancy = &kernel.unwrap()["occupancy"];
        assert_eq!(occupancy["workgroups"], workgroups, "{name}");
        assert_eq!(occupancy["limit"], limit, "{name}");
    }
}

/// Up to 64 VGPRs leave all 16 slots of a SIMD. A call and a loop cost fewer, unless the callee
/// itself has more.
#[test]
fn the_spurious_waves_kernel_fills_gfx1250_and_so_it_does_with_a_call_and_a_loop() {
    for level in ["-O0", "-O2"] {
        let (object, remarks) =
            compile_file("tests/sites/spurious_variants.hip", &["gfx1250", level]);
        for (name, waves, limit) in [
            ("spurious_waves", 16, "wave-slots"),
            ("with_call_and_loop", 16, "wave-slots"),
            ("with_greedy_call", 8, "vgprs"),
        ] {
            let kernel = items(&object, "kernels").find(|kernel| kernel["name"] == name);
            let occupancy = &kernel.unwrap()["occupancy"];
            assert_eq!(
                (&occupancy["waves_per_simd"], &occupancy["limit"]),
                (&waves.into(), &limit.into()),
                "{name} {level}"
            );
            assert_eq!(remarks[name], waves, "{name} {level}");
        }
    }
}
