//! Which files a compilation depended on, from the compiler's make rule.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

/// The files that `rule` names outside `job`, and those that would hide an included file if they
/// appeared in another of the `searched` directories.
pub(super) fn from_rule(rule: &[u8], job: &Path, searched: &[&Path]) -> Vec<PathBuf> {
    let mut inputs = BTreeSet::new();
    for file in prerequisites(rule) {
        for name in searched
            .iter()
            .filter_map(|root| file.strip_prefix(root).ok())
        {
            inputs.extend(searched.iter().map(|root| root.join(name)));
        }
        inputs.insert(file);
    }
    inputs
        .into_iter()
        .filter(|file| !file.starts_with(job))
        .collect()
}

/// The words of a make rule after its target, with clang's escapes undone.
fn prerequisites(mut rule: &[u8]) -> impl Iterator<Item = PathBuf> {
    let mut words = Vec::new();
    let mut word = Vec::new();
    loop {
        rule = match rule {
            [] => break,
            [b'\\', b'\n', rest @ ..] | [b' ' | b'\n', rest @ ..] => {
                words.push(std::mem::take(&mut word));
                rest
            }
            [b'\\', byte @ (b' ' | b'#'), rest @ ..]
            | [b'$', byte @ b'$', rest @ ..]
            | [byte, rest @ ..] => {
                word.push(*byte);
                rest
            }
        };
    }
    words.push(word);
    let words = words.into_iter().filter(|word| !word.is_empty());
    words.skip(1).map(|word| OsString::from_vec(word).into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_escaped_names_and_adds_those_that_could_hide_them() {
        let rule = b"code: /job/in.hip \\\n  /my\\ dir/a\\#$$.h /lib/sub/b.h\n";
        let searched = ["/my dir", "/job/include", "/lib"].map(Path::new);
        let expected = [
            "/lib/a#$.h",
            "/lib/sub/b.h",
            "/my dir/a#$.h",
            "/my dir/sub/b.h",
        ];
        assert_eq!(
            from_rule(rule, Path::new("/job"), &searched),
            expected.map(PathBuf::from)
        );
    }
}
