//! The `$names` in an expression. The script fills in its own before the expression is evaluated,
//! and the rest are registers.

/// A part of a value.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Part<'a> {
    Member(&'a str),
    Element(usize),
}

/// `$name`, and the members and constant subscripts after it. The name of `$` is empty.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Reference<'a> {
    pub text: &'a str,
    pub name: &'a str,
    pub parts: Vec<Part<'a>>,
}

fn split_name(text: &str) -> (&str, &str) {
    let end = text.find(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    text.split_at(end.unwrap_or(text.len()))
}

impl<'a> Reference<'a> {
    /// The one that `text` begins with.
    fn leading(text: &'a str) -> Option<Self> {
        let (name, mut rest) = split_name(text.strip_prefix('$')?);
        let part = |rest: &'a str| match rest.strip_prefix('.').map(split_name) {
            Some(("", _)) => None,
            Some((member, rest)) => Some((Part::Member(member), rest)),
            None => {
                let (index, rest) = rest.strip_prefix('[')?.split_once(']')?;
                Some((Part::Element(index.trim().parse().ok()?), rest))
            }
        };
        let mut parts = Vec::new();
        while let Some((next, after)) = part(rest) {
            parts.push(next);
            rest = after;
        }
        let text = &text[..text.len() - rest.len()];
        Some(Self { text, name, parts })
    }

    /// The one that is all of `text`.
    pub fn whole(text: &'a str) -> Option<Self> {
        Self::leading(text).filter(|found| found.text == text)
    }
}

/// `text` with what `fill` gives for each reference.
pub fn replace<E>(
    mut text: &str,
    mut fill: impl FnMut(&Reference) -> Result<String, E>,
) -> Result<String, E> {
    let mut filled = String::new();
    while let Some(at) = text.find('$')
        && let Some(reference) = Reference::leading(&text[at..])
    {
        filled += &text[..at];
        filled += &fill(&reference)?;
        text = &text[at + reference.text.len()..];
    }
    Ok(filled + text)
}
