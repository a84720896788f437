//! What becomes of dumps: their text, the capture, and saved code objects.
//!
//! A failure to write is kept for the end. It never stops the probe, let alone the program.

use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use crate::Agent;
use crate::capture::{self, Bodies, Origin, Writer};
use crate::dbgapi::journal;
use crate::engine::Depth;
use crate::model::dispatch::Dispatch;
use crate::model::dump::{Contents, Dump, Trigger};
use crate::model::environment::Environment;
use crate::model::hex::Hex;
use crate::model::launched::Launched;
use crate::model::outcome::{Outcome, Program};
use crate::output::Stream;
use crate::plan::{Plan, host_name};
use crate::report::escape::Terminal;
use crate::report::{dump, wave::Detail};
use crate::target::WatchTarget;
use crate::{Error, Result, output};
use crate::{own_memory, runtime};

/// The most bytes of one piece of the application's memory that are saved.
const LARGEST_MEMORY: u64 = 256 << 20;

/// Is given the result so far, and whether a dump has just been added to it.
pub type Checkpoint = Box<dyn FnMut(&mut Outcome, bool) -> Result<()> + Send>;

pub(crate) struct Scribe {
    plan: Arc<Plan>,
    pub(crate) environment: Environment,
    pub(crate) program: Option<Program>,
    pub(crate) checkpoint: Option<Checkpoint>,
    /// Our own launch, which a capture keeps even if no dump shows it.
    pub(crate) launched: Option<Launched>,
    out: Stream,
    /// The capture under way, and its path unless it is a scratch one.
    draft: Option<(Writer, Option<PathBuf>)>,
    dumps: u32,
    /// Where the next dump is saved, in place of `--capture`.
    pub(super) once: Option<PathBuf>,
    error: Option<Error>,
}

impl Scribe {
    pub(crate) fn new(plan: Arc<Plan>, environment: Environment, out: Stream) -> Self {
        Self {
            plan,
            environment,
            program: None,
            checkpoint: None,
            launched: None,
            out,
            draft: None,
            dumps: 0,
            once: None,
            error: None,
        }
    }

    /// Prints text for people.
    pub(crate) fn print(&mut self, text: impl std::fmt::Display) {
        self.out.put(Terminal(text).to_string());
    }

    fn note(&mut self, result: Result<()>) {
        self.error = self.error.take().or(result.err());
    }

    /// Writes to the draft, and gives it up if that fails.
    fn write<T>(&mut self, write: impl FnOnce(&mut Writer) -> io::Result<T>) -> Option<T> {
        let error = match write(&mut self.draft.as_mut()?.0) {
            Ok(value) => return Some(value),
            Err(error) => error,
        };
        let path = self.draft.take()?.1.unwrap_or_else(std::env::temp_dir);
        self.note(Err(output::cannot_write(&path, &error)));
        None
    }

    /// Gets ready for a dump's waves, and says which it wants whole; `None` if it has no use for it.
    pub(super) fn begin(&mut self, trigger: Trigger) -> Option<Depth> {
        let is_kept = self.plan.capture.is_some() || self.once.is_some();
        if trigger == Trigger::Barrier && !is_kept {
            return None;
        }
        self.dumps += u32::from(self.once.is_none());
        let is_whole = is_kept || self.plan.all;
        self.draft = None;
        if is_whole || trigger == Trigger::Fault {
            self.start_draft();
        }
        Some(if is_whole && self.draft.is_some() {
            Depth::All
        } else {
            Depth::Faults
        })
    }

    fn start_draft(&mut self) {
        let path = self
            .plan
            .capture
            .as_ref()
            .map(|path| self.plan.path(path, self.dumps));
        let path = self.once.clone().or(path);
        let words = std::env::args_os().map(|word| word.to_string_lossy().into_owned());
        let origin = Origin {
            waveprobe: env!("CARGO_PKG_VERSION").into(),
            command: self
                .program
                .as_ref()
                .map_or_else(|| words.collect(), |own| own.command.clone()),
            host: host_name(),
            pid: std::process::id(),
            time: humantime::format_rfc3339_seconds(SystemTime::now()).to_string(),
            dbgapi_calls: journal::recent_calls()
                .iter()
                .map(ToString::to_string)
                .collect(),
            dbgapi_log: journal::recent_messages(),
            cores: Vec::new(),
        };
        match Writer::create(path.as_deref(), &origin) {
            Ok(writer) => self.draft = Some((writer, path)),
            Err(error) => {
                let path = path.unwrap_or_else(std::env::temp_dir);
                self.note(Err(output::cannot_write(&path, &error)));
            }
        }
    }

    pub(super) fn wave(&mut self, index: usize, contents: &Contents) {
        self.write(|writer| writer.wave(index, contents));
    }

    /// Saves what goes with the waves, while it is still loaded. Returns what could not be found.
    pub(super) fn surroundings(
        &mut self,
        probe: &Agent,
        dispatches: &[Arc<Dispatch>],
    ) -> Result<Vec<String>> {
        let is_kept = self.draft.as_ref().is_some_and(|draft| draft.1.is_some());
        if !is_kept && self.plan.save_code_objects.is_none() {
            return Ok(Vec::new());
        }
        let objects = probe.code_objects()?;
        for (index, (uri, bias, code)) in objects.iter().enumerate() {
            let bytes = code.bytes();
            let runs = |dispatch: &Arc<Dispatch>| code.find_kernel(&dispatch.kernel).is_ok();
            if !code.is_the_runtimes() || dispatches.iter().any(runs) {
                self.write(|writer| writer.code(uri, *bias, bytes));
            }
            if let Some(folder) = &self.plan.save_code_objects {
                let (folder, name) = (
                    self.plan.path(folder, self.dumps),
                    capture::code_file_name(index, uri),
                );
                self.note(capture::save_in(&folder, &name, |to| to.write_all(bytes)).map(drop));
            }
        }
        self.launches(probe, dispatches)?;
        let mut warnings = Vec::new();
        for target in &Arc::clone(&self.plan).capture_memory {
            let saved = self.ranges(probe, target, dispatches).and_then(|ranges| {
                (ranges.into_iter()).try_for_each(|range| self.memory(&range.0, range.1, range.2))
            });
            warnings.extend(
                saved
                    .err()
                    .map(|error| format!("--capture-memory: {error}")),
            );
        }
        Ok(warnings)
    }

    /// Saves what `run` needs to launch each dispatch again.
    fn launches(&mut self, probe: &Agent, dispatches: &[Arc<Dispatch>]) -> Result<()> {
        if let Some(own) = self.launched.clone() {
            self.write(|writer| writer.launch(&own));
            return Ok(());
        }
        for dispatch in dispatches {
            let Some(mut launched) = probe.launched(dispatch.id)? else {
                continue;
            };
            for word in launched.arguments.as_chunks().0 {
                let found = runtime::allocation_at(u64::from_le_bytes(*word));
                let found = found.map(|(start, size)| (Hex(start), size));
                let found = found.filter(|it| !launched.allocations.contains(it));
                launched.allocations.extend(found);
            }
            self.write(|writer| writer.launch(&launched));
        }
        Ok(())
    }

    /// `args` is the arguments of each dispatch that has waves, and the allocations that they point into.
    fn ranges(
        &self,
        probe: &Agent,
        target: &WatchTarget,
        dispatches: &[Arc<Dispatch>],
    ) -> Result<Vec<(String, u64, u64)>> {
        if target.text() != "args" {
            let ranges = probe.ranges(target.clone())?.into_iter();
            return Ok(ranges
                .map(|(at, size)| (target.text().into(), at, size))
                .collect());
        }
        let mut ranges = Vec::new();
        for dispatch in dispatches.iter().map(|dispatch| dispatch.id) {
            let Some((address, size)) = probe.arguments_of(dispatch)? else {
                continue;
            };
            ranges.push((
                format!("the arguments of dispatch {dispatch}"),
                address,
                size,
            ));
            for (index, word) in read_memory(address, size)?.as_chunks().0.iter().enumerate() {
                let allocation = runtime::allocation_at(u64::from_le_bytes(*word));
                let is_new = |found: &(u64, u64)| ranges.iter().all(|range| range.1 != found.0);
                let name = format!("where byte {} of those arguments points", 8 * index);
                let found = allocation.filter(is_new);
                ranges.extend(found.map(|(start, size)| (name, start, size)));
            }
        }
        Ok(ranges)
    }

    fn memory(&mut self, name: &str, address: u64, size: u64) -> Result<()> {
        let bytes = read_memory(address, size.min(LARGEST_MEMORY))?;
        let cut = (size > LARGEST_MEMORY).then(|| format!("{name}, cut from {size} bytes"));
        self.write(|writer| writer.memory(cut.as_deref().unwrap_or(name), address, &bytes));
        Ok(())
    }

    /// Prints a dump, with the registers of the first wave that has faulted or, if asked, of all.
    pub(super) fn announce(&mut self, dump: &Dump, warnings: &[String]) {
        if self.once.is_some() {
            return;
        }
        let all = self.plan.all;
        self.print(dump::Text {
            dump,
            warnings,
            all,
        });
        if let Some(bodies) = self.write(Writer::bodies) {
            // Only a reader that has gone, or a failing disk, which the capture reports.
            let _ = print_waves(&mut self.out, dump, Some(&bodies), all);
        }
        self.print("\n");
    }

    /// Hands the result so far to the checkpoint and, after a dump, puts its capture in place.
    pub(super) fn interim(&mut self, outcome: &mut Outcome, dumped: bool) {
        if dumped {
            self.commit(outcome);
        }
        let saved = self.checkpoint.as_mut().map(|save| save(outcome, dumped));
        self.note(saved.unwrap_or(Ok(())));
    }

    /// If there has been no dump, starts a capture of the stops and the code alone.
    pub(crate) fn last_look(&mut self, probe: &Agent) -> Result<Vec<String>> {
        if self.dumps > 0 {
            return Ok(Vec::new());
        }
        if self.plan.capture.is_some() {
            self.start_draft();
        }
        self.surroundings(probe, &[])
    }

    fn commit(&mut self, outcome: &mut Outcome) {
        if let Some((writer, Some(path))) = self.draft.take() {
            match writer.finish(outcome) {
                Ok(()) if self.once.is_some() => {}
                Ok(()) => self.print(format_args!("capture saved as {}\n", Path::display(&path))),
                Err(error) => self.note(Err(output::cannot_write(&path, &error))),
            }
        }
    }

    /// Puts the capture in place, and returns the first failure to write anything.
    pub(crate) fn finish(&mut self, outcome: &mut Outcome) -> Result<()> {
        self.commit(outcome);
        self.check()
    }

    /// Returns the first failure to write anything since the last call.
    pub(crate) fn check(&mut self) -> Result<()> {
        self.error.take().map_or(Ok(()), Err)
    }
}

fn read_memory(address: u64, size: u64) -> Result<Vec<u8>> {
    let mut bytes = vec![0; usize::try_from(size).unwrap_or(0)];
    own_memory::read(address, &mut bytes)
        .map_err(|_| Error::input(format!("cannot read {size} bytes at {address:#x}")))?;
    Ok(bytes)
}

/// Prints the registers of the first wave that has faulted or, if `all`, of every wave.
pub fn print_waves(
    to: &mut dyn Write,
    dump: &Dump,
    bodies: Option<&Bodies>,
    all: bool,
) -> io::Result<()> {
    let (mut to, mut text, mut last) =
        (BufWriter::with_capacity(256 << 10, to), String::new(), None);
    let has_faulted = |wave| {
        dump.spot_of(wave)
            .is_some_and(|spot| spot.reason.is_fault())
    };
    let waves = dump
        .waves
        .iter()
        .enumerate()
        .filter(|wave| all || has_faulted(wave.1));
    for (index, wave) in waves.take(if all { usize::MAX } else { 1 }) {
        let contents = bodies.map_or(Ok(None), |bodies| bodies.contents(index))?;
        if contents.is_some() {
            let detail = Detail {
                dump,
                wave,
                contents,
                lane: None,
                lds_type: None,
            };
            let workgroup = (wave.dispatch, wave.workgroup);
            text.clear();
            text.extend(["\n", &detail.heading()]);
            detail.push_contents(&mut text, last.replace(workgroup) != Some(workgroup));
            to.write_all(text.as_bytes())?;
        }
    }
    to.flush()
}
