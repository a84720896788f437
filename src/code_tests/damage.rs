//! No damage to a code object or a bundle may make anything here panic or hang.

use std::io::Write;

use object::{Object, ObjectSection};
use proptest::prelude::*;
use proptest::sample::Index;

use super::model::Wave;
use super::{Fixture, fixture};
use crate::code::{CodeObject, extract};

/// Asks everything that can be asked.
fn exercise(original: &Fixture, bytes: Vec<u8>) {
    let Ok(object) = CodeObject::parse(bytes.into()) else {
        return;
    };
    object.listing(String::new());
    for spec in [
        "barriers.hip:22",
        "calls.hip:12",
        "grid+8",
        "nested",
        "done",
    ] {
        let _ = object.resolve(&spec.parse().unwrap());
    }
    let mut wave = Wave::start(original, &original.object.kernels()[0].symbol, 0);
    for address in original
        .lines
        .iter()
        .step_by(61)
        .map(|line| line.address)
        .chain([0, u64::MAX])
    {
        object.place_of(address);
        object.polling_loop_at(address);
        object.frames_at(address);
        object.is_statement_start(address);
        object.read(address, u64::MAX);
        wave.pc = address;
        object.unwind(&mut wave);
    }
}

fn edits() -> impl Strategy<Value = Vec<(Index, Vec<u8>)>> {
    let bytes = prop_oneof![3 => any::<u8>().prop_map(|byte| vec![byte]), 1 => Just(vec![0xff; 8]), 1 => Just(vec![0; 4])];
    prop::collection::vec((any::<Index>(), bytes), 1..6)
}

fn apply(bytes: &mut [u8], edits: &[(Index, Vec<u8>)]) {
    for (at, new) in edits {
        let at = at.index(bytes.len());
        bytes[at..]
            .iter_mut()
            .zip(new)
            .for_each(|(old, new)| *old = *new);
    }
}

/// A bundle of one entry, laid out by hand.
fn bundle(code: &[u8]) -> Vec<u8> {
    let id = b"hipv4-amdgcn-amd-amdhsa--gfx90a:xnack-";
    let numbers = [1, 128, code.len() as u64, id.len() as u64].map(u64::to_le_bytes);
    let mut bundle = [&b"__CLANG_OFFLOAD_BUNDLE__"[..], numbers.as_flattened(), id].concat();
    bundle.resize(128, 0);
    [&bundle, code].concat()
}

fn compressed(version: u16, zstd: bool, bundle: &[u8], claimed: u64) -> Vec<u8> {
    let data = if zstd {
        ruzstd::encoding::compress_to_vec(bundle, ruzstd::encoding::CompressionLevel::Fastest)
    } else {
        let mut encoder = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::fast());
        encoder.write_all(bundle).unwrap();
        encoder.finish().unwrap()
    };
    let (header, width) = [(20, 4), (24, 4), (32, 8)][usize::from(version - 1)];
    let total = (header + data.len() as u64).to_le_bytes();
    let total = if version == 1 { &[] } else { &total[..width] };
    [
        b"CCOB",
        &version.to_le_bytes()[..],
        &u16::from(zstd).to_le_bytes(),
        total,
        &claimed.to_le_bytes()[..width],
        &[7; 8],
        &data,
    ]
    .concat()
}

/// The start of a code object, which is all that a bundle's reader looks at.
fn stub() -> &'static [u8] {
    &fixture("barriers.hip", "gfx90a", 3).object.bytes()[..512]
}

#[test]
fn every_version_of_compressed_bundle_is_read_when_several_follow_each_other() {
    let plain = bundle(stub());
    let mut file = Vec::new();
    for (version, zstd) in (1..=3).flat_map(|version| [(version, false), (version, true)]) {
        file.extend(compressed(version, zstd, &plain, plain.len() as u64));
        file.resize(file.len().next_multiple_of(4096), 0);
    }
    file.extend(plain);
    let found = extract(&file).unwrap();
    assert_eq!(found.len(), 7);
    for embedded in found {
        assert_eq!(
            (embedded.target.as_str(), embedded.arch(), &*embedded.bytes),
            ("gfx90a:xnack-", "gfx90a", stub())
        );
    }
}

#[test]
fn a_bundle_that_lies_is_refused() {
    let plain = bundle(stub());
    let mut newer = compressed(3, true, &plain, 640);
    newer[4] = 4;
    let cases = [
        (compressed(3, true, &plain, 1 << 40), "the limit is 2 GiB"),
        (
            compressed(2, false, &plain, 100),
            "does not unpack to the 100 bytes",
        ),
        (newer, "version 4"),
        (plain[..300].to_vec(), "lies outside"),
        (plain[..40].to_vec(), "cut short"),
        (bundle(b"BC\xc0\xde"), "bitcode"),
    ];
    for (bytes, says) in cases {
        let error = extract(&bytes).unwrap_err().to_string();
        assert!(error.contains(says), "{error}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { failure_persistence: None, ..ProptestConfig::default() })]

    /// Choosing a section first gives the small ones, and the headers, their share of the damage.
    #[test]
    fn a_damaged_code_object_never_panics(newer: bool, part: Index, edits in edits()) {
        let original = fixture("barriers.hip", if newer { "gfx1201" } else { "gfx90a" }, 3);
        let mut bytes = original.object.bytes().to_vec();
        let file = object::File::parse(&*bytes).unwrap();
        let sections = file.sections().filter_map(|section| section.file_range());
        let mut parts: Vec<_> = sections.filter(|range| range.1 > 0).map(|(start, size)| start.try_into().unwrap()..(start + size).try_into().unwrap()).collect();
        parts.extend([0..64, 64..512, bytes.len() - 1600..bytes.len()]);
        apply(&mut bytes[part.get(&parts).clone()], &edits);
        exercise(original, bytes);
    }

    #[test]
    fn a_truncated_code_object_is_refused(length: Index) {
        let bytes = fixture("barriers.hip", "gfx90a", 3).object.bytes();
        prop_assert!(extract(&bytes[..length.index(bytes.len())]).is_err());
    }

    #[test]
    fn a_damaged_bundle_never_panics(version in 0..=3u16, zstd: bool, edits in edits(), length: Option<Index>) {
        let plain = bundle(&stub()[..64]);
        let mut bytes = if version == 0 { plain } else { compressed(version, zstd, &plain, plain.len() as u64) };
        apply(&mut bytes, &edits);
        bytes.truncate(length.map_or(usize::MAX, |length| length.index(bytes.len())));
        if let Err(error) = extract(&bytes) {
            prop_assert_eq!(error.kind(), crate::ErrorKind::Input);
        }
    }
}
