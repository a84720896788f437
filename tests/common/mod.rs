//! What the integration tests share. Include it with `#[path = "../common/mod.rs"] mod common;`.
//!
//! ROCm comes from the product's own set-up, into the user's cache. A test that cannot get it fails.

#![allow(dead_code, reason = "each test program uses its own part")]

use std::ffi::OsStr;
use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Read;
use std::os::unix::fs::FileExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::OnceLock;
use std::thread;
use std::time::{Duration, Instant};

use serde_json::Value;

/// The program under test.
pub const BINARY: &str = env!("CARGO_BIN_EXE_waveprobe");

/// Generous, since it only turns a hang into a failure.
pub const DEADLINE: Duration = Duration::from_secs(180);
const SETUP_DEADLINE: Duration = Duration::from_secs(1800);

/// What a finished command did.
#[derive(Debug)]
pub struct Finished {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

impl Finished {
    /// Asserts the exit code.
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        let Self {
            status,
            stdout,
            stderr,
        } = &self;
        assert_eq!(
            status.code(),
            Some(code),
            "{status}\n--- stdout\n{stdout}--- stderr\n{stderr}"
        );
        self
    }

    /// Asserts exit code 0.
    #[track_caller]
    pub fn succeeds(self) -> Self {
        self.exits(0)
    }

    /// Asserts that standard error contains `text`.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(
            self.stderr.contains(text),
            "no `{text}` in:\n{}",
            self.stderr
        );
        self
    }

    /// Standard output, which must be JSON and nothing else.
    #[track_caller]
    pub fn json(&self) -> Value {
        match serde_json::from_str(&self.stdout) {
            Ok(value) => value,
            Err(error) => panic!("{error} in:\n{}--- stderr\n{}", self.stdout, self.stderr),
        }
    }
}

/// A command that is under way. Dropping it kills it.
pub struct Running {
    child: Child,
    description: String,
    stdout: File,
    stderr: File,
}

impl Running {
    /// Starts `command` with no input, and with its output collected.
    pub fn start(command: &mut Command) -> Self {
        let (stdout, stderr) = (tempfile::tempfile().unwrap(), tempfile::tempfile().unwrap());
        command.stdin(Stdio::null());
        heed_signals(command);
        command
            .stdout(stdout.try_clone().unwrap())
            .stderr(stderr.try_clone().unwrap());
        let description = format!("{command:?}");
        let child = command
            .spawn()
            .unwrap_or_else(|error| panic!("{description}: {error}"));
        Self {
            child,
            description,
            stdout,
            stderr,
        }
    }

    /// Its process id.
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// What it has written to standard error so far.
    pub fn stderr(&self) -> String {
        contents(&self.stderr)
    }

    /// Waits for its end, for at most `deadline`.
    #[track_caller]
    pub fn finish(mut self, deadline: Duration) -> Finished {
        let status = poll(deadline, || self.child.try_wait().unwrap());
        let (stdout, stderr) = (contents(&self.stdout), contents(&self.stderr));
        let Some(status) = status else {
            panic!(
                "{} hangs\n--- stdout\n{stdout}--- stderr\n{stderr}",
                self.description
            )
        };
        Finished {
            status,
            stdout,
            stderr,
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// A shell starts a background job with some signals ignored, and children inherit that.
#[allow(unsafe_code)]
fn heed_signals(command: &mut Command) {
    let reset = || {
        for signal in [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM] {
            // SAFETY: the default action needs no handler.
            unsafe { libc::signal(signal, libc::SIG_DFL) };
        }
        Ok(())
    };
    // SAFETY: `signal` may be called after a fork.
    unsafe { command.pre_exec(reset) };
}

/// `short` under `cargo xtask test`, which has CI's time to keep to, and `long` with `--long`.
pub fn scale<T>(short: T, long: T) -> T {
    match std::env::var_os("WAVEPROBE_LONG") {
        Some(_) => long,
        None => short,
    }
}

/// Reads without moving the offset, which the writer shares.
fn contents(file: &File) -> String {
    let mut bytes = vec![0; usize::try_from(file.metadata().unwrap().len()).unwrap()];
    file.read_exact_at(&mut bytes, 0).unwrap();
    String::from_utf8_lossy(&bytes).into_owned()
}

fn poll<T>(deadline: Duration, mut attempt: impl FnMut() -> Option<T>) -> Option<T> {
    let start = Instant::now();
    loop {
        let result = attempt();
        if result.is_some() || start.elapsed() > deadline {
            return result;
        }
        thread::sleep(Duration::from_millis(5));
    }
}

/// Waits until `condition` holds, for at most [`DEADLINE`].
#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    assert!(
        poll(DEADLINE, || condition().then_some(())).is_some(),
        "gave up waiting until {what}"
    );
}

/// Runs `command` to its end, for at most [`DEADLINE`].
#[track_caller]
pub fn finish(command: &mut Command) -> Finished {
    Running::start(command).finish(DEADLINE)
}

/// A command for `waveprobe`, once ROCm is set up.
pub fn command() -> Command {
    setup();
    Command::new(BINARY)
}

/// Runs `waveprobe` with `args`.
#[track_caller]
pub fn waveprobe(args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Finished {
    finish(command().args(args))
}

fn run_setup(args: &[&str]) -> Value {
    let mut command = Command::new(BINARY);
    command.env_remove("WAVEPROBE_ROCM");
    command.args(["setup", "--json", "-"]).args(args);
    Running::start(&mut command)
        .finish(SETUP_DEADLINE)
        .succeeds()
        .json()
}

/// Sets ROCm up, once, and returns the JSON of `waveprobe setup`.
pub fn setup() -> &'static Value {
    static RESULT: OnceLock<Value> = OnceLock::new();
    RESULT.get_or_init(|| run_setup(&[]))
}

/// Sets the 7.2 stack up with its compiler, once, and returns the JSON of `waveprobe setup`.
/// `--rocm 7.2` then names it.
pub fn setup_7() -> &'static Value {
    static RESULT: OnceLock<Value> = OnceLock::new();
    RESULT.get_or_init(|| run_setup(&["--stack", "7.2", "--compiler"]))
}

/// [`compiler_bin`] of the 7.2 stack, which has LLVM 22.
pub fn compiler_bin_7() -> &'static Path {
    Path::new(setup_7()["compiler"]["bin"].as_str().unwrap())
}

/// [`build_hip`] on the 7.2 stack. Run the result with `--rocm 7.2`.
#[track_caller]
pub fn build_hip_7(source: impl AsRef<Path>, options: &[&str]) -> PathBuf {
    build_with(compiler_bin_7(), source.as_ref(), options)
}

/// A kind of software GPU, on a stack that knows it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Chip {
    pub arch: &'static str,
    pub stack: &'static str,
}

impl Chip {
    /// On the oldest stack that knows it.
    pub fn named(arch: &'static str) -> Self {
        let stack = if ["gfx950", "gfx1151"].contains(&arch) {
            "7.2"
        } else {
            "6.3"
        };
        Self { arch, stack }
    }

    /// Those of a kernel that does not ask for a size.
    pub fn lanes(self) -> u32 {
        if self.arch.starts_with("gfx9") {
            64
        } else {
            32
        }
    }

    /// The options that choose it, with as many compute units as HIP is to count: it counts a pair
    /// of RDNA's as one. More settings may follow, after a comma.
    pub fn with_units(self, units: u32) -> String {
        if self.stack == "7.2" {
            setup_7();
        }
        let cus = units * 64 / self.lanes();
        format!("--rocm {} --gpu soft:{},cus={cus}", self.stack, self.arch)
    }

    /// [`build_hip`] for it.
    #[track_caller]
    pub fn build(self, source: impl AsRef<Path>, options: &[&str]) -> PathBuf {
        let bin = if self.stack == "7.2" {
            compiler_bin_7()
        } else {
            compiler_bin()
        };
        let target = format!("--offload-arch={}", self.arch);
        build_with(bin, source.as_ref(), &[options, &[&target]].concat())
    }
}

/// Standard error without the line that Debian's ROCr 7.2 prints at every exit.
pub fn without_leak_warning(stderr: &str) -> String {
    let lines = stderr.split_inclusive('\n');
    lines
        .filter(|line| !line.contains("SharedSignalPool"))
        .collect()
}

/// The default options for `isolated`, once ROCm is set up.
pub fn options() -> waveprobe::Options {
    waveprobe::Options::default().setup(true)
}

/// The installed dbgapi behind the functions that a C source defines. The first of its `macros`
/// tells one build of the source from another.
#[track_caller]
pub fn wrapped_dbgapi(source: impl AsRef<Path>, macros: &[(&str, u32)]) -> PathBuf {
    let source = source.as_ref();
    let name = format!(
        "{}.{}.so",
        source.file_name().unwrap().display(),
        macros[0].1
    );
    let library = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    // An isolated process runs this function again, and must not rebuild what it is to load.
    if std::env::var_os("WAVEPROBE_PLATFORM").is_none() {
        let real = Path::new(setup()["dbgapi_installed"][0]["path"].as_str().unwrap());
        let mut cc = Command::new("cc");
        cc.args(["-shared", "-fPIC", "-std=gnu11", "-D_GNU_SOURCE"]);
        cc.args(
            macros
                .iter()
                .map(|(name, value)| format!("-D{name}={value}")),
        );
        cc.arg(source).arg("-Wl,--no-as-needed").arg(real);
        cc.args(["-Xlinker", "-rpath", "-Xlinker"])
            .arg(real.parent().unwrap());
        finish(cc.arg("-o").arg(&library)).succeeds();
    }
    library
}

/// The folder of `hipcc`, `clang`, `ld.lld`, `llvm-mc` and `llvm-objdump`, once they are set up.
pub fn compiler_bin() -> &'static Path {
    static BIN: OnceLock<PathBuf> = OnceLock::new();
    BIN.get_or_init(|| {
        run_setup(&["--compiler"])["compiler"]["bin"]
            .as_str()
            .unwrap()
            .into()
    })
}

/// Builds a HIP source with `hipcc`, for gfx90a unless `options` has `--offload-arch=`.
///
/// A relative `source` starts at the repository's root, and `waveprobe.h` can be included. The
/// result is a program, or whatever `options` ask for. It is kept until the source or any file that
/// it includes changes.
#[track_caller]
pub fn build_hip(source: impl AsRef<Path>, options: &[&str]) -> PathBuf {
    build_with(compiler_bin(), source.as_ref(), options)
}

#[track_caller]
fn build_with(bin: &Path, source: &Path, options: &[&str]) -> PathBuf {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let (source, hipcc) = (root.join(source), bin.join("hipcc"));
    let mut hasher = DefaultHasher::new();
    (&source, options, &hipcc, fs::read(&hipcc).unwrap()).hash(&mut hasher);
    // HIP finds no kernels in a program whose path has a space.
    let base = match env!("CARGO_TARGET_TMPDIR") {
        base if base.contains(char::is_whitespace) => std::env::temp_dir().join("waveprobe-tests"),
        base => base.into(),
    };
    let folder = base.join(format!("hip/{:016x}", hasher.finish()));
    fs::create_dir_all(&folder).unwrap();

    // The stamp is the lock too: tests in other threads and processes may want the same program.
    let mut stamp = File::options();
    let stamp = stamp.read(true).write(true).create(true).truncate(false);
    let mut stamp = stamp.open(folder.join("stamp")).unwrap();
    stamp.lock().unwrap();
    let (program, rule) = (
        folder.join(source.file_stem().unwrap()),
        folder.join("inputs.d"),
    );
    let mut built_from = String::new();
    stamp.read_to_string(&mut built_from).unwrap();
    if !program.exists() || built_from != digest_of_inputs(&source, &rule) {
        stamp.set_len(0).unwrap();
        let mut command = Command::new(hipcc);
        command
            .current_dir(root)
            .arg("-Ikernels")
            .arg(&source)
            .args(options);
        finish(
            command
                .args(["-MMD", "-MF"])
                .arg(&rule)
                .arg("-o")
                .arg(&program),
        )
        .succeeds();
        stamp
            .write_all_at(digest_of_inputs(&source, &rule).as_bytes(), 0)
            .unwrap();
    }
    program
}

/// Hashes `source` and every file in the make rule that the compiler wrote.
fn digest_of_inputs(source: &Path, rule: &Path) -> String {
    let rule = fs::read_to_string(rule)
        .unwrap_or_default()
        .replace("\\ ", "\0");
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let inputs = rule
        .split_whitespace()
        .map(|word| root.join(word.replace('\0', " ")));
    let mut hasher = DefaultHasher::new();
    for input in inputs.chain([source.to_owned()]) {
        fs::read(input).ok().hash(&mut hasher);
    }
    hasher.finish().to_string()
}
