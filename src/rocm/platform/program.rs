//! Starts a user's program, on the ROCm that it would load anyway.
//!
//! Our own processes get one installation on their library path. A user's program may have another,
//! so it gets ours only through the audit library in `loader/`, and only if it finds none.

use std::env;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;

use waveprobe_abi::loader::{FALLBACK_VARIABLE, FORCED_VARIABLE};

use super::{
    Installation, Options, alias, extend_library_path, installation, preload, variable_of,
};
use crate::agent::platform::places::{self, SYSTEM_PREFIXES};
use crate::rocm::install::library::{self, Elf, HIP, HSA};
use crate::rocm::install::{Prefix, Request, Stack, notice, on_path};
use crate::{Error, ErrorKind, Result};

/// What the dynamic loader makes of a program's dependencies.
#[derive(Default)]
struct Linked {
    /// Each one's name, and its file if there is one.
    libraries: Vec<(String, Option<PathBuf>)>,
    /// Something is missing, or too old.
    has_problem: bool,
}

impl Linked {
    /// Nothing is known of a script, or of what a program will `dlopen`.
    fn of(command: &Command) -> Self {
        let mut ldd = Command::new("ldd");
        let library_path = variable_of(command, "LD_LIBRARY_PATH");
        ldd.env("LD_LIBRARY_PATH", library_path).env("LC_ALL", "C");
        let listed = file_of(command).and_then(|file| {
            ldd.env_remove("LD_AUDIT").arg(file);
            ldd.output().ok()
        });
        let text = listed.map(|it| [it.stdout, it.stderr].concat());
        let text = String::from_utf8_lossy(text.as_deref().unwrap_or_default());
        let library = |line: &str| {
            let (name, found) = line.trim().split_once(" => ")?;
            let file = found.rsplit_once(" (0x").map(|(file, _)| file.into());
            Some((name.to_owned(), file))
        };
        Self {
            libraries: text.lines().filter_map(library).collect(),
            has_problem: text.contains("not found"),
        }
    }

    fn library(&self, name: &str) -> Option<&(String, Option<PathBuf>)> {
        let mut libraries = self.libraries.iter();
        libraries.find(|(own, _)| library::is_called(own, name))
    }

    /// The name of the HIP that it needs and does not find.
    fn missing_hip(&self) -> Option<&str> {
        let (name, file) = self.library(HIP)?;
        file.is_none().then_some(name)
    }
}

/// The file of the command's program, with links resolved as for its `$ORIGIN`.
fn file_of(command: &Command) -> Option<PathBuf> {
    let name = command.get_program();
    let file = match name.as_encoded_bytes().contains(&b'/') {
        true => name.into(),
        false => on_path(name)?,
    };
    file.canonicalize().ok().filter(|file| file.is_file())
}

/// The stack that has the HIP called `name`.
fn stack_with(name: &str) -> Option<Stack> {
    let version = library::version_in_name(Path::new(name))?;
    Stack::of_version(&library::parse_version(version)?)
}

/// Leads the command's program to a ROCm if it needs leading. Returns the one that our own commands
/// would use, if there is any.
pub(super) fn lead(
    options: &Options,
    software: bool,
    command: &mut Command,
) -> Result<Option<Installation>> {
    warn_of_spaces(command);
    let (installation, passed_over) = match installation::choose(options, software) {
        Ok((installation, passed_over)) => (Some(installation), passed_over),
        // The program may well bring its own.
        Err(error) if error.kind() == ErrorKind::Environment && options.leaves_rocm_open() => {
            (None, Vec::new())
        }
        Err(error) => return Err(error),
    };
    if let Some(dbgapi) = installation::chosen_dbgapi(options)? {
        extend_library_path(command, alias::for_programs(&dbgapi)?.as_slice());
    }
    let named = installation.as_ref().filter(|_| options.rocm.is_some());
    if let Some(named) = named {
        extend_library_path(command, &folders_of(&named.root));
    }

    let linked = Linked::of(command);
    let fallback = match named {
        Some(named) => {
            check_fit(named, &linked, command.get_program())?;
            Vec::from_iter(named.hip.parent().map(Path::to_owned))
        }
        None => {
            if linked.missing_hip().is_some() {
                passed_over.iter().for_each(notice);
            }
            fallback(options, software, &linked, command.get_program())?
        }
    };
    // An auditor costs a process some room for thread-local storage, so none is set without need.
    let runtime = linked.library(HSA).and_then(|(_, file)| file.as_deref());
    let is_right = |file: &Path| named.is_none_or(|named| file.parent() == named.hsa.parent());
    let is_needed = !fallback.is_empty() && (linked.has_problem || !runtime.is_some_and(is_right));
    preload::audit(command, is_needed)?;
    let folders = env::join_paths(&fallback).map_err(Error::environment)?;
    command.env(FALLBACK_VARIABLE, folders);
    match named {
        Some(_) => command.env(FORCED_VARIABLE, "1"),
        None => command.env_remove(FORCED_VARIABLE),
    };
    Ok(installation)
}

/// The folders of the runtime under `root`, unless the loader searches them by itself.
fn folders_of(root: &Path) -> Vec<PathBuf> {
    let is_system = SYSTEM_PREFIXES.map(Path::new).contains(&root);
    let files = [HSA, HIP].map(|name| places::find_under(root, name).filter(|_| !is_system));
    let mut folders = Vec::from_iter(files.iter().flatten().filter_map(|file| file.parent()));
    folders.retain(|folder| library::is_searchable(folder));
    folders.dedup();
    folders.into_iter().map(Path::to_owned).collect()
}

/// The folders of every ROCm here, one of which has the HIP that the program is known to lack.
fn fallback(
    options: &Options,
    software: bool,
    linked: &Linked,
    program: &OsStr,
) -> Result<Vec<PathBuf>> {
    let folders = || {
        let roots = installation::roots(software).into_iter();
        let roots = roots.filter_map(|root| std::path::absolute(root).ok());
        Vec::from_iter(roots.flat_map(|root| folders_of(&root)))
    };
    let is_here = |name: &&str| folders().iter().any(|folder| folder.join(name).exists());
    if let Some(name) = linked.missing_hip().filter(|name| !is_here(name)) {
        let lack = format!("{} needs {name}, which no ROCm here has", program.display());
        match stack_with(name) {
            Some(stack) if options.setup => Prefix::of(stack)?.install(&Request::default())?,
            Some(stack) => {
                return Err(Error::environment(format!(
                    "{lack}; run `waveprobe setup --stack {stack}`, add `--setup`, or name a ROCm \
                     with `--rocm DIR`"
                )));
            }
            None => {
                return Err(Error::environment(format!(
                    "{lack}; name one with `--rocm DIR`"
                )));
            }
        }
    }
    Ok(folders())
}

/// Refuses a ROCm of another major version, whose runtime would come to lie under the program's HIP.
fn check_fit(named: &Installation, linked: &Linked, program: &OsStr) -> Result<()> {
    match linked.library(HIP) {
        Some((name, _)) if !named.hip.with_file_name(name).exists() => {
            let other = stack_with(name).map(|stack| format!(", or give `--rocm {stack}`"));
            Err(Error::input(format!(
                "{} needs {name}, which the ROCm in {} does not have; leave out --rocm and \
                 WAVEPROBE_ROCM{}",
                program.display(),
                named.root.display(),
                other.unwrap_or_default()
            )))
        }
        _ => Ok(()),
    }
}

/// HIP reopens a program by the first word of its path in `/proc/self/maps`. With a space there,
/// every launch fails, and a program that does not check its launches just gets wrong results.
fn warn_of_spaces(command: &Command) {
    if let Some(path) = file_of(command)
        && path.to_string_lossy().contains(char::is_whitespace)
        && Elf::read(&path).is_ok_and(|elf| elf.has_kernels())
    {
        notice(format_args!(
            "HIP 6 finds no kernels in a program whose path has a space; if launches fail, move {}",
            path.display()
        ));
    }
}
