//! C++ names: demangling, and splitting lists of types or expressions.

use cpp_demangle::{DemangleOptions, DemangleWrite, Symbol};

/// Substitutions let a short symbol stand for an exponentially long name.
const LONGEST_NAME: usize = 1 << 16;

struct Bounded(String);

impl DemangleWrite for Bounded {
    fn write_string(&mut self, text: &str) -> std::fmt::Result {
        if self.0.len() + text.len() > LONGEST_NAME {
            return Err(std::fmt::Error);
        }
        self.0.push_str(text);
        Ok(())
    }
}

fn demangle(symbol: &str, options: DemangleOptions) -> Option<String> {
    // Without this test, a C function called `f` would be read as the type `float`.
    if !symbol.starts_with("_Z") {
        return None;
    }
    let mut name = Bounded(String::new());
    let parsed = Symbol::new(symbol).ok()?;
    parsed
        .structured_demangle(&mut name, &options.no_return_type())
        .ok()?;
    Some(name.0)
}

/// `solver<float>` for `_Z6solverIfEvPT_`. A symbol that is not mangled is its own name.
pub(super) fn plain(symbol: &str) -> String {
    demangle(symbol, DemangleOptions::new().no_params()).unwrap_or_else(|| symbol.to_owned())
}

/// Whether `name` is this function's: mangled or not, and with or without its scopes and its
/// template arguments.
pub(super) fn answers_to(symbol: &str, name: &str) -> bool {
    let (whole, wanted) = (plain(symbol).replace(' ', ""), name.replace(' ', ""));
    let mut depth = 0;
    let bare = whole.chars().filter(|&c| {
        depth += i32::from(c == '<') - i32::from(c == '>');
        depth == 0 && c != '>'
    });
    let ends = |text: &str| {
        let scope = text.strip_suffix(&wanted);
        scope.is_some_and(|scope| scope.is_empty() || scope.ends_with("::"))
    };
    !wanted.is_empty() && (symbol == name || ends(&whole) || ends(&String::from_iter(bare)))
}

/// The parameter types that a mangled name spells out.
pub(super) fn parameter_types(symbol: &str) -> Option<Vec<String>> {
    let full = demangle(symbol, DemangleOptions::new())?;
    let list = full
        .strip_prefix(&plain(symbol))?
        .strip_prefix('(')?
        .strip_suffix(')')?;
    Some(
        split_list(list, true)
            .into_iter()
            .map(str::to_owned)
            .collect(),
    )
}

/// Splits at the commas outside parentheses and literals, as the preprocessor does.
/// With `types`, angle brackets nest as well.
pub(super) fn split_list(list: &str, types: bool) -> Vec<&str> {
    let mut items = Vec::new();
    let (mut start, mut depth) = (0, 0usize);
    let (mut quote, mut escaped, mut in_number, mut in_word) = (None, false, false, false);
    for (at, c) in list.char_indices() {
        if let Some(closing) = quote {
            quote = (escaped || c != closing).then_some(closing);
            escaped = !escaped && c == '\\';
            continue;
        }
        match c {
            // In `1'000` it separates digits.
            '\'' if in_number => continue,
            '"' | '\'' => quote = Some(c),
            '(' => depth += 1,
            '<' if types => depth += 1,
            ')' => depth = depth.saturating_sub(1),
            '>' if types => depth = depth.saturating_sub(1),
            ',' if depth == 0 => {
                items.push(list[start..at].trim());
                start = at + 1;
            }
            _ => {}
        }
        let word = c.is_alphanumeric() || c == '_';
        in_number = word
            && if in_word {
                in_number
            } else {
                c.is_ascii_digit()
            };
        in_word = word;
    }
    if !list.trim().is_empty() {
        items.push(list[start..].trim());
    }
    items
}

/// Distinct names for an error message, cut short where there are very many.
pub(super) fn listing<T: AsRef<str>>(names: impl IntoIterator<Item = T>) -> String {
    const SHOWN: usize = 40;
    let mut seen = std::collections::HashSet::new();
    let mut names: Vec<String> = names
        .into_iter()
        .map(|name| name.as_ref().to_owned())
        .collect();
    names.retain(|name| seen.insert(name.clone()));
    match names.len() {
        0 => "none".to_owned(),
        1..=SHOWN => names.join(", "),
        all => format!("{} and {} more", names[..SHOWN].join(", "), all - SHOWN),
    }
}
