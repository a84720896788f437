//! Keeps users' text from becoming markup or a terminal's commands.

use std::fmt::{self, Write};

/// Text for HTML or XML, as an element's content or a quoted attribute.
pub struct Markup<T>(pub T);

impl<T: fmt::Display> fmt::Display for Markup<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.to_string().chars().try_for_each(|c| match c {
            '&' => f.write_str("&amp;"),
            '<' => f.write_str("&lt;"),
            '>' => f.write_str("&gt;"),
            '"' => f.write_str("&quot;"),
            '\'' => f.write_str("&#39;"),
            // XML 1.0 has no way to hold these, not even by number.
            '\u{fffe}' | '\u{ffff}' => write!(f, "{}", c.escape_unicode()),
            c => write_visibly(f, c),
        })
    }
}

/// Text for a terminal: lines and tabs stay, and other control characters are spelled out.
pub struct Terminal<T>(pub T);

impl<T: fmt::Display> fmt::Display for Terminal<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = self.0.to_string();
        text.chars().try_for_each(|c| write_visibly(f, c))
    }
}

fn write_visibly(f: &mut fmt::Formatter<'_>, c: char) -> fmt::Result {
    if c.is_control() && !matches!(c, '\n' | '\t') {
        write!(f, "{}", c.escape_unicode())
    } else {
        f.write_char(c)
    }
}

#[cfg(test)]
mod tests {
    use super::{Markup, Terminal};

    #[test]
    fn text_stays_text() {
        assert_eq!(
            Markup("<a b=\"c\">'&\0é\u{ffff}\n").to_string(),
            "&lt;a b=&quot;c&quot;&gt;&#39;&amp;\\u{0}é\\u{ffff}\n"
        );
        assert_eq!(
            Terminal("\x1b[2J<é>\r\u{9b}\t\n").to_string(),
            "\\u{1b}[2J<é>\\u{d}\\u{9b}\t\n"
        );
    }
}
