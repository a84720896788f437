//! `waveprobe header`, `completions` and `man`: files to install beside the program.

use std::io::{self, Write};
use std::process::ExitCode;

use clap::{Command, CommandFactory};
use clap_complete::Shell;
use clap_mangen::Man;

use super::{Cli, Global};
use crate::code::SITE_HEADER;
use crate::{Error, Result};

pub(super) fn header(global: &Global) -> Result<ExitCode> {
    print("header", Ok(SITE_HEADER.into()), global)
}

pub(super) fn completions(shell: Shell, global: &Global) -> Result<ExitCode> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "waveprobe", &mut script);
    print("completions", Ok(script), global)
}

pub(super) fn man(global: &Global) -> Result<ExitCode> {
    print("man", man_page(), global)
}

/// One page for all the commands.
fn man_page() -> io::Result<Vec<u8>> {
    fn add_commands(parent: &Command, path: &str, page: &mut Vec<u8>) -> io::Result<()> {
        for command in parent
            .get_subcommands()
            .filter(|command| !command.is_hide_set())
        {
            let path = format!("{path} {}", command.get_name());
            let (man, mut sections) = (Man::new(command.clone().bin_name(&path)), Vec::new());
            man.render_synopsis_section(&mut sections)?;
            man.render_description_section(&mut sections)?;
            man.render_options_section(&mut sections)?;
            writeln!(page, ".SH \"{}\"", path.to_uppercase())?;
            write!(
                page,
                "{}",
                String::from_utf8_lossy(&sections).replace(".SH ", ".SS ")
            )?;
            add_commands(command, &path, page)?;
        }
        Ok(())
    }

    let (command, mut page) = (Cli::command(), Vec::new());
    let man = Man::new(command.clone());
    man.render_title(&mut page)?;
    man.render_name_section(&mut page)?;
    man.render_synopsis_section(&mut page)?;
    man.render_options_section(&mut page)?;
    man.render_extra_section(&mut page)?;
    add_commands(&command, "waveprobe", &mut page)?;
    Ok(page)
}

fn print(command: &str, text: io::Result<Vec<u8>>, global: &Global) -> Result<ExitCode> {
    global.refuse_json(command)?;
    global.out().put(text.map_err(Error::failed)?);
    Ok(ExitCode::SUCCESS)
}
