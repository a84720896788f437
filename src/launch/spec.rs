//! Kernel arguments as the command line writes them.

use std::path::Path;
use std::str::FromStr;

use half::{bf16, f16};

use super::{Arg, Buffer, Gpu, Memory};
use crate::model::value::ScalarType;
use crate::{Error, Result};

const FORMS: &str = "write a scalar as i32:5, a structure as bytes:0a0b0c0d, or a buffer as \
    u32[128], f32[64]=iota, f32[64]=1.5, u32[]=1,2,3 or u8[]=@FILE";

/// One `--arg`, parsed and checked but not yet on a GPU.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum ArgSpec {
    Scalar(ScalarType, Vec<u8>),
    /// A structure passed by value.
    Bytes(Vec<u8>),
    Buffer {
        element: ScalarType,
        len: usize,
        contents: Contents,
    },
}

/// What a buffer holds at first.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Contents {
    /// These bytes in every element.
    Each(Vec<u8>),
    /// Each element's index. A narrow integer wraps.
    Iota,
    /// The whole buffer's bytes.
    Exactly(Vec<u8>),
}

impl ArgSpec {
    /// The argument, with a buffer allocated in `gpu`'s memory and filled.
    pub(crate) fn materialise(&self, gpu: &Gpu) -> Result<Arg> {
        Ok(match *self {
            Self::Scalar(kind, ref bytes) => Arg::scalar(kind, bytes.clone()),
            Self::Bytes(ref bytes) => Arg::bytes(bytes.clone()),
            Self::Buffer {
                element,
                len,
                ref contents,
            } => {
                let fill = |index, slot: &mut [u8]| contents.fill(element, index, slot);
                Buffer::filled(gpu, element, len, Memory::Device, fill)?.into()
            }
        })
    }
}

impl Contents {
    #[inline(always)]
    fn fill(&self, element: ScalarType, index: usize, slot: &mut [u8]) {
        let size = slot.len();
        match self {
            Self::Each(bytes) => slot.copy_from_slice(bytes),
            Self::Exactly(bytes) => slot.copy_from_slice(&bytes[index * size..][..size]),
            Self::Iota => {
                let bits = match element {
                    ScalarType::Bool => index as u64 & 1,
                    _ => float_bits(element, index as f64).unwrap_or(index as u64),
                };
                slot.copy_from_slice(&bits.to_le_bytes()[..size]);
            }
        }
    }
}

impl FromStr for ArgSpec {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        parse(text.trim_start()).map_err(|why| Error::input(format!("argument `{text}`: {why}")))
    }
}

type Parsed<T> = std::result::Result<T, String>;

fn parse(text: &str) -> Parsed<ArgSpec> {
    let (name, rest) = text.split_at(text.find([':', '[']).ok_or(FORMS)?);
    let value = rest.strip_prefix(':');
    if let ("bytes", Some(digits)) = (name, value) {
        return hex_bytes(digits.trim()).map(ArgSpec::Bytes);
    }
    let kind: ScalarType = name.parse().map_err(|error: Error| error.to_string())?;
    if let Some(value) = value {
        return Ok(ArgSpec::Scalar(kind, scalar(kind, value)?));
    }
    let (len, contents) = rest[1..].split_once(']').ok_or(FORMS)?;
    let len = match len.trim() {
        "" => None,
        len => {
            let number = integer(len).and_then(|n| usize::try_from(n).ok());
            Some(number.ok_or_else(|| format!("`{len}` is not a number of elements"))?)
        }
    };
    match contents.strip_prefix('=') {
        None if !contents.trim().is_empty() => Err(FORMS.to_owned()),
        contents => buffer(kind, len, contents),
    }
}

fn buffer(element: ScalarType, len: Option<usize>, contents: Option<&str>) -> Parsed<ArgSpec> {
    let contents = match contents {
        None => Contents::Each(vec![0; element.size()]),
        Some("iota") => Contents::Iota,
        Some(text) => match text.strip_prefix('@') {
            Some(path) => Contents::Exactly(file(element, path.as_ref())?),
            None if len.is_some() && !text.contains(',') => Contents::Each(scalar(element, text)?),
            None => {
                let values = text.split(',').map(|value| scalar(element, value));
                Contents::Exactly(values.collect::<Parsed<Vec<_>>>()?.concat())
            }
        },
    };
    let given = match &contents {
        Contents::Exactly(bytes) => Some(bytes.len() / element.size()),
        _ => None,
    };
    match (len, given) {
        (Some(len), Some(given)) if len != given => Err(format!(
            "the length is {len}, but {given} elements are given; `{element}[]` counts them"
        )),
        (Some(len), _) | (_, Some(len)) => Ok(ArgSpec::Buffer {
            element,
            len,
            contents,
        }),
        (None, None) => Err(format!("the buffer needs a length, as in {element}[128]")),
    }
}

fn file(element: ScalarType, path: &Path) -> Parsed<Vec<u8>> {
    let name = path.display();
    let bytes = std::fs::read(path).map_err(|error| format!("cannot read {name}: {error}"))?;
    if bytes.len() % element.size() != 0 {
        let size = bytes.len();
        return Err(format!(
            "{name} has {size} bytes, not a whole number of {element}"
        ));
    }
    Ok(bytes)
}

fn hex_bytes(digits: &str) -> Parsed<Vec<u8>> {
    let byte = |pair: &[u8]| {
        let digit = |at: usize| char::from(*pair.get(at)?).to_digit(16);
        u8::try_from(digit(0)? << 4 | digit(1)?).ok()
    };
    let bytes: Option<Vec<u8>> = digits.as_bytes().chunks(2).map(byte).collect();
    let bytes = bytes.filter(|bytes| !bytes.is_empty());
    bytes.ok_or_else(|| "write each byte as two hex digits, lowest address first".to_owned())
}

/// The little-endian bytes of `text` as a `kind`.
fn scalar(kind: ScalarType, text: &str) -> Parsed<Vec<u8>> {
    let text = text.trim();
    let bits = match kind {
        ScalarType::Bool => match text {
            "true" | "1" => 1,
            "false" | "0" => 0,
            _ => return Err(format!("`{text}` is not true or false")),
        },
        _ if float_bits(kind, 0.0).is_some() => float(kind, text)?.into(),
        _ => ranged_integer(kind, text)?,
    };
    Ok(i128::to_le_bytes(bits)[..kind.size()].to_vec())
}

/// A decimal or `0x` integer, with a sign and `_` separators allowed.
fn integer(text: &str) -> Option<i128> {
    let text = text.replace('_', "").to_ascii_lowercase();
    let (sign, text) = match text.strip_prefix('-') {
        Some(rest) => (-1, rest),
        None => (1, text.strip_prefix('+').unwrap_or(&text)),
    };
    let (digits, radix) = text.strip_prefix("0x").map_or((text, 10), |hex| (hex, 16));
    let valid = !digits.is_empty() && digits.chars().all(|digit| digit.is_digit(radix));
    valid.then(|| sign * i128::from_str_radix(digits, radix).unwrap_or(i128::MAX))
}

fn ranged_integer(kind: ScalarType, text: &str) -> Parsed<i128> {
    use ScalarType::{I8, I16, I32, I64};
    let value = integer(text).ok_or_else(|| format!("`{text}` is not an integer"))?;
    let values = 1_i128 << (8 * kind.size());
    let least = if matches!(kind, I8 | I16 | I32 | I64) {
        -values / 2
    } else {
        0
    };
    let most = least + values - 1;
    // As in C, hex may spell a negative number's bits.
    let is_bit_pattern = (text.starts_with("0x") || text.starts_with("0X")) && value < values;
    if (least..=most).contains(&value) || is_bit_pattern {
        Ok(value)
    } else {
        Err(format!(
            "{text} is outside {kind}'s range, {least} to {most}"
        ))
    }
}

fn float(kind: ScalarType, text: &str) -> Parsed<u64> {
    let parsed = match kind {
        // Not through `f64`, which would round twice.
        ScalarType::F32 => text.parse::<f32>().map(f64::from),
        _ => text.parse(),
    };
    let bits = parsed.ok().and_then(|value| float_bits(kind, value));
    let bits = bits.ok_or_else(|| format!("`{text}` is not a decimal number"))?;
    let is_infinite = kind.decode(bits).as_float().is_some_and(f64::is_infinite);
    if is_infinite && text.contains(|c: char| c.is_ascii_digit()) {
        return Err(format!("{text} is outside {kind}'s range"));
    }
    Ok(bits)
}

/// `value` rounded to `kind`, or `None` if that is not a floating-point type.
#[allow(clippy::cast_possible_truncation)] // Rounding is the point.
#[inline]
fn float_bits(kind: ScalarType, value: f64) -> Option<u64> {
    Some(match kind {
        ScalarType::F16 => f16::from_f64(value).to_bits().into(),
        ScalarType::Bf16 => bf16::from_f64(value).to_bits().into(),
        ScalarType::F32 => (value as f32).to_bits().into(),
        ScalarType::F64 => value.to_bits(),
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The bytes that a kernel would get, or find in the buffer.
    fn bytes(text: &str) -> Vec<u8> {
        match text.parse().unwrap() {
            ArgSpec::Scalar(_, bytes) | ArgSpec::Bytes(bytes) => bytes,
            ArgSpec::Buffer {
                element,
                len,
                contents,
            } => {
                let mut bytes = vec![0xaa; len * element.size()];
                for (index, slot) in bytes.chunks_mut(element.size()).enumerate() {
                    contents.fill(element, index, slot);
                }
                bytes
            }
        }
    }

    #[test]
    fn scalars() {
        assert_eq!(bytes("i32:-5"), (-5_i32).to_le_bytes());
        assert_eq!(bytes("i8:-128"), [0x80]);
        assert_eq!(bytes("i16:0xFFFE"), [0xfe, 0xff]);
        assert_eq!(bytes("u32:1_000"), 1000_u32.to_le_bytes());
        assert_eq!(bytes("u64:18446744073709551615"), [0xff; 8]);
        assert_eq!(bytes("ptr:0"), [0; 8]);
        assert_eq!(bytes("bool:true"), [1]);
        assert_eq!(bytes("f32:0.1"), 0.1_f32.to_le_bytes());
        assert_eq!(bytes("f64:-inf"), f64::NEG_INFINITY.to_le_bytes());
        assert_eq!(bytes("f16:1.5"), [0x00, 0x3e]);
        assert_eq!(bytes("bf16:-2"), [0x00, 0xc0]);
        assert_eq!(bytes("bytes:01fF"), [1, 255]);
    }

    #[test]
    fn buffers() {
        assert_eq!(bytes("u16[2]"), [0; 4]);
        assert!(bytes("u8[0]").is_empty());
        assert_eq!(bytes("u8[0x3]=7"), [7; 3]);
        assert_eq!(bytes("i8[]=1, -2,3"), [1, 254, 3]);
        assert_eq!(bytes("u8[2]=4,5"), [4, 5]);
        assert_eq!(bytes("u8[]=9"), [9]);
        assert_eq!(bytes("u8[258]=iota")[254..], [254, 255, 0, 1]);
        assert_eq!(
            bytes("f32[3]=iota"),
            [0_f32, 1., 2.].map(f32::to_le_bytes).concat()
        );
    }

    #[test]
    fn files_are_raw_elements() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("d\u{e4}ta [1]:a,b=c");
        std::fs::write(&path, [1, 2, 3, 4, 5, 6]).unwrap();
        let path = path.display();
        assert_eq!(bytes(&format!("u16[]=@{path}")), [1, 2, 3, 4, 5, 6]);
        let error = format!("u32[]=@{path}").parse::<ArgSpec>().unwrap_err();
        assert!(
            error
                .to_string()
                .ends_with("has 6 bytes, not a whole number of u32")
        );
    }

    #[test]
    fn mistakes_are_named() {
        for (text, cause) in [
            ("5", "write a scalar as i32:5"),
            ("u32[4", "write a scalar as i32:5"),
            ("u32[4]iota", "write a scalar as i32:5"),
            ("int:5", "unknown type `int`"),
            ("i32:", "is not an integer"),
            ("i32:1.5", "`1.5` is not an integer"),
            ("i32:--1", "is not an integer"),
            ("i8:128", "outside i8's range, -128 to 127"),
            ("i8:0x100", "outside i8's range"),
            ("u8:-1", "outside u8's range, 0 to 255"),
            (
                "u64:9999999999999999999999999999999999999999999",
                "outside u64's range",
            ),
            ("f32:1e39", "outside f32's range"),
            ("f16:70000", "outside f16's range"),
            ("f32:one", "is not a decimal number"),
            ("bool:2", "is not true or false"),
            ("bytes:123", "two hex digits"),
            ("u32[-1]", "`-1` is not a number of elements"),
            ("u32[]", "needs a length"),
            ("u32[]=iota", "needs a length"),
            ("u32[4]=1,2", "the length is 4, but 2 elements are given"),
            ("u8[]=@/no/such/file", "cannot read /no/such/file"),
        ] {
            let error = text.parse::<ArgSpec>().unwrap_err();
            assert_eq!(error.kind(), crate::ErrorKind::Input);
            assert!(error.to_string().contains(cause), "{text}: {error}");
        }
    }

    proptest::proptest! {
        #[test]
        fn every_integer_keeps_its_value(value: i64) {
            assert_eq!(bytes(&format!("i64:{value}")), value.to_le_bytes());
            assert_eq!(bytes(&format!("i64:{value:#x}")), value.to_le_bytes());
            let narrow = format!("i32:{value}").parse::<ArgSpec>();
            assert_eq!(narrow.is_ok(), i32::try_from(value).is_ok());
        }
    }
}
