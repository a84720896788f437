//! The release archive: the program, its header, shell completions and a man page.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::Result;
use crate::workspace::{self, cargo, output, root, run};

/// Each file that the program itself writes, with the arguments that make it do so.
const GENERATED: [(&str, &str); 5] = [
    ("include/waveprobe.h", "header"),
    ("share/man/man1/waveprobe.1", "man"),
    (
        "share/bash-completion/completions/waveprobe",
        "completions bash",
    ),
    ("share/zsh/site-functions/_waveprobe", "completions zsh"),
    (
        "share/fish/vendor_completions.d/waveprobe.fish",
        "completions fish",
    ),
];

/// Builds the program for release, and packs it into Cargo's target folder.
pub fn release() -> Result {
    run(&mut cargo("build --locked --release --package waveprobe"))?;
    let target = workspace::target_folder()?;
    pack(&target.join("release/waveprobe"), &target.join("dist"))
}

/// Packs `program` into `folder`, laid out as a prefix such as `~/.local`, and prints the path.
pub fn pack(program: &Path, folder: &Path) -> Result {
    let name = format!(
        "waveprobe-{}-{}-linux",
        env!("CARGO_PKG_VERSION"),
        std::env::consts::ARCH
    );
    let (tree, archive) = (folder.join(&name), folder.join(format!("{name}.tar.gz")));
    if tree.exists() {
        fs::remove_dir_all(&tree)?;
    }
    let place = |file: &str| {
        let path = tree.join(file);
        fs::create_dir_all(path.parent().unwrap_or(&tree)).map(|()| path)
    };
    fs::copy(program, place("bin/waveprobe")?)?;
    for (file, arguments) in GENERATED {
        fs::write(
            place(file)?,
            output(Command::new(program).args(arguments.split(' ')))?,
        )?;
    }
    let mut copy = Command::new("cp");
    copy.arg("-R")
        .args(["README.md", "LICENSE", "docs"].map(|name| root().join(name)));
    fs::create_dir_all(tree.join("share/doc/waveprobe"))?;
    run(copy.arg(tree.join("share/doc/waveprobe")))?;

    let mut tar = Command::new("tar");
    tar.args([
        "--sort=name",
        "--owner=0",
        "--group=0",
        "--numeric-owner",
        "-czf",
    ]);
    run(tar.arg(&archive).arg("-C").arg(folder).arg(&name))?;
    fs::remove_dir_all(tree)?;
    println!("{}", archive.display());
    Ok(())
}
