//! The command line as a parser: it takes what the manual shows, and survives any option or result.

use std::fs;
use std::path::{Path, PathBuf};

use clap::error::ErrorKind;
use clap::{CommandFactory, Parser};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use super::{Cli, fuzzing};

fn pages() -> Vec<PathBuf> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let docs = fs::read_dir(root.join("docs"))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let pages = docs.filter(|path| path.extension().is_some_and(|extension| extension == "md"));
    pages.chain([root.join("README.md")]).collect()
}

/// `tests/manual` runs those that it can.
#[test]
fn every_command_in_the_manual_parses() {
    let mut count = 0;
    for page in pages() {
        let text = fs::read_to_string(&page).unwrap().replace("\\\n", " ");
        let fenced = text
            .split("```sh\n")
            .skip(1)
            .filter_map(|rest| rest.split("```").next());
        // A command that is only mentioned need not be whole.
        let quoted = text
            .split('`')
            .filter(|span| !span.contains(['\n', '[']) && span.contains(" --"));
        for line in fenced
            .flat_map(str::lines)
            .chain(quoted)
            .filter(|line| line.starts_with("waveprobe "))
        {
            let words = shlex::split(line).unwrap_or_else(|| panic!("a quote is open in {line}"));
            let words = words
                .into_iter()
                .take_while(|word| !["|", ">", "&", "&&"].contains(&word.as_str()));
            if let Err(error) = Cli::try_parse_from(words) {
                let fine = [ErrorKind::DisplayHelp, ErrorKind::MissingRequiredArgument];
                assert!(
                    fine.contains(&error.kind()),
                    "{}: {line}\n{error}",
                    page.display()
                );
            }
            count += 1;
        }
    }
    assert!(count > 20, "only {count} commands were found");
}

#[test]
fn every_link_in_the_manual_leads_somewhere() {
    let anchor = |heading: &str| {
        let words = heading
            .trim_start_matches('#')
            .trim()
            .to_lowercase()
            .replace(' ', "-");
        words.replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), "")
    };
    for page in pages() {
        let text = fs::read_to_string(&page).unwrap();
        for link in text
            .split("](")
            .skip(1)
            .filter_map(|rest| rest.split(')').next())
        {
            let (file, section) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() {
                page.clone()
            } else {
                page.with_file_name(file)
            };
            let has_section = || {
                fs::read_to_string(&target)
                    .unwrap()
                    .lines()
                    .any(|line| line.starts_with('#') && anchor(line) == section)
            };
            let found = link.starts_with("https:")
                || (target.exists() && (section.is_empty() || has_section()));
            assert!(found, "{}: {link}", page.display());
        }
    }
}

/// Each subcommand with each of its options, one argument to a line.
fn options_of(command: &clap::Command, path: &str) -> Vec<String> {
    let own = command
        .get_arguments()
        .filter_map(clap::Arg::get_long)
        .map(|long| format!("{path}--{long}="));
    let below = command
        .get_subcommands()
        .flat_map(|below| options_of(below, &format!("{path}{}\n", below.get_name())));
    own.chain(below).collect()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn no_value_of_an_option_panics(
        option in select(options_of(&Cli::command(), "")),
        value in r"(soft|gfx90a|u8|f16|[sv]|wg|iota|0x|-?[0-9]{1,22}|[mnu]?s|é|[-+:,=%.\[\]() ]){0,7}",
    ) {
        fuzzing::target("options").unwrap()(format!("{option}{value}").as_bytes());
    }
}

const STORED: [&str; 7] = [
    "manual/fixtures/audit.json",
    "manual/fixtures/exec.json",
    "manual/fixtures/run.json",
    "manual/fixtures/sites.json",
    "check/fixtures/0.70.json",
    "measure/fixtures/barrier.json",
    "measure/fixtures/suspend.json",
];

#[test]
fn no_saved_result_is_too_odd_to_show() {
    let show = fuzzing::target("result").unwrap();
    for file in STORED {
        let stored = fs::read(format!("{}/tests/{file}", env!("CARGO_MANIFEST_DIR"))).unwrap();
        assert!(show(&stored), "{file}");
        // The changes that are taken add up.
        let (mut result, mut taken) = (stored, 0);
        for seed in 0..80 {
            let next = fuzzing::mutate("result", &result, seed, |_| {});
            if let Some(next) = next.filter(|next| show(next)) {
                (result, taken) = (next, taken + 1);
            }
        }
        assert!(taken >= 10, "only {taken} changes to {file} were shown");
    }
}

#[test]
fn no_damage_to_a_script_panics() {
    let read = fuzzing::target("script").unwrap();
    let (mut random, mut taken) = (fastrand::Rng::with_seed(1), 0);
    let folder = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/examples/scripts")).unwrap();
    let paths = folder.map(|entry| entry.unwrap().path());
    for path in paths.filter(|path| path.extension().is_some_and(|it| it == "wp")) {
        let whole = fs::read(&path).unwrap();
        assert!(read(&whole), "{path:?}");
        for _ in 0..100 {
            let mut damaged = whole.clone();
            damaged[random.usize(..whole.len())] = random.u8(..);
            taken += usize::from(read(&damaged));
        }
    }
    assert!(taken >= 100, "only {taken} damaged scripts were read");
}
