//! Variables as text, with the lanes of each folded.

use std::fmt;
use std::sync::Arc;

use indexmap::IndexMap;

use super::lanes;
use crate::model::stop::Lanes;
use crate::model::value::Value;
use crate::model::variable::{Change, Datum, Variable};

/// The array and index that `name` is an element of, and its value, if all active lanes agree on that.
fn common_element<'a>(name: &'a str, lanes: &[Option<Value>]) -> Option<(&'a str, u64, Value)> {
    let (array, index) = name.strip_suffix(']')?.rsplit_once('[')?;
    let mut values = lanes.iter().flatten();
    let first = *values.next()?;
    values
        .all(|value| value.number() == first.number())
        .then_some((array, index.parse().ok()?, first))
}

/// One string for each value, and for each that is missing. An array that is the same in every lane
/// takes only one.
pub fn fields(
    values: &IndexMap<Arc<str>, Lanes<Value>>,
    unavailable: &IndexMap<Arc<str>, String>,
) -> Vec<String> {
    let all: Vec<_> = values
        .iter()
        .map(|(name, lanes)| (name, lanes, common_element(name, lanes)))
        .collect();
    let follows = |a: &(_, _, Option<(&str, u64, Value)>),
                   b: &(_, _, Option<(&str, u64, Value)>)| {
        a.2.zip(b.2)
            .is_some_and(|(a, b)| a.0 == b.0 && a.1.checked_add(1) == Some(b.1))
    };
    let mut fields = Vec::new();
    for run in all.chunk_by(follows) {
        let elements: Vec<_> = run.iter().filter_map(|it| it.2).collect();
        fields.push(match elements[..] {
            [(array, first, _), .., (_, last, _)] => {
                let values: Vec<_> = elements.iter().map(|it| it.2).collect();
                format!("{array}[{first}..{last}] = {{{}}}", lanes::list(&values))
            }
            _ => format!("{} = {}", run[0].0, lanes::values(run[0].1)),
        });
    }
    let missing = unavailable
        .iter()
        .map(|(name, why)| match values.contains_key(name) {
            true => format!("{name} in the other lanes: {why}"),
            false => format!("{name} = <{why}>"),
        });
    fields.extend(missing);
    fields
}

/// What a watchpoint saw.
pub fn change(change: &Change) -> String {
    let (old, new) = (lanes::values(&change.old), lanes::values(&change.new));
    format!("{}: old = {old}, new = {new}", change.of)
}

/// All lanes, without the variable's name: `64..127`, or `{.a = 0..63; .b = 1.5 x64}`.
impl fmt::Display for Variable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (mut values, mut unavailable) = (IndexMap::new(), IndexMap::new());
        let nameless = Self {
            name: String::new(),
            ..self.clone()
        };
        nameless.flatten(&mut values, &mut unavailable);
        let is_whole = |datum: &Datum| matches!(datum, Datum::Members(_) | Datum::Elements(_));
        match (values.get(""), unavailable.get("")) {
            _ if self.lanes.iter().flatten().any(is_whole) => {
                write!(f, "{{{}}}", fields(&values, &unavailable).join("; "))
            }
            (Some(all), Some(why)) => {
                write!(f, "{}; in the other lanes: {why}", lanes::values(all))
            }
            (Some(all), None) => f.write_str(&lanes::values(all)),
            (None, why) => write!(f, "<{}>", why.map_or("", String::as_str)),
        }
    }
}
