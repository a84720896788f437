//! The commands that list and describe.

use std::path::Path;

use serde_json::json;
use waveprobe_core::script::{Topic, WaveName};

use super::Director;
use crate::diagnose::barrier::View;
use crate::model::barrier::Barrier;
use crate::model::dispatch::Coordinates;
use crate::model::hex::Hex;
use crate::model::stop::{Register, Stop};
use crate::model::value::Value;
use crate::report::barrier::ViewTable;
use crate::report::{lanes, stops, units};
use crate::{Error, Reason, Result, Show};

/// As `wave` takes it.
pub(super) fn name(stop: &Stop) -> String {
    WaveName::of(stop).map_or_else(|| stops::who(stop, true), |name| format!("wave {name}"))
}

/// Where a wave is, and its line if that does not say so already.
fn place(stop: &Stop) -> String {
    match stop.source().filter(|line| *line != stop.location()) {
        Some(line) => format!("{}, {line}", stop.location),
        None => stop.location.to_string(),
    }
}

impl Director<'_, '_> {
    /// Says where the current wave is.
    pub(super) fn announce(&mut self) -> Result<()> {
        let stop = Stop::clone(self.wave()?);
        let how = match stop.reason {
            Reason::Requested => "interrupted".into(),
            reason => reason.to_string(),
        };
        self.say(format_args!("{}: {how} at {}", name(&stop), place(&stop)));
        for field in stops::fields(&stop, false) {
            if field != *stop.location {
                self.say(format_args!("  {field}"));
            }
        }
        self.tell("wave", WaveName::of(&stop).map(|name| name.to_string()));
        self.tell("stop", stop);
        Ok(())
    }

    pub(super) fn announce_all(&mut self) {
        let count = self.script.stopped.len();
        let verb = if count == 1 { "is" } else { "are" };
        self.say(format_args!(
            "{} {verb} stopped",
            units::count(count as u64, "wave")
        ));
        self.tell("stopped", count);
        if self.wave().is_err() {
            let first = self.script.stopped.values().min_by_key(|it| it.order());
            let first = first.map(|wave| wave.id());
            if let Some(wave) = first.and_then(|id| self.script.stopped.remove(&id)) {
                self.make_current(wave);
            }
        }
        // With no wave, there is no more to say.
        let _ = self.announce();
    }

    pub(super) fn backtrace(&mut self) -> Result<()> {
        let (stop, mut text) = (Stop::clone(self.wave()?), String::new());
        let _ = stops::backtrace(&mut text, &stop.frames, stop.frames_incomplete());
        self.say(text);
        self.tell("frames", &stop.frames);
        self.tell("frames_incomplete", stop.frames_incomplete());
        Ok(())
    }

    pub(super) fn choose_frame(&mut self, index: usize) -> Result<()> {
        let frames = &self.wave()?.frames;
        let count = units::count(frames.len() as u64, "frame");
        let frame = frames.get(index).cloned();
        let frame = frame.ok_or_else(|| Error::input(format!("the wave has {count}")))?;
        let source = frame.source.as_ref().map(|line| format!(" at {line}"));
        self.script.frame = index;
        self.say(format_args!(
            "#{index} {}{}",
            frame.function,
            source.unwrap_or_default()
        ));
        self.tell("frame", frame);
        Ok(())
    }

    pub(super) fn disassemble(&mut self, reach: usize) -> Result<()> {
        let pc = self.wave()?.pc();
        let listing = self.observer.probe.code_around(vec![pc], reach)?.concat();
        if listing.is_empty() {
            return Err(Error::input(format!(
                "{pc:#x} is in no code that can be read"
            )));
        }
        let (mut last, mut entries) = (None, Vec::new());
        for (address, text, source) in listing {
            let source = source.map(|line| line.to_string());
            if let Some(line) = source.as_ref().filter(|_| source != last) {
                self.say(line);
            }
            let mark = if address == pc { "=>" } else { "  " };
            self.say(format_args!("{mark} {address:#x}  {text}"));
            entries.push(json!({ "address": Hex(address), "text": text, "source": source }));
            last = source;
        }
        self.tell("instructions", entries);
        Ok(())
    }

    pub(super) fn info(&mut self, topic: Topic, names: &[String]) -> Result<()> {
        match topic {
            Topic::Waves => self.list_waves(),
            Topic::Lanes => self.list_lanes(),
            Topic::Dispatches => self.list_dispatches(),
            Topic::Barriers => self.list_workgroups(),
            Topic::Registers => self.list_registers(names),
            Topic::Locals => self.list_variables(false),
            Topic::Args => self.list_variables(true),
            Topic::Breakpoints => {
                self.list_points();
                Ok(())
            }
        }
    }

    fn list_waves(&mut self) -> Result<()> {
        let sample = self.observer.probe.sample(&Show::default())?;
        self.take_events()?;
        let script = &*self.script;
        let mut rows = Vec::from_iter(sample.running.iter().map(|stop| (stop, "running", false)));
        let stopped = script.stopped.values().map(|wave| (wave, "stopped"));
        let queued = script.queued.iter().map(|wave| (wave, "queued"));
        let locked = script.locked.iter().flatten().map(|wave| (wave, "locked"));
        let held = stopped.chain(queued).chain(locked);
        rows.extend(held.map(|(wave, state)| (&**wave, state, Some(wave.id()) == script.current)));
        // One that was running in the sample may have stopped since.
        rows.sort_by_key(|row| (row.0.order(), row.1 == "running"));
        rows.dedup_by(|a, b| a.0.wave.is_some() && a.0.order() == b.0.order());
        let (mut text, mut entries) = (String::new(), Vec::new());
        for (stop, state, is_current) in rows {
            let mark = if is_current { '*' } else { ' ' };
            text += &format!("{mark} {}  {state:7}  {}\n", name(stop), place(stop));
            entries.push(json!({
                "wave": WaveName::of(stop).map(|name| name.to_string()),
                "state": state,
                "gpu": stop.gpu,
                "kernel": stop.kernel,
                "workgroup": stop.workgroup,
                "pc": stop.pc,
                "place": stop.place,
                "source": stop.source,
            }));
        }
        self.say(if text.is_empty() { "no waves" } else { &text });
        self.tell("waves", entries);
        Ok(())
    }

    fn list_lanes(&mut self) -> Result<()> {
        let stop = Stop::clone(self.wave()?);
        let dispatches = &self.observer.seen.dispatches;
        let dispatch = dispatches.iter().find(|it| Some(it.id) == stop.dispatch);
        let block = dispatch.zip(stop.workgroup).map(|(it, id)| it.block_of(id));
        // An inactive lane has a work-item too, unless the workgroup ends before it.
        let items = (block.zip(stop.wave))
            .map(|(block, wave)| crate::model::dispatch::work_items(block, wave, stop.lanes, !0));
        let mut entries = Vec::new();
        for lane in 0..stop.lanes {
            let item = items.as_ref().and_then(|items| items[lane]);
            let state = match stop.exec() >> lane & 1 == 1 {
                _ if items.is_some() && item.is_none() => "unused",
                true => "active",
                false => "inactive",
            };
            let mark = if lane == self.script.lane { '*' } else { ' ' };
            let id = item.map(|[x, y, z]| format!("  work-item {x},{y},{z}"));
            self.say(format_args!(
                "{mark} lane {lane}  {state}{}",
                id.unwrap_or_default()
            ));
            entries.push(json!({ "state": state, "work_item": item }));
        }
        self.tell("lanes", entries);
        Ok(())
    }

    fn list_dispatches(&mut self) -> Result<()> {
        let dispatches = self.observer.probe.sample(&Show::default())?.dispatches;
        if dispatches.is_empty() {
            self.say("no dispatch has waves");
        }
        for it in &dispatches {
            let (grid, block) = (Coordinates(it.grid), Coordinates(it.block));
            let sync = it.sync.map(|by| format!(", grid sync by {by}"));
            self.say(format_args!(
                "{} on GPU {}: grid {grid}, block {block}, {} bytes of LDS{}",
                it.kernel,
                it.gpu,
                it.lds_bytes,
                sync.unwrap_or_default()
            ));
        }
        self.tell("dispatches", dispatches);
        Ok(())
    }

    fn list_workgroups(&mut self) -> Result<()> {
        let sample = self.observer.probe.sample(&Show::default())?;
        let view = View::of(&sample, &self.observer.started);
        let barrier = Barrier {
            workgroups: view.workgroups,
            workgroups_omitted: view.omitted,
            ..Barrier::default()
        };
        match barrier.workgroups.is_empty() {
            true => self.say("no waves"),
            false => self.say(ViewTable(&barrier)),
        }
        self.tell("workgroups", barrier.workgroups);
        Ok(())
    }

    fn list_registers(&mut self, names: &[String]) -> Result<()> {
        let mut show: Show = names.join(",").parse()?;
        (show.all_registers, show.lds) = (show.all_registers || names.is_empty(), false);
        for name in &show.registers {
            if !self.observer.probe.has_register(name.to_string())? {
                return Err(Error::input(format!("this GPU has no register `{name}`")));
            }
        }
        let stop = self.observer.probe.reread(self.wave()?.id(), show)?;
        for (name, register) in &stop.registers {
            self.say(match register {
                Some(Register::Vector(words)) => {
                    format!("{name} = {}", lanes::register(words, stop.exec()))
                }
                Some(Register::Scalar(Value::U32(word))) => format!("{name} = {word} ({word:#x})"),
                Some(Register::Scalar(value)) => format!("{name} = {value}"),
                None => format!("{name} is not allocated"),
            });
        }
        self.tell("registers", stop.registers);
        Ok(())
    }

    fn list_variables(&mut self, arguments: bool) -> Result<()> {
        let mut variables = self.wave()?.locals(self.script.frame)?;
        variables.retain(|variable| variable.is_argument == arguments);
        if variables.is_empty() {
            self.say(if arguments {
                "no arguments"
            } else {
                "no locals"
            });
        }
        for variable in &variables {
            self.say(format_args!("{} = {variable}", variable.name));
        }
        self.tell("variables", variables);
        Ok(())
    }

    /// What the prompt can complete an argument to.
    pub(super) fn list_names(&mut self) {
        let own = self.script.values.keys().map(String::as_str);
        let mut names = Vec::from_iter(own.chain(super::values::COUNTS).map(str::to_owned));
        if let Ok(wave) = self.wave() {
            let locals = wave.locals(self.script.frame).unwrap_or_default();
            names.extend(locals.into_iter().map(|variable| variable.name));
            names.extend(wave.values.keys().map(ToString::to_string));
            names.extend(["threadIdx", "blockIdx", "blockDim", "gridDim"].map(str::to_owned));
        }
        for (_, _, code) in self.observer.probe.code_objects().unwrap_or_default() {
            if !code.is_the_runtimes() {
                names.extend(code.kernels().iter().map(|kernel| kernel.name.clone()));
                names.extend(code.sites().iter().map(|site| site.name.clone()));
            }
        }
        names.sort();
        names.dedup();
        self.say(names.join("\n").trim_start());
    }

    pub(super) fn capture(&mut self, path: &str) -> Result<()> {
        let path = self.observer.plan.path(Path::new(path), 0);
        crate::output::check_writable(&path)?;
        self.observer.capture_now(&path)?;
        self.say(format_args!("capture saved as {}", path.display()));
        Ok(())
    }
}
