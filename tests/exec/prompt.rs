//! Scripts that come one line at a time: from a terminal, and from another program.
#![allow(unsafe_code)]

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::{FromRawFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command};
use std::sync::{Arc, Mutex};
use std::{env, ptr, thread};

use crate::common::{self, BINARY};
use crate::scripts::example;
use crate::support::Scratch;

/// A command on a terminal of its own.
struct Terminal {
    child: Child,
    keys: File,
    screen: Arc<Mutex<String>>,
}

impl Terminal {
    fn start(mut command: Command) -> Self {
        let (mut ours, mut theirs) = (0, 0);
        // SAFETY: the call fills in two new descriptors, which nothing else owns.
        let (keys, theirs) = unsafe {
            let made = libc::openpty(
                &mut ours,
                &mut theirs,
                ptr::null_mut(),
                ptr::null(),
                ptr::null(),
            );
            assert_eq!(made, 0);
            (File::from_raw_fd(ours), OwnedFd::from_raw_fd(theirs))
        };
        let control = || {
            // SAFETY: these only set the child's own state.
            unsafe {
                libc::signal(libc::SIGINT, libc::SIG_DFL);
                libc::setsid();
                libc::ioctl(0, libc::TIOCSCTTY, 0);
            }
            Ok(())
        };
        let end = || theirs.try_clone().unwrap();
        command
            .env("TERM", "xterm")
            .stdin(end())
            .stdout(end())
            .stderr(end());
        // SAFETY: the closure's calls are safe after a fork.
        let child = unsafe { command.pre_exec(control) }.spawn().unwrap();
        let screen = Arc::<Mutex<String>>::default();
        let (mut from, shown) = (keys.try_clone().unwrap(), Arc::clone(&screen));
        thread::spawn(move || {
            let mut bytes = [0; 4096];
            while let Ok(count @ 1..) = from.read(&mut bytes) {
                let text = String::from_utf8_lossy(&bytes[..count]);
                eprint!("{text}");
                *shown.lock().unwrap() += &text;
            }
        });
        Self {
            child,
            keys,
            screen,
        }
    }

    /// Types `keys`, and waits for each of `texts` in turn.
    fn enter(&mut self, keys: &str, texts: &[&str]) {
        self.keys.write_all(keys.as_bytes()).unwrap();
        for text in texts {
            common::wait_until(&format!("the screen shows `{text}`"), || {
                let mut screen = self.screen.lock().unwrap();
                let found = screen.find(text);
                found
                    .map(|at| drop(screen.drain(..at + text.len())))
                    .is_some()
            });
        }
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

const PROMPT: &str = "(waveprobe) ";

#[test]
fn the_prompt_completes_remembers_and_stops_the_waves_on_ctrl_c() {
    let scratch = Scratch::new();
    let program = common::build_hip("tests/exec/programs/until_told.hip", &["-O0", "-g"]);
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/exec/programs/until_told.hip");
    let mut run = scratch.command("run -O0 --gpu soft --grid 1 --block 64 --arg i32[1] --script -");
    run.arg(source);
    for command in [run, scratch.exec("--gpu soft --script -", &program, "")] {
        let mut terminal = Terminal::start(command);
        terminal.enter("", &[PROMPT]);
        terminal.enter("brake\r", &["`brake` is no command", PROMPT]);
        terminal.enter("interru\t\r", &["1 wave is stopped", PROMPT]);
        terminal.enter("print 6 * 7\r", &["= 42", PROMPT]);
        terminal.enter("\x1b[A\r", &["= 42", PROMPT]);
        // At the prompt, and then in a command, once the terminal has left raw mode for it.
        terminal.enter("resume\r", &["\n", PROMPT]);
        terminal.enter("\x03", &["1 wave is stopped", PROMPT]);
        terminal.enter("continue\r", &["\n"]);
        terminal.enter("\x03", &["interrupted at", PROMPT]);
        terminal.enter("set *told = 1\r", &["\n", PROMPT]);
        terminal.enter("\x04", &[]);
        common::wait_until("it ends", || terminal.child.try_wait().unwrap().is_some());
        assert!(terminal.child.wait().unwrap().success());
    }
}

/// Python is no need of the short tests.
#[test]
fn the_python_example_passes() {
    if common::scale(true, false) {
        return;
    }
    common::setup();
    let own = Path::new(BINARY).parent().unwrap().to_owned();
    let rest = env::var_os("PATH").unwrap();
    let path = env::join_paths([own].into_iter().chain(env::split_paths(&rest)));
    let mut python = Command::new("python3");
    python.arg(example("drive.py")).env("PATH", path.unwrap());
    common::finish(python.env("WAVEPROBE_GPU", "soft"))
        .succeeds()
        .says("completed");
}
