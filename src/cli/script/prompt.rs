//! The prompt of `--script -` on a terminal.

use std::mem::MaybeUninit;

use rustyline::completion::Completer;
use rustyline::error::ReadlineError;
use rustyline::history::FileHistory;
use rustyline::{CompletionType, Config, Context, Editor};
use waveprobe_core::script::{Command, Line, completions};

use super::front::Shared;
use crate::observe::script::wire::Order;
use crate::rocm::install::cache_dir;

const PROMPT: &str = "(waveprobe) ";

struct Helper(Shared);

impl Completer for Helper {
    type Candidate = String;

    fn complete(
        &self,
        line: &str,
        at: usize,
        _: &Context,
    ) -> rustyline::Result<(usize, Vec<String>)> {
        let names = self.0.lock().ask(&Order::Names).text;
        let names = Vec::from_iter(names.lines().map(str::to_owned));
        Ok(completions(&line[..at], &names))
    }
}

impl rustyline::hint::Hinter for Helper {
    type Hint = String;
}

impl rustyline::highlight::Highlighter for Helper {}
impl rustyline::validate::Validator for Helper {}
impl rustyline::Helper for Helper {}

/// Until `quit` or the end of input.
pub(super) fn run(talk: &Shared) -> rustyline::Result<()> {
    let config = Config::builder().completion_type(CompletionType::List);
    let config = config.max_history_size(1000)?.auto_add_history(true);
    let mut editor = Editor::<_, FileHistory>::with_config(config.build())?;
    editor.set_helper(Some(Helper(talk.clone())));
    // A history that cannot be kept is no reason to stop.
    let history = cache_dir().unwrap_or_default().join("history");
    let _ = editor.load_history(&history);
    let mut repeated = String::new();
    for number in 1.. {
        talk.lock().forget_cancel();
        let text = match editor.readline(PROMPT) {
            Ok(text) if text.trim().is_empty() => repeated.clone(),
            Ok(text) => text,
            Err(ReadlineError::Interrupted) => {
                talk.lock().halt();
                continue;
            }
            Err(ReadlineError::Eof) => break,
            Err(error) => return Err(error),
        };
        if history.is_absolute() {
            let _ = editor.append_history(&history);
        }
        // A paste brings several lines at once.
        for text in text.lines() {
            let command = Line::parse(number, text)
                .ok()
                .flatten()
                .map(|it| it.command);
            repeated = match command {
                Some(Command::Continue | Command::Step(..) | Command::Up(_)) => text.into(),
                _ => String::new(),
            };
            if !talk.lock().take(number, text) {
                return Ok(());
            }
        }
    }
    Ok(())
}

/// Puts the terminal back as it was, for when the run ends while the prompt has it in raw mode.
pub(super) struct Restore(Option<libc::termios>);

impl Restore {
    pub(super) fn new() -> Self {
        let mut mode = MaybeUninit::uninit();
        // SAFETY: the call fills the structure in when it succeeds.
        Self(unsafe { (libc::tcgetattr(0, mode.as_mut_ptr()) == 0).then(|| mode.assume_init()) })
    }
}

impl Drop for Restore {
    fn drop(&mut self) {
        if let Some(mode) = &self.0 {
            // SAFETY: the structure is the one that this terminal gave.
            unsafe { libc::tcsetattr(0, libc::TCSANOW, mode) };
        }
    }
}
