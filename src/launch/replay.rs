//! Launches a capture's dispatch again.
//!
//! Its allocations come back at other addresses, so every pointer into one is moved with it.

use std::sync::Arc;

use super::{Arg, Buffer, Gpu, Launch, Memory, Module};
use crate::agent::own_memory;
use crate::capture::{Blob, Capture};
use crate::code::{ArgKind, CodeObject, Kernel};
use crate::model::dispatch::Dispatch;
use crate::model::fault::Cause;
use crate::model::launched::Launched;
use crate::model::value::ScalarType;
use crate::report::units;
use crate::{Error, Result};

/// A buffer with more elements than this is passed by its address, and so is not printed.
const MOST_PRINTED: usize = 1 << 20;

/// One dispatch of a capture, with its code.
pub(crate) struct Replay {
    capture: Capture,
    dispatch: Dispatch,
    launched: Option<Launched>,
    code: Arc<[u8]>,
    bias: u64,
    notes: Vec<String>,
}

/// An allocation of the captured process, and what stands for it now.
struct Moved {
    start: u64,
    size: u64,
    buffer: Buffer,
}

fn relocated(moved: &[Moved], word: [u8; 8]) -> Option<[u8; 8]> {
    let address = u64::from_le_bytes(word);
    let offset = |it: &Moved| address.wrapping_sub(it.start);
    let inside = moved.iter().find(|it| offset(it) < it.size);
    let found = inside.or_else(|| moved.iter().find(|it| offset(it) == it.size))?;
    Some((found.buffer.address() + offset(found)).to_le_bytes())
}

/// The dispatch that the verdict is about, among those of `kernel` if that is given.
fn choose<'a>(capture: &'a Capture, kernel: Option<&str>) -> Result<(&'a Dispatch, usize)> {
    let outcome = &capture.outcome;
    let dump = outcome
        .dump
        .as_ref()
        .filter(|dump| !dump.dispatches.is_empty());
    let all = dump.map_or(&outcome.dispatches, |dump| &dump.dispatches);
    let has_faulted = |dispatch: &Dispatch| {
        dump.is_some_and(|dump| {
            let mut waves = dump
                .waves
                .iter()
                .filter(|it| it.dispatch == Some(dispatch.id));
            waves.any(|wave| dump.spot_of(wave).is_some_and(|it| it.reason.is_fault()))
        })
    };
    let summary = dump
        .map_or(&outcome.verdict, |dump| &dump.verdict)
        .summary
        .as_str();
    let is_named = |it: &Dispatch| {
        summary
            .split([' ', ',', ';'])
            .any(|word| word == &*it.kernel)
    };
    let wanted = all.iter().filter(|it| {
        kernel.is_none_or(|name| name == &*it.kernel || it.kernel.split('<').next() == Some(name))
    });
    let chosen = wanted.min_by_key(|it| (!has_faulted(it), !is_named(it)));
    let chosen = chosen.ok_or_else(|| match (kernel, &all[..]) {
        (Some(name), [_, ..]) => {
            let names = std::collections::BTreeSet::from_iter(all.iter().map(|it| &*it.kernel));
            let names = Vec::from_iter(names).join(", ");
            Error::input(format!(
                "the capture has no dispatch of `{name}`, only of {names}"
            ))
        }
        _ => Error::input("the capture has no dispatch: no kernel was running"),
    })?;
    Ok((chosen, all.len() - 1))
}

impl Replay {
    pub(crate) fn of(capture: Capture, kernel: Option<&str>) -> Result<Self> {
        let (dispatch, others) = choose(&capture, kernel)?;
        let mut launches = capture.launches.iter();
        let launched = launches.find(|it| it.dispatch.is_none_or(|id| id == dispatch.id));
        let name = launched.map_or(&*dispatch.kernel, |it| &it.symbol);
        let bias = launched.and_then(|it| it.bias);
        let mut found = None;
        for blob in capture
            .code
            .iter()
            .filter(|it| bias.is_none_or(|bias| bias.0 == it.address))
        {
            let bytes = Arc::<[u8]>::from(read(&capture, blob)?);
            if CodeObject::parse(Arc::clone(&bytes))?
                .find_kernel(name)
                .is_ok()
            {
                found = Some((bytes, blob.address));
                break;
            }
        }
        let (code, bias) = found.ok_or_else(|| {
            Error::input(format!("the capture lacks the code of {}", dispatch.kernel))
        })?;
        let mut notes = Vec::new();
        if others > 0 {
            notes.push(format!(
                "only {} is launched; the capture has {others} more, which --kernel can choose",
                dispatch.kernel
            ));
        }
        let whole = |axis: usize| dispatch.grid[axis].checked_mul(dispatch.block[axis]);
        if (0..3).any(|axis| whole(axis) != Some(dispatch.work_items[axis])) {
            notes.push("the grid's last workgroups were partial, and now are whole".into());
        }
        Ok(Self {
            dispatch: dispatch.clone(),
            launched: launched.cloned(),
            capture,
            code,
            bias,
            notes,
        })
    }

    pub(crate) fn capture(&self) -> &Capture {
        &self.capture
    }

    pub(crate) fn code(&self, gpu: &Gpu) -> Result<CodeObject> {
        Module::choose(gpu, &self.code, None)
    }

    /// The launch as it was, but with `given` arguments if there are any.
    pub(crate) fn launch(mut self, module: &Module, given: Vec<Arg>) -> Result<Launch> {
        let launched = self.launched.take();
        let name = launched
            .as_ref()
            .map_or(&*self.dispatch.kernel, |it| &it.symbol);
        let kernel = module.code().find_kernel(name)?;
        let (args, moved) = match &launched {
            _ if !given.is_empty() || kernel.explicit_args().next().is_none() => {
                (given, Vec::new())
            }
            Some(launched) => self.arguments(module.gpu(), kernel, launched)?,
            None => {
                return Err(Error::input(format!(
                    "the capture lacks the arguments of {}; give each with --arg",
                    kernel.signature()
                )));
            }
        };
        self.restore_variables(module, &moved)?;
        let dynamic = self
            .dispatch
            .lds_bytes
            .saturating_sub(kernel.lds_size.into());
        let mut launch = module
            .launch(&kernel.symbol)
            .grid(self.dispatch.grid)
            .block(self.dispatch.block)
            .lds(dynamic.try_into().unwrap_or(u32::MAX))
            .args(args);
        let was_plain = self.capture.outcome.verdict.cause == Some(Cause::PlainLaunch);
        let cooperative = launched.and_then(|it| it.cooperative);
        if let Some(cooperative) = cooperative.or(was_plain.then_some(false)) {
            launch = launch.cooperative(cooperative);
        }
        launch.kept = moved.into_iter().map(|it| it.buffer).collect();
        launch.notes = self.notes;
        Ok(launch)
    }

    fn arguments(
        &mut self,
        gpu: &Gpu,
        kernel: &Kernel,
        launched: &Launched,
    ) -> Result<(Vec<Arg>, Vec<Moved>)> {
        let mut values = Vec::new();
        for (position, parameter) in kernel.explicit_args().enumerate() {
            let bytes = launched.arguments.get(parameter.offset as usize..);
            let bytes = bytes.and_then(|rest| rest.get(..parameter.size as usize));
            let bytes =
                bytes.ok_or_else(|| Error::input("the capture's arguments are cut short"))?;
            let name = parameter
                .name
                .clone()
                .unwrap_or_else(|| format!("argument {position}"));
            values.push((parameter, name, bytes));
        }
        let (mut moved, mut contents) = (Vec::new(), Vec::new());
        for &(start, size) in &launched.allocations {
            let points = |word: &[u8; 8]| u64::from_le_bytes(*word).wrapping_sub(start.0) < size;
            let owner = values
                .iter()
                .find(|it| it.2.as_chunks().0.iter().any(points));
            let element = owner.filter(|it| it.0.kind == ArgKind::GlobalBuffer);
            let element = element.and_then(|it| it.0.scalar_type());
            let element = element.filter(|it| size.is_multiple_of(it.size() as u64));
            let element = element.unwrap_or(ScalarType::U8);
            let name = owner.map_or("an argument", |it| &it.1);
            let bytes = self.contents(start.0, size, name)?;
            let len = usize::try_from(size).unwrap_or(usize::MAX) / element.size();
            let buffer = Buffer::filled(gpu, element, len, Memory::Device, |_, _| {})?;
            moved.push(Moved {
                start: start.0,
                size,
                buffer,
            });
            contents.push(bytes);
        }
        for (allocation, mut bytes) in moved.iter().zip(contents) {
            relocate(&moved, &mut bytes);
            if !bytes.is_empty() {
                allocation.buffer.write_bytes(0, &bytes)?;
            }
        }
        let mut args = Vec::new();
        for (parameter, name, old) in values {
            let mut bytes = old.to_vec();
            relocate(&moved, &mut bytes);
            let is_pointer = parameter.kind == ArgKind::GlobalBuffer;
            let whole = moved
                .iter()
                .find(|it| is_pointer && old == it.start.to_le_bytes());
            let is_stray = |word: &[u8; 8]| *word != [0; 8] && relocated(&moved, *word).is_none();
            if is_pointer && old.first_chunk().is_some_and(is_stray) {
                self.notes.push(format!(
                    "{name} pointed into no allocation, as a pointer to managed or host memory \
                     does; it is passed as it was, and points at nothing"
                ));
            }
            let fits = |it: &&Moved| {
                let element = it.buffer.element_type();
                it.buffer.len() <= MOST_PRINTED
                    && parameter.scalar_type().is_none_or(|own| own == element)
            };
            args.push(
                whole
                    .filter(fits)
                    .map_or(Arg::bytes(bytes), |it| (&it.buffer).into()),
            );
        }
        Ok((args, moved))
    }

    /// The start of an allocation, as far as any of it was captured.
    fn contents(&mut self, start: u64, size: u64, name: &str) -> Result<Vec<u8>> {
        let (mut bytes, mut have) = (Vec::new(), 0);
        for blob in &self.capture.memory {
            let offset = blob.address.wrapping_sub(start);
            // A capture may claim any size, so a piece far into an allocation is left out.
            if let Ok(at) = u32::try_from(offset)
                && offset < size
                && blob.size() <= size - offset
            {
                let (at, piece) = (at as usize, read(&self.capture, blob)?);
                bytes.resize(bytes.len().max(at + piece.len()), 0);
                bytes[at..][..piece.len()].copy_from_slice(&piece);
                have = have.max(blob.size());
            }
        }
        let all = units::count(size, "byte");
        self.notes.push(match have {
            0 => format!(
                "the memory of {name} was not captured, so its {all} are zeros; \
                 --capture-memory args saves it"
            ),
            _ if have < size => format!("only {have} of the {all} of {name} were captured"),
            _ => format!("the memory of {name} is as it was at the capture, not at the launch"),
        });
        Ok(bytes)
    }

    /// Restores the device variables that were captured, and names the others.
    fn restore_variables(&mut self, module: &Module, moved: &[Moved]) -> Result<()> {
        let mut missing = Vec::new();
        for (name, variable) in module.code().user_variables() {
            let start = self.bias.wrapping_add(variable.address);
            let mut blobs = self.capture.memory.iter();
            let blob = blobs.find(|it| it.address == start && it.size() <= variable.size);
            let Some((blob, range)) =
                blob.and_then(|it| Some((it, module.global(&variable.symbol).ok()?)))
            else {
                missing.push(name);
                continue;
            };
            let mut bytes = read(&self.capture, blob)?;
            relocate(moved, &mut bytes);
            own_memory::write(range.start, &bytes)
                .map_err(|error| Error::failed(format!("cannot restore {name}: {error}")))?;
        }
        if !missing.is_empty() {
            self.notes.push(format!(
                "these device variables were not captured, and have their initial values: {}",
                missing.join(", ")
            ));
        }
        Ok(())
    }
}

fn relocate(moved: &[Moved], bytes: &mut [u8]) {
    for word in bytes.as_chunks_mut().0 {
        *word = relocated(moved, *word).unwrap_or(*word);
    }
}

fn read(capture: &Capture, blob: &Blob) -> Result<Vec<u8>> {
    let bytes = capture.bytes_of(blob);
    bytes.map_err(|error| Error::input(format!("cannot read the capture: {error}")))
}

impl Launch {
    /// What a capture keeps of this launch.
    pub(crate) fn launched(&self) -> Result<Launched> {
        let (kernel, mut arguments) = (self.metadata()?, Vec::new());
        for (parameter, arg) in kernel.explicit_args().zip(self.arguments()) {
            arguments.resize(parameter.offset as usize, 0);
            arguments.extend(arg.as_bytes());
        }
        let buffers = self
            .arguments()
            .iter()
            .filter_map(Arg::buffer)
            .chain(&self.kept);
        let place = |it: &Buffer| (it.address(), (it.len() * it.element_type().size()) as u64);
        let places = std::collections::BTreeSet::from_iter(buffers.map(place));
        let places = places.into_iter();
        Ok(Launched {
            dispatch: None,
            symbol: kernel.symbol.clone(),
            bias: None,
            arguments,
            allocations: places
                .map(|(at, size)| (crate::model::hex::Hex(at), size))
                .collect(),
            cooperative: Some(self.is_cooperative()?),
        })
    }
}
