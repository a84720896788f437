//! What an assembled file has before it is given its metadata.

use super::CodeObject;

/// A kernel descriptor's account of its kernel.
pub struct Described {
    /// Without `.kd`.
    pub symbol: String,
    pub lds_size: u32,
    pub scratch_size: u32,
    pub kernarg_size: u32,
    pub wavefront_size: u32,
}

impl CodeObject {
    /// Every kernel descriptor, whether or not metadata names it.
    pub fn descriptors(&self) -> Vec<Described> {
        const WAVE_32: u32 = 1 << 10;
        let described = self.image.variables.iter().filter_map(|variable| {
            let symbol = variable.symbol.strip_suffix(".kd")?.to_owned();
            let words = self.read(variable.address, 64)?.as_chunks().0;
            let word = |offset: usize| u32::from_le_bytes(words[offset / 4]);
            Some(Described {
                symbol,
                lds_size: word(0),
                scratch_size: word(4),
                kernarg_size: word(8),
                wavefront_size: if word(56) & WAVE_32 == 0 { 64 } else { 32 },
            })
        });
        described.collect()
    }

    /// The functions and then the labels, each with its offset in the code. `None` if there is no code.
    pub fn entry_points(&self) -> Option<Vec<(&str, u64)>> {
        let text = self.image.text.iter().find(|text| !text.is_empty())?;
        let all = self.image.functions.iter().chain(&self.image.labels);
        let inside = all.filter(|it| text.contains(&it.address));
        Some(Vec::from_iter(
            inside.map(|it| (&*it.symbol, it.address - text.start)),
        ))
    }
}
