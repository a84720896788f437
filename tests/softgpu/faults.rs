//! With no debugger, a fault reaches the runtime, which aborts as it does on hardware.

use std::os::unix::process::ExitStatusExt;

use crate::common::Finished;
use crate::{ARCHITECTURES, passes, run, run_with};

#[track_caller]
fn aborts(finished: Finished) -> Finished {
    assert_eq!(
        finished.status.signal(),
        Some(libc::SIGABRT),
        "{finished:#?}"
    );
    finished
}

#[test]
fn an_unmapped_access_is_a_gpu_fault_at_its_address() {
    for (gpu, case, access) in [
        ("gfx90a", "unregistered", "write"),
        ("gfx942", "freed", "write"),
        ("gfx90a", "unmapped_by_host", "write"),
        ("gfx90a", "replaced_by_host", "write"),
        ("gfx90a", "read_only", "write"),
        ("gfx90a", "unmapped_in_use", "read"),
        ("gfx942", "protected_in_use", "write"),
        ("gfx942", "closed_in_use", "read"),
        ("gfx90a", "truncated_in_use", "atomic operation"),
    ] {
        let finished = aborts(run(gpu, "faults", &[case]));
        let address = finished.stdout.trim_end().to_owned();
        let reason = match case {
            "protected_in_use" | "read_only" => "Write access to a read-only page",
            _ => "Page not present",
        };
        finished
            .says(&format!("page fault on GPU 0: {access} at {address}\n"))
            .says("Memory access fault by GPU node-1")
            .says(&format!("on address {address}. Reason: {reason}"));
    }
}

#[test]
fn an_inactive_lane_does_not_fault() {
    passes("gfx90a", "faults", &["guard_page_is_not_touched"]);
}

#[test]
fn the_hosts_own_signals_act_as_they_do_without_a_gpu() {
    for case in ["host_fault", "sent_by_kill"] {
        let finished = run("gfx90a", "faults", &[case]);
        assert_eq!(
            (finished.status.signal(), &*finished.stdout),
            (Some(libc::SIGSEGV), "handled\n"),
            "{finished:#?}"
        );
    }
}

#[test]
fn a_jump_to_nowhere_is_a_gpu_fault() {
    aborts(run("gfx942,seed=9", "faults", &["jump"]))
        .says("(gfx942, seed=9): page fault on GPU 0: instruction fetch at 0x20000")
        .says("Memory access fault");
}

#[test]
fn the_tutorials_overrun_faults() {
    let finished = aborts(run("gfx90a", "tutorial", &["fault"])).says("Memory access fault");
    assert!(finished.stdout.ends_with("the events are in order\n"));
}

#[test]
fn a_waves_exception_reaches_the_runtime_with_the_seed() {
    for arch in ARCHITECTURES {
        for (case, exception, error) in [
            ("trap", "an abort", "HSA_STATUS_ERROR_EXCEPTION"),
            (
                "assertion",
                "an abort",
                "Device-side assertion `blockIdx.x + threadIdx.x != zero + 64' failed",
            ),
            (
                "illegal",
                "an illegal instruction",
                "HSA_STATUS_ERROR_ILLEGAL_INSTRUCTION",
            ),
            (
                "beyond_the_apertures",
                "an aperture violation",
                "HSA_STATUS_ERROR_MEMORY_APERTURE_VIOLATION",
            ),
        ] {
            aborts(run(&format!("{arch},seed=5"), "faults", &[case]))
                .says(&format!("software GPU ({arch}, seed=5): queue"))
                .says(&format!("raised {exception}\n"))
                .says(error);
        }
    }
}

#[test]
fn a_debug_trap_is_ignored() {
    for arch in ARCHITECTURES {
        passes(arch, "faults", &["debug_trap"]);
    }
}

#[test]
fn without_shared_virtual_memory_the_runtime_registers_user_pointers() {
    let run = |program, case| run_with(&[("HSA_USE_SVM", "0")], "gfx90a", program, &[case]);
    run("runtime", "host_memory").succeeds();
    run("faults", "read_only_is_refused").succeeds();
    aborts(run("faults", "unmapped_by_host")).says("Page not present");
}

#[test]
fn what_the_model_lacks_is_named() {
    run("gfx90a,seed=6", "faults", &["graphics"])
        .exits(3)
        .says("(gfx90a, seed=6): the instruction v_exp_legacy_f32 at 0x");
    crate::common::waveprobe(["run", "divergence", "--gpu", "soft:gfx1250"])
        .exits(2)
        .says("gfx1250 cannot run");
}
