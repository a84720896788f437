//! Just enough of C++'s tokens to tell code from comments and literals.

/// The length of the comment, literal, word or single character that `text` starts with.
pub fn token_length(text: &[u8]) -> usize {
    let through = |from: usize, end: &[u8]| {
        let found = text[from..].windows(end.len()).position(|w| w == end);
        found.map_or(text.len(), |at| from + at + end.len())
    };
    let run = |more: fn(&u8) -> bool| text.iter().take_while(|byte| more(byte)).count();
    match text {
        [b'/', b'/', ..] => through(2, b"\n"),
        [b'/', b'*', ..] => through(2, b"*/"),
        [b'R', b'"', rest @ ..] => {
            let delimiter = rest.split(|&byte| byte == b'(').next().unwrap_or_default();
            through(2, &[b")", delimiter, b"\""].concat())
        }
        [quote @ (b'"' | b'\''), ..] => {
            let mut at = 1;
            while at < text.len() && text[at] != *quote && text[at] != b'\n' {
                at += if text[at] == b'\\' { 2 } else { 1 };
            }
            text.len().min(at + 1)
        }
        [b'0'..=b'9', ..] => run(|&byte| byte.is_ascii_alphanumeric() || byte == b'\''),
        _ => run(|&byte| byte.is_ascii_alphanumeric() || byte == b'_').max(1),
    }
}
