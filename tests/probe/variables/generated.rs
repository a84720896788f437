//! The variables of generated programs against the host's, in every active lane.
//!
//! At -O0 each one in scope is shown, and equal. In optimised code clang's own description is now and
//! then wrong: it drops the record of an assignment, or narrows a value to the bits that are used.
//! Nothing in DWARF tells those cases apart, so there the share of wrong values is bounded.

use std::collections::{HashMap, VecDeque};
use std::path::Path;
use std::process::Command;

use serde_json::Value as Json;

use super::generate::Program;
use crate::common::{compiler_bin, finish, scale, setup_7};
use crate::support::run;

/// The variables of all frames at one mark, and which of them are the innermost frame's.
type Seen = (HashMap<String, String>, Vec<String>);

/// What the host prints, by work-item and line, in order.
fn on_host(source: &Path) -> HashMap<(u64, String), VecDeque<Seen>> {
    let program = source.with_extension("host");
    let mut compile = Command::new(compiler_bin().join("clang"));
    compile
        .args(["-xc++", "-w", "-DON_HOST", "-o"])
        .arg(&program)
        .arg(source);
    finish(&mut compile).succeeds();
    let (mut all, mut item, mut latest, mut own) = (
        HashMap::<_, VecDeque<_>>::new(),
        0,
        HashMap::new(),
        Vec::new(),
    );
    for line in finish(&mut Command::new(program)).succeeds().stdout.lines() {
        match line.split_once(' ').unwrap() {
            ("item", number) => (item, latest) = (number.parse().unwrap(), HashMap::new()),
            ("call", _) => own.clear(),
            ("mark", line) => {
                let seen = (latest.clone(), std::mem::take(&mut own));
                all.entry((item, line.to_owned()))
                    .or_default()
                    .push_back(seen);
            }
            (name, value) => {
                latest.insert(name.to_owned(), value.to_owned());
                own.push(name.to_owned());
            }
        }
    }
    all
}

fn is_same(shown: &Json, host: &str) -> bool {
    match shown {
        Json::Bool(value) => host == u8::from(*value).to_string(),
        Json::String(wide) => wide == host,
        number => number.as_f64() == host.parse().ok(),
    }
}

/// Returns how many values were compared, and those that were wrong.
fn compare(seed: u64, stack: &str, gpu: &str, level: u8) -> (usize, Vec<String>) {
    let program = Program::new(seed);
    // It stays, for whoever has to look into a failure.
    let source = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("variables-{seed}.hip"));
    std::fs::write(&source, &program.text).unwrap();
    let mut host = on_host(&source);
    let options = format!(
        "--rocm {stack} --gpu soft:{gpu} -O{level} --grid 1 --block 40 --arg u64[40] --arg i32:12345 --break mark --all --show locals,{}",
        program.names.join(",")
    );
    let result = run(source.to_str().unwrap(), &options, &[])
        .succeeds()
        .json();
    let (mut count, mut wrong) = (0, Vec::new());
    for stop in result["stops"].as_array().unwrap() {
        let line = stop["source"].as_str().unwrap().rsplit(':').next().unwrap();
        for (lane, item) in stop["work_items"].as_array().unwrap().iter().enumerate() {
            let Some(item) = item[0].as_u64() else {
                continue;
            };
            let place = format!("seed {seed}, ROCm {stack}, {gpu}, -O{level}, line {line}");
            let marks = host.get_mut(&(item, line.to_owned()));
            let (expected, in_scope) = marks.and_then(VecDeque::pop_front).expect(&place);
            for (name, lanes) in stop["values"].as_object().unwrap() {
                let (shown, host) = (&lanes[lane], expected.get(name));
                count += usize::from(!shown.is_null());
                if !shown.is_null() && !host.is_some_and(|host| is_same(shown, host)) {
                    wrong.push(format!(
                        "{place}: {name}, in item {item}, is {shown} and not {host:?}"
                    ));
                }
            }
            let is_missing =
                |name: &&String| level == 0 && stop["values"][name.as_str()][lane].is_null();
            wrong.extend(
                in_scope
                    .iter()
                    .filter(is_missing)
                    .map(|name| format!("{place}: {name}, in item {item}, is missing")),
            );
        }
    }
    assert!(
        level > 0 || host.values().all(VecDeque::is_empty),
        "seed {seed}: a mark had no stop"
    );
    (count, wrong)
}

#[test]
fn variables_equal_the_hosts() {
    setup_7();
    let (mut optimised, mut stale) = (0, 0);
    for stack in ["6.3", "7.2"] {
        for level in [0, 2, 3] {
            let (mut count, mut wrong) = (0, Vec::new());
            for seed in (0..scale(1, 8)).map(|round| round * 4 + u64::from(level)) {
                let gpus = match stack {
                    "6.3" => ["gfx942", "gfx1030", "gfx90a", "gfx1100", "gfx1201"],
                    _ => ["gfx1201", "gfx950", "gfx90a", "gfx1151", "gfx1030"],
                };
                let gpu = gpus[usize::try_from(seed % 5).unwrap()];
                let found = compare(seed, stack, gpu, level);
                count += found.0;
                wrong.extend(found.1);
            }
            println!("ROCm {stack}, -O{level}: {} wrong of {count}", wrong.len());
            assert!(count > 500, "ROCm {stack}, -O{level}: {count} values");
            assert!(level > 0 || wrong.is_empty(), "{}", wrong.join("\n"));
            wrong.iter().step_by(40).for_each(|line| println!("{line}"));
            optimised += if level > 0 { count } else { 0 };
            stale += wrong.len();
        }
    }
    assert!(stale * 25 < optimised, "{stale} of {optimised} are wrong");
}
