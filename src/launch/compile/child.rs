//! Runs hiprtc in a process of its own, because it can abort.
//!
//! No helper program is installed, and forking a process that has ROCm's threads is unsound. So
//! the object that holds this code is started again, and an initialiser takes the new process over
//! before any `main`. An executable is simply run again; a shared library is preloaded into a
//! shell, so that the program it lives in is never run twice.
//!
//! The two sides talk through files in a job directory, which also takes comgr's temporary files:
//! a crash leaves nothing behind.

#![allow(unsafe_code)]

use std::ffi::{CStr, CString, OsStr, c_void};
use std::fs::{self, File};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::{env, io};

use crate::rocm::hiprtc::{Hiprtc, HiprtcError};
use crate::rocm::platform::Installation;

/// Names the job directory to the child.
const JOB_VARIABLE: &str = "WAVEPROBE_COMPILE_JOB";

/// The library's path, the source and the options, each ending in a NUL.
const REQUEST: &str = "request";
/// What the child printed.
const OUTPUT: &str = "output";
// The child's answer is one of these.
const CODE: &str = "code";
const REJECTED: &str = "rejected";
const UNUSABLE: &str = "unusable";

/// How a compilation ended.
pub(super) enum Outcome {
    Code(Vec<u8>),
    /// The compiler's messages.
    Rejected(String),
    /// The signal or status, and what the compiler printed.
    Crashed(String),
    /// The compiler could not be used at all.
    Unusable(String),
}

/// Compiles `text` in a child process, whose working directory is `job`.
pub(super) fn run(
    installation: &Installation,
    job: &Path,
    text: &[u8],
    options: &[impl AsRef<OsStr>],
) -> io::Result<Outcome> {
    let mut request = Vec::new();
    let fields = [installation.hiprtc.as_os_str().as_bytes(), text];
    for field in fields
        .into_iter()
        .chain(options.iter().map(|o| o.as_ref().as_bytes()))
    {
        request.extend_from_slice(field);
        request.push(0);
    }
    fs::write(job.join(REQUEST), request)?;

    let library = own_shared_library().map(File::open).transpose()?;
    let mut command = Command::new(library.as_ref().map_or("/proc/self/exe", |_| "/bin/sh"));
    installation.apply(&mut command);
    match &library {
        // By descriptor, since `LD_PRELOAD` cannot carry a path that has a space or a colon.
        Some(file) => command.args(["-c", "exit 127"]).env(
            "LD_PRELOAD",
            format!("/proc/{}/fd/{}", std::process::id(), file.as_raw_fd()),
        ),
        None => command.env_remove("LD_PRELOAD"),
    };
    let output = File::create(job.join(OUTPUT))?;
    let mut child = command
        .env(JOB_VARIABLE, job)
        .env("TMPDIR", job)
        .stdin(Stdio::null())
        .stdout(output.try_clone()?)
        .stderr(output)
        .spawn()?;
    // In a program that ignores SIGCHLD this fails, but only once the child has ended.
    let status = child.wait().ok();

    let text_of = |name| {
        let bytes = fs::read(job.join(name)).ok()?;
        Some(String::from_utf8_lossy(&bytes).trim_end().to_owned())
    };
    if let Ok(code) = fs::read(job.join(CODE)) {
        return Ok(Outcome::Code(code));
    }
    if let Some(messages) = text_of(REJECTED) {
        return Ok(Outcome::Rejected(messages));
    }
    if let Some(reason) = text_of(UNUSABLE) {
        return Ok(Outcome::Unusable(reason));
    }
    let ending = status.map_or_else(|| "no status".to_owned(), |status| status.to_string());
    let report = format!("{ending}\n{}", text_of(OUTPUT).unwrap_or_default());
    let report = report.trim_end().to_owned();
    let killed = matches!(
        status.and_then(|status| status.signal()),
        Some(libc::SIGKILL | libc::SIGTERM | libc::SIGINT | libc::SIGHUP)
    );
    let never_started = job.join(REQUEST).exists();
    Ok(if killed || never_started {
        Outcome::Unusable(report)
    } else {
        Outcome::Crashed(report)
    })
}

/// The path of the shared library that holds this code, or `None` if the executable does.
fn own_shared_library() -> Option<&'static Path> {
    let object_at = |address: *const c_void| {
        // SAFETY: all zeros is a valid `Dl_info`, and `dladdr` accepts any address.
        unsafe {
            let mut info: libc::Dl_info = std::mem::zeroed();
            (libc::dladdr(address, &mut info) != 0).then_some(info)
        }
    };
    // Taking the hook's address also keeps the linker from dropping it.
    let own = object_at(std::hint::black_box(&raw const HOOK).cast())?;
    // SAFETY: `getauxval` has no preconditions.
    let executable = object_at(unsafe { libc::getauxval(libc::AT_PHDR) } as *const c_void)?;
    (own.dli_fbase != executable.dli_fbase && !own.dli_fname.is_null()).then(|| {
        // SAFETY: the loader keeps an object's name while the object, this code, is loaded.
        let name = unsafe { CStr::from_ptr(own.dli_fname) };
        Path::new(OsStr::from_bytes(name.to_bytes()))
    })
}

// SAFETY: `.init_array` holds pointers to C functions that may ignore their arguments.
#[unsafe(link_section = ".init_array")]
#[used]
static HOOK: extern "C" fn() = take_over;

/// In the compiler's child, does the job and exits. In any other process, does nothing.
extern "C" fn take_over() {
    let Some(job) = env::var_os(JOB_VARIABLE) else {
        return;
    };
    // A crash here is an answer, not something to leave a core file for.
    // SAFETY: `PR_SET_DUMPABLE` takes one integer.
    unsafe { libc::prctl(libc::PR_SET_DUMPABLE, 0) };
    let served = serve(Path::new(&job));
    if let Err(error) = &served {
        eprintln!("{JOB_VARIABLE}={}: {error}", job.display());
    }
    // SAFETY: `_exit` has no preconditions. It skips the destructors of a program that never began.
    unsafe { libc::_exit(served.is_err().into()) }
}

fn serve(job: &Path) -> io::Result<()> {
    let request = fs::read(job.join(REQUEST))?;
    fs::remove_file(job.join(REQUEST))?;
    let fields: Vec<CString> = request
        .split_inclusive(|&byte| byte == 0)
        .filter_map(|field| CString::from_vec_with_nul(field.to_vec()).ok())
        .collect();
    let [library, text, options @ ..] = fields.as_slice() else {
        return Err(io::ErrorKind::InvalidData.into());
    };
    let compiler = Hiprtc::load(Path::new(OsStr::from_bytes(library.to_bytes())));
    env::set_current_dir(job)?;
    let (name, answer) = match compiler.and_then(|c| c.compile(c"waveprobe.hip", text, options)) {
        Ok(code) => (CODE, code),
        Err(HiprtcError::Rejected(messages)) => (REJECTED, messages.into_bytes()),
        Err(error) => (UNUSABLE, error.to_string().into_bytes()),
    };
    let partial = job.join("partial");
    fs::write(&partial, answer)?;
    fs::rename(partial, job.join(name))
}
