//! The project's chores. Internal to waveprobe.

mod bindings;
mod dist;
mod fuzz;
mod opcodes;
mod test;
mod workspace;

use std::process::ExitCode;

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

const USAGE: &str = "\
usage: cargo xtask COMMAND

  test               set ROCm up, then run every check, test and example
  test --long        the same with the long form of each test, and each benchmark once
  stress             run the long form of the stress tests, and print their figures
  fuzz SECONDS       fuzz each parser for that long, or those whose names follow
  dist               build the release archive
  dist PROGRAM DIR   pack a program that is built already, into DIR
  bindings           regenerate the crates under ffi/
  bindings --check   fail if they differ from what the headers give
  opcodes LLVM-MC    regenerate the software GPU's opcode numbers, with LLVM 22's llvm-mc";

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let arguments: Vec<&str> = arguments.iter().map(String::as_str).collect();
    let result = match arguments[..] {
        ["test"] => test::run(false),
        ["test", "--long"] => test::run(true),
        ["stress"] => test::stress(),
        ["fuzz", seconds, ref targets @ ..] => fuzz::each_for(seconds, targets),
        ["dist"] => dist::release(),
        ["dist", program, folder] => dist::pack(program.as_ref(), folder.as_ref()),
        ["bindings"] => workspace::set_up().and_then(|prefix| bindings::write(&prefix)),
        ["bindings", "--check"] => workspace::set_up().and_then(|prefix| bindings::check(&prefix)),
        ["opcodes", llvm_mc] => opcodes::write(llvm_mc.as_ref()),
        _ => {
            eprintln!("{USAGE}");
            return ExitCode::from(2);
        }
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}
