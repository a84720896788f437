use super::model::Wave;
use super::{builds, fixture, line_of, tool};
use crate::code::CodeObject;

const FILE: &str = "barriers.hip";

fn resolve(object: &CodeObject, spec: &str) -> Result<Vec<u64>, String> {
    spec.parse()
        .and_then(|spec| object.resolve(&spec))
        .map_err(|error| error.to_string())
}

#[test]
fn sites_kernels_and_offsets_resolve() {
    let fixture = fixture(FILE, "gfx90a", 3);
    let at = |spec: &str| resolve(&fixture.object, spec).unwrap();
    let start = |symbol| fixture.code_of(symbol).next().unwrap().address;
    let second = fixture.code_of("grid").nth(1).unwrap().address;
    assert_eq!(at("done"), [fixture.object.sites()[0].address]);
    assert_eq!(at("grid"), [start("grid")]);
    assert_eq!(at(&format!("grid+{}", second - start("grid"))), [second]);
    assert_eq!(
        at(&format!("grid + {:#x}", second - start("grid"))),
        [second]
    );
    assert_eq!(at("inner"), [start("_Z5innerPi")]);
    assert_eq!(
        at("nested"),
        ["_Z6nestedIfEvPT_PKjm", "_Z6nestedIiEvPT_PKjm"].map(start)
    );
    assert_eq!(at("nested<int>"), at("_Z6nestedIiEvPT_PKjm"));
}

#[test]
fn a_location_that_is_not_there_is_refused_with_those_that_are() {
    let fixture = fixture(FILE, "gfx90a", 3);
    let long = fixture
        .code_of("grid")
        .find(|line| line.length == 8)
        .unwrap()
        .address
        - fixture.code_of("grid").next().unwrap().address;
    let cases = [
        (String::new(), "needs a site's name".to_owned()),
        (
            "nothing".to_owned(),
            "sites: done; kernels: plain, grid".to_owned(),
        ),
        (
            format!("grid+{}", long + 4),
            format!("the next starts at +{:#x}", long + 8),
        ),
        (
            "grid+0xffffffffffffffff".to_owned(),
            "bytes long".to_owned(),
        ),
        (
            "other.hip:3".to_owned(),
            "the files are barriers.hip".to_owned(),
        ),
        (
            "riers.hip:11".to_owned(),
            "the files are barriers.hip".to_owned(),
        ),
        (
            format!("{FILE}:9999"),
            "the nearest lines with code".to_owned(),
        ),
    ];
    for (spec, says) in cases {
        let error = resolve(&fixture.object, &spec).unwrap_err();
        assert!(error.contains(&says), "{spec}: {error}");
    }
    let bare = fixture.copied("--strip-debug");
    assert!(
        resolve(&bare, &format!("{FILE}:11"))
            .unwrap_err()
            .contains("compile it with -g")
    );
    let site = &bare.sites()[0];
    assert_eq!(
        resolve(&bare, &format!("tests/sites/{FILE}:{}", site.line)),
        Ok(vec![site.address])
    );
}

/// The second sync runs once in each round of the loop, so it counts the passes over its body.
#[test]
fn a_line_is_hit_once_for_each_pass() {
    for (arch, level) in builds() {
        let fixture = fixture(FILE, arch, level);
        let marks = ["before-grid", "first-grid", "loop-body", "second-grid"];
        let addresses = marks.map(|mark| {
            resolve(&fixture.object, &format!("{FILE}:{}", line_of(FILE, mark))).unwrap()
        });
        let mut most_rounds = 0;
        for seed in 0..12 {
            let mut wave = Wave::start(fixture, "grid", seed);
            let (mut hits, mut barriers) = ([0; 4], 0);
            while let Some(line) = wave.step() {
                barriers += usize::from(line.is_barrier());
                for (count, addresses) in hits.iter_mut().zip(&addresses) {
                    *count += usize::from(addresses.contains(&line.address));
                }
            }
            let rounds = (barriers - 3) / 2;
            assert_eq!(
                hits,
                [1, 1, rounds, rounds],
                "{arch} at -O{level}, seed {seed}: {addresses:x?}"
            );
            most_rounds = most_rounds.max(rounds);
        }
        assert!(most_rounds >= 2, "{arch} at -O{level}");
    }
}

#[test]
fn lines_and_inlined_frames_agree_with_llvm_symbolizer() {
    for level in [0, 3] {
        let fixture = fixture(FILE, "gfx90a", level);
        let compressed = fixture.copied("--compress-debug-sections=zlib");
        let addresses: Vec<String> = fixture
            .code_of("grid")
            .take_while(|line| line.mnemonic != "s_endpgm")
            .step_by(3)
            .take(80)
            .map(|line| format!("{:#x}", line.address))
            .collect();
        let args: Vec<&str> = ["--output-style=JSON", "--obj", "INPUT"]
            .into_iter()
            .chain(addresses.iter().map(String::as_str))
            .collect();
        let answers: Vec<serde_json::Value> =
            serde_json::from_slice(&tool("llvm-symbolizer", &args, fixture.object.bytes()))
                .unwrap();
        let mut deepest = 0;
        for (line, answer) in fixture.code_of("grid").step_by(3).zip(&answers) {
            let frames = answer["Symbol"].as_array().unwrap().iter();
            let expected: Vec<_> = frames
                .map(|frame| {
                    (frame["Line"] != 0).then(|| {
                        format!(
                            "{}:{}",
                            frame["FileName"]
                                .as_str()
                                .unwrap()
                                .rsplit('/')
                                .next()
                                .unwrap(),
                            frame["Line"]
                        )
                    })
                })
                .collect();
            let frames = fixture.object.frames_at(line.address);
            assert_eq!(
                frames
                    .iter()
                    .map(|frame| frame.source.as_ref().map(ToString::to_string))
                    .collect::<Vec<_>>(),
                expected
            );
            assert_eq!(frames.last().unwrap().function, "grid");
            assert_eq!(compressed.frames_at(line.address), frames);
            let user = fixture
                .object
                .user_source_at(line.address)
                .map(|source| source.to_string());
            assert_eq!(Some(&user), expected.last());
            deepest = deepest.max(frames.len());
        }
        assert!(deepest >= 3);
    }
}

#[test]
fn statements_start_where_llvm_dwarfdump_says() {
    let fixture = fixture(FILE, "gfx90a", 3);
    let table = String::from_utf8(tool(
        "llvm-dwarfdump",
        &["--debug-line", "INPUT"],
        fixture.object.bytes(),
    ))
    .unwrap();
    let rows = table.lines().filter(|row| {
        row.contains("is_stmt")
            && !row.contains("end_sequence")
            && row.split_whitespace().nth(1) != Some("0")
    });
    let starts: Vec<u64> = rows
        .filter_map(|row| u64::from_str_radix(row.strip_prefix("0x")?.split(' ').next()?, 16).ok())
        .collect();
    assert!(starts.len() > 20);
    for line in &fixture.lines {
        assert_eq!(
            fixture.object.is_statement_start(line.address),
            starts.contains(&line.address),
            "{line:?}"
        );
    }
}
