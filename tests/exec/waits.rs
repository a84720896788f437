//! Programs after public reports of hangs. Each has its truth in its header, and gets that verdict.

use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use serde_json::{Value as Json, json};

use crate::common::{self, Chip, DEADLINE, Finished, Running};
use crate::support::{Scratch, await_text, exec, list, signal, source};

/// Each program, and the edit that removes its bug.
#[rustfmt::skip]
const PROGRAMS: &[(&str, &str, &str)] = &[
    ("barrier-reads-stale-value", "while (*arrived <", "while (atomicAdd(arrived, 0) <"),
    ("callback-holds-stream", "std::lock_guard<std::mutex> held(statistics);\n  increment", "increment"),
    ("graph-barrier-not-reset", "  reduce<<<", "  if (hipMemsetAsync(arrived, 0, 4, stream)) return 1;\n  reduce<<<"),
    ("hang-beside-busy-stream", "blockIdx.x == 2 || ", ""),
    ("lock-with-clock-backoff", "if (list[0] == blockIdx.x) return;", ""),
    ("lock-within-wave", "  while (atomicCAS", "  if (threadIdx.x != 0) return;\n  while (atomicCAS"),
    ("lookback-scan-lost-tile", "if (sum == 0) return;", ""),
    ("newton-never-converges", "? -2 :", "? 2 :"),
    ("own-sleep-loop-beside-grid-sync", "hipMemset(mailbox, 0, 8)", "hipMemset(mailbox, 1, 8)"),
    ("peer-wait-with-abort-check", "hipMemset(steps, 0, 16)", "hipMemset(steps, 1, 16)"),
    ("persistent-queue-lost-task", "if (task == empty_task) continue;", ""),
    ("row-barrier-early-exit", "if (blockIdx.x * 64 >= length) return;", ""),
    ("streamk-flag-cleared", "Flags = 4", "Flags = 5"),
    ("streams-share-a-queue", "streams[5]", "streams[1]"),
    ("timed-wait-finishes", "", ""),
    ("two-grids-split-the-gpu", "solve<<<units, 64, lds, streams[0]>>>(arrived + 1);", ""),
    ("wait-for-short-kernels", "", ""),
    ("locks-in-opposite-order", "{0, 2, 3, 4}, destinations[] = {1, 3, 2, 5}", "{0, 2, 6, 4}, destinations[] = {1, 3, 7, 5}"),
    ("swap-loop-on-nan", "__builtin_nanf(\"\")", "2"),
];

/// The healthy programs need only outlast the watchdog's patience a few times over.
const SHORTER: [(&str, &str); 3] = [
    ("6000LL", "1500LL"),
    ("i < 600", "i < 120"),
    ("600)", "120)"),
];

/// All the programs as one, which runs the one that its argument names.
fn combined(chip: Chip, level: &str, is_mended: bool) -> PathBuf {
    let mut text = String::from(
        "#include <hip/hip_runtime.h>\n#include <hip/hip_cooperative_groups.h>\n#include <cstdio>\n\
         #include <cstring>\n#include <mutex>\n#include <unistd.h>\n",
    );
    let mut calls = String::new();
    for (index, &(name, bug, mend)) in PROGRAMS.iter().enumerate() {
        let mut own = fs::read_to_string(source(&format!("waits/{name}.hip"))).unwrap();
        assert!(own.contains(bug), "{name}");
        own = own.replacen(bug, if is_mended { mend } else { bug }, 1);
        own = SHORTER
            .iter()
            .fold(own, |own, edit| own.replace(edit.0, edit.1));
        own = own.replace("!= 600", "!= 120");
        let last = "return hipStreamSynchronize(stream);";
        own = own.replace(last, &format!("fputs(\"{IDLE}\", stderr); {last}"));
        // Only `main` itself returns 0 at its end.
        let body = own.trim_end().strip_suffix('}').unwrap();
        writeln!(
            text,
            "namespace p{index} {{\n#line 1 \"{name}.hip\"\n{body} return 0; }} }}"
        )
        .unwrap();
        writeln!(
            calls,
            "if (!strcmp(words[1], \"{name}\")) status = p{index}::main();"
        )
        .unwrap();
    }
    // ROCr 6.3 frees a cooperative queue's scratch memory twice when it shuts down.
    writeln!(
        text,
        "int main(int, char **words) {{ int status = 9;\n{calls} fflush(stdout); _exit(status); }}"
    )
    .unwrap();
    let name = format!("waits-{}-{}{level}-{is_mended}.hip", chip.arch, chip.stack);
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    fs::write(&path, text).unwrap();
    chip.build(path, &[level, "-g"])
}

/// A chip and a level, and the programs once they are built for it: with their bugs, and without.
struct Variant {
    chip: Chip,
    level: &'static str,
    built: [OnceLock<PathBuf>; 2],
}

impl Variant {
    const fn new(arch: &'static str, stack: &'static str, level: &'static str) -> Self {
        Self {
            chip: Chip { arch, stack },
            level,
            built: [const { OnceLock::new() }; 2],
        }
    }

    fn program(&self, is_mended: bool) -> &Path {
        self.built[usize::from(is_mended)]
            .get_or_init(|| combined(self.chip, self.level, is_mended))
    }

    fn gpu(&self) -> String {
        self.chip.with_units(16)
    }
}

static VARIANTS: [Variant; 9] = [
    Variant::new("gfx942", "6.3", "-O2"),
    Variant::new("gfx90a", "6.3", "-O2"),
    Variant::new("gfx1201", "6.3", "-O2"),
    Variant::new("gfx1030", "6.3", "-O2"),
    Variant::new("gfx1151", "7.2", "-O2"),
    Variant::new("gfx942", "6.3", "-O0"),
    Variant::new("gfx90a", "6.3", "-O0"),
    Variant::new("gfx1151", "7.2", "-O0"),
    Variant::new("gfx1201", "7.2", "-O0"),
];

/// In the short form, the programs take the first three variants in turns.
fn variants(name: &str) -> Vec<&'static Variant> {
    let index = PROGRAMS.iter().position(|it| it.0 == name).unwrap();
    let suits = |variant: &&Variant| match name {
        // Without optimisation its load stays in the loop, and there is no bug.
        "barrier-reads-stale-value" => variant.level != "-O0",
        // gfx11's `clock64` has 20 bits, so there the pause itself never ends once it wraps round.
        "lock-with-clock-backoff" => !variant.chip.arch.starts_with("gfx11"),
        // It counts on 64 KiB of LDS for each of the compute units that HIP reports.
        "two-grids-split-the-gpu" => variant.chip.lanes() == 64,
        _ => true,
    };
    let own = VARIANTS[..common::scale(3, VARIANTS.len())]
        .iter()
        .filter(suits);
    common::scale(
        own.clone().cycle().skip(index).take(1).collect(),
        own.collect(),
    )
}

const PROVEN: &str = "--hang-after 300ms";
/// These get SIGQUIT once they have said that.
const UNPROVEN: &str = "notice:";
const IDLE: &str = "submitted";
const ALL_THAT_FIT: &str = "all that fit";

/// Runs each variant, expects this verdict with these to blame, and hands it to `check`.
#[track_caller]
fn hangs(name: &str, how: &str, kind: &str, blamed: Json, check: impl Fn(&Json, Finished)) {
    let is_proven = how.starts_with("--");
    for variant in variants(name) {
        let (program, arch) = (variant.program(false), variant.chip.arch);
        let (gpu, scratch) = (variant.gpu() + " --json -", Scratch::new());
        println!("{name} on {arch} at {}", variant.level);
        let mut finished = if is_proven {
            exec(&format!("{gpu} {how}"), program, name).exits(124)
        } else {
            let options = format!("{gpu} {PROVEN} --expect {kind}");
            let running = Running::start(&mut scratch.exec(&options, program, name));
            await_text(&running, how, 1);
            signal("QUIT", running.id());
            running.finish(DEADLINE).succeeds()
        };
        let result = finished.json();
        let verdict = &result["verdict"];
        // Of 64 workgroups with 20 KiB of LDS each, a compute unit holds three, and a pair of them six.
        let fill = row(0..if variant.chip.lanes() == 64 { 48 } else { 64 });
        let blamed = if blamed == ALL_THAT_FIT {
            &fill
        } else {
            &blamed
        };
        assert_eq!(
            (&verdict["kind"], &verdict["workgroups"]),
            (&json!(kind), blamed),
            "{arch}: {verdict:#}"
        );
        let trigger = if is_proven { "hang" } else { "request" };
        assert_eq!(result["dump"]["trigger"], trigger, "{arch}");
        if variant.chip.stack == "7.2" {
            // This HIP spins where the older one sleeps.
            finished.stderr =
                (finished.stderr).replace("busy in HIP, called", "waiting for the GPU");
        }
        check(verdict, finished);
    }
    // Only the long form has the time to build them again without their bugs.
    for variant in common::scale(&[][..], &VARIANTS[..3]) {
        exec(
            &(variant.gpu() + " --hang-after 2s"),
            variant.program(true),
            name,
        )
        .succeeds();
    }
}

fn row(ids: impl IntoIterator<Item = u32>) -> Json {
    ids.into_iter().map(|x| json!([x, 0, 0])).collect()
}

/// Expects a wait at this line for this word.
#[track_caller]
fn waits(verdict: &Json, line: u32, symbol: &str, value: u64, until: &str) {
    let is_it = |wait: &Json| {
        wait["source"]
            .as_str()
            .unwrap()
            .ends_with(&format!(".hip:{line}"))
            && json!([wait["symbol"], wait["value"], wait["until"]])
                == json!([symbol, value, until])
    };
    assert!(list(&verdict["waits"]).iter().any(is_it), "{verdict:#}");
}

#[test]
fn a_scan_waits_for_a_tile_and_those_that_ended_are_innocent() {
    hangs(
        "lookback-scan-lost-tile",
        PROVEN,
        "spinning",
        row(6..16),
        |verdict, finished| {
            waits(verdict, 18, "status+20", 0, "not 0");
            finished.says(
            "scan: 16 workgroups requested, 10 resident, 6 ended\n  10 spinning at \
             lookback-scan-lost-tile.hip:18, reading status+20 (argument 1), which holds 0, until it \
             is not 0\nthe main thread is waiting for the GPU at lookback-scan-lost-tile.hip:30\n",
        );
        },
    );
}

#[test]
fn a_loop_after_an_atomic_is_no_barrier() {
    hangs(
        "streamk-flag-cleared",
        PROVEN,
        "spinning",
        row([9]),
        |verdict, _| {
            waits(verdict, 20, "flags", 0, "not 0");
        },
    );
    hangs(
        "persistent-queue-lost-task",
        PROVEN,
        "spinning",
        ALL_THAT_FIT.into(),
        |verdict, _| {
            waits(verdict, 17, "queue+4", 199, "at least 200");
        },
    );
    hangs(
        "own-sleep-loop-beside-grid-sync",
        PROVEN,
        "spinning",
        row([3]),
        |verdict, _| {
            waits(verdict, 11, "mailbox+4", 0, "not 0");
        },
    );
}

#[test]
fn a_lock_that_a_lane_of_a_spinning_wave_holds() {
    hangs(
        "lock-within-wave",
        PROVEN,
        "spinning",
        ALL_THAT_FIT.into(),
        |verdict, finished| {
            waits(verdict, 10, "lock", 1, "0");
            finished.says("has taken the lock");
        },
    );
}

#[test]
fn locks_that_are_held_crosswise_are_no_barrier() {
    let name = "locks-in-opposite-order";
    hangs(name, PROVEN, "spinning", row(1..3), |verdict, finished| {
        waits(verdict, 6, "locks+8", 1, "0");
        waits(verdict, 6, "locks+12", 1, "0");
        finished.says("only they could release");
    });
}

#[test]
fn a_loop_on_a_nan_waits_for_nobody() {
    hangs("swap-loop-on-nan", PROVEN, "spinning", row([1]), |_, it| {
        it.says("compares a NaN");
    });
}

#[test]
fn a_loop_that_reads_no_memory() {
    hangs(
        "barrier-reads-stale-value",
        PROVEN,
        "spinning",
        row(0..7),
        |_, finished| {
            finished.says("stale-value.hip:13, in a loop that reads no memory");
        },
    );
    hangs(
        "newton-never-converges",
        UNPROVEN,
        "spinning",
        row([2]),
        |verdict, _| {
            // Work-item 137 has the same lane in waves of either size.
            assert_eq!(
                verdict["waits"][0]["lanes"],
                format!("{:#x}", 1 << (137 % 64))
            );
        },
    );
}

#[test]
fn only_a_barriers_members_are_blamed() {
    let kind = "exited-before-barrier";
    hangs(
        "row-barrier-early-exit",
        PROVEN,
        kind,
        json!([[3, 2, 0]]),
        |verdict, _| {
            waits(verdict, 15, "arrived+8", 3, "at least 4");
        },
    );
    hangs(
        "hang-beside-busy-stream",
        UNPROVEN,
        kind,
        row([2]),
        |verdict, _| {
            waits(verdict, 10, "arrived", 3, "at least 4");
        },
    );
    hangs(
        "graph-barrier-not-reset",
        PROVEN,
        "spinning",
        row([]),
        |verdict, _| {
            waits(verdict, 11, "arrived", 8, "4");
        },
    );
}

#[test]
fn two_grids_keep_each_other_out() {
    let name = "two-grids-split-the-gpu";
    // Its host pauses between launches, while a kernel waits for it.
    let options = "--hang-after 1s";
    hangs(
        name,
        options,
        "not-co-resident",
        row(8..16),
        |_, finished| {
            finished.says("other dispatches hold the rest of the GPU");
        },
    );
}

#[test]
fn loops_whose_registers_change_get_a_notice_and_a_verdict_on_request() {
    hangs(
        "peer-wait-with-abort-check",
        UNPROVEN,
        "spinning",
        row(0..2),
        |verdict, _| {
            waits(verdict, 9, "peer_step+8", 0, "not 0");
        },
    );
    hangs(
        "lock-with-clock-backoff",
        UNPROVEN,
        "spinning",
        row(1..4),
        |verdict, _| {
            waits(verdict, 9, "lock", 1, "0");
        },
    );
}

#[test]
fn queued_work_and_host_threads_are_named() {
    hangs(
        "streams-share-a-queue",
        PROVEN,
        "spinning",
        row([0]),
        |verdict, _| {
            let queued = json!([{"kernel": "p13::produce", "behind": "p13::consume", "count": 1}]);
            assert_eq!(verdict["queued"], queued);
        },
    );
    hangs(
        "callback-holds-stream",
        IDLE,
        "host-blocked",
        row([]),
        |verdict, finished| {
            assert_eq!(verdict["queued"][0]["kernel"], "p1::increment");
            finished
                .says("waiting for the GPU at callback-holds-stream.hip:26")
                .says("blocked in pthread_mutex_lock, called at callback-holds-stream.hip:12");
        },
    );
}

#[test]
fn healthy_waits_get_at_most_one_notice_and_run_to_their_end() {
    for name in ["timed-wait-finishes", "wait-for-short-kernels"] {
        for variant in variants(name) {
            let finished = exec(
                &(variant.gpu() + " --hang-after 500ms"),
                variant.program(false),
                name,
            )
            .succeeds();
            assert!(
                finished.stderr.matches("notice:").count() <= 1,
                "{finished:?}"
            );
            assert!(!finished.stderr.contains("to blame"), "{finished:?}");
        }
    }
}

#[test]
fn the_timeout_ends_what_has_no_proof() {
    let name = "peer-wait-with-abort-check";
    let finished = exec("--timeout 1s --json -", VARIANTS[1].program(false), name).exits(124);
    assert_eq!(finished.json()["dump"]["trigger"], "timeout");
}

#[test]
fn the_page_draws_the_waits() {
    let (scratch, name) = (Scratch::new(), "streams-share-a-queue");
    let options = format!("--gpu soft:gfx90a {PROVEN} --json result");
    common::finish(&mut scratch.exec(&options, VARIANTS[1].program(false), name)).exits(124);
    scratch.run("show result --html page").succeeds();
    let page = fs::read_to_string(scratch.path("page")).unwrap();
    let drawing = page.split_once("<svg class=\"waits\"").unwrap().1;
    for text in [
        ">ready<",
        ">holds 0<",
        ">until it is not 0<",
        ">queued behind<",
    ] {
        assert!(drawing.contains(text), "{text}: {drawing}");
    }
}

fn counters() -> PathBuf {
    common::build_hip(source("counters.hip"), &["-O2", "-g"])
}

#[test]
fn a_barriers_counter_may_wrap_be_wide_or_go_below_zero() {
    for (kernel, count) in [
        ("wrapping", "holds 5, and the barrier opens at 6"),
        ("high_half", "holds 21474836480"),
        ("below_zero", "holds -5, and the barrier opens at -6"),
    ] {
        let finished = exec(&format!("{PROVEN} --json -"), &counters(), kernel);
        let verdict = &finished.exits(124).says(count).json()["verdict"];
        assert_eq!(verdict["kind"], "exited-before-barrier", "{verdict:#}");
        assert_eq!(verdict["workgroups"], row([2]));
    }
}

#[test]
fn a_condition_applies_to_a_watchpoint() {
    let finished = exec(
        "--watch latest --if wg.x==4 --json -",
        &counters(),
        "stores",
    );
    let result = finished.succeeds().json();
    let stopped = list(&result["stops"]).iter().map(|it| &it["workgroup"]);
    assert_eq!(Vec::from_iter(stopped), [&json!([4, 0, 0])]);
}
