//! The value of `--gpu`.

use std::str::FromStr;

pub use soft_spec::SoftGpu;

use crate::{Error, Result};

/// Which GPU was asked for.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum GpuSpec {
    Auto,
    Hardware,
    Software(SoftGpu),
}

fn parse(text: &str) -> Result<GpuSpec, String> {
    let machine = match (text, text.strip_prefix("soft")) {
        ("auto", _) => return Ok(GpuSpec::Auto),
        ("hw", _) => return Ok(GpuSpec::Hardware),
        (_, Some(rest)) if rest.starts_with(':') => rest[1..].to_owned(),
        (_, Some(rest)) if rest.is_empty() || rest.starts_with(',') => {
            SoftGpu::default().arch() + rest
        }
        _ => {
            let forms = "auto, hw or soft[:ARCH][,count=N][,cus=N][,seed=N][,gws=replay|keep]";
            return Err(format!("expected {forms}"));
        }
    };
    machine.parse().map(GpuSpec::Software)
}

impl FromStr for GpuSpec {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        parse(text).map_err(|reason| Error::input(format!("bad GPU `{text}`: {reason}")))
    }
}

/// Stores an optional [`SoftGpu`] as its text.
pub(super) mod as_text {
    use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};

    use super::SoftGpu;

    pub fn serialize<S: Serializer>(gpu: &Option<SoftGpu>, to: S) -> Result<S::Ok, S::Error> {
        gpu.as_ref().map(SoftGpu::to_string).serialize(to)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Option<SoftGpu>, D::Error> {
        let text = Option::<String>::deserialize(from)?;
        text.map(|text| text.parse().map_err(D::Error::custom))
            .transpose()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_architecture_may_be_left_out() {
        for (text, machine) in [
            ("soft", "gfx90a"),
            ("soft,gws=keep", "gfx90a,gws=keep"),
            ("soft:gfx942,cus=8", "gfx942,cus=8"),
        ] {
            let expected = GpuSpec::Software(machine.parse().unwrap());
            assert_eq!(text.parse::<GpuSpec>().unwrap(), expected);
        }
    }

    #[test]
    fn a_bad_value_is_named() {
        for (text, reason) in [
            ("", "expected auto, hw or soft"),
            ("software", "expected auto, hw or soft"),
            ("hw,count=2", "expected auto, hw or soft"),
            ("soft:gfx803", "not `gfx803`"),
            ("soft,cores=4", "`cores` is not one of"),
        ] {
            let message = text.parse::<GpuSpec>().unwrap_err().to_string();
            assert!(message.contains(reason), "{text}: {message}");
        }
    }
}
