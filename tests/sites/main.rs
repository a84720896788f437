//! `waveprobe sites`, on every kind of file that it takes.

#[path = "../common/mod.rs"]
mod common;

mod architectures;
mod kpack;
mod occupancy;

use std::ffi::OsStr;
use std::fs;
use std::path::Path;
use std::process::Command;

use common::{Finished, build_hip};
use serde_json::{Value, json};

const BARRIERS: &str = "tests/sites/barriers.hip";

fn sites(file: impl AsRef<OsStr>, options: &[&str]) -> Finished {
    common::finish(common::command().arg("sites").arg(file).args(options))
}

fn code_objects(file: impl AsRef<OsStr>, options: &[&str]) -> Vec<Value> {
    let mut listing = sites(file, &[options, &["--json", "-"]].concat())
        .succeeds()
        .json();
    assert_eq!(listing["schema"], 1);
    serde_json::from_value(listing["code_objects"].take()).unwrap()
}

fn items<'a>(object: &'a Value, key: &str) -> impl Iterator<Item = &'a Value> {
    object[key].as_array().unwrap().iter()
}

/// Each code object as `TARGET: SITE...`, with the sites in alphabetical order.
fn summary(file: impl AsRef<OsStr>, options: &[&str]) -> Vec<String> {
    let summarise = |object: &Value| {
        assert_eq!(object["warnings"], json!([]));
        let mut names: Vec<_> = items(object, "sites")
            .map(|site| site["name"].as_str().unwrap())
            .collect();
        names.sort_unstable();
        names.dedup();
        format!(
            "{}: {}",
            object["target"].as_str().unwrap(),
            names.join(" ")
        )
    };
    code_objects(file, options).iter().map(summarise).collect()
}

/// `barriers.hip:N`, for the line that ends with the comment `// MARK`.
fn marked(mark: &str) -> String {
    let text = fs::read_to_string(BARRIERS).unwrap();
    let index = text
        .lines()
        .position(|line| line.ends_with(&format!("// {mark}")));
    format!("barriers.hip:{}", index.unwrap() + 1)
}

#[test]
fn each_barrier_of_a_source_is_listed_once_at_the_users_line() {
    let builds = [
        ("gfx90a", "-O0", "gws"),
        ("gfx90a", "-O3", "gws"),
        ("gfx942", "-O0", "atomic"),
        ("gfx1201", "-O3", "atomic"),
    ];
    for (arch, level, mechanism) in builds {
        let object = &code_objects(BARRIERS, &["--arch", arch, level])[0];
        let found: Vec<_> = items(object, "barriers")
            .map(|barrier| json!([barrier["source"], barrier["kind"], barrier["mechanism"]]))
            .collect();
        let expected = [
            ("plain-sync", "workgroup"),
            ("before-grid", "workgroup"),
            ("first-grid", "grid"),
            ("second-grid", "grid"),
            ("multi-grid", "multi-grid"),
            ("one-wave", "grid"),
            ("in-callee", "grid"),
            ("hand-entry", "workgroup"),
            ("hand-exit", "workgroup"),
        ];
        assert_eq!(found.len(), expected.len(), "{arch} {level}: {found:?}");
        for (mark, kind) in expected {
            let expected = json!([
                marked(mark),
                kind,
                (kind != "workgroup").then_some(mechanism)
            ]);
            assert!(
                found.contains(&expected),
                "{arch} {level}: no {expected} in {found:?}"
            );
        }
    }
}

#[test]
fn the_text_shows_kernels_sites_and_barriers() {
    let text = sites(BARRIERS, &["-O3"]).succeeds().stdout;
    let row = |start: &str| {
        let mut rows = text
            .lines()
            .map(|line| line.split_whitespace().collect::<Vec<_>>().join(" "));
        rows.find(|row| row.starts_with(start))
            .unwrap_or_else(|| panic!("no `{start}` in\n{text}"))
    };
    assert!(row("multi(int* data) 64 ").ends_with("gws, multi-grid"));
    assert!(row("done barriers.hip:").contains("rounds: i32 in v"));
    assert!(row(&format!("grid {} grid+0x", marked("first-grid"))).ends_with("gws"));
}

#[test]
fn options_reach_the_compiler_and_names_stay_text() {
    let folder = tempfile::tempdir().unwrap();
    let (source, headers) = (folder.path().join("a b.hip"), folder.path().join("headers"));
    fs::create_dir(&headers).unwrap();
    fs::write(headers.join("name.h"), "#define NAME \"clear\\033[2J\"\n").unwrap();
    fs::write(&source, "#include \"waveprobe.h\"\n#include <name.h>\n__global__ void k() { WAVEPROBE_SITE(NAME, N); }\n").unwrap();
    let options = [
        "-DN=-42",
        "-I",
        headers.to_str().unwrap(),
        "--arch",
        "gfx908,gfx1030",
    ];
    let objects = code_objects(&source, &options);
    for (object, (target, lanes)) in objects.iter().zip([("gfx908", 64), ("gfx1030", 32)]) {
        assert_eq!(
            (&object["target"], &object["kernels"][0]["wavefront_size"]),
            (&json!(target), &json!(lanes))
        );
        let site = &object["sites"][0];
        assert_eq!(
            (&site["name"], &site["source"]),
            (&json!("clear\u{1b}[2J"), &json!("a b.hip:3"))
        );
        assert_eq!(
            site["values"],
            json!([{ "name": "N", "type": "i32", "register": null, "constant": -42 }])
        );
    }
    assert_eq!(objects.len(), 2);
    assert!(
        sites(&source, &options)
            .succeeds()
            .stdout
            .contains(r"clear\u{1b}[2J")
    );
}

#[test]
fn a_program_has_a_code_object_for_each_unit_and_architecture() {
    let options = [
        "tests/sites/second.hip",
        "-O1",
        "-Wall",
        "-Werror",
        "--offload-arch=gfx90a:xnack-",
        "--offload-arch=gfx1100",
        "-Xoffload-linker",
        "--gc-sections",
    ];
    let program = build_hip("tests/sites/program.hip", &options);
    let mut all = summary(&program, &[]);
    all.sort();
    assert_eq!(
        all,
        [
            "gfx1100: fill twice",
            "gfx1100: second",
            "gfx90a:xnack-: fill twice",
            "gfx90a:xnack-: second"
        ]
    );
    assert_eq!(summary(&program, &["--arch", "gfx90a"]), all[2..]);
    sites(&program, &["--arch", "gfx942"])
        .exits(2)
        .says("only for gfx1100, gfx90a:xnack-");
    sites(&program, &["-O0"]).exits(2).says("compiled already");
}

#[test]
fn libraries_bundles_and_plain_code_objects_are_read_without_rocm() {
    let forms: [(&[&str], &[u8]); 4] = [
        (&["-shared", "-fPIC", "--offload-compress"], b"\x7fELF"),
        (&["--genco"], b"__CLANG_OFFLOAD_BUNDLE__"),
        (&["--genco", "--offload-compress"], b"CCOB"),
        (&["--genco", "--no-gpu-bundle-output", "-O0"], b"\x7fELF"),
    ];
    for (options, magic) in forms {
        let file = build_hip("tests/sites/second.hip", options);
        assert!(fs::read(&file).unwrap().starts_with(magic), "{options:?}");
        assert_eq!(
            summary(&file, &["--rocm", "/nowhere"]),
            ["gfx90a: second"],
            "{options:?}"
        );
    }
}

#[test]
fn the_header_compiles_as_plain_cpp_without_warnings() {
    let folder = tempfile::tempdir().unwrap();
    let source = folder.path().join("host.cpp");
    fs::write(&source, "#include \"waveprobe.h\"\nvoid f(int n) { WAVEPROBE_SITE(\"a\"); WAVEPROBE_SITE(\"b\", WAVEPROBE_UNIFORM(n)); }\n").unwrap();
    let mut clang = Command::new(common::compiler_bin().join("clang++"));
    clang.args([
        "-std=c++11",
        "-Ikernels",
        "-fsyntax-only",
        "-Wall",
        "-Wextra",
        "-pedantic",
        "-Werror",
    ]);
    common::finish(clang.arg(source)).succeeds();
}

#[test]
fn bad_input_names_the_file_and_the_cause() {
    let folder = tempfile::tempdir().unwrap();
    let file = |name: &str, contents: &[u8]| {
        fs::write(folder.path().join(name), contents).unwrap();
        folder.path().join(name)
    };
    let bundle = fs::read(build_hip("tests/sites/second.hip", &["--genco"])).unwrap();
    let cases = [
        (folder.path().join("absent.hip"), "cannot read"),
        (folder.path().to_owned(), "not a regular file"),
        (Path::new(common::BINARY).to_owned(), "no .hip_fatbin"),
        (
            file("cut.hipfb", &bundle[..bundle.len() / 2]),
            "damaged offload bundle",
        ),
        (
            file("picture.png", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"),
            "binary data",
        ),
        (
            file("wrong.hip", b"__global__ void k() { undeclared(); }"),
            "undeclared",
        ),
    ];
    for (path, says) in cases {
        sites(&path, &[])
            .exits(2)
            .says(says)
            .says(path.file_name().unwrap().to_str().unwrap());
    }
}

#[test]
fn a_name_in_an_error_stays_text() {
    let options = ["--genco", "--no-gpu-bundle-output", "-O0"];
    let mut bytes = fs::read(build_hip("tests/sites/second.hip", &options)).unwrap();
    // The metadata comes first in the file, and now names a descriptor that is not there.
    let at = bytes.windows(3).position(|text| text == b".kd").unwrap();
    bytes[at..at + 3].copy_from_slice(b"\x1b[H");
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, bytes).unwrap();
    sites(file.path(), &[]).exits(2).says(r"\u{1b}[H`");
}
