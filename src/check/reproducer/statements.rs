//! A case's calls and deeds as statements of C++.
//!
//! Handles and addresses differ from run to run, so each one that is passed is traced back to the
//! step that produced it, and written in terms of that step's variable.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::fmt::Write;
use std::ops::RangeInclusive;

use crate::check::diary::Deed;
use crate::dbgapi::Status;
use crate::dbgapi::record::{self, Parameter, Record, Value, number_text};
use crate::dbgapi::signature::{Kind, STATUSES, Shape};
use crate::rocm::tap;

/// The evidence is in the queries since the last call that acts. They are kept with their results:
/// at least this many calls, and at most that many.
const TAIL: RangeInclusive<usize> = 3..=12;
/// A number from here on may be an address.
const ADDRESSES: u64 = 1 << 32;
/// How far from a known address another one is taken to be relative to it.
const NEAR: u64 = 1 << 20;

#[derive(Clone, Copy)]
pub(super) enum Step<'a> {
    Call(&'a Record),
    Deed(&'a Deed),
}

/// Some lines of the program.
#[derive(Default)]
struct Statement {
    text: String,
    /// Whether it does something, and so is kept even if nothing uses its variables.
    acts: bool,
    /// The earlier statements that it needs.
    uses: Vec<usize>,
}

/// A variable, and the statement that sets it.
type Known = (String, usize);

#[derive(Default)]
pub(super) struct Writer {
    statements: Vec<Statement>,
    /// What the statement that is being written needs.
    uses: Vec<usize>,
    handles: HashMap<(&'static str, u64), Known>,
    addresses: BTreeMap<u64, Known>,
    /// The streams of each kernel's launches that nothing has waited for.
    streams: HashMap<String, VecDeque<String>>,
    /// How many variables have each name.
    names: HashMap<String, usize>,
    is_attached: bool,
    has_runtime: bool,
}

/// A C string literal.
pub(super) fn c_string(bytes: &[u8]) -> String {
    let escape = |&byte: &u8| match byte {
        b' '..=b'~' if !b"\"\\?".contains(&byte) => char::from(byte).to_string(),
        _ => format!("\\{byte:03o}"),
    };
    format!("\"{}\"", String::from_iter(bytes.iter().map(escape)))
}

fn c_bytes(bytes: &[u8]) -> String {
    format!(
        "\"{}\"",
        String::from_iter(bytes.iter().map(|byte| format!("\\x{byte:02x}")))
    )
}

/// Whether a call that succeeds changes anything. A list of a process's suspends its queues.
fn acts(call: &Record) -> bool {
    let name = call.function.trim_start_matches("amd_dbgapi_");
    let asks = [
        "get_",
        "read_",
        "dwarf_",
        "address_",
        "architecture_",
        "convert_",
        "prefetch_",
    ];
    let asks_too = [
        "_get_info",
        "_instruction",
        "_register_class",
        "_register_exists",
        "_register_list",
    ];
    let is_idle = name == "process_next_pending_event"
        && call.results().any(|it| matches!(it, Value::Handle(_, 0)));
    !is_idle
        && !asks.iter().any(|it| name.starts_with(it))
        && !asks_too.iter().any(|it| name.ends_with(it))
}

impl Writer {
    /// The statements for `steps`, after which a finding was made that `observed` this.
    pub(super) fn body(steps: &[Step], observed: &str) -> Result<String, String> {
        let mut writer = Self::default();
        let calls = steps
            .iter()
            .enumerate()
            .rev()
            .filter_map(|(index, it)| match it {
                Step::Call(call) => Some((index, acts(call))),
                Step::Deed(_) => None,
            });
        let queries = calls.clone().take_while(|(_, acts)| !acts).count();
        let tail = calls.take(queries.clamp(*TAIL.start(), *TAIL.end())).last();
        let tail = tail.map_or(0, |(index, _)| index);
        // If the finding is a status, the results beside it may be anything.
        let is_status = STATUSES
            .constants
            .iter()
            .any(|it| it.1.ends_with(&format!("_{observed}")));
        for (index, step) in steps.iter().enumerate() {
            match step {
                Step::Call(call) => {
                    writer.call(call, index >= tail, index >= tail && !is_status)?
                }
                Step::Deed(deed) => writer.deed(deed, index + 1 == steps.len())?,
            }
        }
        let mut kept = Vec::from_iter(writer.statements.iter().map(|it| it.acts));
        for (index, statement) in writer.statements.iter().enumerate().rev() {
            if kept[index] {
                statement.uses.iter().for_each(|&used| kept[used] = true);
            }
        }
        let statements = writer.statements.iter().zip(kept).filter(|(_, kept)| *kept);
        let lines = statements.flat_map(|(statement, _)| statement.text.lines());
        Ok(lines.map(|line| format!("  {line}\n")).collect())
    }

    fn push(&mut self, text: String, acts: bool) {
        let uses = std::mem::take(&mut self.uses);
        self.statements.push(Statement { text, acts, uses });
    }

    /// A new variable's name.
    fn name(&mut self, stem: &str) -> String {
        let count = self.names.entry(stem.into()).or_default();
        *count += 1;
        format!("{stem}_{count}")
    }

    fn handle(&mut self, label: &'static str, number: u64) -> Option<String> {
        let (name, statement) = self.handles.get(&(label, number))?;
        self.uses.push(*statement);
        Some(name.clone())
    }

    /// `None` for what may be an address, and is near no known one.
    fn number(&mut self, number: u64) -> Option<String> {
        let before = self.addresses.range(..=number).next_back();
        let nearest = before
            .into_iter()
            .chain(self.addresses.range(number..).next());
        match nearest.min_by_key(|(address, _)| address.abs_diff(number)) {
            _ if !(ADDRESSES..1 << 47).contains(&number) => Some(number_text(number)),
            Some((address, (name, statement))) if address.abs_diff(number) < NEAR => {
                self.uses.push(*statement);
                Some(
                    match (number.checked_sub(*address), address.abs_diff(number)) {
                        (Some(0), _) => name.clone(),
                        (Some(_), distance) => format!("{name} + {distance}"),
                        (None, distance) => format!("{name} - {distance}"),
                    },
                )
            }
            _ => None,
        }
    }

    /// The expression for an address in `bytes`, or for half of one, as a pair of SGPRs holds it.
    fn address_in(&mut self, bytes: &[u8]) -> Option<String> {
        if let Ok(whole) = bytes.try_into().map(u64::from_le_bytes) {
            return self
                .number(whole)
                .filter(|_| (ADDRESSES..1 << 47).contains(&whole));
        }
        let half = u64::from(u32::from_le_bytes(bytes.try_into().ok()?));
        let known = || self.addresses.keys().copied().filter(|it| *it < 1 << 47);
        let low = known()
            .map(|it| (it, it & !0xffff_ffff | half))
            .find(|(it, whole)| it.abs_diff(*whole) < 4096);
        match (low, known().find(|it| it >> 32 == half)) {
            (Some((_, whole)), _) => self.number(whole),
            (None, high) => Some(format!("{} >> 32", self.number(high?)?)),
        }
    }

    fn any_number(&mut self, number: u64) -> String {
        self.number(number).unwrap_or_else(|| number_text(number))
    }

    fn deed(&mut self, deed: &Deed, is_last: bool) -> Result<(), String> {
        let text = match deed {
            Deed::Other(why) => return Err((*why).into()),
            Deed::StartRuntime if self.has_runtime => return Ok(()),
            Deed::StartRuntime if self.is_attached => {
                return Err("the runtime starts under the debugger".into());
            }
            Deed::StartRuntime => {
                self.has_runtime = true;
                "HIP(hipFree(nullptr));".into()
            }
            Deed::Allocate { address, words } => {
                let (name, bytes) = (self.name("buffer"), 4 * u64::from(*words));
                (self.addresses).insert(*address, (name.clone(), self.statements.len()));
                format!(
                    "uint64_t {name};\nHIP(hipHostMalloc((void **)&{name}, {bytes}, hipHostMallocCoherent));\n\
                     memset((void *){name}, 0, {bytes});"
                )
            }
            Deed::Launch {
                kernel,
                grid,
                block,
                lds,
                arguments,
            } => {
                let stream = self.name("stream");
                self.streams
                    .entry(kernel.clone())
                    .or_default()
                    .push_back(stream.clone());
                let [grid, block] = [grid, block].map(|[x, y, z]| format!("dim3({x}, {y}, {z})"));
                let arguments = arguments
                    .iter()
                    .map(|&it| format!("(unsigned *)({})", self.any_number(it)));
                format!(
                    "hipStream_t {stream};\nHIP(hipStreamCreateWithFlags(&{stream}, hipStreamNonBlocking));\n\
                     {kernel}<<<{grid}, {block}, {lds}, {stream}>>>({});",
                    Vec::from_iter(arguments).join(", ")
                )
            }
            Deed::Store { address, word } => format!(
                "*(volatile unsigned *)({}) = {word};",
                self.any_number(*address)
            ),
            Deed::Read { address, words } if is_last => format!(
                "static const unsigned seen[] = {{{}}};\nSAME(!memcmp((void *)({}), seen, sizeof seen));",
                Vec::from_iter(words.iter().map(u32::to_string)).join(", "),
                self.any_number(*address),
            ),
            Deed::Read { .. } => return Ok(()),
            Deed::Wait { kernel, ended } => {
                let stream = self.streams.get_mut(kernel).and_then(VecDeque::pop_front);
                let stream =
                    stream.ok_or("it waits for a kernel that it launched in another way")?;
                format!("SAME({}ends({stream}));", if *ended { "" } else { "!" })
            }
            Deed::Pause => "usleep(500000);  // The waves get going.".into(),
            Deed::Inject { operation, errno } => {
                let number = tap::operation_named(operation).unwrap_or_default();
                let error = std::io::Error::from_raw_os_error(*errno);
                format!("failures[{number}] = {errno};  // KFD_IOC_DBG_TRAP_{operation}: {error}")
            }
        };
        self.push(text, true);
        Ok(())
    }

    fn call(&mut self, call: &Record, is_kept: bool, checks_results: bool) -> Result<(), String> {
        let name = call.function.trim_start_matches("amd_dbgapi_");
        match name {
            "get_version" | "get_build_name" => return Ok(()),
            "initialize" => self.handles.clear(),
            "process_attach" => self.is_attached = true,
            "process_detach" | "finalize" => self.is_attached = false,
            _ => {}
        }
        let (mut text, mut places) = (String::new(), Vec::new());
        let mut arguments = Vec::new();
        for parameter in &call.parameters {
            let (argument, place) = self.argument(call, parameter, &mut text)?;
            arguments.push(argument);
            places.push(place);
        }
        let waits =
            name == "process_next_pending_event" && call.parameters.iter().all(|it| it.word != 0);
        let function = if waits { "next_event" } else { call.function };
        let invocation = format!("{function}({})", arguments.join(", "));
        let status = STATUSES.names(call.status.unwrap_or(Status::SUCCESS).number());
        let status = status.map_or("ERROR", |names| {
            names[0].trim_start_matches("AMD_DBGAPI_STATUS_")
        });
        if name == "wave_resume" && call.parameters[2].word != 0 {
            text += "signal(SIGABRT, [](int) { for (;;) pause(); });  // The runtime aborts, on its own thread.\n";
        }
        text += if call.without_memory {
            "out_of_memory = true;\n"
        } else {
            ""
        };
        let _ = match call.status {
            _ if name == "set_log_level" => writeln!(text, "{invocation};"),
            Some(_) => writeln!(text, "CALL({invocation}, {status});"),
            None => writeln!(
                text,
                "printf(\"%s\\n  did not return in the failing run\\n\", {});\n{invocation};\n\
                 end(0, \"Not shown: this time, it returned\");",
                c_string(invocation.as_bytes())
            ),
        };
        text += if call.without_memory {
            "out_of_memory = false;\n"
        } else {
            ""
        };

        let results = call.parameters.iter().zip(places);
        let results =
            Vec::from_iter(results.filter_map(|(it, place)| Some((it.got.as_ref()?, place?))));
        for (value, place) in &results {
            let check = self.same(value, place, checks_results);
            let _ = check.map(|check| writeln!(text, "SAME({check});"));
        }
        let own = self.statements.len();
        self.push(
            text,
            is_kept || (acts(call) && call.status == Some(Status::SUCCESS)),
        );
        for (value, place) in results {
            self.learn(value, place, own);
        }
        Ok(())
    }

    /// The expression for an argument, and the variable that it points to, which `text` declares.
    fn argument(
        &mut self,
        call: &Record,
        parameter: &Parameter,
        text: &mut String,
    ) -> Result<(String, Option<String>), String> {
        let word = parameter.word;
        let plain = match (parameter.shape, &parameter.given) {
            (_, Some(Value::Null)) => "nullptr".into(),
            (Shape::Opaque | Shape::Callbacks, _) if word == 0 => "nullptr".into(),
            (Shape::Handle("address_space"), _) if word == 1 => {
                "AMD_DBGAPI_ADDRESS_SPACE_GLOBAL".into()
            }
            (Shape::Handle(label), _) => (self.handle(label, word))
                .unwrap_or_else(|| format!("amd_dbgapi_{label}_id_t{{{}}}", number_text(word))),
            (_, Some(Value::Query(query))) => query.name.into(),
            (_, Some(Value::Constant(family, value))) => match family.names(*value).as_deref() {
                Some([name]) => (*name).into(),
                Some(names) => format!("{}({})", family.c_type, names.join(" | ")),
                None => format!("{}({value})", family.c_type),
            },
            (Shape::Number, _) if !call.function.ends_with("_precision") => self.any_number(word),
            (Shape::Opaque, _) if word >= ADDRESSES => {
                return Err("it has callbacks of its own".into());
            }
            (Shape::Number | Shape::Query | Shape::Opaque, _) => format!("any({word}L)"),
            (Shape::Callbacks, _) if call.function == "amd_dbgapi_initialize" => {
                "&callbacks".into()
            }
            (_, Some(Value::Bytes(bytes, count))) if *count == bytes.len() as u64 => {
                match self.address_in(bytes) {
                    Some(address) => {
                        let (name, bits) = (self.name("address"), 8 * count);
                        let _ = writeln!(text, "uint{bits}_t {name} = {address};");
                        format!("&{name}")
                    }
                    None => c_bytes(bytes),
                }
            }
            (Shape::Size | Shape::Out(_), _) => {
                let (stem, declaration) = declaration(call, parameter);
                let name = self.name(stem);
                let _ = writeln!(text, "{};", declaration.replace("NAME", &name));
                return Ok((format!("any(&{name})"), Some(name)));
            }
            _ => {
                return Err(format!(
                    "it passes {} something too large or too odd to repeat",
                    call.function
                ));
            }
        };
        Ok((plain, None))
    }

    /// The condition that `place` holds `value` again. Only constants are compared unless `all`.
    fn same(&mut self, value: &Value, place: &str, all: bool) -> Option<String> {
        Some(match value {
            Value::Constant(family, value) => match family.names(*value) {
                Some(names) => format!("{place} == ({})", names.join(" | ")),
                None => format!("{place} == {value}"),
            },
            _ if !all => return None,
            Value::Handle(label, number) => {
                format!("{place}.handle == {}.handle", self.handle(label, *number)?)
            }
            Value::Numbers(numbers) => match numbers[..] {
                [number] => match self.number(number) {
                    Some(number) => format!("{place} == {number}"),
                    None => self.elsewhere(place)?,
                },
                _ => Vec::from_iter(
                    (0..)
                        .zip(numbers)
                        .map(|(at, it)| format!("{place}[{at}] == {it}")),
                )
                .join(" && "),
            },
            Value::Text(text) if !text.contains("0x") => {
                format!("!strcmp({place}, {})", c_string(text.as_bytes()))
            }
            Value::Bytes(bytes, _) => {
                format!("!memcmp({place}, {}, {})", c_bytes(bytes), bytes.len())
            }
            _ => return None,
        })
    }

    /// The condition that `place` holds none of the known addresses.
    fn elsewhere(&mut self, place: &str) -> Option<String> {
        self.uses.extend(self.addresses.values().map(|it| it.1));
        let tests = self
            .addresses
            .values()
            .map(|it| format!("{place} != {}", it.0));
        tests.reduce(|all, next| all + " && " + &next)
    }

    /// Notes what later steps may refer to, now that `statement` has put `value` in `place`.
    fn learn(&mut self, value: &Value, place: String, statement: usize) {
        match value {
            Value::Handle(label, number @ 1..) => {
                self.handles
                    .entry((label, *number))
                    .or_insert((place, statement));
            }
            Value::Handles(label, numbers) => {
                for (index, &number) in numbers.iter().enumerate() {
                    if !self.handles.contains_key(&(label, number)) {
                        let own = record::register_name(number).filter(|_| *label == "register");
                        let name = self.name(own.as_deref().unwrap_or(label));
                        self.handles
                            .insert((label, number), (name.clone(), self.statements.len()));
                        self.uses.push(statement);
                        self.push(format!("auto {name} = {place}[{index}];"), false);
                    }
                }
            }
            _ => {
                if let Some(address) = value.number().filter(|it| *it >= ADDRESSES) {
                    self.addresses.entry(address).or_insert((place, statement));
                }
            }
        }
    }
}

/// The stem of the name for a parameter's variable, and its declaration as `NAME`.
fn declaration(call: &Record, parameter: &Parameter) -> (&'static str, String) {
    let sizes = call.arguments().filter_map(Value::number);
    let (given, size) = (
        parameter.given.as_ref().and_then(Value::number),
        sizes.last().unwrap_or(0),
    );
    match parameter.shape {
        Shape::Out(Kind::Handle(label)) => (label, format!("amd_dbgapi_{label}_id_t NAME")),
        Shape::Out(Kind::List(label)) => ("list", format!("amd_dbgapi_{label}_id_t *NAME")),
        Shape::Out(Kind::Constant(family)) => ("answer", format!("{} NAME", family.c_type)),
        Shape::Out(Kind::Text) => ("text", "char *NAME".into()),
        Shape::Out(Kind::Numbers { bytes, count: 1 }) => {
            ("number", format!("uint{}_t NAME", 8 * bytes))
        }
        Shape::Out(Kind::Numbers { bytes, count }) => {
            ("numbers", format!("uint{}_t NAME[{count}]", 8 * bytes))
        }
        Shape::Out(Kind::Bytes) => (
            "bytes",
            format!("static char NAME[{}]", size.clamp(1, 1 << 24)),
        ),
        Shape::Out(_) => ("room", "uint64_t NAME[8]".into()),
        _ => ("size", format!("uint64_t NAME = {}", given.unwrap_or(0))),
    }
}
