//! Compiling and launching, through the public interface.

#[path = "../common/mod.rs"]
mod common;
mod compiling;
mod launching;

use waveprobe::{ErrorKind, Result};

/// Asserts that `result` is an error of `kind` whose message has every one of `parts`.
#[track_caller]
fn assert_refused<T>(result: Result<T>, kind: ErrorKind, parts: &[&str]) {
    let Err(error) = result else {
        panic!("no error, where one should say {parts:?}");
    };
    let message = error.to_string();
    assert_eq!(error.kind(), kind, "{message}");
    for part in parts {
        assert!(message.contains(part), "no `{part}` in:\n{message}");
    }
}
