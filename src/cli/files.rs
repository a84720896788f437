//! Which files a command line reads and writes. Before any command runs, this refuses an output
//! that cannot be written, that would destroy an input, or that another output names too.

use std::env;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use clap::{Arg, ArgMatches, Command};

use crate::agent::plan::is_pattern;
use crate::output::{self, Names};
use crate::{Result, scenario};

/// What an argument's values are.
enum Role {
    Read,
    /// A file that is replaced when it is whole.
    Replaced,
    /// A file that is written as the work goes on, and whose opening reports its own errors.
    Log,
    Folder(Names),
}

/// The role of an option by its long name, and of a positional argument by its value's name.
fn role(command: &str, argument: &Arg) -> Option<Role> {
    let value_name = || Some(argument.get_value_names()?.first()?.as_str());
    Some(match (command, argument.get_long().or_else(value_name)?) {
        ("run" | "exec" | "check", "trace") | (_, "output" | "capture") => Role::Log,
        ("audit", "FILE") => Role::Replaced,
        (_, "json" | "html" | "csv" | "trace" | "junit" | "sum" | "export") => Role::Replaced,
        (_, "svg") => Role::Folder(|name| name.ends_with(".svg")),
        (_, "reproducer") => Role::Folder(|name| name.ends_with(".hip")),
        (_, "extract" | "save-code-objects") => Role::Folder(crate::capture::is_saved_name),
        (_, "arg" | "dbgapi" | "baseline" | "known" | "from" | "host-core" | "script") => {
            Role::Read
        }
        (_, "FILE" | "SCENARIO|FILE" | "A" | "B" | "PROGRAM") => Role::Read,
        _ => return None,
    })
}

/// The file that the `index`th value of `argument` makes the command read.
fn input(argument: &Arg, index: usize, value: &OsStr) -> Option<PathBuf> {
    let text = value.to_string_lossy();
    let value_name = argument.get_value_names().and_then(<[_]>::first);
    match value_name.map_or("", |name| name.as_str()) {
        "ARG" => text.split_once("=@").map(|(_, path)| path.into()),
        "SCENARIO|FILE" if scenario::find(&text).is_ok() => None,
        "PROGRAM" if index == 0 && !text.contains('/') => crate::rocm::install::on_path(&*text),
        _ if text == "-" => Some("/dev/stdin".into()),
        // A program's argument that names a file is taken for one.
        _ => Some(value.into()),
    }
}

pub(super) fn check(mut command: &Command, mut matches: &ArgMatches) -> Result<()> {
    while let Some((name, inner)) = matches.subcommand() {
        (command, matches) = (command.find_subcommand(name).unwrap_or(command), inner);
    }
    let mut inputs = Vec::from_iter(env::var_os("WAVEPROBE_DBGAPI").map(PathBuf::from));
    for argument in command.get_arguments() {
        let Some(role) = role(command.get_name(), argument) else {
            continue;
        };
        let values = matches.get_raw(argument.get_id().as_str());
        for (index, value) in values.into_iter().flatten().enumerate() {
            let path = Path::new(value);
            let names = match role {
                Role::Read => {
                    inputs.extend(input(argument, index, value));
                    continue;
                }
                Role::Replaced if argument.get_long() == Some("json") && value == "-" => continue,
                // `exec` fills a pattern in for each process.
                Role::Replaced if !is_pattern(path.parent().unwrap_or(path)) => {
                    output::check_writable(path).map(|()| None)?
                }
                Role::Replaced | Role::Log => None,
                Role::Folder(names) => Some(names),
            };
            let option = argument.get_long().map(|long| format!("--{long} "));
            let label = format!("{}{}", option.unwrap_or_default(), path.display());
            output::claim(label, path, names)?;
        }
    }
    inputs.iter().try_for_each(|path| output::check_input(path))
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    #[test]
    fn every_argument_that_names_a_file_has_a_role() {
        fn visit(command: &Command) {
            for argument in command.get_arguments() {
                let mut names = argument.get_value_names().into_iter().flatten();
                let is_file = names.any(|name| name.contains("FILE") || name == "LIB");
                let has_role = role(command.get_name(), argument).is_some();
                assert!(has_role || !is_file, "{command} {argument}");
            }
            command.get_subcommands().for_each(visit);
        }
        let mut command = crate::cli::Cli::command();
        command.build();
        visit(&command);
    }
}
