//! Both ways to install give one program that does the main job with the checkout gone, for a user
//! who is not root, has an empty home with a space in its path, and gets ROCm from an archive.

mod common;

use std::ffi::OsStr;
use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use common::{DEADLINE, Finished, Running, finish};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const NOBODY: u32 = 65534;

fn cargo(arguments: &str, more: &[&dyn AsRef<OsStr>]) -> Finished {
    let mut cargo = Command::new(env!("CARGO"));
    cargo
        .current_dir(ROOT)
        .args(arguments.split(' '))
        .args(more);
    Running::start(&mut cargo).finish(DEADLINE * 10).succeeds()
}

/// Installs the working tree with Cargo, from a repository that is then removed.
fn install_from_git(prefix: &Path) -> PathBuf {
    let repository = tempfile::Builder::new()
        .prefix("waveprobe-install-")
        .tempdir()
        .unwrap();
    let git = |arguments: &str| {
        let mut git = Command::new("git");
        git.current_dir(&repository).args([
            "-c",
            "user.name=test",
            "-c",
            "user.email=test@localhost",
        ]);
        finish(git.args(arguments.split(' ').map(|word| word.replace("ROOT", ROOT)))).succeeds();
    };
    git("init");
    git("--work-tree=ROOT add --all");
    git("commit --no-gpg-sign --no-verify --message=test");

    let url = format!("file://{}", repository.path().display());
    // A release build in a folder of its own would compile every dependency again, twice.
    let build = Path::new(env!("CARGO_TARGET_TMPDIR")).parent().unwrap();
    // Cargo moves the program out of the build folder, where the other tests need it.
    let kept = build.join("waveprobe.kept");
    fs::copy(common::BINARY, &kept).unwrap();
    cargo(
        "install --locked --debug waveprobe --git",
        &[&url, &"--root", &prefix, &"--target-dir", &build],
    );
    fs::rename(kept, common::BINARY).unwrap();

    let home = std::env::var_os("CARGO_HOME").map(PathBuf::from);
    let copies = home
        .unwrap_or_else(|| std::env::home_dir().unwrap().join(".cargo"))
        .join("git");
    let name = repository
        .path()
        .file_name()
        .unwrap()
        .to_str()
        .unwrap()
        .to_lowercase();
    let listed = ["db", "checkouts"].map(|folder| fs::read_dir(copies.join(folder)).unwrap());
    let copies = listed.into_iter().flatten().map(|entry| entry.unwrap());
    let ours = copies.filter(|copy| {
        copy.file_name()
            .to_string_lossy()
            .to_lowercase()
            .starts_with(&name)
    });
    assert_eq!(
        ours.map(|copy| fs::remove_dir_all(copy.path()).unwrap())
            .count(),
        2
    );
    prefix.join("bin/waveprobe")
}

/// What Cargo's install comes to, without the minutes that it takes to build.
fn install_by_copying(prefix: &Path) -> PathBuf {
    let program = prefix.join("waveprobe");
    fs::create_dir(prefix).unwrap();
    fs::copy(common::BINARY, &program).unwrap();
    program
}

/// Packs `program` as a release, and unpacks that into `prefix`.
fn install_from_archive(program: &Path, prefix: &Path) -> PathBuf {
    let folder = tempfile::tempdir().unwrap();
    let archive = cargo("xtask dist", &[&program, &folder.path()]).stdout;
    fs::create_dir(prefix).unwrap();
    finish(
        Command::new("tar")
            .args(["--strip-components=1", "-xf", archive.trim(), "-C"])
            .arg(prefix),
    )
    .succeeds();
    prefix.join("bin/waveprobe")
}

/// Runs `program` in `home`, with no environment to speak of, and not as root.
fn as_user(home: &Path, program: &Path, arguments: &[&str]) -> Finished {
    let mut command = Command::new(program);
    command
        .args(arguments)
        .current_dir(home)
        .env_clear()
        .env("HOME", home)
        .env("PATH", "/usr/bin:/bin");
    if fs::metadata("/proc/self").unwrap().uid() == 0 {
        chown(home, Some(NOBODY), Some(NOBODY)).unwrap();
        command.uid(NOBODY).gid(NOBODY);
    }
    finish(&mut command)
}

#[test]
fn both_installs_do_the_main_job() {
    let folder = tempfile::tempdir().unwrap();
    fs::set_permissions(&folder, Permissions::from_mode(0o755)).unwrap();
    let [by_cargo, by_archive, home, rocm] =
        ["from git", "from archive", "new user", "rocm.tar"].map(|name| folder.path().join(name));
    let installed =
        common::scale(install_by_copying as fn(&Path) -> PathBuf, install_from_git)(&by_cargo);
    let unpacked = install_from_archive(&installed, &by_archive);

    fs::create_dir(&home).unwrap();
    let rocm = rocm.to_str().unwrap();
    common::waveprobe(["setup", "--export", rocm]).succeeds();
    as_user(&home, &installed, &["run", "grid-sync", "--gpu", "soft"])
        .exits(3)
        .says("waveprobe setup");
    as_user(&home, &installed, &["setup", "--from", rocm]).succeeds();
    for program in [installed, unpacked] {
        let result = as_user(
            &home,
            &program,
            &["run", "grid-sync", "--gpu", "soft", "--json", "-"],
        )
        .succeeds()
        .json();
        assert_eq!(result["verdict"]["kind"], "completed");
        assert_eq!(result["barrier"]["workgroups"][0]["state"], "grid-barrier");
        assert!(
            Path::new(result["environment"]["rocm"]["path"].as_str().unwrap()).starts_with(&home)
        );
    }

    let read = |file: &str| fs::read_to_string(by_archive.join(file)).unwrap();
    assert_eq!(
        read("include/waveprobe.h"),
        include_str!("../kernels/waveprobe.h")
    );
    assert!(read("share/man/man1/waveprobe.1").contains(r"\-\-hold\-workgroup"));
    assert!(read("share/bash-completion/completions/waveprobe").contains("--hold-workgroup"));
}
