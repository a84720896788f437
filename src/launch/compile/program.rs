//! Recognises a whole program, which hiprtc cannot build, by its `main`.

use crate::code::token_length;

/// Where a source defines `main`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Main {
    pub(super) line: usize,
    /// It stands inside an `#if`, so the compiler may never see it.
    pub(super) conditional: bool,
}

/// Finds `int main (` outside comments, literals and braces.
pub(super) fn find_main(text: &[u8]) -> Option<Main> {
    let (mut braces, mut conditions) = (0_usize, 0_usize);
    let mut recent: [&[u8]; 2] = [b"", b""];
    let mut at = 0;
    while at < text.len() {
        let token = &text[at..at + token_length(&text[at..])];
        at += token.len();
        if token[0].is_ascii_whitespace() || token.starts_with(b"//") || token.starts_with(b"/*") {
            continue;
        }
        match (recent, token) {
            ([_, b"#"], b"if" | b"ifdef" | b"ifndef") => conditions += 1,
            ([_, b"#"], b"endif") => conditions = conditions.saturating_sub(1),
            (_, b"{") => braces += 1,
            (_, b"}") => braces = braces.saturating_sub(1),
            ([b"int" | b"auto" | b"signed", b"main"], b"(") if braces == 0 => {
                return Some(Main {
                    line: 1 + text[..at].iter().filter(|&&byte| byte == b'\n').count(),
                    conditional: conditions > 0,
                });
            }
            _ => {}
        }
        recent = [recent[1], token];
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    fn find(text: &str) -> Option<(usize, bool)> {
        find_main(text.as_bytes()).map(|main| (main.line, main.conditional))
    }

    #[test]
    fn finds_main_and_its_line() {
        assert_eq!(find("void k() {}\nint main() {}"), Some((2, false)));
        assert_eq!(
            find("int n = 1'000;\r\nint\r\nmain (void)"),
            Some((3, false))
        );
        assert_eq!(find("char c = '{'; auto main() -> int"), Some((1, false)));
        assert_eq!(find("#if A\n#endif\nint main()"), Some((3, false)));
        assert_eq!(find("# ifdef HOST\nint main()\n#endif"), Some((2, true)));
    }

    #[test]
    fn ignores_what_only_looks_like_main() {
        for text in [
            "// int main()\n",
            "/* \n int main() */",
            r#"auto s = "\" int main()";"#,
            "auto s = R\"x(\n)\" int main() )x\";",
            "struct S { int main(); };",
            "int domain(int); int main_loop();",
        ] {
            assert_eq!(find(text), None, "{text}");
        }
    }

    proptest::proptest! {
        #[test]
        fn broken_text_without_main_has_none(text in r#"[/*R"'()\\{}#a0 \n]{0,40}"#) {
            assert_eq!(find(&text), None);
        }
    }
}
