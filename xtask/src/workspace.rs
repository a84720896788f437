//! Runs Cargo and waveprobe in this workspace.

use std::env;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::Value;

use crate::Result;

pub fn root() -> &'static Path {
    let xtask = Path::new(env!("CARGO_MANIFEST_DIR"));
    xtask.parent().expect("xtask is a folder of the workspace")
}

/// Cargo with `arguments`, which are split at spaces.
pub fn cargo(arguments: &str) -> Command {
    let mut command = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    command.current_dir(root()).args(arguments.split(' '));
    command
}

/// Runs `command`, which must succeed.
pub fn run(command: &mut Command) -> Result {
    output(command.stdout(Stdio::inherit())).map(drop)
}

/// Runs `command`, which must succeed, and returns its standard output.
pub fn output(command: &mut Command) -> Result<String> {
    let output = command.stderr(Stdio::inherit()).output();
    let output = output.map_err(|error| format!("cannot run {command:?}: {error}"))?;
    if !output.status.success() {
        return Err(format!("{command:?} failed ({})", output.status).into());
    }
    Ok(String::from_utf8(output.stdout)?)
}

/// What Cargo says of the workspace's own packages.
fn metadata() -> Result<Value> {
    let text = output(&mut cargo("metadata --no-deps --format-version 1"))?;
    Ok(serde_json::from_str(&text)?)
}

pub fn target_folder() -> Result<PathBuf> {
    let folder = metadata()?["target_directory"].as_str().map(PathBuf::from);
    Ok(folder.ok_or("Cargo names no target folder")?)
}

/// Builds waveprobe and has it set up both stacks with their compilers. Returns 6.3's prefix.
pub fn set_up() -> Result<PathBuf> {
    set_up_with(&mut cargo("run --package waveprobe --"))
}

/// [`set_up`], given a command that runs waveprobe.
pub fn set_up_with(waveprobe: &mut Command) -> Result<PathBuf> {
    let setup = "setup --stack 6.3 --stack 7.2 --compiler --json -";
    let result = output(waveprobe.args(setup.split(' ')))?;
    let result: Value = serde_json::from_str(&result)?;
    Ok(result["rocm"]["path"]
        .as_str()
        .ok_or("set-up named no prefix")?
        .into())
}
