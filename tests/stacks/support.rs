//! A user's own ROCm of each version, and one program linked to it in every way.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use serde_json::Value;
use tempfile::TempDir;

use crate::common::{self, Finished};

const PROGRAMS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/stacks/programs");
/// The libraries that make a ROCm what it is.
const RUNTIME: [&str; 3] = ["libhsa-runtime64.so", "libamdhip64.so", "libamd_comgr.so"];
pub const GPU: [&str; 2] = ["--gpu", "soft:gfx90a,cus=4"];

/// One of waveprobe's stacks, and a user's copy of it that has no dbgapi.
pub struct Stack {
    pub name: &'static str,
    pub ours: PathBuf,
    pub theirs: PathBuf,
    pub dbgapi: Value,
    object: PathBuf,
}

/// How a program reaches its ROCm.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Link {
    Rpath,
    Runpath,
    /// It has no run path.
    Bare,
    /// It loads a library that has an RPATH.
    Dlopen,
    /// It loads a library that has no run path, after the machine's libstdc++.
    BareDlopen,
}

pub fn six() -> &'static Stack {
    static STACK: OnceLock<Stack> = OnceLock::new();
    STACK.get_or_init(|| Stack::new("6.3", common::setup(), common::build_hip))
}

pub fn seven() -> &'static Stack {
    static STACK: OnceLock<Stack> = OnceLock::new();
    STACK.get_or_init(|| Stack::new("7.2", common::setup_7(), common::build_hip_7))
}

pub fn scratch() -> TempDir {
    tempfile::tempdir().unwrap()
}

pub fn entries(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap();
    entries.map(|entry| entry.unwrap().path()).collect()
}

fn is_called(file: &Path, stem: &str) -> bool {
    let name = file.file_name().unwrap_or_default();
    name.to_string_lossy().starts_with(stem)
}

impl Stack {
    fn new(name: &'static str, setup: &Value, build: fn(PathBuf, &[&str]) -> PathBuf) -> Self {
        let ours = Path::new(setup["rocm"]["path"].as_str().unwrap());
        let source = Path::new(PROGRAMS).join("ring.hip");
        let object = build(source, &["-O1", "-g", "-c", "-fPIC", "-fno-exceptions"]);
        let theirs = object.with_file_name("their-rocm");
        let _ = fs::remove_dir_all(&theirs);
        fs::create_dir_all(theirs.join("lib")).unwrap();
        for file in entries(&ours.join("lib")) {
            let copy = theirs.join("lib").join(file.file_name().unwrap());
            // The loader takes two names of one file for one library, which would hide a second copy.
            if RUNTIME.iter().any(|stem| is_called(&file, stem)) {
                match fs::read_link(&file) {
                    Ok(target) => symlink(target, copy).unwrap(),
                    Err(_) => drop(fs::copy(file, copy).unwrap()),
                }
            } else if !is_called(&file, "librocm-dbgapi") {
                symlink(file, copy).unwrap();
            }
        }
        // Only our set-up gives comgr 2 the name of 3.
        if name == "6.3" {
            fs::remove_file(theirs.join("lib/libamd_comgr.so.3")).unwrap();
        }
        Self {
            name,
            ours: ours.canonicalize().unwrap(),
            theirs: theirs.canonicalize().unwrap(),
            dbgapi: setup["dbgapi_installed"][0].clone(),
            object,
        }
    }

    /// Links the program, in `folder`, to the ROCm under `root`.
    pub fn link(&self, how: Link, root: &Path, folder: &Path) -> PathBuf {
        let lib = root.join("lib");
        let main = Path::new(PROGRAMS).join("main.c");
        let program = folder.join(format!("{how:?}"));
        let plugin = folder.join(format!("{how:?}.so"));
        let mut cc = Command::new("cc");
        cc.arg(&self.object).arg("-L").arg(&lib).arg("-lamdhip64");
        cc.args(["-Wl,--allow-shlib-undefined", "-Wl,--no-as-needed"]);
        let tags = match how {
            Link::Rpath | Link::Dlopen => Some("-Wl,--disable-new-dtags"),
            Link::Runpath => Some("-Wl,--enable-new-dtags"),
            Link::Bare | Link::BareDlopen => None,
        };
        if let Some(tags) = tags {
            cc.args([tags, "-Xlinker", "-rpath", "-Xlinker"]).arg(&lib);
        }
        // No library inherits a RUNPATH, and Debian's have none of their own.
        if how == Link::Runpath && self.name == "7.2" {
            let all = entries(&lib).into_iter();
            cc.args(all.filter(|file| !is_called(file, "librocm-dbgapi")));
        }
        if matches!(how, Link::Dlopen | Link::BareDlopen) {
            common::finish(cc.arg("-shared").arg("-o").arg(&plugin)).succeeds();
            cc = Command::new("cc");
            cc.arg(format!("-DPLUGIN={plugin:?}"));
        }
        if how == Link::BareDlopen {
            cc.args(["-Wl,--no-as-needed", "-l:libstdc++.so.6"]);
        }
        common::finish(cc.arg(main).arg("-ldl").arg("-o").arg(&program)).succeeds();
        program
    }
}

/// The runtime, HIP and comgr under `root`.
pub fn runtime_under(root: &Path) -> [PathBuf; 3] {
    RUNTIME.map(|name| root.join("lib").join(name).canonicalize().unwrap())
}

/// Every file in the mappings that the program printed.
pub fn mapped(maps: &str) -> BTreeSet<PathBuf> {
    let is_mapping = |line: &&str| line.starts_with(|c: char| c.is_ascii_hexdigit());
    let lines = maps.lines().filter(is_mapping);
    let file = |line: &str| Some(line[line.find('/')?..].into());
    lines.filter_map(file).collect()
}

/// Asserts that the program has printed mappings with one runtime, HIP and comgr: those of `root`.
#[track_caller]
pub fn assert_mapped(maps: &str, root: &Path) {
    let mut files = mapped(maps);
    files.retain(|file| RUNTIME.iter().any(|stem| is_called(file, stem)));
    assert_eq!(files, runtime_under(root).into());
}

/// `waveprobe exec`, with a stop at the kernel's store. The program follows.
pub fn exec(options: &[&str]) -> Command {
    let mut command = common::command();
    command.arg("exec").args(GPU).args(options);
    command.args(["--break", &store(), "--json", "-", "--"]);
    command
}

/// `file:line` of the kernel's store.
pub fn store() -> String {
    let source = include_str!("programs/ring.hip");
    let index = source.lines().position(|it| it.ends_with("// stores"));
    format!("ring.hip:{}", index.unwrap() + 1)
}

/// Runs an [`exec`] that must stop each workgroup and complete on the ROCm under `root`.
#[track_caller]
pub fn observe(command: &mut Command, root: &Path) -> (Value, Finished) {
    let finished = common::finish(command).succeeds();
    let result = finished.json();
    assert_mapped(&finished.stderr, root);
    assert_observed(&result, root);
    (result, finished)
}

#[track_caller]
pub fn assert_observed(result: &Value, root: &Path) {
    assert_eq!(result["verdict"]["kind"], "completed");
    let stops = result["stops"].as_array().unwrap().iter();
    let groups = stops.map(|stop| stop["workgroup"][0].as_u64().unwrap());
    assert_eq!(groups.collect::<BTreeSet<_>>(), [0, 1, 2].into());
    assert_eq!(result["stops"][0]["source"], store());
    assert_eq!(result["environment"]["gpu"]["kind"], "software");
    let rocm = &result["environment"]["rocm"];
    let named = ["hsa", "hip", "comgr"].map(|key| PathBuf::from(rocm[key].as_str().unwrap()));
    assert_eq!(named, runtime_under(root));
    assert_eq!(Path::new(rocm["path"].as_str().unwrap()), root);
}
