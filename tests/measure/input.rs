use std::fs;

use serde_json::json;

use crate::common::waveprobe;
use crate::support::{Scratch, fixture, fixture_path, offline};

#[test]
fn a_bad_sweep_is_refused_with_its_cause() {
    for (args, code, cause) in [
        ("suspend --waves 0", 2, "0 is not in 1..="),
        ("suspend --reps 0", 2, "--reps"),
        ("suspend --client gdb", 2, "batched, bare, naive"),
        ("suspend --lds 1M", 2, "such as 512 or 16K"),
        (
            "suspend --csv /nonexistent/out.csv",
            2,
            "cannot write /nonexistent/out.csv",
        ),
        ("barrier --held 0", 2, "a count of waves from 1"),
        ("barrier --held 101%", 2, "a share up to 100%"),
        ("barrier --hold 20", 2, "like 20ms"),
        ("barrier --period 0", 2, "never let the waves run"),
        // Eight of the sixteen are kept back, and each of the rest holds 32 waves.
        (
            "suspend --gpu soft,cus=16 --waves 257",
            2,
            "at most 256 stay resident",
        ),
        ("suspend --waves 1 --lds 65K", 2, "at most 65536"),
        (
            "suspend --waves 300 --client naive",
            2,
            "--naive-limit is 256",
        ),
        (
            "barrier --waves 8 --how wave --held 9",
            2,
            "9 waves cannot be held",
        ),
        ("barrier --waves 32 --workgroup-waves 32", 2, "at most 1024"),
        ("barrier --gpu soft,count=1 --gpus 2", 77, "2"),
        (
            "barrier --gpu soft:gfx1100",
            77,
            "does not debug cooperative launches",
        ),
    ] {
        waveprobe(["measure"].into_iter().chain(args.split(' ')))
            .exits(code)
            .says(cause);
    }
}

#[test]
fn a_file_saved_on_windows_reads_the_same() {
    let pretty = serde_json::to_string_pretty(&fixture("barrier")).unwrap();
    let scratch = Scratch::new();
    let windows = scratch.write(
        "a result.json",
        format!("\u{feff}{}", pretty.replace('\n', "\r\n")),
    );
    assert_eq!(
        offline(&["show", &windows]).succeeds().stdout,
        offline(&["show", &fixture_path("barrier")])
            .succeeds()
            .stdout
    );
}

#[test]
fn a_bad_file_is_refused_with_its_cause() {
    let (scratch, whole) = (Scratch::new(), fs::read(fixture_path("suspend")).unwrap());
    let changed = |pointer, value| {
        let mut result = fixture("suspend");
        *result.pointer_mut(pointer).unwrap() = value;
        result.to_string().into_bytes()
    };
    for (contents, cause) in [
        (Vec::new(), "it is empty"),
        (whole[..whole.len() / 2].to_vec(), "it is truncated"),
        ([&whole[..], &whole].concat(), "not valid JSON"),
        (b"metric,median\n".to_vec(), "not a result of waveprobe"),
        (b"\xff\xfe{\0".to_vec(), "UTF-16"),
        (br#"{"name":"x"}"#.to_vec(), "no schema number"),
        (br#"{"schema":1}"#.to_vec(), "holds no result"),
        (changed("/schema", json!("1")), "not a whole number"),
        (changed("/experiment", json!("\u{1b}[2J")), "`\\u{1b}[2J`"),
        (changed("/schema", json!(2)), "a newer waveprobe"),
        (
            changed("/series/0/samples", json!([])),
            "a series has no samples",
        ),
        (
            changed("/series/0/median", json!("fast")),
            "the result is damaged",
        ),
    ] {
        offline(&["show", &scratch.write("bad.json", contents)])
            .exits(2)
            .says("bad.json")
            .says(cause);
    }
    offline(&["show", &scratch.path("absent")])
        .exits(2)
        .says("No such file");
    offline(&["show", &scratch.path("")])
        .exits(2)
        .says("directory");
}
