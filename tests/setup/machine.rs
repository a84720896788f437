//! A machine with an empty cache, and with stand-ins for its package clients.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use serde_json::Value;
use tempfile::TempDir;

use crate::common::{self, BINARY, Finished, Running};

pub const MIRROR: &str = "file:/mirror/debian/";
const DEBIAN_LIBRARIES: &str = "usr/lib/x86_64-linux-gnu";

/// Compiles `source` into the shared library `path`, which depends on each of `needed`.
pub fn library(path: &Path, source: &str, needed: &[&Path]) {
    let file = tempfile::Builder::new().suffix(".c").tempfile().unwrap();
    fs::write(&file, source).unwrap();
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    let mut cc = Command::new("cc");
    cc.args([
        "-shared",
        "-nostdlib",
        "-fPIC",
        "-Wl,--no-as-needed",
        "-Xlinker",
        "-soname",
    ]);
    cc.arg("-Xlinker").arg(path.file_name().unwrap());
    common::finish(cc.arg("-o").arg(path).arg(file.path()).args(needed)).succeeds();
}

pub struct Machine(TempDir);

impl Machine {
    /// Every path in it has a space. Its sid offers dbgapi 0.80.0, and its trixie 0.9.1.
    pub fn new() -> Self {
        let machine = Self(TempDir::with_prefix("a machine ").unwrap());
        fs::create_dir_all(machine.path("runtime/include/hsa")).unwrap();
        fs::write(machine.path("sources"), format!("{MIRROR} bookworm main\n")).unwrap();

        let lib = machine.path("runtime/lib");
        library(&lib.join("libnuma.so.1"), "", &[]);
        let hsa = lib.join("libhsa-runtime64.so.1");
        library(&hsa, "", &[&lib.join("libnuma.so.1")]);
        for name in ["amdhip64", "hiprtc", "hiprtc-builtins", "amd_comgr", "curl"] {
            fs::copy(&hsa, lib.join(format!("lib{name}.so"))).unwrap();
        }
        machine.offer("sid", "0.80.0", "void amd_dbgapi_initialize(void) {}");
        machine.offer("trixie", "0.9.1", "void amd_dbgapi_initialize(void) {}");
        machine
    }

    /// Makes a dbgapi of `source` the one in `suite`.
    pub fn offer(&self, suite: &str, version: &str, source: &str) {
        let folder = self.path(suite).join(DEBIAN_LIBRARIES);
        library(
            &folder.join(format!("librocm-dbgapi.so.{version}")),
            source,
            &[],
        );
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// A command for `waveprobe` on this machine.
    pub fn command(&self, args: &[&str]) -> Command {
        let clients = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/setup/clients");
        let path = env::var_os("PATH").unwrap();
        let path = env::join_paths([clients].into_iter().chain(env::split_paths(&path))).unwrap();
        let mut command = Command::new(BINARY);
        command
            .env_clear()
            .env("PATH", path)
            .env("FIXTURE", self.0.path());
        command
            .env("HOME", self.path("home"))
            .current_dir(self.0.path())
            .args(args);
        command
    }

    pub fn run(&self, args: &[&str]) -> Finished {
        common::finish(&mut self.command(args))
    }

    /// Runs a set-up that must succeed, and returns its JSON.
    pub fn set_up(&self) -> Value {
        self.run(&["setup", "--json", "-"]).succeeds().json()
    }

    /// Starts a set-up, and returns when it is inside the client for `part`.
    pub fn set_up_until(&self, part: &str) -> Running {
        fs::write(self.path(&format!("hold-{part}")), "").unwrap();
        let running = Running::start(&mut self.command(&["setup"]));
        let holding = self.path(&format!("holding-{part}"));
        common::wait_until("the client has started", || holding.exists());
        running
    }

    pub fn release(&self, part: &str) {
        fs::remove_file(self.path(&format!("hold-{part}"))).unwrap();
    }

    /// How many calls to the clients began with `call`.
    pub fn calls(&self, call: &str) -> usize {
        let log = fs::read_to_string(self.path("log")).unwrap_or_default();
        log.lines().filter(|line| line.starts_with(call)).count()
    }
}
