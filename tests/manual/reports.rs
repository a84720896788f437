//! What `show` and `compare` make of stored results.

use std::fs;

use serde_json::Value;

use crate::common::waveprobe;

const TESTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests");

#[test]
fn a_result_that_lacks_a_buffer_differs() {
    let whole = format!("{TESTS}/manual/fixtures/run.json");
    let mut result: Value = serde_json::from_slice(&fs::read(&whole).unwrap()).unwrap();
    result["buffers"].as_array_mut().unwrap().pop();
    let short = tempfile::NamedTempFile::new().unwrap();
    fs::write(&short, result.to_string()).unwrap();
    let compared = waveprobe(["compare", &whole, short.path().to_str().unwrap()]).exits(1);
    assert!(
        compared.stdout.contains("their number: 2 -> 1"),
        "{compared:#?}"
    );
}

#[test]
fn a_page_lists_the_calls_only_with_all() {
    let capture = format!("{TESTS}/exec/fixtures/capture-1.wpc");
    let page = tempfile::NamedTempFile::new().unwrap();
    for more in [None, Some("--all")] {
        let arguments = ["show", &capture, "--html", page.path().to_str().unwrap()];
        waveprobe(arguments.into_iter().chain(more)).succeeds();
        let has_calls = fs::read_to_string(&page).unwrap().contains("amd_dbgapi_");
        assert_eq!(has_calls, more.is_some());
    }
}
