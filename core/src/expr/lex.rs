//! Splitting a condition into tokens.

use super::Fault;
use super::eval::{Number, Precision};

/// Bounds the height of the tree, and so the recursion over it.
const MOST_TOKENS: usize = 1000;

/// Longer symbols come first.
const SYMBOLS: [&str; 28] = [
    "->", ".", "[", "]", "||", "&&", "==", "!=", "<=", ">=", "<<", ">>", "|", "^", "&", "<", ">",
    "+", "-", "*", "/", "%", "!", "~", "(", ")", "?", ":",
];

#[derive(Debug, Clone, Copy)]
pub(super) enum Token<'a> {
    Number(Number),
    Name(&'a str),
    /// A name in backquotes.
    Quoted(&'a str),
    Symbol(&'static str),
    End,
}

/// The tokens with their byte offsets. The last is [`Token::End`].
pub(super) fn tokens(text: &str) -> Result<Vec<(usize, Token<'_>)>, Fault> {
    let mut tokens = Vec::new();
    let mut rest = text.trim_start();
    while !rest.is_empty() {
        let at = text.len() - rest.len();
        if tokens.len() == MOST_TOKENS {
            return Err(Fault::new(
                at,
                format!("it is too long; the limit is {MOST_TOKENS} tokens"),
            ));
        }
        let (token, length) = token(rest).map_err(|message| Fault::new(at, message))?;
        tokens.push((at, token));
        rest = rest[length..].trim_start();
    }
    tokens.push((text.len(), Token::End));
    Ok(tokens)
}

fn starts_name(c: char) -> bool {
    c.is_alphabetic() || c == '_'
}

fn token(text: &str) -> Result<(Token<'_>, usize), String> {
    if text
        .strip_prefix('.')
        .unwrap_or(text)
        .starts_with(|c: char| c.is_ascii_digit())
    {
        let literal = &text[..number_length(text)];
        let number = number(literal)
            .ok_or_else(|| format!("`{literal}` is not a number of at most 64 bits"))?;
        return Ok((Token::Number(number), literal.len()));
    }
    if (text.strip_prefix('$').or(text.strip_prefix("::")))
        .unwrap_or(text)
        .starts_with(starts_name)
    {
        let name = &text[..name_length(text)];
        let token = match name {
            "true" | "false" => Token::Number(Number::from(name == "true")),
            _ => Token::Name(name),
        };
        return Ok((token, name.len()));
    }
    if let Some(quoted) = text.strip_prefix('`') {
        let (name, _) = quoted
            .split_once('`')
            .ok_or("this backquote is never closed")?;
        return Ok((Token::Quoted(name.trim()), name.len() + 2));
    }
    match SYMBOLS.iter().find(|symbol| text.starts_with(**symbol)) {
        Some(symbol) => Ok((Token::Symbol(symbol), symbol.len())),
        None if text.starts_with('=') => Err("`=` assigns; compare with `==`".to_owned()),
        None => Err(format!(
            "`{}` has no meaning here",
            text.chars().take(1).collect::<String>().escape_debug()
        )),
    }
}

/// A name takes in its `$`, its qualifiers and its `@entry`.
fn name_length(text: &str) -> usize {
    let mut rest = text.strip_prefix('$').unwrap_or(text);
    loop {
        rest = rest.trim_start_matches(|c: char| c.is_alphanumeric() || c == '_');
        match rest.strip_prefix("::") {
            Some(after) if after.starts_with(starts_name) => rest = after,
            _ => return text.len() - rest.strip_prefix("@entry").unwrap_or(rest).len(),
        }
    }
}

fn number_length(text: &str) -> usize {
    let hex = text.starts_with("0x") || text.starts_with("0X");
    let mut previous = ' ';
    let ends = |c: char| {
        let exponent_sign = !hex && matches!((previous, c), ('e' | 'E', '+' | '-'));
        previous = c;
        !(c.is_ascii_alphanumeric() || matches!(c, '.' | '_' | '\'') || exponent_sign)
    };
    text.find(ends).unwrap_or(text.len())
}

fn number(literal: &str) -> Option<Number> {
    let literal = literal.to_ascii_lowercase().replace(['_', '\''], "");
    let digits = literal.trim_end_matches(['u', 'l']);
    let integer = match digits.split_at_checked(2) {
        Some(("0x", hex)) => u64::from_str_radix(hex, 16),
        Some(("0b", binary)) => u64::from_str_radix(binary, 2),
        _ if literal.contains(['.', 'e']) => {
            return Some(match literal.strip_suffix('f') {
                Some(single) => {
                    Number::Float(single.parse::<f32>().ok()?.into(), Precision::Single)
                }
                None => Number::Float(literal.parse().ok()?, Precision::Literal),
            });
        }
        _ if digits.starts_with('0') => u64::from_str_radix(digits, 8),
        _ => digits.parse(),
    };
    Some(Number::Integer(integer.ok()?.into(), None))
}
