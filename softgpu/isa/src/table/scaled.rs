//! gfx950's conversions with a scale or with random rounding. Each row follows from its name.

use super::vector::{Form, Vector, flag};
use crate::narrow::Narrow;
use crate::operand::Ty;

/// `None` is single precision.
pub(crate) type Format = Option<Narrow>;

pub(crate) fn bits(format: Format) -> usize {
    format.map_or(32, |narrow| narrow.bits.into())
}

/// The sources are the values, then the noise if `is_random`, and then the scale if `is_scaled`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Conversion {
    pub(crate) to: Format,
    pub(crate) from: Format,
    pub(crate) count: u8,
    /// The values come from this many sources in turn.
    pub(crate) sources: u8,
    pub(crate) is_random: bool,
    pub(crate) is_scaled: bool,
}

fn format(word: &str) -> Option<Format> {
    Some(Some(match word {
        "f32" => return Some(None),
        "f16" => Narrow::F16,
        "bf16" => Narrow::BF16,
        "fp8" => Narrow::FP8,
        "bf8" => Narrow::BF8,
        "fp6" => Narrow::FP6,
        "bf6" => Narrow::BF6,
        "fp4" => Narrow::FP4,
        _ => return None,
    }))
}

/// The operand that holds `count` values.
fn holder(format: Format, count: u8) -> Ty {
    match (bits(format), count) {
        (32, 1) => Ty::F32,
        (32, 2) => Ty::F32x2,
        (16, 1) if format == Some(Narrow::BF16) => Ty::Bf16,
        (16, 1) => Ty::F16,
        (16, 2) => Ty::F16x2,
        (_, 1 | 2) => Ty::U32,
        (bits, _) => Ty::Block((bits * usize::from(count) / 32) as u8),
    }
}

pub(super) fn row(name: &str) -> Option<Vector> {
    let words: Vec<&str> = name.strip_prefix("v_cvt_")?.split('_').collect();
    let (traits, &[to, from]) = words.split_last_chunk()?;
    let (to, from, has) = (format(to)?, format(from)?, |word| traits.contains(&word));
    let (is_scaled, is_random) = (has("scalef32"), has("sr"));
    let (count, sources) = match () {
        () if !(is_scaled || is_random) => return None,
        () if has("2xpk16") => (32, 2),
        () if has("pk32") => (32, 1),
        () if has("pk") => (2, 1 + u8::from(from.is_none() && !is_random)),
        () => (1, 1),
    };
    let mut types = vec![holder(to, count)];
    types.extend((0..sources).map(|_| holder(from, count / sources)));
    types.extend(is_random.then_some(Ty::U32));
    types.extend(is_scaled.then_some(Ty::F32));
    let conversion = Conversion {
        to,
        from,
        count,
        sources,
        is_random,
        is_scaled,
    };
    let is_byte = bits(to) * usize::from(count) == 8;
    let row = Vector::new(&types).form(Form::Convert(conversion));
    Some(row.with(if is_byte { flag::BYTE_RESULT } else { 0 }))
}
