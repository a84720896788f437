//! Conditions on a stopped wave: `wg.x == 1 && tid > 70`.
//!
//! The syntax and precedence are C's. This module gives names no meaning: whoever evaluates a
//! condition supplies their values, one lane at a time. `docs/sites.md` has the rules for numbers.

mod eval;
mod lex;
mod parse;
#[cfg(test)]
mod tests;
mod walk;

use std::fmt;
use std::str::FromStr;

use self::parse::{Kind, Node};
pub(crate) use self::{
    eval::Number,
    walk::{Term, Trouble, World},
};
use crate::model::value::Value;
use crate::{Error, Result};

/// A parsed expression, as `--if` and `--show` take them.
#[derive(Debug, Clone)]
pub struct Condition {
    text: String,
    root: Node,
}

/// What is wrong, and at which byte of the text.
struct Fault {
    at: usize,
    trouble: Trouble,
}

impl Fault {
    fn new(at: usize, message: impl Into<String>) -> Self {
        Self {
            at,
            trouble: Trouble::Wrong(message.into()),
        }
    }

    fn into_error(self, text: &str) -> Error {
        let before = text[..self.at].chars().count();
        let line = text.replace(char::is_control, " ");
        Error::input(format!(
            "in the condition, column {}: {}\n  {line}\n  {}^",
            before + 1,
            self.trouble,
            " ".repeat(before)
        ))
    }
}

impl FromStr for Condition {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let parsed = lex::tokens(text).and_then(|tokens| parse::parse(text, &tokens));
        Ok(Self {
            text: text.to_owned(),
            root: parsed.map_err(|fault| fault.into_error(text))?,
        })
    }
}

impl PartialEq for Condition {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl Eq for Condition {}

impl fmt::Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl Condition {
    pub fn text(&self) -> &str {
        &self.text
    }

    /// What is wrong with `text`, and at which byte, if anything is.
    pub fn mistake_in(text: &str) -> Option<(usize, String)> {
        let parsed = lex::tokens(text).and_then(|tokens| parse::parse(text, &tokens));
        parsed.err().map(|it| (it.at, it.trouble.to_string()))
    }

    /// Its value, if that depends on no name.
    pub fn constant(&self) -> Result<Value> {
        let number = walk::number(&self.root, &mut walk::Plain(&|_| None));
        let value = number.map_err(|it| it.into_error(&self.text))?.value();
        value.ok_or_else(|| Error::input("the value needs more than 64 bits"))
    }

    /// Each name that it reads, with its members and subscripts, once and in order.
    pub fn paths(&self) -> Vec<&str> {
        let mut paths = Vec::new();
        while let Some((path, _)) = self.unknown_name(&|it| paths.contains(&it))
            && !paths.contains(&path)
        {
            paths.push(path);
        }
        paths
    }

    /// The name that it starts from, if it only selects from one: `p` for `*p->next[2]`.
    pub fn root_name(&self) -> Option<&str> {
        let mut node = &self.root;
        loop {
            node = match &node.kind {
                Kind::Name(name, _) => return Some(name),
                Kind::Member(inner, _) | Kind::Unary("*", inner) => inner,
                Kind::Element(pair) => &pair[0],
                _ => return None,
            };
        }
    }

    /// The first name that is not `known`, with its position. `p->x` is known if that or `p` is.
    pub fn unknown_name(&self, known: &dyn Fn(&str) -> bool) -> Option<(&str, usize)> {
        unknown(&self.root, None, known)
    }

    /// Refuses the first name that is not `known`, and offers `choices` instead.
    pub fn check_names(&self, known: &dyn Fn(&str) -> bool, choices: &str) -> Result<()> {
        self.unknown_name(known).map_or(Ok(()), |(name, at)| {
            let message = format!("`{name}` is unknown; there are {choices}");
            Err(Fault::new(at, message).into_error(&self.text))
        })
    }

    /// Evaluates the condition for one lane. As in C, `&&`, `||` and `?:` skip what they do not need.
    pub fn holds(&self, value_of: &dyn Fn(&str) -> Option<Value>) -> Result<bool> {
        walk::number(&self.root, &mut walk::Plain(value_of))
            .map(Number::is_true)
            .map_err(|fault| fault.into_error(&self.text))
    }

    pub(crate) fn evaluate<W: World>(&self, world: &mut W) -> Result<Term<W::Object>, Trouble> {
        walk::term(&self.root, world).map_err(|fault| fault.trouble)
    }

    pub(crate) fn number(&self, world: &mut impl World) -> Result<Number, Trouble> {
        walk::number(&self.root, world).map_err(|fault| fault.trouble)
    }
}

/// `whole` is the path that `node` is the start of.
fn unknown<'a>(
    node: &'a Node,
    whole: Option<&'a str>,
    known: &dyn Fn(&str) -> bool,
) -> Option<(&'a str, usize)> {
    if node.path.as_deref().is_some_and(known) {
        return None;
    }
    let whole = whole.or(node.path.as_deref());
    let any = |nodes: &'a [Node]| nodes.iter().find_map(|node| unknown(node, None, known));
    match &node.kind {
        Kind::Number(_) => None,
        Kind::Name(name, _) => Some((whole.unwrap_or(name), node.at)),
        Kind::Member(inner, _) => unknown(inner, whole, known),
        Kind::Element(pair) => unknown(&pair[0], whole, known).or_else(|| any(&pair[1..])),
        Kind::Unary(_, inner) => unknown(inner, None, known),
        Kind::Binary(_, pair) => any(&pair[..]),
        Kind::Choice(parts) => any(&parts[..]),
    }
}
