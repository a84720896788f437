//! Reading one line. Every piece is a slice of that line, which is how a mistake finds its column.

use std::convert::Infallible;
use std::ops::RangeInclusive;
use std::time::Duration;

use super::command::{Access, Address, Command, Format, Segment, Stride, Topic, WaveName};
use super::words::{self, TOPICS};
use super::{LONGEST_LINE, Line, Mistake, references};
use crate::expr::Condition;
use crate::model::value::ScalarType;

/// The most steps, waves or elements that one command may ask for.
const MOST: usize = 1 << 20;
/// So that a deadline cannot overflow.
const LONGEST_HOLD: Duration = Duration::from_secs(365 * 24 * 3600);

/// The piece of the line that is wrong, and why.
type Parsed<'a, T> = Result<T, (&'a str, String)>;

fn wrong<T>(at: &str, why: impl Into<String>) -> Parsed<'_, T> {
    Err((at, why.into()))
}

pub(super) fn line(number: usize, whole: &str) -> Result<Option<Line>, Mistake> {
    if whole.len() > LONGEST_LINE {
        return Err(Mistake {
            column: 1,
            message: format!("a line may have at most {LONGEST_LINE} bytes"),
        });
    }
    let column = |piece: &str| {
        let offset = piece.as_ptr().addr() - whole.as_ptr().addr();
        whole[..offset].chars().count() + 1
    };
    let text = without_comment(whole).trim();
    if text.is_empty() {
        return Ok(None);
    }
    let command = command(text, 0).map_err(|(at, message)| Mistake {
        column: column(at),
        message,
    })?;
    let argument = first_word(text).1;
    Ok(Some(Line {
        number,
        column: column(if argument.is_empty() { text } else { argument }),
        text: text.into(),
        command,
    }))
}

/// A comment starts at a `#` that begins a word, outside quotes.
fn without_comment(line: &str) -> &str {
    let (mut quote, mut previous) = (None, ' ');
    for (at, c) in line.char_indices() {
        match (quote, c) {
            (None, '#') if previous.is_whitespace() => return &line[..at],
            (None, '"') => quote = Some(c),
            // Elsewhere it is an apostrophe, or separates digits.
            (None, '\'') if !previous.is_alphanumeric() => quote = Some(c),
            (Some(open), _) if open == c && previous != '\\' => quote = None,
            _ => {}
        }
        previous = c;
    }
    line
}

fn first_word(text: &str) -> (&str, &str) {
    let (word, rest) = text.split_at(text.find(char::is_whitespace).unwrap_or(text.len()));
    (word, rest.trim_start())
}

/// `depth` is the number of `apply all` before it.
fn command(text: &str, depth: usize) -> Parsed<'_, Command> {
    let name = first_word(text).0;
    let name = &name[..name
        .find(['/', '"'])
        .filter(|&at| at > 0)
        .unwrap_or(name.len())];
    let word = words::find(name).map_err(|why| (text, why))?;
    let rest = text[name.len()..].trim_start();
    let usage = || {
        let form = format!("{} {}", word.name, word.usage);
        (rest, format!("the form is `{}`", form.trim_end()))
    };
    let some = || Some(rest).filter(|rest| !rest.is_empty());
    let needed = || some().ok_or_else(usage);
    let bare = |command| some().map_or(Ok(command), |_| Err(usage()));
    let optional = |range| some().map(|text| number(text, range)).transpose();
    let times = || Ok(optional(1..=MOST)?.unwrap_or(1));
    let step = |stride| Ok(Command::Step(stride, times()?.try_into().unwrap_or(1)));
    let watch = |access| Ok(Command::Watch(access, expression(needed()?)?));
    Ok(match word.name {
        "break" | "tbreak" => breakpoint(rest, word.name == "tbreak")?,
        "watch" => watch(Access::Write)?,
        "rwatch" => watch(Access::Read)?,
        "awatch" => watch(Access::Any)?,
        "delete" => {
            let numbers = rest.split_whitespace().map(|it| number(it, 1..=u32::MAX));
            Command::Delete(numbers.collect::<Parsed<_>>()?)
        }
        "run" if rest.is_empty() => Command::Continue,
        "continue" => bare(Command::Continue)?,
        "wait" => Command::Wait(number(needed()?, 1..=MOST)?),
        "resume" => Command::Resume(some().map(wave).transpose()?),
        "interrupt" => bare(Command::Interrupt)?,
        "hold" => match humantime::parse_duration(needed()?) {
            Ok(time) if time <= LONGEST_HOLD => Command::Hold(time),
            _ => wrong(rest, "expected a time like 20ms or 1.5s, of at most a year")?,
        },
        "lock" if rest == "on" || rest == "off" => Command::Lock(rest == "on"),
        "stepi" => step(Stride::Instruction)?,
        "step" => step(Stride::Into)?,
        "next" => step(Stride::Over)?,
        "finish" => bare(Command::Finish)?,
        "wave" | "lane" if first_word(rest).0 == "apply" => match first_word(first_word(rest).1) {
            ("all", inner) if !inner.is_empty() => applied(word.name == "wave", inner, depth)?,
            _ => Err(usage())?,
        },
        "wave" => Command::Wave(some().map(wave).transpose()?),
        "lane" => Command::Lane(optional(0..=63)?),
        "frame" => Command::Frame(optional(0..=MOST)?),
        "up" => Command::Up(times()?.cast_signed()),
        "down" => Command::Up(-times()?.cast_signed()),
        "print" => match first_word(needed()?) {
            ("/x", value) => Command::Print(Format::Hexadecimal, expression(value)?),
            ("/d", value) => Command::Print(Format::Natural, expression(value)?),
            _ if rest.starts_with('/') => wrong(rest, "the formats are /x and /d")?,
            _ => Command::Print(Format::Natural, expression(rest)?),
        },
        "expect" if rest.starts_with('"') => Command::ExpectText(quoted(rest)?),
        "expect" => Command::Expect(expression(needed()?)?),
        "set" => assignment(rest)?.ok_or_else(usage)?,
        "x" => examine(needed()?)?,
        "backtrace" => bare(Command::Backtrace)?,
        "disassemble" => Command::Disassemble(optional(0..=MOST)?.unwrap_or(5)),
        "info" => info(rest)?,
        "capture" if rest.starts_with('"') => Command::Capture(quoted(rest)?),
        "capture" => Command::Capture(needed()?.into()),
        "echo" => Command::Echo(quoted(rest).unwrap_or_else(|_| rest.into())),
        "help" => {
            let word = some().map(words::find).transpose();
            Command::Help(word.map_err(|why| (rest, why))?.map(|it| it.name.into()))
        }
        "quit" => bare(Command::Quit)?,
        "require" => match first_word(rest) {
            ("gpus", count) => Command::RequireGpus(number(count, 1..=64)?),
            ("faults", "") => Command::RequireFaults,
            _ => Err(usage())?,
        },
        "hipcc" => Command::Compile(shell_words(needed()?)?),
        "run" | "exec" => {
            Command::Launch([vec![word.name.into()], shell_words(needed()?)?].concat())
        }
        _ => Err(usage())?,
    })
}

fn number<T>(text: &str, range: RangeInclusive<T>) -> Parsed<'_, T>
where
    T: std::str::FromStr + PartialOrd + std::fmt::Display,
{
    match text.parse() {
        Ok(number) if range.contains(&number) => Ok(number),
        _ => wrong(
            text,
            format!(
                "expected a number from {} to {}",
                range.start(),
                range.end()
            ),
        ),
    }
}

fn shell_words(text: &str) -> Parsed<'_, Vec<String>> {
    shlex::split(text).ok_or((text, "a quote is left open".into()))
}

/// A string as JSON writes one.
fn quoted(text: &str) -> Parsed<'_, String> {
    serde_json::from_str(text).or_else(|_| wrong(text, "expected one string in double quotes"))
}

fn expression(text: &str) -> Parsed<'_, String> {
    // A name of the same length stands in for each `$name`, so that offsets stay true.
    let stand_in = |it: &references::Reference| Ok::<_, Infallible>("_".repeat(it.text.len()));
    let Ok(plain) = references::replace(text, stand_in);
    match Condition::mistake_in(&plain) {
        Some((at, why)) => wrong(text.get(at..).unwrap_or(text), why),
        None => Ok(text.into()),
    }
}

fn breakpoint(text: &str, once: bool) -> Parsed<'_, Command> {
    let is_word = |&(at, _): &(usize, &str)| {
        let (before, after) = (text[..at].chars().last(), text[at + 2..].chars().next());
        before.is_none_or(char::is_whitespace)
            && after.is_none_or(|c| c.is_whitespace() || c == '(')
    };
    let (place, condition) = match text.match_indices("if").find(is_word) {
        Some((at, _)) => (text[..at].trim(), Some(text[at + 2..].trim_start())),
        None => (text, None),
    };
    let location = match place {
        "" => None,
        _ if place.starts_with('"') => Some(quoted(place)?),
        _ => Some(place.into()),
    };
    let location = location.map(|name| name.parse()).transpose();
    Ok(Command::Break {
        location: location.map_err(|error: crate::Error| (place, error.to_string()))?,
        condition: condition.map(expression).transpose()?,
        once,
    })
}

fn wave(text: &str) -> Parsed<'_, WaveName> {
    let any = |text| number(str::trim(text), 0..=u32::MAX);
    let Some((workgroup, index)) = text.split_once('/') else {
        return wrong(
            text,
            "a wave is X,Y,Z/N: its workgroup, and its number there",
        );
    };
    let (gpu, workgroup) = match workgroup.split_once(':') {
        Some((gpu, rest)) => (Some(number(gpu.trim(), 0..=255)?), rest),
        None => (None, workgroup),
    };
    let mut axes = workgroup.splitn(3, ',').map(any);
    let mut axis = || axes.next().unwrap_or(Ok(0));
    Ok(WaveName {
        gpu,
        workgroup: [axis()?, axis()?, axis()?],
        number: any(index)?,
    })
}

fn applied(to_waves: bool, text: &str, depth: usize) -> Parsed<'_, Command> {
    use Command::{Backtrace, EveryLane, EveryWave, Examine, Expect, Info, Print, Set, Store};
    let refusal = "`apply all` repeats print, expect, set, x, bt and info, in waves and then lanes";
    if depth > 1 {
        return wrong(text, refusal);
    }
    let inner = Box::new(command(text, depth + 1)?);
    match (&*inner, to_waves) {
        (
            Print(..) | Expect(_) | Set(..) | Store(..) | Examine { .. } | Backtrace | Info(..),
            _,
        )
        | (EveryLane(_), true) => Ok(if to_waves { EveryWave } else { EveryLane }(inner)),
        _ => wrong(text, refusal),
    }
}

fn address(text: &str) -> Parsed<'_, Address> {
    let (segment, value) = match text.split_once('#') {
        None => (Segment::Generic, text),
        Some(("generic", value)) => (Segment::Generic, value),
        Some(("global", value)) => (Segment::Global, value),
        Some(("local", value)) => (Segment::Local, value),
        Some(("private" | "private_lane", value)) => (Segment::Private, value),
        Some(_) => wrong(text, "the spaces are generic, global, local and private")?,
    };
    Ok(Address {
        segment,
        expression: expression(value)?,
    })
}

/// `None` if it has no `=`.
fn assignment(text: &str) -> Parsed<'_, Option<Command>> {
    let text = match first_word(text) {
        ("var" | "variable", rest) if !rest.starts_with('=') => rest,
        _ => text,
    };
    let assigns = |&(at, _): &(usize, &str)| {
        !text[..at].ends_with(['=', '!', '<', '>']) && !text[at + 1..].starts_with('=')
    };
    let Some((at, _)) = text.match_indices('=').find(assigns) else {
        return Ok(None);
    };
    let (target, value) = (text[..at].trim_end(), text[at + 1..].trim_start());
    let typed = target.strip_prefix('{').and_then(|it| it.split_once('}'));
    Ok(Some(match typed {
        Some((name, place)) => {
            let element = match name.trim() {
                "char" => Ok(ScalarType::I8),
                "short" => Ok(ScalarType::I16),
                "int" => Ok(ScalarType::I32),
                "unsigned" => Ok(ScalarType::U32),
                "long" => Ok(ScalarType::I64),
                "float" => Ok(ScalarType::F32),
                "double" => Ok(ScalarType::F64),
                other => other.parse(),
            };
            let element = element.map_err(|error| (name, error.to_string()))?;
            Command::Store(element, address(place.trim_start())?, expression(value)?)
        }
        None => Command::Set(expression(target)?, expression(value)?),
    }))
}

fn examine(text: &str) -> Parsed<'_, Command> {
    use ScalarType::{F16, F32, F64, I8, I16, I32, I64, U8, U16, U32, U64};
    let (how, place) = text
        .strip_prefix('/')
        .map_or((&text[..0], text), first_word);
    let letters = how.trim_start_matches(|c: char| c.is_ascii_digit());
    let digits = &how[..how.len() - letters.len()];
    let (mut kind, mut size) = ('x', 2);
    for (at, letter) in letters.char_indices() {
        match "bhwg".find(letter) {
            Some(index) => size = index,
            None if "xduf".contains(letter) => kind = letter,
            None => wrong(
                &letters[at..],
                "the formats are x, d, u and f, and the sizes b, h, w and g",
            )?,
        }
    }
    Ok(Command::Examine {
        count: match digits {
            "" => 1,
            _ => number(digits, 1..=MOST)?,
        },
        element: match (kind, size) {
            ('f', 0) => wrong(letters, "a float has the size h, w or g")?,
            ('f', _) => [F16, F32, F64][size - 1],
            ('d', _) => [I8, I16, I32, I64][size],
            _ => [U8, U16, U32, U64][size],
        },
        format: match kind {
            'x' => Format::Hexadecimal,
            _ => Format::Natural,
        },
        address: address(place)?,
    })
}

fn info(text: &str) -> Parsed<'_, Command> {
    let (name, rest) = first_word(text);
    let begun = TOPICS.iter().filter(|topic| topic.0.starts_with(name));
    let topic = match (name, &begun.collect::<Vec<_>>()[..]) {
        ("b", _) => Topic::Breakpoints,
        (_, [topic]) => topic.1,
        _ => {
            let all = TOPICS.map(|topic| topic.0).join(", ");
            wrong(text, format!("the topics are {all}"))?
        }
    };
    if topic != Topic::Registers && !rest.is_empty() {
        return wrong(rest, "only `info registers` takes names");
    }
    let names = rest.split([' ', '\t', ',']).filter(|it| !it.is_empty());
    let names = names.map(|name| name.trim_start_matches('$').into());
    Ok(Command::Info(topic, names.collect()))
}
