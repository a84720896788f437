//! The command line.
//!
//! Each subcommand is a module with its `Args` and a `run(args, &Global)`.

mod audit;
mod check;
mod compare;
mod corefile;
mod doctor;
mod exec;
mod files;
pub mod fuzzing;
mod global;
mod hipcc;
mod inspect;
mod measure;
mod reference;
mod run;
mod saved;
mod script;
mod setup;
mod show;
mod sites;
mod soft;
#[cfg(test)]
mod tests;

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::output::{self, Stream};
use crate::{ErrorKind, Result};
use global::{Global, print_error};

/// What a shell reports for a program that Ctrl-C ended.
const INTERRUPTED: u8 = 130;

const EXIT_CODES: &str = "Exit codes: 0 success; 1 a check, comparison or kernel failed; 2 wrong usage or \
    bad input; 3 the environment cannot do it; 77 unsupported on this GPU; 124 a hang was \
    diagnosed. Otherwise `exec` and `soft` pass on the program's own.";

/// Stop waves at grid barriers through amd-dbgapi, read every lane, and time the barrier.
#[derive(Debug, Parser)]
#[command(name = "waveprobe", version, after_help = EXIT_CODES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    global: Global,
}

#[derive(Debug, Subcommand)]
enum Command {
    /// Install ROCm's libraries into a private prefix
    Setup(setup::Args),
    /// Show what was found and loaded, what works, and how to mend the rest
    Doctor(doctor::Args),
    /// Launch a built-in kernel, or your own, under the probe
    Run(Box<run::Args>),
    /// Measure what suspension costs, and what it does to a grid barrier
    Measure(Box<measure::Args>),
    /// Run the conformance suite on a build of amd-dbgapi
    Check(Box<check::Args>),
    /// Put the probe inside an unmodified HIP or HSA program
    Exec(Box<exec::Args>),
    /// Run doctor, check and measure, and test the software GPU's assumptions, into one file
    Audit(audit::Args),
    /// List the sites and barriers in a source file, code object or program
    Sites(sites::Args),
    /// Print a saved result, or write it in another form
    Show(show::Args),
    /// Say what changed between two saved results
    Compare(compare::Args),
    /// Run any program on the software GPU, with no probe
    Soft(soft::Args),
    /// Compile a whole HIP program with the compiler of `setup --compiler`
    Hipcc(hipcc::Args),
    /// Print waveprobe.h, which defines WAVEPROBE_SITE
    Header,
    /// Print a shell's completion script
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
    /// Print the man page
    Man,
}

/// Runs the `waveprobe` command.
pub fn main() -> ExitCode {
    let conclude = |error: crate::Error| {
        print_error(&error);
        exit_code(error.kind())
    };
    let code = parse_and_run().unwrap_or_else(conclude);
    output::take_failure().map_or_else(conclude, |()| code)
}

fn parse_and_run() -> Result<ExitCode> {
    let mut command = Cli::command();
    let matches = match command.try_get_matches_from_mut(std::env::args_os()) {
        Ok(matches) => matches,
        Err(error) if error.use_stderr() => error.exit(),
        Err(help) => {
            // Printing it again without clap's colours meets the same failure, and keeps it.
            if help.print().is_err() {
                Stream::stdout().put(help.to_string());
            }
            return Ok(ExitCode::SUCCESS);
        }
    };
    let cli = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    cli.global.options().gpu_spec()?;
    files::check(&command, &matches)?;
    dispatch(cli)
}

fn dispatch(Cli { command, global }: Cli) -> Result<ExitCode> {
    match command {
        Command::Setup(args) => setup::run(args, &global),
        Command::Doctor(args) => doctor::run(args, &global),
        Command::Header => reference::header(&global),
        Command::Completions { shell } => reference::completions(shell, &global),
        Command::Man => reference::man(&global),
        Command::Run(args) => run::run(*args, &global),
        Command::Measure(args) => measure::run(*args, &global),
        Command::Check(args) => check::run(*args, &global),
        Command::Exec(args) => exec::run(*args, &global),
        Command::Audit(args) => audit::run(args, &global),
        Command::Sites(args) => sites::run(args, &global),
        Command::Show(args) => show::run(args, &global),
        Command::Compare(args) => compare::run(args, &global),
        Command::Soft(args) => soft::run(args, &global),
        Command::Hipcc(args) => hipcc::run(args, &global),
    }
}

/// Refuses the words that begin a case of `check --cases`, if the command line would.
fn check_launch(words: &[String]) -> Result<(), String> {
    let script = "--script=-".to_owned();
    let all = [&words[0], &words[0], &script]
        .into_iter()
        .chain(&words[1..]);
    Cli::try_parse_from(all).map(drop).map_err(|error| {
        let text = error.to_string();
        let first = text.split("\n\n").next().unwrap_or_default();
        Vec::from_iter(first.trim_start_matches("error:").split_whitespace()).join(" ")
    })
}

fn exit_code(kind: ErrorKind) -> ExitCode {
    kind.exit_code().into()
}
