//! The language of `--script`: one command on each line, in gdb's words. `docs/scripts.md` is its
//! reference. This module only reads it; the agent carries it out.

mod command;
mod parse;
pub mod references;
#[cfg(test)]
mod tests;
mod words;

pub use command::{Access, Address, Command, Format, Segment, Stride, Topic, WaveName};
pub use words::{completions, help};

use crate::{Error, Result};

/// The most bytes in a script, and in one of its lines.
pub const LONGEST_SCRIPT: usize = 16 << 20;
pub const LONGEST_LINE: usize = 16 << 10;

/// What is wrong with a line, and where. Columns count characters, from 1.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Mistake {
    pub column: usize,
    pub message: String,
}

/// A line that holds a command.
#[derive(Debug, Clone, PartialEq)]
pub struct Line {
    /// From 1.
    pub number: usize,
    /// Where the command's argument starts, or the command if it has none.
    pub column: usize,
    /// The command as it was written, without its comment.
    pub text: String,
    pub command: Command,
}

impl Line {
    /// `None` for a blank line or a comment.
    pub fn parse(number: usize, text: &str) -> Result<Option<Self>, Mistake> {
        parse::line(number, text)
    }
}

/// A script that has been checked.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Script {
    /// The first comment, if it comes before every command.
    pub about: String,
    /// The lines that tell `check` how to start it. Only the last can be `run` or `exec`.
    pub header: Vec<Line>,
    pub body: Vec<Line>,
}

impl Script {
    /// An error gives `name`, the line and the column.
    pub fn parse(name: &str, text: &str) -> Result<Self> {
        let mut script = Self::default();
        let lines = text.lines().flat_map(|line| line.split('\r'));
        for (number, text) in (1..).zip(lines) {
            let refuse = |mistake: Mistake| {
                let shown = text.replace(char::is_control, " ");
                let mut message =
                    format!("{name}:{number}:{}: {}", mistake.column, mistake.message);
                if shown.len() < 200 {
                    message += &format!("\n  {shown}\n  {:>1$}", "^", mistake.column);
                }
                Error::input(message)
            };
            match Line::parse(number, text).map_err(refuse)? {
                Some(line) => script.add(line).map_err(refuse)?,
                None if script == Self::default() && !text.starts_with("#!") => {
                    script.about = text.trim().trim_start_matches('#').trim().into();
                }
                None => {}
            }
        }
        Ok(script)
    }

    fn add(&mut self, line: Line) -> Result<(), Mistake> {
        if !line.command.is_header() {
            self.body.push(line);
        } else if self.body.is_empty() && self.launch().is_none() {
            self.header.push(line);
        } else {
            return Err(Mistake {
                column: 1,
                message: "`require`, `hipcc` and then one `run` or `exec` come before all else"
                    .into(),
            });
        }
        Ok(())
    }

    /// The words of its `run` or `exec`, beginning with that.
    pub fn launch(&self) -> Option<&[String]> {
        match &self.header.last()?.command {
            Command::Launch(words) => Some(words),
            _ => None,
        }
    }
}
