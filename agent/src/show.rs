//! Which variables, registers and memory to capture at each stop.

use std::str::FromStr;
use std::sync::Arc;

use crate::expr::Condition;
use crate::model::value::ScalarType;
use crate::{Error, Result};

/// No architecture has more registers of one kind, so a longer range is a mistake.
const LONGEST_RANGE: u32 = 1024;

/// What to capture at each stop beside the site's values, parsed from a list such as
/// `tid,p->x,locals,exec,s0-s7,lds:f32,bt`. `all` is every register of the wave, and LDS. The default
/// is nothing.
#[derive(Debug, Clone, Default)]
pub struct Show {
    /// Only the GPU can tell a register's name from a variable's, so a plain name is in both lists.
    #[doc(hidden)]
    pub registers: Vec<Arc<str>>,
    pub(crate) expressions: Vec<Condition>,
    pub(crate) all_registers: bool,
    pub(crate) locals: bool,
    pub(crate) frames: bool,
    #[doc(hidden)]
    pub lds: bool,
    pub(crate) lds_type: Option<ScalarType>,
}

/// `s0-s1` equals `s0,s1`, though only the second could name variables.
impl PartialEq for Show {
    fn eq(&self, other: &Self) -> bool {
        let others = |show: &Self| {
            let texts = show.expressions.iter().map(Condition::to_string);
            Vec::from_iter(texts.filter(|text| !is_plain(text)))
        };
        let flags = |it: &Self| (it.all_registers, it.locals, it.frames, it.lds, it.lds_type);
        self.registers == other.registers
            && flags(self) == flags(other)
            && others(self) == others(other)
    }
}

impl Eq for Show {}

fn is_plain(text: &str) -> bool {
    text.chars().all(|c| c.is_alphanumeric() || c == '_')
}

impl FromStr for Show {
    type Err = Error;

    fn from_str(list: &str) -> Result<Self> {
        let mut show = Self::default();
        for item in list
            .split(',')
            .map(str::trim)
            .filter(|item| !item.is_empty())
        {
            let ends = item
                .split_once('-')
                .filter(|ends| is_plain(ends.0) && is_plain(ends.1));
            let ty = item.strip_prefix("lds:").filter(|ty| is_plain(ty));
            match (item, ends, ty) {
                ("all", ..) => (show.all_registers, show.lds) = (true, true),
                ("lds", ..) => show.lds = true,
                ("locals", ..) => show.locals = true,
                ("bt", ..) => show.frames = true,
                (_, _, Some(ty)) => (show.lds, show.lds_type) = (true, Some(ty.parse()?)),
                (_, Some((first, last)), _) => {
                    show.registers.extend(range(first, last).ok_or_else(|| {
                        Error::input(format!(
                            "`{item}` is not a rising range of registers, like s0-s7"
                        ))
                    })?)
                }
                _ => {
                    show.registers.extend(is_plain(item).then(|| item.into()));
                    show.expressions.push(item.parse()?);
                }
            }
        }
        Ok(show)
    }
}

fn range(first: &str, last: &str) -> Option<impl Iterator<Item = Arc<str>>> {
    let kind = first.trim_end_matches(|c: char| c.is_ascii_digit());
    let first: u32 = first[kind.len()..].parse().ok()?;
    let last: u32 = last.strip_prefix(kind).unwrap_or(last).parse().ok()?;
    (!kind.is_empty() && last.checked_sub(first)? < LONGEST_RANGE)
        .then(move || (first..=last).map(move |number| format!("{kind}{number}").into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_include_both_ends() {
        let show: Show = "exec, s6-s8,v0-1,lds".parse().unwrap();
        let names: Vec<&str> = show.registers.iter().map(|name| &**name).collect();
        assert_eq!(names, ["exec", "s6", "s7", "s8", "v0", "v1"]);
        assert!(show.lds && !show.all_registers);
    }

    #[test]
    fn a_wrong_range_is_named() {
        for range in [
            "s7-s0",
            "s0-v7",
            "0-7",
            "s-s7",
            "s0-",
            "v0-v4000000000",
            "é-é",
        ] {
            let error = range.parse::<Show>().unwrap_err();
            assert!(error.to_string().contains(range), "{error}");
        }
    }
}
