//! Arithmetic on one lane's numbers.
//!
//! Integers are exact, so nothing wraps and signedness cannot surprise an ordering.

use std::cmp::Ordering;

use crate::model::value::Value;

/// An operation is done in the greater of its operands' precisions.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Precision {
    /// Takes the other operand's, so that a `float` can equal `0.1`.
    Literal,
    Single,
    Double,
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum Number {
    /// With its width in bits, if it comes straight from a name.
    Integer(i128, Option<u32>),
    Float(f64, Precision),
}

impl From<bool> for Number {
    fn from(value: bool) -> Self {
        Self::Integer(value.into(), None)
    }
}

impl From<Value> for Number {
    fn from(value: Value) -> Self {
        match value {
            Value::Bool(v) => v.into(),
            Value::I32(v) => Self::Integer(v.into(), Some(32)),
            Value::U32(v) => Self::Integer(v.into(), Some(32)),
            Value::I64(v) => Self::Integer(v.into(), Some(64)),
            Value::U64(v) | Value::Address(v) => Self::Integer(v.into(), Some(64)),
            Value::F32(v) => Self::Float(v.into(), Precision::Single),
            Value::F64(v) => Self::Float(v, Precision::Double),
        }
    }
}

impl Number {
    pub(crate) fn is_true(self) -> bool {
        match self {
            Self::Integer(value, _) => value != 0,
            Self::Float(value, _) => value != 0.0,
        }
    }

    /// As the narrowest type that holds it.
    #[allow(clippy::cast_possible_truncation)] // It was rounded to single precision before.
    pub(crate) fn value(self) -> Option<Value> {
        match self {
            Self::Integer(value, _) => (value.try_into().map(Value::I32))
                .or(value.try_into().map(Value::U32))
                .or(value.try_into().map(Value::I64))
                .or(value.try_into().map(Value::U64))
                .ok(),
            Self::Float(value, Precision::Single) => Some(Value::F32(value as f32)),
            Self::Float(value, _) => Some(Value::F64(value)),
        }
    }

    fn float(self) -> (f64, Precision) {
        match self {
            Self::Integer(value, _) => (value as f64, Precision::Literal),
            Self::Float(value, precision) => (value, precision),
        }
    }
}

pub(super) fn unary(symbol: &str, operand: Number) -> Result<Number, String> {
    match (symbol, operand) {
        ("!", _) => Ok((!operand.is_true()).into()),
        ("+", _) => Ok(operand),
        ("-", Number::Float(value, precision)) => Ok(Number::Float(-value, precision)),
        ("-", Number::Integer(value, _)) => integers("-", 0, value),
        // An unsigned value's complement must be able to be 0, as in `~exec != 0`.
        (_, Number::Integer(value, Some(bits))) if value >> (bits - 1) == 1 => {
            Ok(Number::Integer(value ^ ((1 << bits) - 1), Some(bits)))
        }
        (_, Number::Integer(value, bits)) => Ok(Number::Integer(!value, bits)),
        (_, Number::Float(..)) => Err("`~` needs an integer".to_owned()),
    }
}

pub(super) fn binary(symbol: &str, left: Number, right: Number) -> Result<Number, String> {
    if let (Number::Integer(a, a_bits), Number::Integer(b, b_bits)) = (left, right) {
        // A register has no sign: `s4 == -1` and `s4 == 0xffffffff` ask the same.
        if let ("==" | "!=", Some(bits)) = (symbol, a_bits.max(b_bits)) {
            let fits = |value| (-(1 << (bits - 1))..1 << bits).contains(&value);
            if fits(a) && fits(b) {
                return Ok((((a - b) % (1 << bits) == 0) == (symbol == "==")).into());
            }
        }
        return compare(symbol, Some(a.cmp(&b))).map_or_else(|| integers(symbol, a, b), Ok);
    }
    let ((a, a_precision), (b, b_precision)) = (left.float(), right.float());
    let precision = a_precision.max(b_precision);
    #[allow(clippy::cast_possible_truncation)] // Rounding is the point.
    let round = |value: f64| {
        if precision == Precision::Single {
            f64::from(value as f32)
        } else {
            value
        }
    };
    let (a, b) = (round(a), round(b));
    let value = match symbol {
        "+" => a + b,
        "-" => a - b,
        "*" => a * b,
        "/" => a / b,
        _ => {
            return compare(symbol, a.partial_cmp(&b))
                .ok_or_else(|| format!("`{symbol}` needs integers"));
        }
    };
    Ok(Number::Float(round(value), precision))
}

/// `None` if `symbol` is no comparison. With a NaN there is no order, and only `!=` holds.
fn compare(symbol: &str, order: Option<Ordering>) -> Option<Number> {
    let holds = match symbol {
        "==" => order.is_some_and(Ordering::is_eq),
        "!=" => order.is_none_or(Ordering::is_ne),
        "<" => order.is_some_and(Ordering::is_lt),
        "<=" => order.is_some_and(Ordering::is_le),
        ">" => order.is_some_and(Ordering::is_gt),
        ">=" => order.is_some_and(Ordering::is_ge),
        _ => return None,
    };
    Some(holds.into())
}

fn integers(symbol: &str, a: i128, b: i128) -> Result<Number, String> {
    let value = match symbol {
        "/" | "%" if b == 0 => return Err("division by zero".to_owned()),
        "<<" | ">>" if !(0..=64).contains(&b) => return Err(format!("cannot shift by {b}")),
        "+" => a.checked_add(b),
        "-" => a.checked_sub(b),
        "*" => a.checked_mul(b),
        "/" => a.checked_div(b),
        "%" => a.checked_rem(b),
        "<<" => a.checked_mul(1 << b),
        ">>" => Some(a >> b),
        "&" => Some(a & b),
        "|" => Some(a | b),
        _ => Some(a ^ b),
    };
    value
        .map(|value| Number::Integer(value, None))
        .ok_or_else(|| "the result needs more than 128 bits".to_owned())
}
