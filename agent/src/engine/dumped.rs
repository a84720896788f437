//! Finding the code of a process that is gone.

use std::collections::BTreeSet;
use std::rc::Rc;

use waveprobe_core::corefile::image;

use super::Engine;
use super::objects::Object;
use crate::Result;
use crate::dbgapi::CodeObjectId;
use crate::dbgapi::dumped::Dumped;

impl Engine {
    /// Takes dbgapi's list. Without the host's memory that is empty, so then the code that is
    /// running is found by its ELF header.
    pub(super) fn list_dumped_objects(&mut self, dumped: &Dumped) -> Result<()> {
        let (process, loaded) = (&self.process, &mut self.objects.loaded);
        for id in process.code_objects()? {
            let (uri, bias) = (
                process.code_object_uri(id)?,
                process.code_object_load_address(id)?,
            );
            loaded.insert(id, Rc::new(Object::dumped(uri, bias, dumped)));
        }
        if !loaded.is_empty() {
            return Ok(());
        }
        let (read, mut starts) = (
            |at, bytes: &mut [u8]| dumped.read(at, bytes),
            BTreeSet::new(),
        );
        for dispatch in process.dispatches()? {
            starts.extend(image::start_below(
                &read,
                process.dispatch_entry_address(dispatch)?,
            ));
        }
        // A wave need not know its dispatch.
        let pcs = self.waves.keys().map(|&wave| process.wave_pc(wave));
        for pc in pcs.collect::<Result<BTreeSet<_>, _>>()? {
            starts.extend(image::start_below(&read, pc));
        }
        for (number, bias) in (1..).zip(starts) {
            let object = Object::dumped(format!("the code at {bias:#x}"), bias, dumped);
            loaded.insert(CodeObjectId::from_number(number), Rc::new(object));
        }
        Ok(())
    }

    /// The URIs of the user's code objects of which only the loaded segments could be had.
    pub(crate) fn rebuilt_objects(&self) -> Result<Vec<String>> {
        let is_users = |it: &Object| it.code().is_some_and(|code| !code.is_the_runtimes());
        let rebuilt = self.objects().filter(|it| it.is_rebuilt && is_users(it));
        Ok(rebuilt.map(|object| object.uri.clone()).collect())
    }
}
