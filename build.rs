//! Builds `preload/` and `loader/` for the library to embed, so that one installed file is enough.
//!
//! Cargo cannot yet depend on a `cdylib`, hence the nested build.

use std::hash::{DefaultHasher, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

/// Inputs of the nested build that its dependency file does not list.
const MANIFESTS: &[&str] = &[
    "Cargo.lock",
    "Cargo.toml",
    "agent/Cargo.toml",
    "core/Cargo.toml",
    "loader/Cargo.toml",
    "preload/Cargo.toml",
    "softgpu/Cargo.toml",
    "softgpu/isa/Cargo.toml",
    "softgpu/spec/Cargo.toml",
];

/// Set when nothing that is compiled will be run. Plain `cargo check` gives no such sign, and
/// shares this script's output with `cargo build`.
const ANALYSIS_ONLY: &[&str] = &["CLIPPY_ARGS", "DOCS_RS"];

fn main() -> io::Result<()> {
    let out = PathBuf::from(variable("OUT_DIR"));
    for name in ANALYSIS_ONLY {
        println!("cargo::rerun-if-env-changed={name}");
    }
    let wanted = !ANALYSIS_ONLY.iter().any(|v| env::var_os(v).is_some());
    let built = wanted.then(|| build(&out)).transpose()?;
    for (name, stem) in [
        ("preload", "libwaveprobe"),
        ("loader", "libwaveprobe-loader"),
    ] {
        let library = built.as_ref().map(|folder| read(folder, name));
        let library = library.transpose()?.unwrap_or_default();
        let mut hasher = DefaultHasher::new();
        hasher.write(&library);
        let (key, hash) = (name.to_uppercase(), hasher.finish());
        println!("cargo::rustc-env=WAVEPROBE_{key}_NAME={stem}-{hash:016x}.so");
        fs::write(out.join(format!("{name}.so")), library)?;
    }
    Ok(())
}

/// Returns the folder of the libraries.
fn build(out: &Path) -> io::Result<PathBuf> {
    let (target, profile) = (variable("TARGET"), variable("PROFILE"));
    // `out` is `<profile>/build/<package>/out`, and differs between builds that can share the work.
    let directory = out.ancestors().nth(3).unwrap_or(out).join("preload");
    let status = Command::new(variable("CARGO"))
        .args(["build", "--locked", "--package", "waveprobe-preload"])
        .args(["--package", "waveprobe-loader", "--target", &target])
        .args([
            "--config",
            "profile.dev.package.waveprobe-loader.strip=true",
        ])
        // The library is embedded, hashed and copied after every edit, so keep it small.
        .args(["--config", "profile.dev.package.waveprobe-core.debug=false"])
        .args([
            "--config",
            "profile.dev.package.waveprobe-agent.debug=false",
        ])
        .args((profile == "release").then_some("--release"))
        .env("CARGO_TARGET_DIR", &directory)
        .env("CARGO_BUILD_BUILD_DIR", &directory)
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .stdout(io::stderr())
        .status()?;
    if !status.success() {
        return Err(io::Error::other("preload/ or loader/ did not build"));
    }

    for manifest in MANIFESTS {
        println!("cargo::rerun-if-changed={manifest}");
    }
    Ok(directory.join(target).join(profile))
}

fn read(folder: &Path, name: &str) -> io::Result<Vec<u8>> {
    let library = folder.join(format!("libwaveprobe_{name}.so"));
    let rule = fs::read_to_string(library.with_extension("d"))?;
    for input in prerequisites(&rule) {
        println!("cargo::rerun-if-changed={input}");
    }
    fs::read(library)
}

/// The sources in a make rule, in which a path's spaces are escaped.
///
/// Generated ones are left out: they are newer than the start of this script, so Cargo would
/// take them for edits and build everything a second time.
fn prerequisites(rule: &str) -> Vec<String> {
    let (_, inputs) = rule.split_once(": ").unwrap_or_default();
    inputs
        .replace("\\ ", "\0")
        .split_whitespace()
        .map(|path| path.replace('\0', " "))
        .filter(|path| !(path.contains("/build/") && path.contains("/out/")))
        .collect()
}

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_else(|error| panic!("Cargo sets {name}: {error}"))
}
