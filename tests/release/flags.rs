//! Every command and flag of `flags.txt` is still in the help, and still takes its values.

use std::process::Command;

use crate::common::{BINARY, Finished, finish};

/// clap judges the words before `--help`, and then runs nothing.
fn help(command: &str, words: &[&str]) -> Finished {
    let mut waveprobe = Command::new(BINARY);
    finish(
        waveprobe
            .args(command.split_whitespace())
            .args(words)
            .arg("--help"),
    )
}

/// The names that `<A|B>`, `[A|B]` or `<A|B>...` gives a value.
fn alternatives(value: &str) -> Vec<&str> {
    let value = value.strip_suffix("...").unwrap_or(value);
    value[1..value.len() - 1].split('|').collect()
}

/// Whether a line of the help describes `released`, perhaps with more forms or value names.
fn describes(line: &str, released: &str) -> bool {
    let head = line.trim().split("  ").next().unwrap();
    let is_value = |word: &&str| word.starts_with(['<', '[']);
    let words = |text| str::split(text, ' ').map(|word| word.trim_end_matches(','));
    let (values, flags): (Vec<_>, Vec<_>) = words(head).partition(is_value);
    let (old_values, old_flags): (Vec<_>, Vec<_>) = words(released).partition(is_value);
    let keeps = |(old, new): (&&str, &&str)| {
        alternatives(old)
            .iter()
            .all(|name| alternatives(new).contains(name))
    };
    old_flags.iter().all(|flag| flags.contains(flag))
        && old_flags.is_empty() == flags.is_empty()
        && old_values.len() == values.len()
        && old_values.iter().zip(&values).all(keeps)
}

#[test]
fn every_command_and_flag_remains() {
    let lines = include_str!("flags.txt").lines();
    let mut lost = Vec::new();
    let mut helps = Vec::new();
    for line in lines.filter(|line| !line.is_empty() && !line.starts_with('#')) {
        let Some(line) = line.strip_prefix("  ") else {
            let commands = line
                .split(", ")
                .map(|it| it.strip_prefix("waveprobe").unwrap());
            helps = commands
                .map(|it| (it, help(it, &[]).succeeds().stdout))
                .collect();
            continue;
        };
        let (released, uses) = line.split_once(" :: ").unwrap_or((line, ""));
        for (command, text) in &helps {
            if !released.is_empty() && !text.lines().any(|line| describes(line, released)) {
                lost.push(format!("waveprobe{command} has no {released}"));
            }
            for words in uses.split(" ; ").filter(|words| !words.is_empty()) {
                let parsed = help(command, &words.split(' ').collect::<Vec<_>>());
                if !parsed.status.success() {
                    lost.push(format!("waveprobe{command} {words}: {}", parsed.stderr));
                }
            }
        }
    }
    assert!(lost.is_empty(), "{}", lost.join("\n"));
}

#[test]
fn a_lost_flag_would_be_noticed() {
    for words in [
        &["--no-such-flag"][..],
        &["--launcher", "other"],
        &["--hold", "soon"],
        &["--kernel", "a", "--kernel", "b"],
    ] {
        help("run", words).exits(2);
    }
    assert!(describes("  -j, --jobs <N|auto>  How many", "--jobs <N>"));
    for line in [
        "  --jobs <N>",
        "  -j, --jobs <COUNT>",
        "  -j, --jobs",
        "  -j, --job <N>",
    ] {
        assert!(!describes(line, "-j, --jobs <N>"), "{line}");
    }
}
