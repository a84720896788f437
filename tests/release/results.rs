//! Every command's exit codes, and the keys of its JSON.
//!
//! A line of `keys/NAME.txt` is a path and its types, or a path and a value that it must take
//! somewhere. `[]` is any element of an array. A key with `?` may be absent from some objects.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::HERE;
use crate::common::{Finished, build_hip, command, compiler_bin, finish};

/// Every value in a document, by its path.
fn collect<'a>(value: &'a Value, path: String, found: &mut BTreeMap<String, Vec<&'a Value>>) {
    match value {
        Value::Object(map) => {
            (map.iter()).for_each(|(key, value)| collect(value, format!("{path}.{key}"), found));
        }
        Value::Array(list) => (list.iter()).for_each(|it| collect(it, format!("{path}[]"), found)),
        _ => {}
    }
    found.entry(path).or_default().push(value);
}

fn is_of(value: &Value, kind: &str) -> bool {
    match kind {
        "null" => value.is_null(),
        "boolean" => value.is_boolean(),
        "integer" => value.is_u64() || value.is_i64(),
        "number" => value.is_number(),
        "string" => value.is_string(),
        "array" => value.is_array(),
        "object" => value.is_object(),
        other => panic!("`{other}` is no type"),
    }
}

/// The lines of `promises` that `documents` break.
fn broken<'a>(promises: &'a str, documents: &[Value]) -> Vec<&'a str> {
    let mut found = BTreeMap::new();
    (documents.iter()).for_each(|document| collect(document, String::new(), &mut found));
    let at = |path: &str| found.get(path).map_or(&[][..], Vec::as_slice);
    let holds = |line: &str| {
        if let Some((path, value)) = line.split_once(" = ") {
            return at(path).contains(&&serde_json::from_str(value).unwrap());
        }
        let (key, kinds) = line.split_once(' ').unwrap();
        let (path, kinds) = (
            key.trim_end_matches('?'),
            BTreeSet::from_iter(kinds.split('|')),
        );
        let is_everywhere = || {
            let parents = at(path.rsplit_once('.').unwrap().0).iter();
            parents.filter(|it| it.is_object()).count() == at(path).len()
        };
        let fits = |value: &&Value| kinds.iter().any(|kind| is_of(value, kind));
        // What was always null may gain a value.
        let is_open = kinds == ["null"].into();
        !at(path).is_empty()
            && (is_open || at(path).iter().all(fits))
            && (key.ends_with(['?', ']']) || is_everywhere())
    };
    promises.lines().filter(|line| !holds(line)).collect()
}

#[track_caller]
fn assert_keys(name: &str, documents: &[Value]) {
    let promises = fs::read_to_string(format!("{HERE}/keys/{name}.txt")).unwrap();
    let broken = broken(&promises, documents).join("\n");
    assert!(broken.is_empty(), "{name} breaks:\n{broken}");
}

/// A folder to run commands in, which has `kernels.hip`.
struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        let folder = TempDir::new().unwrap();
        let kernels = format!("{HERE}/programs/kernels.hip");
        fs::copy(kernels, folder.path().join("kernels.hip")).unwrap();
        Self(folder)
    }

    #[track_caller]
    fn run(&self, code: i32, words: &str) -> Finished {
        let mut command = command();
        command
            .current_dir(&self.0)
            .env("WAVEPROBE_GPU", "soft:gfx90a");
        finish(command.args(words.split(' '))).exits(code)
    }

    /// Runs a command whose result stays in `file`.
    #[track_caller]
    fn save(&self, code: i32, file: &str, words: &str) -> Value {
        self.run(code, &format!("--json {file} {words}"));
        self.read(file)
    }

    #[track_caller]
    fn json(&self, code: i32, words: &str) -> Value {
        self.run(code, &format!("--json - {words}")).json()
    }

    fn read(&self, file: &str) -> Value {
        serde_json::from_slice(&fs::read(self.0.path().join(file)).unwrap()).unwrap()
    }
}

#[test]
fn a_lost_key_would_be_noticed() {
    let promises = ".a array\n.a[].b integer\n.a[].c? string\n.a[].c = \"x\"\n.d null";
    let whole = json!({ "a": [{ "b": 1, "c": "x", "new": 1 }, { "b": 2 }], "d": 5 });
    assert_eq!(broken(promises, &[whole]), [""; 0]);
    for (document, lines) in [
        (json!({ "a": [{ "b": 1, "c": "x" }, {}], "d": null }), 1),
        (json!({ "a": [{ "b": 1.5, "c": "x" }], "d": null }), 1),
        (json!({ "a": [{ "b": 1, "c": "y" }], "d": null }), 1),
        (json!({ "a": [{ "b": 1, "c": "x" }] }), 1),
        (json!({ "a": [], "d": null }), 3),
    ] {
        assert_eq!(broken(promises, &[document]).len(), lines);
    }
}

#[test]
fn errors_keep_their_exit_codes() {
    let folder = Folder::new();
    for words in [
        "no-such-command",
        "run --grid",
        "run no-such.hip",
        "show kernels.hip",
    ] {
        folder.run(2, words);
    }
    folder.run(2, "header --json a.json");
    folder.run(77, "run multi-grid-sync --gpu soft:gfx90a,count=1");
    let mut homeless = command();
    homeless.env("WAVEPROBE_CACHE", folder.0.path());
    finish(homeless.env("PATH", "").arg("setup")).exits(3);
}

#[test]
fn commands_without_a_result_print_their_text() {
    let folder = Folder::new();
    for (words, text) in [
        ("--version", "waveprobe "),
        ("help run", "--break"),
        ("header", "WAVEPROBE_SITE"),
        ("completions bash", "complete "),
        ("man", ".TH "),
        ("exec --library", ".so"),
    ] {
        assert!(folder.run(0, words).stdout.contains(text), "{words}");
    }
}

#[test]
fn setup_and_doctor() {
    let folder = Folder::new();
    compiler_bin();
    assert!(folder.run(0, "hipcc --version").stdout.contains("clang"));
    assert_keys("setup", &[folder.json(0, "setup --compiler")]);
    assert_keys("doctor", &[folder.json(0, "doctor")]);
}

#[test]
fn sites() {
    let folder = Folder::new();
    let host = build_hip("tests/release/programs/host.hip", &["-O2", "-g"]);
    fs::copy(host, folder.0.path().join("host")).unwrap();
    let listings = ["sites kernels.hip", "sites host"].map(|words| folder.json(0, words));
    assert_keys("sites", &listings);
}

#[test]
fn run_show_and_compare() {
    let folder = Folder::new();
    assert_keys("run-list", &[folder.json(0, "run --list")]);
    let held = "run grid-sync --show exec,s0,v0,lds --capture a.wpc";
    let own = "run kernels.hip --kernel scale --grid 2 --block 32 --lds 128 --arg u32[64] \
               --arg u32[64]=iota --arg u64:0 --arg bool:1 --show lds";
    let results = [
        folder.save(0, "a.json", held),
        folder.save(0, "b.json", own),
    ];
    assert_keys("run", &results);
    assert_keys(
        "run",
        &["show a.json", "show b.json"].map(|words| folder.json(0, words)),
    );
    assert_keys("capture", &[folder.json(0, "show a.wpc")]);
    let wave = folder.json(0, "show a.wpc --workgroup 1 --wave 0");
    assert_keys("capture-wave", &[wave]);
    let lane = folder.json(0, "show a.wpc --workgroup 1 --wave 0 --lane 5");
    assert_keys("capture-lane", &[lane]);
    folder.run(0, "compare a.wpc a.wpc");
    assert_keys("compare-run", &[folder.json(1, "compare a.json b.json")]);
}

#[test]
fn runs_that_go_wrong() {
    let folder = Folder::new();
    assert_eq!(
        folder.json(1, "run no-sync")["verdict"]["kind"],
        "wrong-result"
    );
    folder.run(0, "run no-sync --expect wrong-result");
    folder.run(1, "run grid-sync --expect fault");
    assert_keys("run-fault", &[folder.json(1, "run out-of-bounds")]);
    let hang = "run grid-sync --launcher hsa --gws-count 3 --no-hold-workgroup --hang-after 1s";
    assert_keys("run-hang", &[folder.json(124, hang)]);
}

#[test]
fn exec_and_soft() {
    let folder = Folder::new();
    let host = build_hip("tests/release/programs/host.hip", &["-O2", "-g"]);
    fs::copy(host, folder.0.path().join("host")).unwrap();
    fs::write(folder.0.path().join("fails.sh"), "exit 42").unwrap();
    folder.run(0, "soft -- ./host");
    folder.run(42, "soft -- sh fails.sh");
    folder.run(42, "exec -- sh fails.sh");
    assert_keys(
        "exec",
        &[folder.save(0, "a.json", "exec --sites -- ./host")],
    );
    let hang = folder.save(124, "b.json", "exec --hang-after 1s -- ./host hang");
    assert_keys("exec-hang", &[hang]);
}

#[test]
fn check_and_compare() {
    let folder = Folder::new();
    assert_keys("check-list", &[folder.json(0, "check --list")]);
    let cases = "check architecture/no-dwarf-number errors/stale-queue";
    let results = [
        folder.save(0, "a.json", &format!("{cases} --dbgapi 0.77 --coverage")),
        folder.save(
            1,
            "b.json",
            &format!("{cases} --dbgapi 0.70 --baseline 0.77 --no-known --seeds 1"),
        ),
    ];
    assert_keys("check", &results);
    assert_keys("compare-check", &[folder.json(1, "compare a.json b.json")]);
    folder.run(0, "compare b.json a.json");
}

#[test]
fn measure_and_compare() {
    let folder = Folder::new();
    let suspend = "measure suspend --waves 2 --reps 3 --warmup 0";
    assert_keys("measure-suspend", &[folder.save(0, "a.json", suspend)]);
    let barrier = "measure barrier --waves 8 --held 1 --at before,inside --hold 1ms --reps 1 \
                   --warmup 0 --trace trace.json";
    assert_keys("measure-barrier", &[folder.json(0, barrier)]);
    assert_keys("measure-trace", &[folder.read("trace.json")]);
    let same = folder.json(0, "compare a.json a.json --fail-over 10%");
    assert_keys("compare-measure", &[same]);
}

#[test]
fn audit() {
    let folder = Folder::new();
    compiler_bin();
    folder.run(0, "audit --quick audit.json");
    assert_keys("audit", &[folder.read("audit.json")]);
}

/// Which of these keys a run has depends on the machine.
#[test]
fn a_stored_suite_keeps_its_evidence() {
    let stored = format!("{HERE}/../check/fixtures/0.70.json");
    let shown = finish(command().args(["show", &stored, "--json", "-"]));
    let promises = ".notes[] string\n.cases[].reason? string\n.cases[].log[] string";
    assert_eq!(broken(promises, &[shown.succeeds().json()]), [""; 0]);
}
