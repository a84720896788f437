//! Writing a capture, record by record.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use flate2::Compression;
use flate2::write::DeflateEncoder;

use super::*;
use crate::model::outcome::Outcome;
use crate::model::stops::Stops;
use crate::output::Draft;

/// How much JSON of stops goes into one record.
const STOPS_PER_RECORD: usize = 1 << 20;

/// A capture under way. Until it is finished, its path keeps what it had.
pub struct Writer {
    to: BufWriter<File>,
    length: u64,
    /// `None` for a scratch capture, which is only read back.
    draft: Option<Draft>,
    layouts: Vec<Arc<Layout>>,
    /// The last LDS, its number, and where it is. A workgroup's waves come together.
    lds: Option<(Arc<[u32]>, u32, Range<u64>)>,
    index: BTreeMap<usize, Body>,
}

fn narrow(number: usize) -> io::Result<u32> {
    let large = |_| io::Error::other("a record would be over 4 GiB");
    u32::try_from(number).map_err(large)
}

impl Writer {
    pub fn create(path: Option<&Path>, origin: &Origin) -> io::Result<Self> {
        let draft = path.map(Draft::of).transpose()?;
        let file = match &draft {
            Some(draft) => draft.file().try_clone()?,
            None => crate::output::scratch()?,
        };
        let mut to = BufWriter::with_capacity(256 << 10, file);
        to.write_all(MAGIC)?;
        to.write_all(&VERSION.to_le_bytes())?;
        let mut writer = Self {
            to,
            length: MAGIC.len() as u64 + 4,
            draft,
            layouts: Vec::new(),
            lds: None,
            index: BTreeMap::new(),
        };
        writer.json(ORIGIN, &serde_json::to_vec(origin)?)?;
        Ok(writer)
    }

    /// Writes a record of `fields` and then `bytes`, and returns where `bytes` are.
    fn record(&mut self, tag: Tag, fields: &[u8], bytes: &[u8]) -> io::Result<Range<u64>> {
        let size = narrow(fields.len() + bytes.len())?;
        let mut sum = crc32fast::Hasher::new();
        for part in [&tag[..], fields, bytes] {
            sum.update(part);
        }
        let head = [tag, size.to_le_bytes(), sum.finalize().to_le_bytes()];
        for part in [head.as_flattened(), fields, bytes] {
            self.to.write_all(part)?;
        }
        self.length += RECORD_HEAD + u64::from(size);
        Ok(self.length - bytes.len() as u64..self.length)
    }

    fn json(&mut self, tag: Tag, json: &[u8]) -> io::Result<()> {
        if json.len() as u64 > LARGEST_RECORD {
            return Err(io::Error::other("the result is too large for a capture"));
        }
        let mut deflated = DeflateEncoder::new(Vec::new(), Compression::fast());
        deflated.write_all(json)?;
        self.record(tag, &[], &deflated.finish()?).map(drop)
    }

    /// Adds the registers and LDS of the dump's `wave`th wave.
    pub fn wave(&mut self, wave: usize, contents: &Contents) -> io::Result<()> {
        let known = self
            .layouts
            .iter()
            .position(|layout| *layout == contents.layout);
        let layout = known.unwrap_or(self.layouts.len());
        if known.is_none() {
            self.json(LAYOUT, &serde_json::to_vec(&contents.layout)?)?;
            self.layouts.push(Arc::clone(&contents.layout));
        }
        let lds = contents.lds.as_ref().map(|lds| self.lds(lds)).transpose()?;
        let number = lds.as_ref().map_or(NO_LDS, |lds| lds.0);
        let fields = [narrow(wave)?, narrow(layout)?, number].map(u32::to_le_bytes);
        let body = Body {
            layout: Arc::clone(&contents.layout),
            registers: self.record(WAVE, fields.as_flattened(), &contents.bytes)?,
            lds: lds.map(|lds| lds.1),
        };
        self.index.insert(wave, body);
        Ok(())
    }

    fn lds(&mut self, words: &Arc<[u32]>) -> io::Result<(u32, Range<u64>)> {
        let number = match &self.lds {
            Some((last, number, range)) if last == words => return Ok((*number, range.clone())),
            Some((_, number, _)) => number + 1,
            None => 0,
        };
        let range = self.record(LDS, &[], bytemuck::cast_slice(words))?;
        self.lds = Some((Arc::clone(words), number, range.clone()));
        Ok((number, range))
    }

    pub fn code(&mut self, uri: &str, bias: u64, bytes: &[u8]) -> io::Result<()> {
        self.blob(CODE, uri, bias, bytes)
    }

    pub fn memory(&mut self, name: &str, address: u64, bytes: &[u8]) -> io::Result<()> {
        self.blob(MEMORY, name, address, bytes)
    }

    pub fn launch(&mut self, launched: &crate::model::launched::Launched) -> io::Result<()> {
        self.json(LAUNCH, &serde_json::to_vec(launched)?)
    }

    fn blob(&mut self, tag: Tag, name: &str, address: u64, bytes: &[u8]) -> io::Result<()> {
        let length = u16::try_from(name.len()).unwrap_or(u16::MAX);
        let name = &name.as_bytes()[..length.into()];
        let fields = [&address.to_le_bytes()[..], &length.to_le_bytes(), name].concat();
        self.record(tag, &fields, bytes).map(drop)
    }

    /// The waves that have been added, to be read back.
    pub fn bodies(&mut self) -> io::Result<Bodies> {
        self.to.flush()?;
        Ok(Bodies {
            file: self.to.get_ref().try_clone()?,
            index: std::mem::take(&mut self.index),
        })
    }

    /// Adds the result, which is left as it was, and puts the capture in its place.
    pub fn finish(mut self, outcome: &mut Outcome) -> io::Result<()> {
        self.stops(&outcome.stops)?;
        // Buffers are the application's memory, which a capture holds only on request.
        let apart = (
            std::mem::take(&mut outcome.stops),
            std::mem::take(&mut outcome.buffers),
        );
        let json = serde_json::to_vec(outcome);
        (outcome.stops, outcome.buffers) = apart;
        self.json(RESULT, &json?)?;
        self.to.flush()?;
        self.draft.map_or(Ok(()), Draft::commit)
    }

    fn stops(&mut self, stops: &Stops) -> io::Result<()> {
        let mut lines = Vec::new();
        stops.each_json(|line| {
            if lines.len() >= STOPS_PER_RECORD {
                self.json(STOPS, &std::mem::take(&mut lines))?;
            }
            lines.extend_from_slice(line);
            lines.push(b'\n');
            Ok(())
        })?;
        self.json(STOPS, &lines)
    }
}
