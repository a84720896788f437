//! Scalar types and values, as kernels take them and sites record them.

use std::fmt;
use std::str::FromStr;

use half::{bf16, f16};
use serde::{Deserialize, Serialize, Serializer, de};

/// The type of a kernel argument, a buffer element or a site's variable.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum ScalarType {
    Bool,
    I8,
    U8,
    I16,
    U16,
    I32,
    U32,
    I64,
    U64,
    F16,
    Bf16,
    F32,
    F64,
    /// A global or generic pointer.
    Ptr,
    /// A pointer into LDS or private memory.
    Ptr32,
}

impl ScalarType {
    const TABLE: [(Self, &str, usize); 15] = [
        (Self::Bool, "bool", 1),
        (Self::I8, "i8", 1),
        (Self::U8, "u8", 1),
        (Self::I16, "i16", 2),
        (Self::U16, "u16", 2),
        (Self::I32, "i32", 4),
        (Self::U32, "u32", 4),
        (Self::I64, "i64", 8),
        (Self::U64, "u64", 8),
        (Self::F16, "f16", 2),
        (Self::Bf16, "bf16", 2),
        (Self::F32, "f32", 4),
        (Self::F64, "f64", 8),
        (Self::Ptr, "ptr", 8),
        (Self::Ptr32, "ptr32", 4),
    ];

    /// The name used on the command line and in JSON.
    pub fn name(self) -> &'static str {
        Self::TABLE[self as usize].1
    }

    /// Size in bytes.
    pub fn size(self) -> usize {
        Self::TABLE[self as usize].2
    }

    /// Reads a value from the low [`size`](Self::size) bytes of `bits`.
    #[allow(clippy::cast_possible_truncation)] // Dropping the high bytes is the point.
    #[doc(hidden)]
    #[inline]
    pub fn decode(self, bits: u64) -> Value {
        match self {
            Self::Bool => Value::Bool(bits as u8 != 0),
            Self::I8 => Value::I32((bits as i8).into()),
            Self::U8 => Value::U32((bits as u8).into()),
            Self::I16 => Value::I32((bits as i16).into()),
            Self::U16 => Value::U32((bits as u16).into()),
            Self::I32 => Value::I32(bits as i32),
            Self::U32 => Value::U32(bits as u32),
            Self::I64 => Value::I64(bits.cast_signed()),
            Self::U64 => Value::U64(bits),
            Self::F16 => Value::F32(f16::from_bits(bits as u16).to_f32()),
            Self::Bf16 => Value::F32(bf16::from_bits(bits as u16).to_f32()),
            Self::F32 => Value::F32(f32::from_bits(bits as u32)),
            Self::F64 => Value::F64(f64::from_bits(bits)),
            Self::Ptr => Value::Address(bits),
            Self::Ptr32 => Value::Address((bits as u32).into()),
        }
    }

    /// Reads consecutive little-endian elements.
    #[doc(hidden)]
    pub fn decode_all(self, bytes: &[u8]) -> impl Iterator<Item = Value> {
        bytes.chunks_exact(self.size()).map(move |element| {
            // With a length that the compiler knows, a copy is one load and not a call.
            self.decode(match *element {
                [a] => a.into(),
                [a, b] => u16::from_le_bytes([a, b]).into(),
                [a, b, c, d] => u32::from_le_bytes([a, b, c, d]).into(),
                _ => element
                    .first_chunk()
                    .map_or(0, |bits| u64::from_le_bytes(*bits)),
            })
        })
    }
}

impl fmt::Display for ScalarType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl FromStr for ScalarType {
    type Err = crate::Error;

    fn from_str(name: &str) -> crate::Result<Self> {
        let row = Self::TABLE.iter().find(|row| row.1 == name);
        row.map(|row| row.0).ok_or_else(|| {
            let known = Self::TABLE.map(|row| row.1).join(", ");
            crate::Error::input(format!("unknown type `{name}`; the types are {known}"))
        })
    }
}

/// One lane's value, or one element of a buffer. Narrow types are widened to 32 bits.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Value {
    Bool(bool),
    I32(i32),
    U32(u32),
    I64(i64),
    U64(u64),
    F32(f32),
    F64(f64),
    Address(u64),
}

impl Value {
    /// The value of anything but a float.
    #[inline]
    pub fn as_integer(self) -> Option<i128> {
        match self {
            Self::Bool(v) => Some(v.into()),
            Self::I32(v) => Some(v.into()),
            Self::U32(v) => Some(v.into()),
            Self::I64(v) => Some(v.into()),
            Self::U64(v) | Self::Address(v) => Some(v.into()),
            Self::F32(_) | Self::F64(_) => None,
        }
    }

    /// The value of a float.
    #[inline]
    pub fn as_float(self) -> Option<f64> {
        match self {
            Self::F32(v) => Some(v.into()),
            Self::F64(v) => Some(v),
            _ => None,
        }
    }
}

impl Value {
    /// What two equal numbers share, however JSON spelt them. Every NaN has the same one.
    #[allow(clippy::cast_possible_truncation, reason = "checked by the round trip")]
    pub(crate) fn number(self) -> Result<i128, u64> {
        self.as_integer()
            .ok_or(0)
            .or_else(|_| match self.as_float().unwrap_or(f64::NAN) {
                float if float.is_nan() => Err(f64::NAN.to_bits()),
                float if (float as i128 as f64).to_bits() == float.to_bits() => Ok(float as i128),
                float => Err(float.to_bits()),
            })
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool(v) => v.fmt(f),
            Self::I32(v) => v.fmt(f),
            Self::U32(v) => v.fmt(f),
            Self::I64(v) => v.fmt(f),
            Self::U64(v) => v.fmt(f),
            Self::F32(v) => write!(f, "{v:?}"),
            Self::F64(v) => write!(f, "{v:?}"),
            Self::Address(v) => write!(f, "{v:#x}"),
        }
    }
}

/// What a JSON number cannot carry exactly (64-bit integers, NaN, infinities) becomes a string.
impl Serialize for Value {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match *self {
            Self::Bool(v) => serializer.serialize_bool(v),
            Self::I32(v) => serializer.serialize_i32(v),
            Self::U32(v) => serializer.serialize_u32(v),
            Self::F32(v) if v.is_finite() => serializer.serialize_f32(v),
            Self::F64(v) if v.is_finite() => serializer.serialize_f64(v),
            _ => serializer.collect_str(self),
        }
    }
}

/// JSON does not say how wide a number was, so this gives the same value, not always the same type.
impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Stored)
    }
}

/// Written by hand, since an untagged enum formats an error for each variant that it tries.
struct Stored;

impl de::Visitor<'_> for Stored {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a number or a boolean")
    }

    fn visit_bool<E>(self, v: bool) -> Result<Value, E> {
        Ok(Value::Bool(v))
    }

    fn visit_u64<E>(self, v: u64) -> Result<Value, E> {
        Ok(v.try_into().map_or(Value::F64(v as f64), Value::U32))
    }

    fn visit_i64<E>(self, v: i64) -> Result<Value, E> {
        let narrow = v
            .try_into()
            .map(Value::U32)
            .or(v.try_into().map(Value::I32));
        Ok(narrow.unwrap_or(Value::F64(v as f64)))
    }

    fn visit_f64<E>(self, v: f64) -> Result<Value, E> {
        Ok(Value::F64(v))
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Value, E> {
        super::hex::Hex::parse(text)
            .map(|hex| Value::Address(hex.0))
            .or_else(|| text.parse().ok().map(Value::U64))
            .or_else(|| text.parse().ok().map(Value::I64))
            .or_else(|| text.parse().ok().map(Value::F64))
            .ok_or_else(|| E::custom(format!("`{text}` is not a number")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn json_loses_no_value() {
        let values = [
            ScalarType::I8.decode(0x1ff),
            ScalarType::U64.decode(u64::MAX),
            ScalarType::I64.decode(1 << 63),
            ScalarType::Ptr.decode(0x7f00_0000_1000),
            ScalarType::F16.decode(0x3e00),
            ScalarType::F32.decode(0x7fc0_0000),
            ScalarType::F64.decode(0xfff0 << 48),
            ScalarType::Bool.decode(1),
        ];
        let json = r#"[-1,"18446744073709551615","-9223372036854775808","0x7f0000001000",1.5,"NaN","-inf",true]"#;
        assert_eq!(serde_json::to_string(&values).unwrap(), json);
        let read: Vec<Value> = serde_json::from_str(json).unwrap();
        assert_eq!(serde_json::to_string(&read).unwrap(), json);
    }

    #[test]
    fn a_double_reads_back_to_the_last_bit() {
        for value in (1..1000).map(|n| Value::F64(f64::from(n).sqrt() / 7.0)) {
            let json = serde_json::to_string(&value).unwrap();
            assert_eq!(serde_json::from_str::<Value>(&json).unwrap(), value);
        }
    }
}
