//! The arguments of `waveprobe exec`, and passing them on to the probe.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;

use clap::parser::ValueSource;
use clap::{ArgMatches, Command, FromArgMatches};

use crate::agent::options::Options;
use crate::{Error, Result};

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// Print the path of the library for HSA_TOOLS_LIB, which takes its options from WAVEPROBE_OPTIONS
    #[arg(long, conflicts_with = "command")]
    library: bool,
    /// The program, and its arguments
    #[arg(
        required_unless_present = "library",
        trailing_var_arg = true,
        value_name = "PROGRAM"
    )]
    pub(super) command: Vec<OsString>,
    #[command(flatten)]
    pub(super) probe: Forwarded,
    #[command(flatten)]
    pub(super) script: crate::cli::script::Args,
}

/// The probe's options, both checked and as the user wrote them.
#[derive(Debug)]
pub(super) struct Forwarded {
    pub(super) options: Options,
    words: Vec<OsString>,
}

fn word(name: &str, value: Option<&OsStr>) -> OsString {
    let mut word = OsString::from(format!("--{name}"));
    word.extend(value.into_iter().flat_map(|value| [OsStr::new("="), value]));
    word
}

impl Forwarded {
    /// The value of the probe's variable.
    pub(super) fn variable(&self, json: Option<&Path>) -> Result<OsString> {
        let json = json.map(|path| word("json", Some(path.as_os_str())));
        let words = self.words.iter().chain(&json).map(|word| word.as_bytes());
        let joined = shlex::bytes::try_join(words).map_err(|error| Error::input(error.to_string()));
        joined.map(OsString::from_vec)
    }
}

impl FromArgMatches for Forwarded {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut words = Vec::new();
        for argument in <Options as clap::Args>::augment_args(Command::new("")).get_arguments() {
            let (id, name) = (
                argument.get_id().as_str(),
                argument.get_long().unwrap_or_default(),
            );
            if matches.value_source(id) != Some(ValueSource::CommandLine) {
                continue;
            }
            let values = matches.get_raw(id).into_iter().flatten();
            let has_value = argument.get_action().takes_values();
            words.extend(values.map(|value| word(name, has_value.then_some(value))));
        }
        Ok(Self {
            options: Options::from_arg_matches(matches)?,
            words,
        })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|new| *self = new)
    }
}

impl clap::Args for Forwarded {
    fn augment_args(command: Command) -> Command {
        Options::augment_args(command)
    }

    fn augment_args_for_update(command: Command) -> Command {
        Options::augment_args_for_update(command)
    }
}
