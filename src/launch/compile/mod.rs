//! Compiles a [`Source`] with hiprtc, in a child process and through a cache.

pub(crate) mod assembly;
mod cache;
mod child;
mod headers;
mod inputs;
mod program;

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{env, fs, io};

use self::cache::Entry;
use self::child::Outcome;
use super::Source;
use crate::agent::child::Folder;
use crate::rocm::platform::{Installation, Options, Platform, cache_dir};
use crate::{Error, Result, output};

/// Variables through which the environment changes what hiprtc produces.
const ENVIRONMENT: [&str; 6] = [
    "HIPRTC_COMPILE_OPTIONS_APPEND",
    "HIPRTC_LINK_OPTIONS_APPEND",
    "AMD_COMGR_DRIVER_OPTIONS_APPEND",
    "GPU_ENABLE_WGP_MODE",
    "CPATH",
    "CPLUS_INCLUDE_PATH",
];

/// Compiles `source` to a code object for `arch`, such as `gfx90a` or `gfx90a:sramecc+:xnack-`.
///
/// This needs ROCm's libraries but no GPU. The result is cached until the source, a file that it
/// includes, an option or the compiler changes.
///
/// # Errors
///
/// [`Input`](crate::ErrorKind::Input), with the compiler's messages, if the source is wrong, and
/// [`Unsupported`](crate::ErrorKind::Unsupported) if the compiler crashes on it, or does not
/// know `arch`.
pub fn compile(source: &Source, arch: &str) -> Result<Vec<u8>> {
    match Platform::current() {
        Ok(platform) => compile_with(platform.installation(), source, arch),
        Err(_) => compile_with(
            &crate::rocm::platform::installation::find(&Options::default())?,
            source,
            arch,
        ),
    }
}

/// [`compile`] with the compiler of a given installation.
pub(crate) fn compile_with(
    installation: &Installation,
    source: &Source,
    arch: &str,
) -> Result<Vec<u8>> {
    if source.is_assembly() {
        return assembly::assemble(installation, source, arch, None, &[]);
    }
    check(source, arch)?;
    crate::code::remember_source(&source.path, &source.text);
    let text = labelled_text(source);
    let options = options(source, arch);
    let entry = cache_entry(installation, &text, &options);
    // Only the compiler knows which headers a command reads.
    let spare = |inputs: &[PathBuf]| inputs.iter().try_for_each(|path| output::check_input(path));
    if let Some((code, inputs)) = entry.as_ref().and_then(Entry::load) {
        return spare(&inputs).map(|()| code);
    }
    let main = program::find_main(&source.text);
    if let Some(main) = main.filter(|main| !main.conditional) {
        return Err(Error::input(whole_program(source, main)));
    }

    let began = SystemTime::now();
    let (outcome, inputs) = run(installation, source, &text, options)
        .map_err(|error| Error::environment(format!("cannot run the compiler: {error}")))?;
    let name = source.path.display();
    match outcome {
        Outcome::Code(code) => {
            spare(inputs.as_deref().unwrap_or_default())?;
            if let Some((entry, inputs)) = entry.zip(inputs) {
                // A full or read-only cache costs only time.
                let _ = entry.store(&code, &inputs, began);
            }
            Ok(code)
        }
        Outcome::Rejected(messages) => Err(rejection(source, arch, &messages, main)),
        Outcome::Crashed(_) if !knows(installation, arch) => Err(unknown_target(arch)),
        Outcome::Crashed(report) => Err(compiler_defect(source, arch, "crashed on", &report)),
        Outcome::Unusable(reason) => Err(Error::environment(format!(
            "cannot compile {name} with {}: {reason}",
            installation.hiprtc.display()
        ))),
    }
}

/// Refuses what the compiler would misread or explain badly.
fn check(source: &Source, arch: &str) -> Result<()> {
    let name = source.path.display();
    let in_target = |c: char| c.is_ascii_alphanumeric() || ":+-".contains(c);
    let is_macro = |definition: &&String| {
        definition.starts_with(|c: char| c.is_alphabetic() || c == '_')
            && !definition.contains('\0')
    };
    let problem = if !arch.starts_with("gfx") || !arch.chars().all(in_target) {
        format!("`{arch}` is not a GPU architecture, such as gfx90a or gfx90a:xnack-")
    } else if source.opt_level > 3 {
        format!("there is no -O{}; the levels are 0 to 3", source.opt_level)
    } else if source.text.contains(&0) {
        format!("{name} is not HIP source: it holds binary data")
    } else if let Some(definition) = source.defines.iter().find(|d| !is_macro(d)) {
        format!("`{definition}` does not define a macro; write NAME or NAME=VALUE")
    } else {
        return Ok(());
    };
    Err(Error::input(problem))
}

/// The source under its own name: hiprtc compiles a copy in a directory with a random one.
fn labelled_text(source: &Source) -> Vec<u8> {
    [
        &b"#line 1 "[..],
        &quoted_name(source),
        b"\n",
        &source.text,
        b"\n",
    ]
    .concat()
}

fn quoted_name(source: &Source) -> Vec<u8> {
    let mut text = b"\"".to_vec();
    for &byte in source.path.as_os_str().as_bytes() {
        match byte {
            b' '..=b'~' if byte != b'"' && byte != b'\\' => text.push(byte),
            _ => text.extend_from_slice(format!("\\{byte:03o}").as_bytes()),
        }
    }
    [&text[..], b"\""].concat()
}

fn joined(flag: &str, value: impl AsRef<OsStr>) -> OsString {
    [flag.as_ref(), value.as_ref()].into_iter().collect()
}

/// The options that do not depend on the job directory.
fn options(source: &Source, arch: &str) -> Vec<OsString> {
    let mut options = vec![
        joined("--offload-arch=", arch),
        joined("-O", source.opt_level.to_string()),
        "-std=c++17".into(),
        "-g".into(),
        "-fdebug-compilation-dir=.".into(),
    ];
    options.extend(source.features.iter().map(|it| it.option().into()));
    options.extend(source.defines.iter().map(|d| joined("-D", d)));
    options.extend(source.directory.iter().map(|d| joined("-iquote", d)));
    options.extend(source.include_dirs.iter().map(|d| joined("-I", d)));
    options
}

fn cache_entry(installation: &Installation, text: &[u8], options: &[OsString]) -> Option<Entry> {
    // hiprtc is a thin layer over the comgr beside it, which holds the compiler proper.
    let compiler = ["libamd_comgr.so.2", "libamd_comgr.so.3"]
        .map(|comgr| installation.hiprtc.with_file_name(comgr))
        .iter()
        .chain([&installation.hiprtc])
        .filter_map(|path| Some((path, fs::metadata(path).ok()?)))
        .map(|(path, file)| format!("{path:?} {} {:?}\n", file.len(), file.modified().ok()))
        .collect::<String>();
    let environment = ENVIRONMENT.map(|name| env::var_os(name).unwrap_or_default());
    let key = [text, compiler.as_bytes(), headers::ALIASES.as_bytes()]
        .into_iter()
        .chain(headers::SUPPLIED.map(|(_, text)| text.as_bytes()))
        .chain(
            environment
                .iter()
                .chain(options)
                .map(|part| part.as_bytes()),
        );
    Some(Entry::new(&cache_dir().ok()?, key))
}

/// Runs the compiler. Returns the files that its result depends on too, if it said.
fn run(
    installation: &Installation,
    source: &Source,
    text: &[u8],
    mut options: Vec<OsString>,
) -> io::Result<(Outcome, Option<Vec<PathBuf>>)> {
    let folder = Folder::new()?;
    let job = folder.path();
    let (supplied, rule) = (job.join("include"), job.join("rule"));
    headers::write(&supplied)?;
    // First, so that a `-I` for ROCm's own headers does not declare everything twice.
    options.insert(0, joined("-I", &supplied));
    options.extend(["-MD", "-MT", "code", "-MF"].map(OsString::from));
    options.push(rule.clone().into());

    let outcome = child::run(installation, &folder, text, options, None)?;
    let searched = source.directory.iter().chain(&source.include_dirs);
    let searched: Vec<&Path> = searched.chain([&supplied]).map(PathBuf::as_path).collect();
    let inputs = fs::read(rule).map(|rule| inputs::from_rule(&rule, job, &searched));
    Ok((outcome, inputs.ok()))
}

/// Whether anything compiles for `arch`: hiprtc 6.3 crashes on a target that it has not heard of.
fn knows(installation: &Installation, arch: &str) -> bool {
    let empty = Source::new("empty.hip", "");
    let result = run(installation, &empty, b"\n", options(&empty, arch));
    !matches!(result, Ok((Outcome::Crashed(_), _)))
}

fn compiler_defect(source: &Source, arch: &str, what: &str, report: &str) -> Error {
    let (name, level) = (source.path.display(), source.opt_level);
    Error::unsupported(format!(
        "the compiler {what} {name} ({arch}, -O{level}); another level may work: {report}"
    ))
}

fn unknown_target(arch: &str) -> Error {
    Error::unsupported(format!(
        "the compiler does not know {arch}; a newer ROCm may, through --rocm"
    ))
}

fn whole_program(source: &Source, main: program::Main) -> String {
    format!(
        "{} is a whole program: it has a `main` on line {}. Build it with hipcc and use \
         `waveprobe exec -- PROGRAM`, or move its kernels to a file of their own",
        source.path.display(),
        main.line
    )
}

fn rejection(source: &Source, arch: &str, messages: &str, main: Option<program::Main>) -> Error {
    // Clang 22 warns that one of its stages has no use for the `-MF` that `run` adds.
    let own = messages
        .split_inclusive('\n')
        .filter(|line| !line.contains("compilation: '-MF "));
    let messages = &String::from_iter(own);
    if messages.contains("invalid target ID") || messages.contains("unsupported HIP gpu") {
        return unknown_target(arch);
    }
    // The back end's own verifier: at -O0 the device library keeps code meant for other GPUs.
    if messages.starts_with("error: Illegal instruction detected") {
        return compiler_defect(source, arch, "generated invalid code for", messages);
    }
    let name = source.path.display();
    let mut report = format!("{name} does not compile for {arch}:\n{messages}");
    if let Some(main) = main {
        report += &format!(
            "\nUnless an #if leaves it out, {}",
            whole_program(source, main)
        );
    } else if messages.contains("'hip") && messages.contains("undeclared identifier") {
        report += "\nOnly device code can be compiled here: leave out the host's calls to HIP";
    }
    Error::input(report)
}
