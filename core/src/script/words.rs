//! The table of commands, which the parser, `help` and the prompt's completion share.

use super::command::Topic;

pub(super) struct Word {
    pub(super) name: &'static str,
    pub(super) aliases: &'static [&'static str],
    pub(super) usage: &'static str,
    about: &'static str,
}

const fn word(
    name: &'static str,
    aliases: &'static [&'static str],
    usage: &'static str,
    about: &'static str,
) -> Word {
    Word {
        name,
        aliases,
        usage,
        about,
    }
}

#[rustfmt::skip]
pub(super) const WORDS: &[Word] = &[
    word("break", &["b"], "[LOC] [if EXPR]", "Stop waves at a location, or at every site"),
    word("tbreak", &[], "[LOC] [if EXPR]", "The same, until its first stop"),
    word("watch", &[], "TARGET", "Stop a wave after it writes there"),
    word("rwatch", &[], "TARGET", "Stop a wave after it reads there"),
    word("awatch", &[], "TARGET", "Stop a wave after either"),
    word("delete", &["d"], "[N...]", "Remove these breakpoints and watchpoints, or all"),
    word("continue", &["c", "r"], "", "Resume the stopped waves, and wait for the next stop"),
    word("wait", &[], "N", "Wait until N waves are stopped"),
    word("resume", &[], "[WAVE]", "Resume the stopped waves, or one, and do not wait"),
    word("interrupt", &[], "", "Stop every wave"),
    word("hold", &[], "TIME", "Keep the stopped waves so for this long, while the others run"),
    word("lock", &[], "on|off", "Let only the current wave move, and no new one start"),
    word("stepi", &["si"], "[N]", "Step the current wave by instructions"),
    word("step", &["s"], "[N]", "Step it by lines, into calls"),
    word("next", &["n"], "[N]", "Step it by lines, over calls"),
    word("finish", &[], "", "Run it until the frame returns, and print the value"),
    word("wave", &["thread", "t"], "[[GPU:]X,Y,Z/N | apply all COMMAND]", "Choose the current wave, or repeat a command in each stopped one"),
    word("lane", &[], "[N | apply all COMMAND]", "Choose the current lane, or repeat a command in each active one"),
    word("frame", &["f"], "[N]", "Choose the current frame"),
    word("up", &[], "[N]", "Go to the caller's frame"),
    word("down", &[], "[N]", "Go to the callee's frame"),
    word("print", &["p"], "[/x] EXPR", "Print a value of the current lane"),
    word("expect", &[], "EXPR | \"TEXT\"", "Fail unless this holds, or the last command printed this text"),
    word("set", &[], "TARGET = EXPR", "Write a variable, a register, {TYPE}ADDRESS or a $name of your own"),
    word("x", &[], "[/NFU] [SPACE#]ADDRESS", "Print memory, as in x/8dw local#0"),
    word("backtrace", &["bt", "where"], "", "Print the current wave's frames"),
    word("disassemble", &[], "[N]", "Print N instructions on each side of the pc"),
    word("info", &["i"], "TOPIC", "List waves, lanes, dispatches, barriers, registers [NAME...], locals, args or breakpoints"),
    word("capture", &[], "FILE", "Save every wave, as --capture does"),
    word("echo", &[], "TEXT", "Print the text"),
    word("help", &["h"], "[COMMAND]", "Print this list, or one line of it"),
    word("quit", &["q", "exit", "detach"], "", "End the script: the breakpoints go, and every wave resumes"),
    word("require", &[], "gpus N | faults", "For `check --cases`: what the case needs"),
    word("hipcc", &[], "ARGS", "For `check --cases`: build ./a.out"),
    word("run", &[], "ARGS", "For `check --cases`: the kernel to launch. Alone, it is `continue`"),
    word("exec", &[], "ARGS", "For `check --cases`: the program to start"),
];

pub(super) const TOPICS: [(&str, Topic); 9] = [
    ("waves", Topic::Waves),
    ("threads", Topic::Waves),
    ("lanes", Topic::Lanes),
    ("dispatches", Topic::Dispatches),
    ("barriers", Topic::Barriers),
    ("registers", Topic::Registers),
    ("locals", Topic::Locals),
    ("args", Topic::Args),
    ("breakpoints", Topic::Breakpoints),
];

/// The command that has this name or alias, or is the only one to begin so.
pub(super) fn find(name: &str) -> Result<&'static Word, String> {
    let is_named = |word: &&Word| word.name == name || word.aliases.contains(&name);
    if let Some(word) = WORDS.iter().find(is_named) {
        return Ok(word);
    }
    let begun = WORDS.iter().filter(|word| word.name.starts_with(name));
    match begun.collect::<Vec<_>>()[..] {
        [word] => Ok(word),
        ref several @ [_, _, ..] if !name.is_empty() => {
            let names = Vec::from_iter(several.iter().map(|word| word.name));
            Err(format!("`{name}` could be {}", names.join(" or ")))
        }
        _ => Err(format!(
            "`{}` is no command; `help` lists them",
            name.escape_debug()
        )),
    }
}

/// A line for the command of this name, or for each.
pub fn help(name: Option<&str>) -> String {
    let chosen = WORDS.iter().filter(|it| name.is_none_or(|n| n == it.name));
    let line = |word: &Word| {
        let form = format!("{} {}", word.name, word.usage);
        format!("{form:25} {}\n", word.about)
    };
    chosen.map(line).collect()
}

/// Where the last word of an unfinished line starts, and what it could become. In an argument that
/// is one of `names`.
pub fn completions(line: &str, names: &[String]) -> (usize, Vec<String>) {
    let before = line.trim_end_matches(|c: char| c.is_alphanumeric() || c == '_');
    let earlier: Vec<&str> = before.split_whitespace().collect();
    let command = earlier.first().and_then(|name| find(name).ok());
    let choices: Vec<&str> = match (command.map(|word| word.name), earlier.len()) {
        (_, 0) | (Some("help"), 1) | (Some("wave" | "lane"), 3) => {
            WORDS.iter().map(|word| word.name).collect()
        }
        (Some("info"), 1) => TOPICS.iter().map(|topic| topic.0).collect(),
        (Some("lock"), 1) => vec!["on", "off"],
        (Some("wave" | "lane"), 1) => vec!["apply"],
        (Some("wave" | "lane"), 2) => vec!["all"],
        _ => names.iter().map(String::as_str).collect(),
    };
    let begun = &line[before.len()..];
    let fitting = choices.into_iter().filter(|it| it.starts_with(begun));
    (before.len(), fitting.map(str::to_owned).collect())
}
