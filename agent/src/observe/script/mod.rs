//! Carries out a script's commands, in place of the options that say what to do at a stop.
//!
//! A wave that stops is *queued*: held, but not yet given to the script. `continue` and `wait`
//! take waves from that queue, so no hit is lost however many come at once. Every other wave runs on.

mod inspect;
mod moving;
mod points;
mod values;
mod waiting;
pub mod wire;

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::convert::Infallible;
use std::fmt::{Display, Write};
use std::os::unix::net::UnixStream;

use crossbeam_channel::{Receiver, TryRecvError};
use waveprobe_core::script::{self, Command, Line};

use self::points::Point;
use self::wire::{Order, Reply, Wire};
use super::Observer;
use crate::dbgapi::{WaveCreation, WaveId};
use crate::{Error, Result, StoppedWave};

/// A script that is under way.
pub(crate) struct Script {
    wire: Wire<Order>,
    /// The line that starts the work, until it has.
    postponed: Option<String>,
    /// The waves that the script has been given.
    stopped: BTreeMap<WaveId, StoppedWave>,
    queued: VecDeque<StoppedWave>,
    /// With the lock on, the waves that it has stopped.
    locked: Option<Vec<StoppedWave>>,
    current: Option<WaveId>,
    lane: usize,
    frame: usize,
    points: BTreeMap<u32, Point>,
    last_point: u32,
    /// The script's own `$names`.
    values: HashMap<String, values::Data>,
    /// What the last command printed, an `expect` aside.
    said: String,
    /// How many stops it has been given, steps aside.
    stops: u64,
}

impl Script {
    pub(crate) fn new(stream: UnixStream) -> Result<Self> {
        let cannot = |error| Error::environment(format!("cannot take the script: {error}"));
        Ok(Self {
            wire: Wire::new(stream).map_err(cannot)?,
            postponed: None,
            stopped: BTreeMap::new(),
            queued: VecDeque::new(),
            locked: None,
            current: None,
            lane: 0,
            frame: 0,
            points: BTreeMap::new(),
            last_point: 0,
            values: HashMap::new(),
            said: String::new(),
            stops: 0,
        })
    }

    fn held(&self) -> impl Iterator<Item = &StoppedWave> {
        let locked = self.locked.iter().flatten();
        self.stopped.values().chain(&self.queued).chain(locked)
    }

    /// Takes out the held waves that are `wanted`.
    fn take(&mut self, wanted: impl Fn(&StoppedWave) -> bool) -> Vec<StoppedWave> {
        let ids = Vec::from_iter(
            self.stopped
                .values()
                .filter(|it| wanted(it))
                .map(|it| it.id()),
        );
        let mut taken = Vec::from_iter(ids.iter().filter_map(|id| self.stopped.remove(id)));
        let (chosen, rest): (VecDeque<_>, _) = self.queued.drain(..).partition(&wanted);
        self.queued = rest;
        taken.extend(chosen);
        if let Some(locked) = &mut self.locked {
            taken.extend(locked.extract_if(.., |wave| wanted(wave)));
        }
        taken
    }
}

/// A script at work in a session.
struct Director<'s, 'a> {
    observer: &'s mut Observer<'a>,
    script: &'s mut Script,
    /// Disconnects when the work ends. `None` before it has started.
    done: Option<&'s Receiver<Infallible>>,
    reply: Reply,
    /// The waves that have ended in the middle of a step.
    exited: Vec<WaveId>,
}

impl Observer<'_> {
    /// Carries out commands until one starts the work. Returns `false` if the script ends first.
    pub(crate) fn prepare(mut self, script: &mut Script) -> Result<bool> {
        Director::new(&mut self, script, None).serve()?;
        Ok(script.postponed.is_some())
    }

    /// Carries out the rest of the script. Then the breakpoints go, and every wave resumes.
    pub(crate) fn direct(&mut self, mut script: Script, done: &Receiver<Infallible>) -> Result<()> {
        let served = Director::new(self, &mut script, Some(done)).serve();
        let was_locked = script.locked.is_some();
        let waves = script.take(|_| true);
        drop(script);
        let (mut faulted, waves): (Vec<_>, Vec<_>) =
            waves.into_iter().partition(|wave| wave.reason.is_fault());
        if self.seen.failure.is_some() {
            std::mem::forget((faulted, waves));
            return served;
        }
        if !faulted.is_empty() {
            // They have been recorded, and stay as they are for the dump.
            faulted.sort_by_key(|wave| wave.order());
            self.seen.failure = Some(crate::diagnose::fault(faulted.iter().map(|wave| &**wave)));
            std::mem::forget((faulted, waves));
            return served.and(self.dump_fault());
        }
        self.seen.warn_of(self.probe.unsettled()?);
        self.probe.disarm()?;
        if was_locked {
            self.probe.set_wave_creation(WaveCreation::NORMAL)?;
        }
        self.probe.resume(waves).and(served)
    }
}

impl<'s, 'a> Director<'s, 'a> {
    fn new(
        observer: &'s mut Observer<'a>,
        script: &'s mut Script,
        done: Option<&'s Receiver<Infallible>>,
    ) -> Self {
        Self {
            observer,
            script,
            done,
            reply: Reply::default(),
            exited: Vec::new(),
        }
    }

    /// Until the script ends, or needs the work to start.
    fn serve(mut self) -> Result<()> {
        // Between commands, waves stand still because the user is thinking.
        let watchdog = self.observer.watchdog.take();
        let served = self.serve_orders();
        self.observer.watchdog = self.observer.watchdog.take().or(watchdog);
        served
    }

    fn serve_orders(&mut self) -> Result<()> {
        while let Some(order) = self.next_order()? {
            let result = match order {
                Order::Do(text) => match parse(&text) {
                    Ok(command) if command.starts_work() && self.done.is_none() => {
                        self.script.postponed = Some(text);
                        return Ok(());
                    }
                    command => command.and_then(|command| self.obey(&command)),
                },
                Order::Check(text) => parse(&text).and_then(|command| self.check(&command)),
                Order::Halt => self.halt().map(|()| self.announce_all()),
                Order::Names => {
                    self.list_names();
                    Ok(())
                }
                // It came as its command was ending anyway.
                Order::Cancel => continue,
            };
            let mut reply = std::mem::take(&mut self.reply);
            reply.error = result.err().map(|error| (error.kind(), error.to_string()));
            self.script.wire.send(&reply);
        }
        Ok(())
    }

    /// `None` when the script has ended, or something ends the session under it.
    fn next_order(&mut self) -> Result<Option<Order>> {
        if let Some(text) = self.script.postponed.take() {
            return Ok(Some(Order::Do(text)));
        }
        // The waves of a hang that a command has met can still be looked at.
        let had_failed = self.observer.seen.failure.is_some();
        while crate::end::interrupted_by().is_none()
            && (had_failed || self.observer.seen.failure.is_none())
        {
            match self.script.wire.incoming.try_recv() {
                Ok(order) => return Ok(Some(order)),
                Err(TryRecvError::Disconnected) => break,
                Err(TryRecvError::Empty) => self.turn(None, false)?,
            }
        }
        Ok(None)
    }

    fn obey(&mut self, command: &Command) -> Result<()> {
        let result = self.carry_out(command);
        let mut innermost = command;
        while let Command::EveryWave(inner) | Command::EveryLane(inner) = innermost {
            innermost = inner;
        }
        if !matches!(innermost, Command::Expect(_) | Command::ExpectText(_)) {
            self.script.said.clone_from(&self.reply.text);
        }
        result
    }

    fn carry_out(&mut self, command: &Command) -> Result<()> {
        match command {
            Command::Break {
                location,
                condition,
                once,
            } => self.set_breakpoint(location.as_ref(), condition.as_deref(), *once),
            Command::Watch(access, target) => self.set_watchpoint(*access, target),
            Command::Delete(numbers) => self.delete(numbers),
            Command::Continue => self.go_on(),
            Command::Wait(count) => self.wait(*count),
            Command::Resume(name) => self.resume(*name),
            Command::Interrupt => self.interrupt(),
            Command::Hold(time) => self.hold(*time),
            Command::Lock(on) => self.lock(*on),
            Command::Step(stride, count) => self.step(*stride, *count),
            Command::Finish => self.finish(),
            Command::Wave(name) => self.choose_wave(*name),
            Command::Lane(lane) => self.choose_lane(*lane),
            Command::Frame(frame) => self.choose_frame(frame.unwrap_or(self.script.frame)),
            Command::Up(count) => match self.script.frame.checked_add_signed(*count) {
                Some(frame) => self.choose_frame(frame),
                None => Err(Error::input("there is no frame below frame 0")),
            },
            Command::Print(format, expression) => self.print(*format, expression),
            Command::Expect(expression) => self.expect(expression),
            Command::ExpectText(text) => {
                self.expect_text(text);
                Ok(())
            }
            Command::Set(target, value) => self.set(target, value),
            Command::Store(element, address, value) => self.store(*element, address, value),
            Command::Examine {
                count,
                element,
                format,
                address,
            } => self.examine(*count, *element, *format, address),
            Command::Disassemble(reach) => self.disassemble(*reach),
            Command::Backtrace => self.backtrace(),
            Command::Info(topic, names) => self.info(*topic, names),
            Command::Capture(path) => self.capture(path),
            Command::EveryWave(inner) => self.in_every_wave(inner),
            Command::EveryLane(inner) => self.in_every_lane(inner),
            Command::Echo(text) => {
                self.say(text);
                Ok(())
            }
            Command::Help(name) => {
                self.say(script::help(name.as_deref()));
                Ok(())
            }
            // Whoever reads the script closes the socket.
            Command::Quit => Ok(()),
            Command::Launch(_)
            | Command::Compile(_)
            | Command::RequireGpus(_)
            | Command::RequireFaults => Err(Error::input(
                "that command only begins a case for `check --cases`",
            )),
        }
    }

    /// Adds whole lines to the reply.
    fn say(&mut self, text: impl Display) {
        let _ = writeln!(self.reply.text, "{}", text.to_string().trim_end());
    }

    fn tell(&mut self, key: &str, fact: impl serde::Serialize) {
        // By way of text, or a `float` would gain the digits of a `double`.
        let fact = serde_json::to_vec(&fact).and_then(|text| serde_json::from_slice(&text));
        (self.reply.facts).insert(key.into(), fact.unwrap_or_default());
    }

    fn wave(&self) -> Result<&StoppedWave> {
        let wave = (self.script.current).and_then(|id| self.script.stopped.get(&id));
        wave.ok_or_else(|| {
            Error::input("no wave is current; `continue`, `wait` or `interrupt` stops one")
        })
    }
}

fn parse(text: &str) -> Result<Command> {
    let line = Line::parse(1, text).map_err(|mistake| Error::input(mistake.message))?;
    let line = line.ok_or_else(|| Error::input("the line has no command"))?;
    Ok(line.command)
}
