//! Saving captures, and reading them with `show` and `compare`.

use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::process::Command;

use serde_json::json;

use crate::common::{self, DEADLINE, Finished};
use crate::support::*;

const FIXTURE: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/tests/exec/fixtures/capture-1.wpc"
);

/// Runs `waveprobe` where it can find no ROCm.
fn without_rocm(scratch: &Scratch, words: &str) -> Finished {
    common::finish(
        scratch
            .command(words)
            .env("WAVEPROBE_CACHE", scratch.path("nothing")),
    )
}

/// The peaks that a program has printed, in bytes.
fn peaks(finished: &Finished) -> Vec<u64> {
    let numbers = finished
        .stdout
        .lines()
        .filter_map(|line| line.strip_prefix("peak "));
    numbers
        .map(|kib| kib.parse::<u64>().unwrap() << 10)
        .collect()
}

#[test]
fn a_full_gpu_is_captured_in_one_suspension_and_little_memory() {
    let scratch = Scratch::new();
    let trap = |options: &str| {
        let options = format!("--json result --gpu soft:gfx90a,{options}");
        let finished = common::finish(&mut scratch.exec(&options, &process(), "crowd_traps"));
        assert_eq!(
            finished.status.signal(),
            Some(libc::SIGABRT),
            "{}",
            finished.stderr
        );
        (scratch.json("result"), peaks(&finished)[0])
    };
    // From the first wave's stop to the last one's read, no queue is suspended or resumed.
    let (small, _) = trap("cus=1 --capture small --trace trace");
    let trace = fs::read_to_string(scratch.path("trace")).unwrap();
    let first = trace.find("amd_dbgapi_wave_stop(").unwrap();
    let last = trace.rfind("amd_dbgapi_read_register").unwrap();
    assert!(trace[..first].contains("SUSPEND_QUEUES") && !trace[first..last].contains("_QUEUES"));

    let (full, peak) = trap("cus=96 --capture full");
    assert_eq!(list(&full["dump"]["waves"]).len(), 3072);
    assert_eq!(full["driver"]["suspends"], small["driver"]["suspends"]);
    // A dump without a capture has the save area too, and reads one wave.
    let vector_registers = 3072 * 32 * 256;
    assert!(peak.saturating_sub(trap("cus=96").1) < vector_registers / 4);
    assert!(fs::metadata(scratch.path("full")).unwrap().len() < vector_registers * 5 / 4);

    let shown = without_rocm(&scratch, "show full --workgroup 700 --wave 2 --json -")
        .succeeds()
        .json();
    let ids = 700 * 256 + 128..700 * 256 + 192;
    assert_eq!(
        shown["waves"][0]["registers"]["v31"],
        json!(ids.map(|id| 5 * id).collect::<Vec<u32>>())
    );
    let squares = (700 * 256..701 * 256).map(|id: u32| id.wrapping_mul(id));
    assert_eq!(shown["waves"][0]["lds"], json!(squares.collect::<Vec<_>>()));
}

#[test]
fn many_hits_take_no_more_memory() {
    let peak = |rounds: usize| {
        let scratch = Scratch::new();
        let options = "--gpu soft:gfx90a,cus=8 --break often --show s0-s101 --capture hits";
        let mut command = scratch.exec(options, &process(), "many_hits peak");
        let finished = common::finish(command.env("ROUNDS", rounds.to_string())).succeeds();
        // The last wave's are all there, in order.
        let stops = scratch
            .run("show hits --workgroup 63 --wave 3 --json -")
            .succeeds()
            .json();
        let seen = list(&stops["wave_stops"])
            .iter()
            .map(|stop| stop["values"]["round"][0].clone());
        assert_eq!(seen.collect::<Vec<_>>(), (0..rounds).collect::<Vec<_>>());
        peaks(&finished)[0]
    };
    // Kept in memory, each stop would take more than 6 KiB.
    assert!(peak(16).saturating_sub(peak(6)) < 10 * 256 * 3072);
}

#[test]
fn show_drills_down_and_compare_finds_the_change() {
    let scratch = Scratch::new();
    for (name, seed) in [("a", "0"), ("b", "1000")] {
        let options = format!(
            "--gpu soft:gfx90a,cus=1 --capture {name} --capture-memory args --expect fault"
        );
        common::finish(
            scratch
                .exec(&options, &process(), "crowd_traps")
                .env("SEED", seed),
        )
        .succeeds();
    }
    let text = without_rocm(&scratch, "show a --html page --extract out")
        .succeeds()
        .stdout;
    assert!(
        text.contains(&format!(
            "fault: assert-trap at {}",
            line("process.hip", "traps")
        )),
        "{text}"
    );
    assert!(
        text.contains("crowd_traps") && text.contains("software GPU gfx90a"),
        "{text}"
    );
    // The kernel's first argument points to the count of the eight workgroups.
    let names = scratch.names("out");
    let mut memory = names.iter().filter(|name| name.starts_with("memory-"));
    assert!(
        memory.any(
            |name| fs::read(scratch.path("out").join(name)).unwrap()[..8] == 8_u64.to_le_bytes()
        )
    );

    let lane = without_rocm(&scratch, "show b --workgroup 2 --wave 1 --lane 7")
        .succeeds()
        .stdout;
    let value = format!("v31 {:08x}", 1000 + 5 * (2 * 256 + 64 + 7));
    assert!(
        lane.contains(&value) && lane.contains("lane 7, active, work-item 71,0,0"),
        "{lane}"
    );
    scratch
        .run("show b --workgroup 8")
        .exits(2)
        .says("workgroup 8,0,0 is not in this result");
    scratch
        .run("show b --workgroup 2 --wave 4")
        .exits(2)
        .says("has no wave 4");
    scratch
        .run("show b --workgroup 2 --wave 1 --lane 64")
        .exits(2)
        .says("there is no lane 64");

    assert!(
        without_rocm(&scratch, "compare a a")
            .succeeds()
            .stdout
            .contains("no differences")
    );
    let changed = without_rocm(&scratch, "compare a b").exits(1).stdout;
    assert!(
        changed.contains("crowd GPU 0 workgroup 0,0,0 wave 0 v31[0]: 0x0 -> 0x3e8"),
        "{changed}"
    );
    assert!(
        !changed.contains("\nlds:") && !changed.contains("\nverdict:"),
        "{changed}"
    );
}

#[test]
fn run_captures_its_barrier_view_and_no_memory() {
    let scratch = Scratch::new();
    scratch
        .run("run grid-sync --gpu soft:gfx90a,seed=7 --capture view --json result")
        .succeeds();
    let (shown, result) = (
        scratch.run("show view --json -").succeeds().json(),
        scratch.json("result"),
    );
    for key in ["environment", "stops", "barrier", "verdict"] {
        assert_eq!(shown[key], result[key]);
    }
    assert_eq!(states(&shown), ["grid-barrier", "held"]);
    assert_eq!(shown["capture"]["memory"], json!([]));
    assert!(
        shown["environment"]["gpu"]["spec"]
            .as_str()
            .unwrap()
            .contains("seed=7")
    );
    assert!(
        shown["capture"]["dbgapi_calls"][0]
            .as_str()
            .unwrap()
            .starts_with("amd_dbgapi_")
    );
    scratch.run("compare view result").succeeds();
}

#[test]
fn a_capture_that_cannot_be_written_costs_nothing_else() {
    let scratch = Scratch::new();
    scratch
        .run("exec --capture missing/file -- true")
        .exits(2)
        .says("cannot write missing/file");
    fs::write(scratch.path("old"), "kept").unwrap();
    // A full device, a pipe with no reader, and a file that may not grow past a few waves.
    let cases = [
        ("exec \"$@\" --capture /dev/full", "No space left"),
        (
            "exec 3> >(true); wait $!; exec \"$@\" --capture /dev/fd/3",
            "Broken pipe",
        ),
        ("exec \"$@\" --capture old", "File too large"),
    ];
    for (script, reason) in cases {
        let _ = fs::remove_file(scratch.path("gate"));
        let mut command = Command::new("bash");
        command
            .current_dir(scratch.path(""))
            .env("GATE", scratch.path("gate"));
        command
            .args(["-c", &format!("{script} -- \"$0\" crowd_waits")])
            .arg(process());
        command
            .args([common::BINARY, "exec"])
            .args(SMALL.split(' '));
        let (running, pid) = start_waiting(&mut command);
        if reason == "File too large" {
            common::finish(
                Command::new("prlimit").args(["--fsize=600000", &format!("--pid={pid}")]),
            )
            .succeeds();
        }
        signal("QUIT", running.id());
        await_text(&running, "32 workgroups requested", 1);
        scratch.open_gate();
        let finished = running.finish(DEADLINE).exits(3).says(reason);
        assert_eq!(finished.stdout, "ok crowd_waits\n");
    }
    assert_eq!(scratch.names(""), ["gate", "old"]);
    assert_eq!(fs::read(scratch.path("old")).unwrap(), b"kept");
}

/// The fixture is of `run leaves.hip --grid 3 --block 64 --arg u32[1]`, in which workgroup 1 returns early.
#[test]
fn a_capture_of_version_1_opens() {
    let scratch = Scratch::new();
    fs::copy(FIXTURE, scratch.path("old")).unwrap();
    let result = without_rocm(&scratch, "show old --json - --html page")
        .succeeds()
        .json();
    assert_eq!(states(&result), ["grid-barrier", "exited", "grid-barrier"]);
    let page = fs::read_to_string(scratch.path("page")).unwrap();
    assert_eq!(page.matches("<i class=\"grid-barrier\" title=").count(), 2);
    assert_eq!(
        page.matches("<i class=\"exited blamed\" title=\"1,0,0")
            .count(),
        1
    );
    let wave = without_rocm(&scratch, "show old --workgroup 2 --wave 0 --json -")
        .succeeds()
        .json();
    assert_eq!(wave["waves"][0]["registers"]["exec"], "0x1");
}

#[test]
fn a_truncated_foreign_or_newer_capture_is_named_as_such() {
    let (scratch, whole) = (Scratch::new(), fs::read(FIXTURE).unwrap());
    let changed = |at: usize, byte| [&whole[..at], &[byte], &whole[at + 1..]].concat();
    let middle = whole.len() / 2;
    let cases = [
        (
            whole[..whole.len() - 1].to_vec(),
            "the capture is truncated",
        ),
        (whole[..6].to_vec(), "the capture is truncated"),
        (
            b"\x89PNG\r\n\x1a\n".to_vec(),
            "it is not a result of waveprobe",
        ),
        (
            changed(12, 2),
            "a newer waveprobe wrote this capture, in version 2",
        ),
        (changed(middle, !whole[middle]), "fails its checksum"),
        (
            [&whole[..7], &whole[8..]].concat(),
            "was it transferred as text?",
        ),
    ];
    for (bytes, message) in cases {
        fs::write(scratch.path("bad"), bytes).unwrap();
        scratch.run("show bad").exits(2).says(message);
        scratch.run("compare bad bad").exits(2).says(message);
    }
}
