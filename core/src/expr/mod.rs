//! Conditions on a stopped wave: `wg.x == 1 && tid > 70`.
//!
//! The syntax and precedence are C's. This module gives names no meaning: whoever evaluates a
//! condition supplies their values, one lane at a time. `docs/sites.md` has the rules for numbers.

mod eval;
mod lex;
mod parse;
#[cfg(test)]
mod tests;

use std::fmt;
use std::str::FromStr;

use crate::model::value::Value;
use crate::{Error, Result};

/// A parsed `--if` expression.
#[derive(Debug, Clone)]
pub struct Condition {
    text: String,
    root: parse::Node,
    /// Each name once, in order of appearance.
    names: Vec<String>,
    /// Where each of `names` first stands.
    positions: Vec<usize>,
}

/// What is wrong, and at which byte of the text.
struct Fault {
    at: usize,
    message: String,
}

impl Fault {
    fn new(at: usize, message: impl Into<String>) -> Self {
        Self {
            at,
            message: message.into(),
        }
    }

    fn into_error(self, text: &str) -> Error {
        let before = text[..self.at].chars().count();
        let line = text.replace(char::is_control, " ");
        Error::input(format!(
            "in the condition, column {}: {}\n  {line}\n  {}^",
            before + 1,
            self.message,
            " ".repeat(before)
        ))
    }
}

impl FromStr for Condition {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let parsed = lex::tokens(text).and_then(|tokens| parse::parse(&tokens));
        let (root, names) = parsed.map_err(|fault| fault.into_error(text))?;
        let (names, positions) = names.into_iter().unzip();
        Ok(Self {
            text: text.to_owned(),
            root,
            names,
            positions,
        })
    }
}

impl fmt::Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl Condition {
    /// Every name that [`holds`](Self::holds) may ask for, once each.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// Refuses the first name that is not `known`, and offers `choices` instead.
    pub fn check_names(&self, known: &dyn Fn(&str) -> bool, choices: &str) -> Result<()> {
        match self
            .names
            .iter()
            .zip(&self.positions)
            .find(|(name, _)| !known(name))
        {
            Some((name, &at)) => Err(Fault::new(
                at,
                format!("`{name}` is unknown; there are {choices}"),
            )
            .into_error(&self.text)),
            None => Ok(()),
        }
    }

    /// Evaluates the condition for one lane. As in C, `&&`, `||` and `?:` skip what they do not need.
    pub fn holds(&self, value_of: &dyn Fn(&str) -> Option<Value>) -> Result<bool> {
        let result = eval::evaluate(&self.root, &self.names, value_of);
        result
            .map(eval::Number::is_true)
            .map_err(|fault| fault.into_error(&self.text))
    }
}
