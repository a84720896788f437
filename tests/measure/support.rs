use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

use crate::common::{self, Finished};

pub const MS: f64 = 1e6;

/// Runs `waveprobe measure` with no warm-up, and returns its JSON.
#[track_caller]
pub fn measure(args: &str) -> Value {
    let fixed = ["--warmup", "0", "--json", "-"];
    let args = ["measure"].into_iter().chain(args.split(' ')).chain(fixed);
    common::waveprobe(args).succeeds().json()
}

/// Runs a command that needs no ROCm, where it could find none.
pub fn offline(args: &[&str]) -> Finished {
    let mut command = Command::new(common::BINARY);
    command.env_clear().env("WAVEPROBE_ROCM", "/nonexistent");
    common::finish(command.args(args))
}

/// Every series of `metric` that has these parameters.
pub fn all<'a>(result: &'a Value, metric: &str, params: &Value) -> Vec<&'a Value> {
    let has = |series: &&Value| {
        let mut params = params.as_object().unwrap().iter();
        series["metric"] == metric && params.all(|(name, value)| series["params"][name] == *value)
    };
    result["series"]
        .as_array()
        .unwrap()
        .iter()
        .filter(has)
        .collect()
}

pub fn numbers(array: &Value) -> Vec<f64> {
    array
        .as_array()
        .unwrap()
        .iter()
        .map(|it| it.as_f64().unwrap())
        .collect()
}

/// The samples of the one series of `metric` that has these parameters.
#[track_caller]
pub fn samples(result: &Value, metric: &str, params: &Value) -> Vec<f64> {
    let found = all(result, metric, params);
    assert_eq!(found.len(), 1, "series of {metric} with {params}");
    numbers(&found[0]["samples"])
}

pub fn fixture_path(name: &str) -> String {
    format!(
        "{}/tests/measure/fixtures/{name}.json",
        env!("CARGO_MANIFEST_DIR")
    )
}

pub fn fixture(name: &str) -> Value {
    serde_json::from_slice(&fs::read(fixture_path(name)).unwrap()).unwrap()
}

/// A folder that is removed afterwards.
pub struct Scratch(tempfile::TempDir);

impl Scratch {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> String {
        let path: PathBuf = self.0.path().join(name);
        path.to_str().unwrap().into()
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> String {
        fs::write(self.path(name), contents).unwrap();
        self.path(name)
    }

    pub fn read(&self, name: impl AsRef<Path>) -> String {
        fs::read_to_string(self.0.path().join(name)).unwrap()
    }
}
