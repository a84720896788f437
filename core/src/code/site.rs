//! The table that `WAVEPROBE_SITE` writes. `docs/sites.md` specifies a record.
//!
//! A record that cannot be read costs that site and a warning, never the whole code object.
//! Every site returned is known to stand on an `s_nop 0`, so patching it is safe.

use super::debug::SourceLine;
use super::elf::Image;
use super::names;
use crate::model::value::ScalarType;

pub(super) const SECTION: &str = ".waveprobe.sites";
const VERSION: u16 = 1;
const S_NOP_0: [u8; 4] = 0xbf80_0000u32.to_le_bytes();
const LONGEST_TEXT: usize = 1 << 14;

/// Indexed by a record's type code, less one.
const TYPES: [ScalarType; 15] = {
    use ScalarType::*;
    [
        Bool, I8, U8, I16, U16, I32, U32, I64, U64, F16, Bf16, F32, F64, Ptr, Ptr32,
    ]
};

/// One copy of a site. Inlining, unrolling and templates give several the same name.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Site {
    pub name: String,
    /// The address of the `s_nop 0`.
    pub address: u64,
    /// `__FILE__` and `__LINE__`, which need no debug information.
    pub file: String,
    pub line: u32,
    pub values: Vec<SiteValue>,
}

impl Site {
    pub fn source(&self) -> SourceLine {
        SourceLine {
            file: self.file.clone(),
            line: self.line,
        }
    }
}

/// A value that a site names.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SiteValue {
    /// The expression as written. No two values of a site have the same name.
    pub name: String,
    pub ty: ScalarType,
    pub location: Location,
}

/// Where a value is while a wave stands at its site.
///
/// An 8-byte type also takes the next register, for its high half.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Location {
    Vgpr(u32),
    Agpr(u32),
    Sgpr(u32),
    /// The value's bits, for [`ScalarType::decode`].
    Constant(u64),
    /// Any other operand, as the assembler spells it: `vcc_lo`, `m0`.
    Named(String),
}

impl Location {
    fn parse(operand: &str) -> Self {
        let constant = match operand.strip_prefix("0x") {
            Some(hex) => u64::from_str_radix(hex, 16).ok(),
            None => operand.parse().map(i64::cast_unsigned).ok(),
        };
        let register = || {
            let (file, rest) = operand.split_at_checked(1)?;
            let first = match rest.strip_prefix('[') {
                Some(range) => range.split_once(':')?.0,
                None => rest,
            };
            let number = first.parse::<u16>().ok()?.into();
            match file {
                "v" => Some(Self::Vgpr(number)),
                "a" => Some(Self::Agpr(number)),
                "s" => Some(Self::Sgpr(number)),
                _ => None,
            }
        };
        constant
            .map(Self::Constant)
            .or_else(register)
            .unwrap_or_else(|| Self::Named(operand.to_owned()))
    }
}

impl SiteValue {
    /// `v3` or `s[4:5]`; `None` for a constant.
    pub fn register(&self) -> Option<String> {
        let (file, first) = match &self.location {
            Location::Vgpr(first) => ('v', first),
            Location::Agpr(first) => ('a', first),
            Location::Sgpr(first) => ('s', first),
            Location::Constant(_) => return None,
            Location::Named(name) => return Some(name.clone()),
        };
        Some(match self.ty.size() {
            8 => format!("{file}[{first}:{}]", first + 1),
            _ => format!("{file}{first}"),
        })
    }
}

/// The sites by address, and what could not be read.
#[derive(Default)]
pub(super) struct Table {
    pub sites: Vec<Site>,
    pub warnings: Vec<String>,
}

impl Table {
    pub(super) fn parse(image: &Image, bytes: &[u8]) -> Self {
        let mut table = Self::default();
        for section in &image.site_tables {
            match image.locate(section.start, section.end - section.start) {
                Some(range) => table.read_records(Cursor {
                    image,
                    bytes,
                    rest: &bytes[range],
                    address: section.start,
                }),
                None => table
                    .warnings
                    .push("the site table lies outside the file".to_owned()),
            }
        }
        table.sites.sort_by_key(|site| site.address);
        table.sites.dedup_by_key(|site| site.address);
        table.warnings.dedup();
        table
    }

    fn read_records(&mut self, mut table: Cursor) {
        while let Some(&[v0, v1, s0, s1]) = table.rest.first_chunk() {
            let (version, size) = (u16::from_le_bytes([v0, v1]), u16::from_le_bytes([s0, s1]));
            if (version, size) == (0, 0) {
                table.take(4); // A linker's padding.
                continue;
            }
            let mut record = table;
            let Some(contents) = table.take(size.into()).filter(|_| size >= 4) else {
                self.warnings.push(format!(
                    "the site table is damaged from {:#x} on",
                    record.address
                ));
                return;
            };
            record.rest = contents;
            if version != VERSION {
                self.warnings.push(format!(
                    "skipped a site record of version {version}; this waveprobe reads version {VERSION}"
                ));
            } else if let Some(site) = self.read_site(record) {
                self.sites.push(site);
            } else {
                self.warnings.push(format!(
                    "skipped a damaged site record at {:#x}",
                    record.address
                ));
            }
        }
    }

    fn read_site(&mut self, mut record: Cursor) -> Option<Site> {
        record.take(4)?;
        let address = record.pointer()?;
        let in_text = record.image.text.iter().any(|text| text.contains(&address));
        if !in_text || address % 4 != 0 || record.bytes[record.image.locate(address, 4)?] != S_NOP_0
        {
            return None;
        }
        let (name, written, file) = (record.text()?, record.text()?, record.text()?);
        let line = u32::from_le_bytes(record.array()?);
        let [count] = record.array()?;
        let mut values: Vec<SiteValue> = Vec::new();
        for label in value_names(&written, count.into()) {
            let [code] = record.array()?;
            let operand = record.string()?;
            let Some(&ty) = TYPES.get(usize::from(code).wrapping_sub(1)) else {
                self.warnings.push(format!(
                    "site `{name}`: skipped `{label}`, whose type {code} is unknown"
                ));
                continue;
            };
            if values.iter().all(|value| value.name != label) {
                values.push(SiteValue {
                    name: label,
                    ty,
                    location: Location::parse(&operand),
                });
            }
        }
        Some(Site {
            name,
            address,
            file,
            line,
            values,
        })
    }
}

/// The names of `count` values, from the macro's arguments as written.
fn value_names(written: &str, count: usize) -> Vec<String> {
    let arguments = names::split_list(written, false);
    if arguments.len() != count + 1 {
        // One argument was a macro that stood for several.
        return (1..=count)
            .map(|position| format!("value{position}"))
            .collect();
    }
    let unwrapped = |name: &str| {
        let inner = name
            .strip_prefix("WAVEPROBE_UNIFORM")
            .and_then(|rest| rest.trim().strip_prefix('(')?.strip_suffix(')'));
        inner.unwrap_or(name).trim().to_owned()
    };
    arguments.into_iter().skip(1).map(unwrapped).collect()
}

#[derive(Clone, Copy)]
struct Cursor<'a> {
    image: &'a Image,
    bytes: &'a [u8],
    rest: &'a [u8],
    address: u64,
}

impl<'a> Cursor<'a> {
    fn take(&mut self, length: usize) -> Option<&'a [u8]> {
        let (taken, rest) = self.rest.split_at_checked(length)?;
        self.rest = rest;
        self.address += length as u64;
        Some(taken)
    }

    fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.take(N)?.try_into().ok()
    }

    /// An address, stored as its distance from the field.
    fn pointer(&mut self) -> Option<u64> {
        let field = self.address;
        field.checked_add_signed(i32::from_le_bytes(self.array()?).into())
    }

    fn string(&mut self) -> Option<String> {
        let length = self
            .rest
            .iter()
            .take(LONGEST_TEXT)
            .position(|&byte| byte == 0)?;
        Some(String::from_utf8_lossy(&self.take(length + 1)?[..length]).into_owned())
    }

    /// The string behind a pointer.
    fn text(&mut self) -> Option<String> {
        let address = self.pointer()?;
        let rest = &self.bytes[self.image.locate_rest(address)?];
        Self {
            rest,
            address,
            ..*self
        }
        .string()
    }
}
