//! The same programs on ROCm 7.2, whose runtime asks other things of the driver.

use crate::common::{self, Finished};
use crate::runtime::MEMORY_CASES;
use crate::source_of;

#[track_caller]
fn run(gpu: &str, program: &str, cases: &[&str]) -> Finished {
    let arch = gpu.split(',').next().unwrap();
    let options = ["-O1", &format!("--offload-arch={arch}")];
    let program = common::build_hip_7(source_of(program), &options);
    let mut command = common::command();
    command.args([
        "soft",
        "--rocm",
        "7.2",
        "--gpu",
        &format!("soft:{gpu}"),
        "--",
    ]);
    let mut finished = common::finish(command.arg(program).args(cases));
    finished.stderr = common::without_leak_warning(&finished.stderr);
    finished
}

/// The default gfx942 has four XCCs.
#[track_caller]
fn passes(program: &str, cases: &[&str]) {
    for arch in common::scale(&["gfx942"][..], &["gfx942", "gfx90a", "gfx950"]) {
        let gpu = format!("{arch},count=2");
        crate::expect_passed(run(&gpu, program, cases), &gpu, cases);
    }
}

#[test]
fn the_runtimes_features() {
    let cases = [
        "scratch",
        "streams",
        "events",
        "graphs",
        "host_memory",
        "copies",
        "pools",
        "device_heap",
        "dynamic_lds",
        "cu_mask",
        "peer_copies",
        "peer_access",
    ];
    passes("runtime", &cases);
}

#[test]
fn virtual_memory_pools_and_managed_memory() {
    passes("memory", &MEMORY_CASES);
}

#[test]
fn grid_barriers_open() {
    let cases = ["two_gpus", "geometries", "largest_grid"];
    passes("cooperative", &cases[..common::scale(1, cases.len())]);
}

#[test]
fn a_range_that_is_no_longer_mapped_faults() {
    let finished = run("gfx942", "memory", &["unmapped"]);
    let address = finished.stdout.lines().next().unwrap().to_owned();
    assert!(!finished.status.success());
    finished.says(&format!("page fault on GPU 0: write at {address}\n"));
}

/// A saved wave of gfx950 counts LDS in other units, and a workgroup can have 160 KiB of it.
#[test]
fn gfx950_runs_programs_and_the_debugger_finds_its_memory() {
    let cases = ["dynamic_lds", "scratch", "device_heap"];
    crate::expect_passed(run("gfx950", "runtime", &cases), "gfx950", &cases);
    let gpu = ["--rocm", "7.2", "--gpu", "soft:gfx950"];
    for job in [["run", "grid-sync"], ["check", "memory/read"]] {
        common::waveprobe([&job[..], &gpu].concat()).succeeds();
    }
}
