//! No command loses an output in silence, destroys an input, or leaves anything behind.

#[path = "../common/mod.rs"]
mod common;

mod comparing;
mod leftovers;
mod lost;
mod overwriting;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use common::Finished;

/// A folder to run commands in, with a stored result of each kind, a kernel and an empty `TMPDIR`.
struct Desk(TempDir);

impl Desk {
    fn new() -> Self {
        common::setup();
        let desk = Self(TempDir::new().unwrap());
        let tests = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests");
        for (name, path) in [
            ("run.json", "manual/fixtures/run.json"),
            ("check.json", "check/fixtures/0.77.json"),
            ("measure.json", "measure/fixtures/suspend.json"),
            ("capture.wpc", "exec/fixtures/capture-1.wpc"),
            ("late.hip", "outputs/late.hip"),
        ] {
            fs::copy(tests.join(path), desk.path(name)).unwrap();
        }
        fs::create_dir(desk.path("tmp")).unwrap();
        desk
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// A shell command, in which `$W` is waveprobe.
    fn command(&self, line: &str) -> Command {
        let mut shell = Command::new("sh");
        shell.args(["-c", line]).current_dir(&self.0);
        shell.env("W", common::BINARY).env("WAVEPROBE_GPU", "soft");
        shell.env("TMPDIR", self.path("tmp"));
        shell
    }

    /// Runs waveprobe with `words`, which may redirect.
    #[track_caller]
    fn run(&self, words: &str) -> Finished {
        eprintln!("$ waveprobe {words}");
        common::finish(&mut self.command(&format!("exec \"$W\" {words}")))
    }
}
