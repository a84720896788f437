//! Captures that nobody should trust. Checksums stop accidents, so these are given right ones.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value as Json, json};

use super::records::{Record, frame, join, split};
use super::*;
use crate::model::outcome::{Verdict, VerdictKind};
use crate::report::wave::Detail;
use crate::report::{dump, grid, outcome};

const FIXTURE: &[u8] = include_bytes!("../../../tests/exec/fixtures/capture-1.wpc");

fn records() -> Vec<Record> {
    split(FIXTURE).unwrap()
}

fn open_bytes(bytes: &[u8]) -> io::Result<Capture> {
    let mut file = tempfile::tempfile()?;
    file.write_all(bytes)?;
    Capture::open(file, crate::model::stops::Excess::Spool)
}

fn open(records: &[Record]) -> io::Result<Capture> {
    open_bytes(&join(records))
}

/// Does all that `show` and `compare` do, and returns the page.
fn render(capture: &Capture) -> String {
    let (outcome, bodies) = (&capture.outcome, Some(&capture.bodies));
    let mut text = outcome::Text { outcome, all: true }.to_string();
    if let Some(dump) = &outcome.dump {
        text += &dump::Text {
            dump,
            warnings: &[],
            all: true,
        }
        .to_string();
        for (index, wave) in dump.waves.iter().enumerate() {
            for lane in [None, Some(63)] {
                let contents = capture.bodies.contents(index).unwrap();
                let detail = Detail {
                    lds_type: None,
                    dump,
                    wave,
                    contents,
                    lane,
                };
                text += &detail.heading();
                detail.push_contents(&mut text, true);
                serde_json::to_vec(&detail).unwrap();
            }
        }
    }
    serde_json::to_vec(capture).unwrap();
    let side = Side { outcome, bodies };
    assert!(Comparison::of(side, side).unwrap().is_same());
    grid::page(outcome, &text)
}

fn each_leaf(json: &mut Json, change: &mut impl FnMut(&str, &mut Json), key: &str) {
    match json {
        Json::Array(items) => items
            .iter_mut()
            .for_each(|item| each_leaf(item, change, key)),
        Json::Object(map) => map
            .iter_mut()
            .for_each(|(key, item)| each_leaf(item, change, key)),
        leaf => change(key, leaf),
    }
}

fn with_result(mut change: impl FnMut(&str, &mut Json)) -> io::Result<Capture> {
    let mut records = records();
    let result = &mut records.last_mut().unwrap().1;
    let mut json = serde_json::from_slice(result).unwrap();
    each_leaf(&mut json, &mut change, "");
    *result = serde_json::to_vec(&json).unwrap();
    open(&records)
}

proptest! {
    #![proptest_config(Config {
        cases: 128,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn damage_is_an_error_or_harmless(which: prop::sample::Index, at: prop::sample::Index, byte: u8, how in 0..4) {
        let mut records = records();
        records.retain(|record| record.0 != CODE);
        let which = which.index(records.len());
        let payload = &mut records[which].1;
        // The fields of a binary record are at its start.
        let at = at.index(if how == 0 { 12 } else { payload.len().max(1) });
        match how {
            0 | 1 => payload.iter_mut().skip(at).take(1).for_each(|old| *old = byte),
            2 => payload.truncate(at),
            _ => drop(records.remove(which)),
        }
        if let Ok(capture) = open(&records) {
            render(&capture);
        }
    }

    #[test]
    fn no_number_is_too_odd_to_show(every in 1..9_u32, first in 0..9_u32, number in prop::sample::select(vec![0, 1, 65, 1025, u32::MAX])) {
        let mut count = first;
        let capture = with_result(|key, leaf| {
            count += 1;
            if leaf.is_number() && key != "exit_code" && count.is_multiple_of(every) {
                *leaf = json!(number);
            }
        });
        render(&capture.unwrap());
    }
}

#[test]
fn a_cut_anywhere_is_a_truncation() {
    for length in (0..FIXTURE.len()).step_by(997).chain(0..40) {
        let error = open_bytes(&FIXTURE[..length]).unwrap_err().to_string();
        assert!(error.contains("truncated"), "{length}: {error}");
    }
}

#[test]
fn names_stay_text() {
    let capture = with_result(|key, leaf| {
        if [
            "kernel", "location", "source", "function", "text", "summary", "arch",
        ]
        .contains(&key)
        {
            *leaf = json!("\"><script>\u{1b}[2J");
        }
    });
    let page = render(&capture.unwrap());
    assert!(
        page.contains("&quot;&gt;&lt;script&gt;")
            && !page.contains("<script")
            && !page.contains('\u{1b}')
    );
}

#[test]
fn nesting_is_limited() {
    let nested = format!(
        "{{\"stops\":[{{\"registers\":{{\"v0\": [{}",
        "[".repeat(100_000)
    );
    let error = open(&[(RESULT, nested.into_bytes())])
        .unwrap_err()
        .to_string();
    assert!(error.contains("recursion limit"), "{error}");
}

#[test]
fn a_record_may_not_inflate_without_end() {
    // One block of deflated zeros that ends on a whole byte, many times over.
    let mut deflated = flate2::write::DeflateEncoder::new(Vec::new(), flate2::Compression::fast());
    deflated
        .write_all(&[0; 1 << 16])
        .and_then(|()| deflated.flush())
        .unwrap();
    let payload = deflated.get_ref().repeat(1025);
    let capture = [join(&[]), frame(ORIGIN, &payload)].concat();
    let error = open_bytes(&capture).unwrap_err().to_string();
    assert!(error.contains("over 64 MiB"), "{error}");
}

#[test]
fn extracting_stays_in_its_folder() {
    let blob = |name: &str| {
        let length = u16::try_from(name.len()).unwrap().to_le_bytes();
        (
            CODE,
            [&[0; 8][..], &length, name.as_bytes(), b"code"].concat(),
        )
    };
    let mut records = records();
    records.retain(|record| record.0 != CODE);
    let names = [
        "file://../../a",
        "file:///x/..",
        "file://..%2f..\\b\0",
        "/etc/c",
    ];
    records.splice(1..1, names.map(blob));
    let outer = tempfile::tempdir().unwrap();
    let (folder, victim) = (outer.path().join("folder"), outer.path().join("victim"));
    std::fs::create_dir(&folder).unwrap();
    std::fs::write(&victim, "kept").unwrap();
    std::os::unix::fs::symlink(&victim, folder.join("0-a.co")).unwrap();

    let paths = open(&records).unwrap().extract(&folder).unwrap();
    let expected = ["0-a.co", "1-__.co", "2-___2f___b_.co", "3-memory.co"];
    assert_eq!(paths, expected.map(|name| folder.join(name)));
    assert!(
        paths
            .iter()
            .all(|path| std::fs::read(path).unwrap() == b"code")
    );
    assert_eq!(std::fs::read(victim).unwrap(), b"kept");
    assert_eq!(std::fs::read_dir(outer.path()).unwrap().count(), 2);
}

#[test]
fn the_page_of_a_run_that_went_on_has_the_final_verdict_on_top() {
    let mut capture = open(&records()).unwrap();
    capture.outcome.verdict = Verdict::new(VerdictKind::WrongResult, "3 are wrong", Vec::new());
    let page = render(&capture);
    let at = |text| page.find(text).unwrap();
    assert!(at("<h1>waveprobe: wrong-result") < at("3 are wrong"));
    assert!(at("3 are wrong") < at("exited-before-barrier: "));
}

#[test]
fn registers_of_one_name_are_paired_in_order() {
    let mut records = records();
    let layout = records
        .iter_mut()
        .find(|record| record.0 == LAYOUT)
        .unwrap();
    let mut registers: Layout = serde_json::from_slice(&layout.1).unwrap();
    registers.iter_mut().for_each(|it| it.0 = "s2".into());
    layout.1 = serde_json::to_vec(&registers).unwrap();
    let capture = open(&records).unwrap();
    let side = Side {
        outcome: &capture.outcome,
        bodies: Some(&capture.bodies),
    };
    assert!(Comparison::of(side, side).unwrap().is_same());
}
