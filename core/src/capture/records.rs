//! Takes a capture apart and puts it together again, for the tests and the fuzzer.
//!
//! This follows docs/captures.md, and shares no code with the reader or the writer.

use std::io::Read;

use flate2::Compression;
use flate2::read::{DeflateDecoder, DeflateEncoder};

use super::{LAUNCH, LAYOUT, MAGIC, ORIGIN, RESULT, STOPS, Tag, VERSION};

/// A tag, and a payload that is not deflated.
pub type Record = (Tag, Vec<u8>);

pub fn is_json(tag: Tag) -> bool {
    [ORIGIN, LAYOUT, LAUNCH, STOPS, RESULT].contains(&tag)
}

fn read_all(from: impl Read) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    from.take(1 << 20).read_to_end(&mut bytes).ok()?;
    Some(bytes)
}

/// `None` unless every record is whole. Checksums are not looked at.
pub fn split(capture: &[u8]) -> Option<Vec<Record>> {
    let (mut rest, mut records) = (capture.get(16..)?, Vec::new());
    while !rest.is_empty() {
        let &[tag, size, _] = rest.split_off(..12)?.as_chunks().0.first_chunk()?;
        let payload = rest.split_off(..u32::from_le_bytes(size) as usize)?;
        records.push(match is_json(tag) {
            true => (tag, read_all(DeflateDecoder::new(payload))?),
            false => (tag, payload.to_vec()),
        });
    }
    Some(records)
}

/// A whole capture.
pub fn join(records: &[Record]) -> Vec<u8> {
    let mut capture = [&MAGIC[..], &VERSION.to_le_bytes()].concat();
    for (tag, plain) in records {
        let deflate = || read_all(DeflateEncoder::new(&plain[..], Compression::fast()));
        let deflated = is_json(*tag).then(deflate).flatten();
        capture.extend(frame(*tag, deflated.as_ref().unwrap_or(plain)));
    }
    capture
}

/// One record as it is stored, with its length and checksum.
pub(super) fn frame(tag: Tag, payload: &[u8]) -> Vec<u8> {
    let size = u32::try_from(payload.len()).expect("a record under 4 GiB");
    let sum = crc32fast::hash(&[&tag[..], payload].concat());
    [&tag[..], &size.to_le_bytes(), &sum.to_le_bytes(), payload].concat()
}
