//! Runs each `$ ` line of the manual's `console` blocks. It must exit 0, or as its comment says.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use crate::common::{BINARY, compiler_bin, finish};

fn follow(page: &str) {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let text = fs::read_to_string(root.join(page))
        .unwrap()
        .replace("\\\n", " ");
    let blocks = text
        .split("```console\n")
        .skip(1)
        .filter_map(|rest| rest.split("```").next());
    let lines: Vec<_> = blocks
        .flat_map(str::lines)
        .filter_map(|line| line.strip_prefix("$ "))
        .collect();
    assert!(!lines.is_empty(), "{page} has no commands");

    compiler_bin();
    let folder = tempfile::tempdir().unwrap();
    finish(
        Command::new("cp")
            .arg("-R")
            .arg(root.join("examples"))
            .arg(folder.path()),
    )
    .succeeds();
    let own = Path::new(BINARY).parent().unwrap().to_owned();
    let path = env::join_paths(
        [own]
            .into_iter()
            .chain(env::split_paths(&env::var_os("PATH").unwrap())),
    )
    .unwrap();
    for line in lines {
        eprintln!("$ {line}");
        let code = line
            .rsplit_once("# exits ")
            .map_or(0, |(_, code)| code.trim().parse().unwrap());
        finish(
            Command::new("bash")
                .args(["-c", line])
                .current_dir(&folder)
                .env("PATH", &path),
        )
        .exits(code);
    }
}

macro_rules! pages {
    ($($test:ident: $page:literal,)*) => {
        $(#[test]
        fn $test() {
            follow($page);
        })*

        #[test]
        fn no_page_is_left_out() {
            for page in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("docs")).unwrap() {
                let page = page.unwrap().path();
                let has_commands = fs::read_to_string(&page).is_ok_and(|text| text.contains("```console"));
                assert_eq!([$($page),*].iter().any(|listed| page.ends_with(listed)), has_commands, "{page:?}");
            }
        }
    };
}

pages! {
    readme: "README.md",
    captures: "docs/captures.md",
    check: "docs/check.md",
    exec: "docs/exec.md",
    measure: "docs/measure.md",
    run: "docs/run.md",
    scripts: "docs/scripts.md",
    software_gpu: "docs/software-gpu.md",
    variables: "docs/variables.md",
}
