//! What a source file says at a line and column: whether it is inline assembly with an `s_nop`,
//! written out or through macros.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::{Mutex, PoisonError};

use crate::code::debug::{SourceFile, Spot};
use crate::code::tokens::token_length;

const LARGEST_FILE: u64 = 64 << 20;
/// The most files that are searched for macros, and the most tokens that one may expand to.
const MOST_FILES: usize = 2000;
const MOST_TOKENS: usize = 100_000;

static COMPILED: Mutex<BTreeMap<PathBuf, Vec<u8>>> = Mutex::new(BTreeMap::new());

/// Notes the text that this process has compiled under the name `path`, which need be no file.
pub fn remember_source(path: &Path, text: &[u8]) {
    let mut all = COMPILED.lock().unwrap_or_else(PoisonError::into_inner);
    all.insert(Path::new(".").join(path), text.to_vec());
}

pub(super) enum Statement {
    Assembly(Assembly),
    /// Something else, on a line that has this too.
    Beside(Assembly),
    /// Has no `s_nop`.
    Plain,
    /// Starts with a name that may be a macro from elsewhere.
    Opaque,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct Assembly {
    /// The operand of each `s_nop`; `None` where it is no literal.
    pub counts: Vec<Option<u16>>,
    /// How many of them come before any other instruction.
    pub leading: usize,
    pub has_operands: bool,
    /// Whether nothing else at this place can become an instruction.
    pub is_alone: bool,
}

impl Assembly {
    pub(super) fn may_have(&self, count: u16) -> bool {
        let mut counts = self.counts.iter();
        counts.any(|it| it.is_none_or(|it| it == count))
    }
}

type Token = Vec<u8>;

/// The source files of one code object.
pub(super) struct Texts {
    files: Vec<SourceFile>,
    read: HashMap<String, Result<Rc<[u8]>, String>>,
    /// The bodies of the definitions of each macro, whatever their conditions.
    macros: Option<HashMap<Token, Vec<Token>>>,
}

impl Texts {
    pub(super) fn new(files: Vec<SourceFile>) -> Self {
        Self {
            files,
            read: HashMap::new(),
            macros: None,
        }
    }

    pub(super) fn statement(&mut self, spot: &Spot) -> Result<Statement, String> {
        let text = self.text(&spot.file)?;
        let lines = || text.split_inclusive(|&byte| byte == b'\n');
        let index = spot.line as usize - 1;
        let line = lines().nth(index);
        let line = line.ok_or_else(|| format!("{} has no line {}", spot.file, spot.line))?;
        let start = lines().take(index).map(<[u8]>::len).sum::<usize>();
        let macros = self.macros.get_or_insert_with(|| find_macros(&self.files));
        let column = (spot.column as usize).checked_sub(1);
        let here = column.and_then(|column| text.get(start + column..));
        let here = expand(&phrase(here.unwrap_or_default()), macros);
        // A source that was preprocessed apart, as comgr 3 does it, has other columns.
        let whole = || assembly(&expand(&whole_line(&text[start..], line.len()), macros));
        let is_name = |it: &Token| (it[0].is_ascii_alphabetic() || it[0] == b'_') && !is_asm(it);
        Ok(match assembly(&here).ok_or_else(whole) {
            Ok(found) => Statement::Assembly(found),
            Err(Some(found)) if found.is_alone || column.is_none() => Statement::Assembly(found),
            Err(Some(found)) => Statement::Beside(found),
            Err(None) if here.first().is_some_and(is_name) => Statement::Opaque,
            Err(None) => Statement::Plain,
        })
    }

    fn text(&mut self, path: &str) -> Result<Rc<[u8]>, String> {
        let load = || {
            let text = read(Path::new(path)).ok_or_else(|| format!("{path} cannot be read"))?;
            let file = self.files.iter().find(|file| file.path == path);
            match file.and_then(|file| file.md5) {
                Some(sum) if sum != md5::compute(&text).0 => {
                    Err(format!("{path} has changed since it was compiled"))
                }
                _ => Ok(text.into()),
            }
        };
        self.read.entry(path.into()).or_insert_with(load).clone()
    }
}

fn read(path: &Path) -> Option<Vec<u8>> {
    let compiled = COMPILED.lock().unwrap_or_else(PoisonError::into_inner);
    compiled
        .get(&Path::new(".").join(path))
        .cloned()
        .or_else(|| {
            let file = path.metadata().ok()?;
            (file.is_file() && file.len() <= LARGEST_FILE).then(|| std::fs::read(path).ok())?
        })
}

/// Without comments, spaces and continued lines, but with the ends of other lines.
fn tokens(mut text: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        loop {
            let continued = [&b"\\\n"[..], b"\\\r\n"].map(|it| text.strip_prefix(it));
            if let Some(rest) = continued.into_iter().flatten().next() {
                text = rest;
                continue;
            }
            text.first()?;
            let token;
            (token, text) = text.split_at(token_length(text));
            match token {
                [b'\n'] | [b'/', b'/', ..] => return Some(&b"\n"[..]),
                [b'/', b'*', ..] | [b' ' | b'\t' | b'\r'] => {}
                _ => return Some(token),
            }
        }
    })
}

fn is_asm(token: &[u8]) -> bool {
    matches!(token, b"asm" | b"__asm" | b"__asm__")
}

fn is_qualifier(token: &[u8]) -> bool {
    matches!(
        token,
        b"volatile" | b"__volatile" | b"__volatile__" | b"inline" | b"__inline__" | b"goto"
    )
}

/// The first token, with the qualifiers and the parentheses that follow it.
fn phrase(text: &[u8]) -> Vec<Token> {
    let mut rest = tokens(text).filter(|token| *token != b"\n");
    let mut phrase = Vec::from_iter(rest.next().map(<[u8]>::to_vec));
    let mut depth = 0;
    for token in rest.take(MOST_TOKENS) {
        match token {
            b"(" => depth += 1,
            b")" if depth > 0 => depth -= 1,
            _ if depth == 0 && !is_qualifier(token) => break,
            _ => {}
        }
        phrase.push(token.to_vec());
        if depth == 0 && token == b")" {
            break;
        }
    }
    phrase
}

/// The tokens of the first `length` bytes, and on until their parentheses are closed.
fn whole_line(text: &[u8], length: usize) -> Vec<Token> {
    let (end, mut depth) = (text[..length].as_ptr_range().end, 0);
    let code = tokens(text).filter(|token| *token != b"\n");
    let inside = code.take(MOST_TOKENS).take_while(|token| {
        let is_inside = token.as_ptr() < end || depth > 0;
        depth += i32::from(*token == b"(") - i32::from(*token == b")");
        is_inside
    });
    inside.map(<[u8]>::to_vec).collect()
}

/// The macros of `files` and of what they include from their own folders.
fn find_macros(files: &[SourceFile]) -> HashMap<Token, Vec<Token>> {
    let mut pending = Vec::from_iter(files.iter().map(|file| PathBuf::from(&file.path)));
    let folders = HashSet::<PathBuf>::from_iter(pending.iter().flat_map(|path| {
        let folder = path.parent().unwrap_or(path);
        [
            folder.to_owned(),
            folder.join("include"),
            folder.join("../include"),
        ]
    }));
    let (mut macros, mut seen) = (HashMap::<Token, Vec<Vec<Token>>>::new(), HashSet::new());
    while let Some(path) = pending.pop().filter(|_| seen.len() < MOST_FILES) {
        let is_new = seen.insert(path.canonicalize().unwrap_or_else(|_| path.clone()));
        let text = is_new.then(|| read(&path)).flatten().unwrap_or_default();
        let text = text.strip_prefix(b"\xef\xbb\xbf").unwrap_or(&text);
        for line in Vec::from_iter(tokens(text)).split(|token| *token == b"\n") {
            match line {
                [b"#", b"define", name, body @ ..] => {
                    // Only a parenthesis that touches the name opens parameters.
                    let opens = |it: &&[u8]| *it == b"(" && it.as_ptr() == name.as_ptr_range().end;
                    let close = body.iter().position(|it| *it == b")");
                    let close = close.filter(|_| body.first().is_some_and(opens));
                    let body = body[close.map_or(0, |at| at + 1)..].iter();
                    let all = macros.entry(name.to_vec()).or_default();
                    all.push(body.map(|it| it.to_vec()).collect());
                }
                [b"#", b"include", name @ ..] => {
                    let name = String::from_utf8_lossy(&name.concat()).into_owned();
                    let name = name.trim_matches(['"', '<', '>']);
                    let places = path
                        .parent()
                        .into_iter()
                        .chain(folders.iter().map(|it| &**it));
                    pending.extend(places.map(|it| it.join(name)).find(|it| it.is_file()));
                }
                _ => {}
            }
        }
    }
    choose_bodies(macros)
}

/// A macro often has one definition for the GPU, and another for the host or for release builds.
/// Those that lead to inline assembly are kept, if any does.
fn choose_bodies(macros: HashMap<Token, Vec<Vec<Token>>>) -> HashMap<Token, Vec<Token>> {
    const DEEPEST: usize = 8;
    let mut known = HashSet::new();
    let leads = |body: &Vec<Token>, known: &HashSet<Token>| {
        body.iter().any(|it| is_asm(it) || known.contains(it))
    };
    for _ in 0..DEEPEST {
        let found = macros
            .iter()
            .filter(|it| it.1.iter().any(|body| leads(body, &known)));
        known = found.map(|it| it.0.clone()).collect();
    }
    let choose = |(name, mut bodies): (Token, Vec<Vec<Token>>)| {
        bodies.retain(|body| !known.contains(&name) || leads(body, &known));
        (name, bodies.concat())
    };
    macros.into_iter().map(choose).collect()
}

/// Puts each macro's body in its place. Its arguments follow the body, and are not substituted.
fn expand(written: &[Token], macros: &HashMap<Token, Vec<Token>>) -> Vec<Token> {
    let (mut expanded, mut open) = (Vec::new(), vec![(None, written.iter())]);
    for _ in 0..MOST_TOKENS {
        let Some((_, rest)) = open.last_mut() else {
            break;
        };
        let Some(token) = rest.next() else {
            open.pop();
            continue;
        };
        match macros.get(token) {
            Some(body) if open.iter().all(|it| it.0 != Some(token)) => {
                open.push((Some(token), body.iter()));
            }
            _ => expanded.push(token.clone()),
        }
    }
    expanded
}

/// `None` if `tokens` have no inline assembly, or no `s_nop`.
fn assembly(tokens: &[Token]) -> Option<Assembly> {
    let first = tokens.iter().position(|token| is_asm(token))?;
    let mut found = Assembly {
        is_alone: true,
        ..Assembly::default()
    };
    let (mut template, mut depth, mut colons, mut is_inside) = (String::new(), 0, 0, false);
    for (index, token) in tokens.iter().enumerate() {
        match &token[..] {
            token if is_asm(token) => {
                (depth, colons, is_inside) = (0, 0, true);
                found.is_alone &= index == first || !found.has_operands;
                template.push('\n');
            }
            b"(" => depth += 1,
            b")" => {
                depth -= 1;
                is_inside &= depth > 0;
            }
            b":" if is_inside && depth == 1 => colons += 1,
            // A constant has no hazard, and the third list is of clobbers.
            b"\"n\"" | b"\"i\"" | b"\"I\"" if is_inside && colons > 0 => {}
            [b'"', ..] if is_inside && colons > 0 => found.has_operands |= colons < 3,
            [b'"', text @ .., b'"'] | [b'R', b'"', text @ .., b'"'] => {
                let text = String::from_utf8_lossy(text);
                let raw = text.split_once('(').filter(|_| token[0] == b'R');
                template += raw
                    .and_then(|it| it.1.rsplit_once(')'))
                    .map_or(&*text, |it| it.0);
            }
            _ if is_inside => {}
            b"do" | b"while" | b"{" | b"}" | b";" | b"," | b"false" | b"\n" | [b'0'..=b'9', ..] => {
            }
            _ => found.is_alone = false,
        }
    }
    let template = template
        .replace("\\n", "\n")
        .replace("\\t", " ")
        .to_lowercase();
    let mut is_leading = true;
    for line in template.lines() {
        let code = line.split([';', '/']).next().unwrap_or_default();
        let mut words = code.split_whitespace().skip_while(|it| it.ends_with(':'));
        match words.next() {
            Some("s_nop") => {
                found
                    .counts
                    .push(words.next().and_then(|it| match it.strip_prefix("0x") {
                        Some(hex) => u16::from_str_radix(hex, 16).ok(),
                        None => it.parse().ok(),
                    }));
                found.leading += usize::from(is_leading);
            }
            Some(word) if !word.starts_with('.') => is_leading = false,
            _ => {}
        }
    }
    (!found.counts.is_empty()).then_some(found)
}
