//! The commands that read, test and write values.

use std::collections::HashSet;

use waveprobe_core::script::references::{self, Part, Reference};
use waveprobe_core::script::{Address, Command, Format, Segment};

use super::Director;
use super::inspect::name;
use crate::expr::Condition;
use crate::model::value::{ScalarType, Value};
use crate::model::variable::{Datum, Variable};
use crate::report::lanes;
use crate::{Error, Result, Show, Space};

/// The `$names` that the script cannot set.
pub(super) const COUNTS: [&str; 7] = [
    "waves",
    "workgroups",
    "gpus",
    "resident",
    "stops",
    "frames",
    "lanes",
];
const BYTES_IN_ROW: usize = 16;

/// Something for each lane, or one thing for all.
#[derive(Clone)]
pub(super) enum Data {
    Lanes(Vec<Option<Datum>>),
    Same(Datum),
}

impl Data {
    fn of(&self, lane: usize) -> Result<&Datum> {
        match self {
            Self::Lanes(lanes) => lanes.get(lane).and_then(Option::as_ref),
            Self::Same(datum) => Some(datum),
        }
        .ok_or_else(|| Error::input(format!("lane {lane} is not active")))
    }
}

fn part_of<'d>(datum: &'d Datum, part: Part) -> Option<&'d Datum> {
    match (datum, part) {
        (Datum::Members(members), Part::Member(name)) => {
            members.iter().find(|it| *it.0 == *name).map(|it| &it.1)
        }
        (Datum::Elements(elements), Part::Element(index)) => elements.get(index),
        _ => None,
    }
}

/// `value` as an expression.
fn literal(value: Value) -> String {
    match (value, value.as_float()) {
        (_, Some(float)) if float.is_nan() => "(0.0 / 0.0)".into(),
        (_, Some(float)) if float.is_infinite() => format!("({:?} / 0.0)", float.signum()),
        (Value::F32(_), _) => format!("({value}f)"),
        _ => format!("({value})"),
    }
}

fn formatted(datum: &Datum, format: Format) -> String {
    match (format, datum) {
        (Format::Hexadecimal, Datum::Scalar(Value::I32(value))) => format!("{value:#x}"),
        (Format::Hexadecimal, Datum::Scalar(Value::I64(value))) => format!("{value:#x}"),
        (Format::Hexadecimal, Datum::Scalar(value)) => {
            (value.as_integer()).map_or_else(|| value.to_string(), |it| format!("{it:#x}"))
        }
        (Format::Hexadecimal, Datum::Elements(all)) => {
            let all = Vec::from_iter(all.iter().map(|it| formatted(it, format)));
            format!("{{{}}}", all.join(", "))
        }
        _ => datum.to_string(),
    }
}

/// `value` as an `element`, in little-endian bytes.
#[allow(clippy::cast_possible_truncation, reason = "as an assignment in C")]
fn encode(element: ScalarType, value: Value) -> Result<Vec<u8>> {
    let float = (value.as_float()).or(value.as_integer().map(|it| it as f64));
    let bits = 8 * element.size();
    match (element, value.as_integer(), float) {
        (ScalarType::F32, _, Some(float)) => Ok((float as f32).to_le_bytes().into()),
        (ScalarType::F64, _, Some(float)) => Ok(float.to_le_bytes().into()),
        (ScalarType::F16 | ScalarType::Bf16, ..) => Err(Error::input(format!(
            "write the bits of an {element} as a u16"
        ))),
        (_, Some(integer), _) if (-(1 << (bits - 1))..1 << bits).contains(&integer) => {
            Ok(integer.to_le_bytes()[..element.size()].into())
        }
        _ => Err(Error::input(format!("{value} does not fit {element}"))),
    }
}

impl Director<'_, '_> {
    /// The value of one of [`COUNTS`].
    fn count(&self, name: &str) -> Result<usize> {
        let stopped = self.script.stopped.values();
        Ok(match name {
            "waves" => stopped.len(),
            "workgroups" => {
                HashSet::<_>::from_iter(stopped.map(|it| (it.dispatch, it.workgroup))).len()
            }
            "gpus" => HashSet::<_>::from_iter(stopped.map(|it| it.gpu)).len(),
            "resident" => (self.observer.probe.sample(&Show::default())?.waves()).count(),
            "frames" => self.wave()?.frames.len(),
            "lanes" => self.wave()?.exec().count_ones() as usize,
            _ => self.script.stops.try_into().unwrap_or(usize::MAX),
        })
    }

    /// The current lane's value of one of the script's `$names`. `None` is left for a register.
    fn own(&self, reference: &Reference) -> Result<Option<Datum>> {
        let counted;
        let whole = match self.script.values.get(reference.name) {
            Some(data) => data.of(self.script.lane)?,
            None if COUNTS.contains(&reference.name) => {
                let count = self.count(reference.name)?.try_into().unwrap_or(u32::MAX);
                counted = Datum::Scalar(Value::U32(count));
                &counted
            }
            None if reference.name.is_empty() => {
                return Err(Error::input(
                    "`$` has no value before `print`, `x` or `finish`",
                ));
            }
            None => return Ok(None),
        };
        let mut parts = reference.parts.iter();
        let part = parts.try_fold(whole, |datum, part| part_of(datum, *part));
        let lacks = || format!("there is no `{}` in {whole}", reference.text);
        part.cloned().map(Some).ok_or_else(|| Error::input(lacks()))
    }

    /// `text` with numbers for the script's own `$names`.
    pub(super) fn fill_in(&self, text: &str) -> Result<String> {
        references::replace(text, |reference| match self.own(reference)? {
            None => Ok(reference.text.into()),
            Some(datum) => datum.value().map(literal).ok_or_else(|| {
                Error::input(format!("`{}` is {datum}, and no number", reference.text))
            }),
        })
    }

    fn evaluate(&self, text: &str) -> Result<Data> {
        if let Some(reference) = Reference::whole(text)
            && let Some(datum) = self.own(&reference)?
        {
            return Ok(Data::Same(datum));
        }
        let filled = self.fill_in(text)?;
        let condition: Condition = filled.parse()?;
        match (condition.constant(), self.wave()) {
            (Ok(value), _) => Ok(Data::Same(Datum::Scalar(value))),
            (Err(error), Err(_)) if condition.paths().is_empty() => Err(error),
            (_, wave) => Ok(Data::Lanes(
                wave?.evaluate(&filled, self.script.frame)?.lanes,
            )),
        }
    }

    fn datum(&self, text: &str) -> Result<Datum> {
        self.evaluate(text)?.of(self.script.lane).cloned()
    }

    fn number(&self, text: &str) -> Result<Value> {
        let datum = self.datum(text)?;
        (datum.value()).ok_or_else(|| Error::input(format!("`{text}` is {datum}, and no number")))
    }

    pub(super) fn print(&mut self, format: Format, text: &str) -> Result<()> {
        let data = self.evaluate(text)?;
        let shown = formatted(data.of(self.script.lane)?, format);
        self.say(format_args!("{text} = {shown}"));
        self.remember(data);
        Ok(())
    }

    /// Makes `data` the reply's value, and that of `$`.
    fn remember(&mut self, data: Data) {
        self.tell("value", data.of(self.script.lane).ok());
        if let Data::Lanes(lanes) = &data {
            self.tell("lanes", lanes);
        }
        self.script.values.insert(String::new(), data);
    }

    pub(super) fn show_returned(&mut self, value: Variable) {
        self.say(format_args!("returned {value}"));
        self.remember(Data::Lanes(value.lanes));
    }

    pub(super) fn expect(&mut self, text: &str) -> Result<()> {
        let data = self.evaluate(text)?;
        self.judge(text, &data)
    }

    fn judge(&mut self, text: &str, data: &Data) -> Result<()> {
        let datum = data.of(self.script.lane)?;
        if datum.is_true() == Some(true) || self.reply.unmet.is_some() {
            return Ok(());
        }
        let mut names = Vec::new();
        let plain = references::replace(text, |reference| {
            names.push(reference.text.to_owned());
            Ok::<_, Error>("0".into())
        })?;
        names.extend(
            plain
                .parse::<Condition>()?
                .paths()
                .into_iter()
                .map(str::to_owned),
        );
        let known = |name: &String| Some(format!("{name} = {}", self.datum(name).ok()?));
        let mut facts = Vec::from_iter(names.iter().filter_map(known));
        facts.dedup();
        if facts.is_empty() || datum.is_true().is_none() {
            facts.insert(0, format!("it is {datum}"));
        }
        let place = self.wave().map(|wave| name(wave));
        let place = place.map(|wave| format!(", in lane {} of {wave}", self.script.lane));
        self.reply.unmet = Some(facts.join(", ") + &place.unwrap_or_default());
        Ok(())
    }

    pub(super) fn expect_text(&mut self, text: &str) {
        let said = self.script.said.trim_end();
        if !said.contains(text) {
            self.reply.unmet = Some(format!("the last command printed:\n{said}"));
        }
    }

    pub(super) fn set(&mut self, target: &str, value: &str) -> Result<()> {
        let own = Reference::whole(target).filter(|it| it.parts.is_empty());
        match own.map(|reference| reference.name) {
            Some(name) if name.is_empty() || COUNTS.contains(&name) => {
                Err(Error::input(format!("`${name}` can only be read")))
            }
            Some(name) if !self.observer.probe.has_register(name.into())? => {
                let datum = self.datum(value)?;
                self.script.values.insert(name.into(), Data::Same(datum));
                Ok(())
            }
            _ if target.trim_end().ends_with("@entry") => Err(Error::input(format!(
                "`{target}` is what the launch gave every wave, and can only be read"
            ))),
            _ => {
                let (target, value) = (self.fill_in(target)?, self.fill_in(value)?);
                (self.wave()?).assign(&target, &value, self.script.frame, self.script.lane)?;
                self.refresh()
            }
        }
    }

    /// Reads the current wave again, whose pc, mask or site's values may have been written.
    fn refresh(&mut self) -> Result<()> {
        let show = self.observer.plan.show.clone().unwrap_or_default();
        let id = self.wave()?.id();
        let stop = self.observer.probe.reread(id, show)?;
        if let Some(wave) = self.script.stopped.get_mut(&id) {
            wave.update(stop);
        }
        Ok(())
    }

    fn locate(&self, address: &Address) -> Result<(Space, u64)> {
        let lane = self.script.lane.try_into().unwrap_or(0);
        let space = match address.segment {
            Segment::Generic => Space::Generic { lane },
            Segment::Global => Space::Global,
            Segment::Local => Space::Local,
            Segment::Private => Space::Private { lane },
        };
        let value = match self.datum(&address.expression)? {
            Datum::Elements(_) => self.number(&format!("&({})", address.expression))?,
            _ => self.number(&address.expression)?,
        };
        let at = value.as_integer().and_then(|it| it.try_into().ok());
        let at = at.ok_or_else(|| Error::input(format!("{value} is no address")))?;
        Ok((space, at))
    }

    pub(super) fn store(&mut self, element: ScalarType, to: &Address, value: &str) -> Result<()> {
        let ((space, at), bytes) = (self.locate(to)?, encode(element, self.number(value)?)?);
        self.wave()?.write_memory(space, at, &bytes)
    }

    pub(super) fn examine(
        &mut self,
        count: usize,
        element: ScalarType,
        format: Format,
        address: &Address,
    ) -> Result<()> {
        let (space, at) = self.locate(address)?;
        let mut bytes = vec![0; count * element.size()];
        self.wave()?.read_memory(space, at, &mut bytes)?;
        let values = Vec::from_iter(element.decode_all(&bytes).map(Datum::Scalar));
        for (row, values) in values.chunks(BYTES_IN_ROW / element.size()).enumerate() {
            let values = Vec::from_iter(values.iter().map(|it| formatted(it, format)));
            let start = at.wrapping_add((row * BYTES_IN_ROW) as u64);
            self.say(format_args!("{start:#x}: {}", values.join(" ")));
        }
        self.remember(Data::Same(match &values[..] {
            [only] => only.clone(),
            _ => Datum::Elements(values.into()),
        }));
        Ok(())
    }

    pub(super) fn choose_lane(&mut self, lane: Option<usize>) -> Result<()> {
        let (wave, lane) = (self.wave()?, lane.unwrap_or(self.script.lane));
        let text = match wave.work_items().nth(lane) {
            None => return Err(Error::input(format!("the wave has {} lanes", wave.lanes))),
            Some(_) if wave.exec() >> lane & 1 == 0 => ", which is not active".into(),
            Some(Some([x, y, z])) => format!(", work-item {x},{y},{z}"),
            Some(None) => String::new(),
        };
        self.script.lane = lane;
        self.say(format_args!("lane {lane}{text}"));
        self.tell("lane", lane);
        Ok(())
    }

    /// Carries out `command`, and adds its facts to `each`.
    fn collect(&mut self, command: &Command, each: &mut Vec<serde_json::Value>) -> Result<()> {
        self.carry_out(command)?;
        each.push(std::mem::take(&mut self.reply.facts).into());
        Ok(())
    }

    /// Puts `heading` before what `job` says, if it says anything.
    fn under(&mut self, heading: &str, job: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let start = self.reply.text.len();
        let result = job(self);
        let said = self.reply.text.split_off(start);
        match said.lines().count() {
            0 => {}
            1 => self.say(format_args!("{heading}: {said}")),
            _ => self.say(format_args!("{heading}:\n{said}")),
        }
        result.map_err(|error| Error::new(error.kind(), format!("in {heading}: {error}")))
    }

    pub(super) fn in_every_wave(&mut self, command: &Command) -> Result<()> {
        self.wave()?;
        let mut waves = Vec::from_iter(self.script.stopped.values());
        waves.sort_by_key(|wave| wave.order());
        let waves = Vec::from_iter(waves.into_iter().map(|wave| (wave.id(), name(wave))));
        let (script, mut each) = (&*self.script, Vec::new());
        let before = (script.current, script.lane, script.frame);
        let result = waves.into_iter().try_for_each(|(id, name)| {
            if let Some(wave) = self.script.stopped.remove(&id) {
                self.script.current = None;
                self.make_current(wave);
            }
            self.tell("wave", name.strip_prefix("wave "));
            self.under(&name, |this| this.collect(command, &mut each))
        });
        (self.script.current, self.script.lane, self.script.frame) = before;
        self.tell("each", each);
        result
    }

    pub(super) fn in_every_lane(&mut self, command: &Command) -> Result<()> {
        let (wave, before) = (self.wave()?, self.script.lane);
        let active = Vec::from_iter((0..wave.lanes).filter(|lane| wave.exec() >> lane & 1 == 1));
        let own = std::mem::take(&mut self.reply.facts);
        let result = self.in_lanes(command, &active);
        self.reply.facts.extend(own);
        self.script.lane = before;
        result
    }

    fn in_lanes(&mut self, command: &Command, active: &[usize]) -> Result<()> {
        let (Command::Expect(text) | Command::Print(Format::Natural, text)) = command else {
            let mut each = Vec::new();
            for &lane in active {
                self.script.lane = lane;
                self.tell("lane", lane);
                self.under(&format!("lane {lane}"), |it| it.collect(command, &mut each))?;
            }
            self.tell("each", each);
            return Ok(());
        };
        // One evaluation serves every lane, unless a `$name` differs between them.
        let mut last: Option<(String, Data)> = None;
        let mut all = vec![None; self.wave()?.lanes];
        for &lane in active {
            self.script.lane = lane;
            let filled = self.fill_in(text).ok();
            let data = match last.take() {
                Some((same, data)) if Some(&same) == filled.as_ref() => data,
                _ => self.evaluate(text)?,
            };
            all[lane] = data.of(lane).ok().cloned();
            if matches!(command, Command::Expect(_)) {
                self.judge(text, &data)?;
            }
            last = filled.map(|filled| (filled, data));
        }
        if let Command::Print(..) = command {
            let numbers = all
                .iter()
                .map(|it| it.as_ref().map_or(Some(None), |it| it.value().map(Some)));
            match numbers.collect::<Option<Vec<_>>>() {
                Some(numbers) => self.say(format_args!("{text} = {}", lanes::values(&numbers))),
                None => (all.iter().enumerate())
                    .filter_map(|(lane, datum)| Some((lane, datum.as_ref()?)))
                    .for_each(|(lane, it)| self.say(format_args!("lane {lane}: {text} = {it}"))),
            }
            self.tell("lanes", &all);
            self.script.values.insert(String::new(), Data::Lanes(all));
        }
        Ok(())
    }
}
