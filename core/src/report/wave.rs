//! One wave of a dump with its registers and LDS, as text and as JSON.
//!
//! A full GPU has tens of millions of words, so the text is put together without `fmt`.

use indexmap::IndexMap;
use serde::Serialize;

use super::escape::Terminal;
use crate::model::dispatch::{Coordinates, work_items};
use crate::model::dump::{Contents, Dump, Spot, Wave};
use crate::model::stop::Register;
use crate::model::value::{ScalarType, Value};

const WORDS_PER_LINE: usize = 8;
const SCALARS_PER_LINE: usize = 4;
/// The characters that a register's name is padded to.
const NAME_WIDTH: usize = 13;

fn push_hex(text: &mut String, word: u32) {
    const DIGITS: &[u8; 16] = b"0123456789abcdef";
    let digits = [28, 24, 20, 16, 12, 8, 4, 0].map(|low| DIGITS[(word >> low & 15) as usize]);
    text.push_str(str::from_utf8(&digits).unwrap_or_default());
}

fn push_name(text: &mut String, name: &str) {
    text.extend(std::iter::repeat_n(
        ' ',
        NAME_WIDTH.saturating_sub(name.len()),
    ));
    text.extend(name.chars().map(|c| if c.is_control() { '?' } else { c }));
}

fn words(bytes: &[u8]) -> Vec<u32> {
    let word = |bytes: &[u8]| {
        bytes
            .iter()
            .rev()
            .fold(0, |word, &byte| word << 8 | u32::from(byte))
    };
    bytes.chunks(4).map(word).collect()
}

/// Rows of words, each after its first one's index times `scale`. Repeated rows fold into a `*`.
fn push_rows(text: &mut String, words: &[u32], scale: usize) {
    let (mut last, mut folding) = (None, false);
    for (index, row) in words.chunks(WORDS_PER_LINE).enumerate() {
        let repeats = last.replace(row) == Some(row);
        if !repeats {
            push_name(text, &format!("[{}]", index * WORDS_PER_LINE * scale));
            for &word in row {
                text.push(' ');
                push_hex(text, word);
            }
            text.push('\n');
        } else if !folding {
            push_name(text, "*");
            text.push('\n');
        }
        folding = repeats;
    }
}

/// Rows of values, each after its offset in bytes.
fn push_typed(text: &mut String, words: &[u32], ty: ScalarType) {
    let bytes: Vec<u8> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
    let width = WORDS_PER_LINE * ty.size();
    for (index, row) in bytes.chunks(width).enumerate() {
        push_name(text, &format!("[{}]", index * width));
        text.extend(ty.decode_all(row).map(|value| format!(" {value}")));
        text.push('\n');
    }
}

fn push_vector(text: &mut String, name: &str, lanes: &[u32]) {
    push_name(text, name);
    let step = |pair: &[u32]| pair[1].wrapping_sub(pair[0]).cast_signed();
    let mut steps = lanes.windows(2).map(step);
    match steps
        .next()
        .filter(|&first| steps.all(|step| step == first))
    {
        Some(step) => {
            text.push(' ');
            push_hex(text, lanes[0]);
            match step {
                0 => text.push_str(" in every lane\n"),
                _ => text.push_str(&format!(" {step:+} for each lane\n")),
            }
        }
        None => {
            text.push('\n');
            push_rows(text, lanes, 1);
        }
    }
}

/// A wave of a dump, with its registers if they were kept.
pub struct Detail<'a> {
    pub dump: &'a Dump,
    pub wave: &'a Wave,
    pub contents: Option<Contents>,
    /// The one lane of vector registers to give.
    pub lane: Option<usize>,
    /// What the text reads LDS as, if not as words in hexadecimal.
    pub lds_type: Option<ScalarType>,
}

impl Detail<'_> {
    /// The number of lanes, which is that of the words in a vector register.
    pub fn lanes(&self) -> Option<usize> {
        let sizes = self
            .contents
            .as_ref()?
            .layout
            .iter()
            .map(|register| register.1);
        sizes.filter(|&size| size > 8).map(|size| size / 4).next()
    }

    fn work_item(&self) -> Option<[u16; 3]> {
        let mut dispatches = self.dump.dispatches.iter();
        let dispatch = dispatches.find(|each| Some(each.id) == self.wave.dispatch)?;
        let block = dispatch.block_of(self.wave.workgroup?);
        // No workgroup is larger, and a capture may claim anything.
        block.iter().all(|&extent| extent <= 1024).then_some(())?;
        *work_items(block, self.wave.wave?, self.lanes()?, u64::MAX).get(self.lane?)?
    }

    /// Who it is and where, on one line that is safe for a terminal.
    pub fn heading(&self) -> String {
        let (wave, mut text) = (self.wave, String::new());
        text.extend(self.dump.kernel_of(wave).map(|kernel| format!("{kernel} ")));
        text += &format!("GPU {}", wave.gpu);
        text.extend(
            wave.workgroup
                .map(|id| format!(" workgroup {}", Coordinates(id))),
        );
        text.extend(wave.wave.map(|number| format!(" wave {number}")));
        if let Some(spot) = self.dump.spot_of(wave) {
            text += &format!(" at {}", spot.location);
            text.extend(spot.source.as_ref().map(|source| format!(", {source}")));
            text.extend(spot.reason.is_fault().then(|| format!(": {}", spot.reason)));
        }
        format!("{}, exec = {}\n", Terminal(text), wave.exec)
    }

    /// Its registers and, if `with_lds`, its workgroup's LDS; safe for a terminal.
    pub fn push_contents(&self, text: &mut String, with_lds: bool) {
        let Some(contents) = &self.contents else {
            return;
        };
        if let Some(lane) = self.lane {
            let active = lane < 64 && self.wave.exec.0 >> lane & 1 == 1;
            text.push_str(&format!(
                "lane {lane}, {}active",
                if active { "" } else { "in" }
            ));
            let item = self.work_item().map(|id| Coordinates(id.map(u32::from)));
            text.extend(item.map(|item| format!(", work-item {item}")));
            text.push('\n');
        }
        let mut on_line = 0;
        for (name, bytes) in contents.registers() {
            let mut words = words(bytes);
            match self.lane {
                _ if bytes.len() <= 8 => {}
                Some(lane) => words = words.get(lane).copied().into_iter().collect(),
                None => continue,
            }
            push_name(text, name);
            text.push(' ');
            words.iter().rev().for_each(|&word| push_hex(text, word));
            on_line = (on_line + 1) % SCALARS_PER_LINE;
            text.extend((on_line == 0).then_some('\n'));
        }
        text.extend((on_line != 0).then_some('\n'));
        let vectors = contents.registers().filter(|register| register.1.len() > 8);
        for (name, bytes) in vectors.filter(|_| self.lane.is_none()) {
            push_vector(text, name, &words(bytes));
        }
        if let Some(lds) = contents
            .lds
            .as_ref()
            .filter(|lds| with_lds && !lds.is_empty())
        {
            let size = size_of_val(&**lds);
            text.push_str(&format!("  LDS, {size} bytes"));
            let dispatch = self
                .dump
                .dispatches
                .iter()
                .find(|each| Some(each.id) == self.wave.dispatch);
            let dynamic = dispatch.filter(|it| it.dynamic_lds_bytes > 0);
            let start = dynamic.map(|it| it.lds_bytes.saturating_sub(it.dynamic_lds_bytes));
            text.extend(start.map(|start| format!(", dynamic from byte {start}")));
            text.push('\n');
            match self.lds_type {
                Some(ty) => push_typed(text, lds, ty),
                None => push_rows(text, lds, 4),
            }
        }
    }
}

/// The registers are as in a stop, but with `--lane` a vector is that lane's number.
impl Serialize for Detail<'_> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Fields<'a> {
            #[serde(flatten)]
            wave: &'a Wave,
            kernel: Option<&'a str>,
            #[serde(flatten)]
            spot: Option<&'a Spot>,
            #[serde(skip_serializing_if = "Option::is_none")]
            work_item: Option<[u16; 3]>,
            registers: IndexMap<&'a str, Option<Register>>,
            lds: Option<&'a [u32]>,
        }

        let scalar = |word: &u32| Register::Scalar(Value::U32(*word));
        let register = |bytes: &[u8]| match (&words(bytes)[..], self.lane) {
            ([word], _) => Some(scalar(word)),
            (&[low, high], _) => {
                let both = u64::from(high) << 32 | u64::from(low);
                Some(Register::Scalar(Value::Address(both)))
            }
            (lanes, Some(lane)) => lanes.get(lane).map(scalar),
            (lanes, None) => Some(Register::Vector(lanes.to_vec())),
        };
        let registers = self.contents.iter().flat_map(Contents::registers);
        let fields = Fields {
            wave: self.wave,
            kernel: self.dump.kernel_of(self.wave).map(|kernel| &**kernel),
            spot: self.dump.spot_of(self.wave),
            work_item: self.work_item(),
            registers: registers
                .map(|(name, bytes)| (name, register(bytes)))
                .collect(),
            lds: self
                .contents
                .as_ref()
                .and_then(|contents| contents.lds.as_deref()),
        };
        fields.serialize(serializer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn vector(lanes: impl Iterator<Item = u32>) -> Vec<String> {
        let mut text = String::new();
        push_vector(&mut text, "v1", &lanes.collect::<Vec<_>>());
        text.lines().map(|line| line.trim().to_owned()).collect()
    }

    #[test]
    fn a_vector_folds_only_if_every_lane_fits() {
        assert_eq!(
            vector((0..64).map(|_| 0xabc)),
            ["v1 00000abc in every lane"]
        );
        assert_eq!(
            vector((0..32).map(|lane| 200 - 4 * lane)),
            ["v1 000000c8 -4 for each lane"]
        );
        let rows = vector((0..32).map(|lane| u32::from(lane == 31)));
        let zeros = " 00000000".repeat(7);
        assert_eq!(
            rows,
            [
                "v1",
                &format!("[0]{zeros} 00000000"),
                "*",
                &format!("[24]{zeros} 00000001")
            ]
        );
    }
}
