//! The compiler process. hiprtc can abort, so waveprobe runs it in a shell that has this library
//! preloaded, and an initialiser takes that process over before the shell's `main`.
#![allow(unsafe_code)]

mod comgr;
mod hiprtc;

use std::ffi::CString;
use std::{env, fs, io};

use waveprobe_agent::child::Job;
use waveprobe_core::model::compilation::{CODE, ROLE, Reply, Request, SOURCE};

use self::hiprtc::{Hiprtc, HiprtcError};

// SAFETY: `.init_array` holds pointers to C functions that may ignore their arguments.
#[unsafe(link_section = ".init_array")]
#[used]
static HOOK: extern "C" fn() = take_over;

/// In any other process, this only reads one variable.
extern "C" fn take_over() {
    let Some(job) = Job::of(ROLE) else {
        return;
    };
    // A crash here is an answer, not something to leave a core file for.
    // SAFETY: `PR_SET_DUMPABLE` takes one integer.
    unsafe { libc::prctl(libc::PR_SET_DUMPABLE, 0) };
    job.reply(&compile(&job).unwrap_or_else(|error| Reply::Unusable(error.to_string())));
    // SAFETY: `_exit` has no preconditions. It skips the destructors of a program that never began.
    unsafe { libc::_exit(0) }
}

fn compile(job: &Job) -> io::Result<Reply> {
    let Request {
        hiprtc,
        options,
        isa,
    } = job.request()?;
    if let Some(isa) = isa {
        let (comgr, text) = (
            comgr::Comgr::load(hiprtc.as_ref()),
            fs::read(job.folder.join(SOURCE))?,
        );
        return match comgr.and_then(|comgr| comgr.assemble(&text, &isa, &options)) {
            Ok(Ok(code)) => fs::write(job.folder.join(CODE), code).map(|()| Reply::Compiled),
            Ok(Err(messages)) => Ok(Reply::Rejected(messages)),
            Err(why) => Ok(Reply::Unusable(why)),
        };
    }
    let compiler = Hiprtc::load(hiprtc.as_ref());
    env::set_current_dir(&job.folder)?;
    let text = CString::new(fs::read(SOURCE)?)?;
    match compiler.and_then(|compiler| compiler.compile(c"waveprobe.hip", &text, &options)) {
        Ok(code) => fs::write(CODE, code).map(|()| Reply::Compiled),
        Err(HiprtcError::Rejected(messages)) => Ok(Reply::Rejected(messages)),
        Err(error) => Ok(Reply::Unusable(error.to_string())),
    }
}
