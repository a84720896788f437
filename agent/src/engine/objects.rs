//! The code objects that are loaded, and where.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;

use waveprobe_core::corefile::image;

use super::Engine;
use crate::Result;
use crate::code::CodeObject;
use crate::dbgapi::CodeObjectId;
use crate::dbgapi::dumped::Dumped;
use crate::own_memory;

/// A URI that claims more than this is wrong; the largest real code objects are a tenth of it.
const LARGEST: u64 = 4 << 30;

/// Where a code object's bytes are, by the URI scheme of LLVM's AMDGPU guide.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Origin {
    /// `None` is this process's memory.
    file: Option<PathBuf>,
    offset: u64,
    size: Option<u64>,
}

impl Origin {
    pub(super) fn parse(uri: &str) -> Option<Self> {
        let (scheme, rest) = uri.split_once("://")?;
        let (path, parameters) = rest.split_once(['#', '?']).unwrap_or((rest, ""));
        let number = |key: &str| {
            let text = parameters
                .split('&')
                .find_map(|pair| pair.strip_prefix(key))?;
            text.strip_prefix("0x")
                .map_or(text.parse(), |hex| u64::from_str_radix(hex, 16))
                .ok()
        };
        let path: Vec<u8> = percent_encoding::percent_decode_str(path).collect();
        let file = match scheme {
            "file" => Some(OsStr::from_bytes(&path).into()),
            "memory" => None,
            _ => return None,
        };
        Some(Self {
            file,
            offset: number("offset=").unwrap_or(0),
            size: number("size="),
        })
    }

    pub(super) fn is_in_memory(&self) -> bool {
        self.file.is_none()
    }

    /// `dumped` stands for the memory of a process that is gone.
    pub(super) fn read(&self, dumped: Option<&Dumped>) -> Option<Vec<u8>> {
        // Opening a pipe would block.
        self.file
            .as_ref()
            .is_none_or(|it| it.is_file())
            .then_some(())?;
        let file = self
            .file
            .as_ref()
            .map(std::fs::File::open)
            .transpose()
            .ok()?;
        let rest_of_file = || {
            file.as_ref()?
                .metadata()
                .ok()?
                .len()
                .checked_sub(self.offset)
        };
        let size = self
            .size
            .or_else(rest_of_file)
            .filter(|&size| size <= LARGEST)?;
        let mut bytes = vec![0; size.try_into().ok()?];
        match (file, dumped) {
            (Some(file), _) => file.read_exact_at(&mut bytes, self.offset).ok()?,
            (_, Some(dumped)) => {
                (dumped.read(self.offset, &mut bytes) == bytes.len()).then_some(())?
            }
            _ => own_memory::read(self.offset, &mut bytes).ok()?,
        }
        Some(bytes)
    }
}

/// One loaded code object. The same code on two GPUs is two of these.
pub struct Object {
    pub(crate) uri: String,
    /// What to add to an ELF address.
    pub(crate) bias: u64,
    /// Its file, or else a copy of its image in memory.
    origin: Option<Origin>,
    image: Option<Arc<[u8]>>,
    code: OnceCell<Option<Arc<CodeObject>>>,
    /// Whether only its loaded segments could be had.
    pub(crate) is_rebuilt: bool,
}

impl Object {
    /// One of a process that is gone. If its file is too, or has changed, what was loaded serves.
    pub(super) fn dumped(uri: String, bias: u64, dumped: &Dumped) -> Self {
        let read = |address, bytes: &mut [u8]| dumped.read(address, bytes);
        let whole = Origin::parse(&uri).and_then(|origin| origin.read(Some(dumped)));
        let whole = whole.filter(|file| image::is_loaded(&read, bias, file));
        let is_rebuilt = whole.is_none();
        let bytes = whole.or_else(|| image::rebuild(&read, bias));
        let code = bytes.and_then(|bytes| CodeObject::parse(bytes.into()).ok());
        Self {
            uri,
            bias,
            origin: None,
            image: None,
            code: code.map(Arc::new).into(),
            is_rebuilt,
        }
    }

    /// `None` if its bytes cannot be had or parsed. Its waves are then reported without symbols.
    pub(crate) fn code(&self) -> Option<&Arc<CodeObject>> {
        let load = || {
            let from_file = || Some(self.origin.as_ref()?.read(None)?.into());
            CodeObject::parse(self.image.clone().or_else(from_file)?)
                .ok()
                .map(Arc::new)
        };
        self.code.get_or_init(load).as_ref()
    }
}

#[derive(Default)]
pub(super) struct Objects {
    /// In the order of loading.
    pub(super) loaded: BTreeMap<CodeObjectId, Rc<Object>>,
}

impl Objects {
    pub(super) fn iter(&self) -> impl DoubleEndedIterator<Item = (CodeObjectId, &Rc<Object>)> {
        self.loaded.iter().map(|(id, object)| (*id, object))
    }

    /// The code that holds a loaded address, and the ELF address in it.
    pub(super) fn locate(&self, address: u64) -> Option<(&Arc<CodeObject>, u64)> {
        // ELF addresses start near zero, so the nearest bias below is the only candidate.
        let below = self.loaded.values().filter(|object| object.bias <= address);
        let object = below.max_by_key(|object| object.bias)?;
        let (code, at) = (object.code()?, address - object.bias);
        code.read(at, 4).is_some().then_some((code, at))
    }
}

impl Engine {
    /// Rereads the runtime's list of code objects.
    pub(crate) fn refresh_objects(&mut self) -> Result<()> {
        if let Some(dumped) = self.process.dumped.clone() {
            self.serve_events()?;
            return self.list_dumped_objects(&dumped);
        }
        if let Some(loader) = self.process.loader_breakpoint() {
            self.process.report_breakpoint_hit(loader)?;
        }
        self.serve_events()?;
        self.list_objects()
    }

    /// The loaded code objects, oldest first.
    pub(crate) fn objects(&self) -> impl Iterator<Item = &Object> {
        self.objects.iter().map(|(_, object)| &**object)
    }

    /// Brings our list, and the breakpoints in it, up to date with dbgapi's.
    pub(super) fn list_objects(&mut self) -> Result<()> {
        let mut listed = self.process.code_objects()?;
        listed.sort_unstable();
        // Code that was loaded in the place of other code, from the same address, keeps its id.
        let mut images = std::mem::take(&mut self.arrivals.images);
        let is_gone = |(id, object): &(&CodeObjectId, &Rc<Object>)| {
            listed.binary_search(id).is_err() || images.contains_key(&object.bias)
        };
        let gone = self.objects.loaded.iter().filter(is_gone).map(|it| it.0);
        for id in gone.copied().collect::<Vec<_>>() {
            self.objects.loaded.remove(&id);
            self.patches.forget_object(id);
            self.caches.forget_code();
        }
        for id in listed {
            if self.objects.loaded.contains_key(&id) {
                continue;
            }
            let uri = self.process.code_object_uri(id)?;
            let bias = self.process.code_object_load_address(id)?;
            let origin = Origin::parse(&uri);
            // A program may free the image that it loaded from, but a file stays.
            let in_memory = origin.as_ref().filter(|origin| origin.is_in_memory());
            let image = in_memory
                .and_then(|it| images.remove(&bias).or_else(|| Some(it.read(None)?.into())));
            let object = Rc::new(Object {
                origin: origin.filter(|origin| !origin.is_in_memory()),
                image,
                uri,
                bias,
                code: OnceCell::new(),
                is_rebuilt: false,
            });
            self.objects.loaded.insert(id, Rc::clone(&object));
            self.caches.forget_code();
            self.plant_all_in(id, &object)?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn uris_give_a_file_or_memory_range() {
        let origin = |file: Option<&str>, offset, size| {
            Some(Origin {
                file: file.map(Into::into),
                offset,
                size,
            })
        };
        assert_eq!(
            Origin::parse("file:///a%20b/c.so#offset=0x2000&size=13000"),
            origin(Some("/a b/c.so"), 8192, Some(13000))
        );
        assert_eq!(
            Origin::parse("file:///k.co"),
            origin(Some("/k.co"), 0, None)
        );
        assert_eq!(
            Origin::parse("memory://12?offset=0x10&size=0x20"),
            origin(None, 16, Some(32))
        );
        assert_eq!(Origin::parse("ftp://x"), None);
    }
}
