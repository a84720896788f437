//! The extent of a grid or a workgroup.

use std::fmt;
use std::str::FromStr;

use crate::{Error, Result};

/// An extent in x, y and z: a grid's, in workgroups, or a workgroup's, in work-items.
///
/// It converts from `64`, `[8, 8]` and `[4, 4, 4]`, and parses from `X[,Y[,Z]]`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Dim(pub [u32; 3]);

impl Dim {
    /// The product of the three extents, saturating.
    pub fn count(self) -> u64 {
        self.0
            .iter()
            .fold(1, |product, &n| product.saturating_mul(n.into()))
    }

    /// The position of `id` when x counts fastest, or `None` if it lies outside.
    pub(crate) fn flatten(self, id: [u32; 3]) -> Option<u32> {
        (0..3).rev().try_fold(0_u32, |flat, axis| {
            let inside = (id[axis] < self.0[axis]).then_some(id[axis])?;
            flat.checked_mul(self.0[axis])?.checked_add(inside)
        })
    }

    /// The inverse of [`flatten`](Self::flatten).
    pub(crate) fn coordinates(self, flat: u32) -> [u32; 3] {
        let [x, y, _] = self.0;
        [flat % x, flat / x % y, flat / x / y]
    }
}

impl From<u32> for Dim {
    fn from(x: u32) -> Self {
        Self([x, 1, 1])
    }
}

impl From<[u32; 2]> for Dim {
    fn from([x, y]: [u32; 2]) -> Self {
        Self([x, y, 1])
    }
}

impl From<[u32; 3]> for Dim {
    fn from(extents: [u32; 3]) -> Self {
        Self(extents)
    }
}

impl FromStr for Dim {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let wrong = || {
            let most = u32::MAX;
            Error::input(format!(
                "`{text}` is not X[,Y,Z], with each a number from 1 to {most}"
            ))
        };
        let mut extents = [1; 3];
        for (axis, part) in text.split(',').enumerate() {
            let extent = part.trim().parse().ok().filter(|&n| n > 0);
            *extents.get_mut(axis).ok_or_else(wrong)? = extent.ok_or_else(wrong)?;
        }
        Ok(Self(extents))
    }
}

/// The form that parses, without trailing ones.
impl fmt::Display for Dim {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            [x, 1, 1] => write!(f, "{x}"),
            [x, y, 1] => write!(f, "{x},{y}"),
            [x, y, z] => write!(f, "{x},{y},{z}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parses_one_to_three_extents() {
        for (text, extents) in [("7", [7, 1, 1]), ("7,2", [7, 2, 1]), ("1,1,3", [1, 1, 3])] {
            assert_eq!(text.parse::<Dim>().unwrap(), Dim(extents));
            assert_eq!(Dim(extents).to_string(), text);
        }
        for text in ["", "0", "1,0", "-1", "1,", "1,2,3,4", "4x4", "4294967296"] {
            let error = text.parse::<Dim>().unwrap_err().to_string();
            assert!(
                error.starts_with(&format!("`{text}` is not X[,Y,Z]")),
                "{error}"
            );
        }
    }

    #[test]
    fn x_counts_fastest() {
        let dim = Dim([4, 3, 2]);
        assert_eq!(dim.flatten([1, 2, 1]), Some(1 + 2 * 4 + 12));
        assert_eq!(dim.coordinates(21), [1, 2, 1]);
        assert_eq!(dim.flatten([4, 0, 0]), None);
    }
}
