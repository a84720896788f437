//! The frame of every HTML report: one file that loads nothing.

use std::fmt;

use super::escape::Markup;

/// A whole page. `body` is HTML, so whoever writes it passes users' text through [`Markup`].
pub struct Page<'a, B> {
    pub title: &'a str,
    /// A line of text under the title: where the result came from.
    pub subtitle: &'a str,
    /// CSS that follows `page.css`.
    pub style: &'static str,
    pub body: B,
}

impl<B: fmt::Display> fmt::Display for Page<'_, B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            r#"<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; img-src data:">
<link rel="icon" href="data:,">
<title>{title}</title>
<style>
{base}{style}</style>
</head>
<body>
<header><h1>{title}</h1><p>{subtitle}</p></header>
<main>
{body}
</main>
<footer>waveprobe {version}</footer>
</body>
</html>
"#,
            title = Markup(self.title),
            subtitle = Markup(self.subtitle),
            base = include_str!("page.css"),
            style = self.style,
            body = self.body,
            version = env!("CARGO_PKG_VERSION"),
        )
    }
}
