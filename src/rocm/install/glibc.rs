//! Fits Debian's files to a machine whose glibc is older than the one they were built for.

#![allow(unsafe_code)]

use std::ffi::CStr;
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::FileExt;
use std::path::Path;

use super::library::parse_version;
use super::work::Doing;
use crate::agent::platform::lower;
use crate::{Error, Result};

/// The file, in a part of a prefix, that lists the files which were changed.
const RECORD: &str = "adjusted-for-glibc.txt";

/// The machine's version, such as `2.36`.
pub(crate) fn version() -> &'static str {
    // SAFETY: the function takes nothing, and returns a static C string.
    let text = unsafe { CStr::from_ptr(libc::gnu_get_libc_version()) };
    text.to_str().unwrap_or_default()
}

/// Adjusts the files in the `folders` of `part` that ask for a glibc newer than `have`.
pub(super) fn fit(part: &Path, folders: &[&str], have: &str) -> Result<()> {
    let is_missing = |version: &str| {
        let asked = version.strip_prefix("GLIBC_").and_then(parse_version);
        asked.is_some_and(|asked| Some(asked) > parse_version(have))
    };
    for folder in folders {
        let entries = fs::read_dir(part.join(folder)).doing("list the files to adjust")?;
        let files = (entries.flatten()).filter(|it| it.file_type().is_ok_and(|it| it.is_file()));
        for entry in files {
            let name = format!("{folder}/{}", entry.file_name().display());
            let bytes = fs::read(entry.path()).doing(format_args!("read {name}"))?;
            if !bytes.starts_with(&object::elf::ELFMAG) {
                continue;
            }
            let edits = lower::edits(&bytes, is_missing).map_err(|why| {
                Error::environment(format!(
                    "this machine's glibc {have} is too old for {name}: {why}"
                ))
            })?;
            if !edits.is_empty() {
                apply(&entry.path(), &edits).doing(format_args!("adjust {name}"))?;
                let record = (File::options().create(true).append(true)).open(part.join(RECORD));
                let noted = record.and_then(|mut record| writeln!(record, "{name}"));
                noted.doing("note an adjustment")?;
            }
        }
    }
    Ok(())
}

fn apply(path: &Path, edits: &[lower::Edit]) -> std::io::Result<()> {
    let file = File::options().write(true).open(path)?;
    let mut edits = edits.iter();
    edits.try_for_each(|(offset, bytes)| file.write_all_at(bytes, *offset as u64))
}

/// The files of `part` that were adjusted, relative to it.
pub(super) fn adjusted(part: &Path) -> Vec<String> {
    let record = fs::read_to_string(part.join(RECORD)).unwrap_or_default();
    let mut names: Vec<String> = record.lines().map(str::to_owned).collect();
    names.sort();
    names.dedup();
    names
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    /// A program that prints what `function` makes of "42", which it imports from a glibc 2.99.
    fn from_the_future(function: &str) -> tempfile::TempDir {
        let part = tempfile::tempdir().unwrap();
        let script = format!(
            r#"set -e; mkdir bin
            echo 'GLIBC_2.2.5 {{ printf; }}; GLIBC_2.34 {{ __libc_start_main; }};
                  GLIBC_2.99 {{ {function}; }};' > map
            echo 'void printf() {{}} void __libc_start_main() {{}} void {function}() {{}}' |
              cc -w -fno-builtin -shared -nostdlib -xc - -Wl,-soname,libc.so.6,--version-script,map -o c.so
            echo 'int printf(const char *, ...); long {function}(char *, char **, int);
                  int main() {{ printf("%ld", {function}("42", 0, 16)); }}' |
              cc -nodefaultlibs -xc - -xnone c.so -o bin/program"#
        );
        let mut shell = Command::new("sh");
        let built = shell.args(["-c", &script]).current_dir(&part).status();
        assert!(built.unwrap().success());
        part
    }

    #[test]
    fn a_file_is_adjusted_only_for_a_glibc_that_needs_it() {
        let part = from_the_future("__isoc23_strtol");
        let program = part.path().join("bin/program");
        let original = fs::read(&program).unwrap();
        assert!(!Command::new(&program).output().unwrap().status.success());

        fit(part.path(), &["bin"], "2.99").unwrap();
        assert_eq!(fs::read(&program).unwrap(), original);
        assert!(adjusted(part.path()).is_empty());

        fit(part.path(), &["bin"], version()).unwrap();
        let output = Command::new(&program).output().unwrap();
        assert_eq!((&*output.stdout, &*output.stderr), (&b"66"[..], &b""[..]));
        assert_eq!(adjusted(part.path()), ["bin/program"]);
    }

    #[test]
    fn a_function_with_no_older_form_is_named() {
        let part = from_the_future("invented");
        let error = fit(part.path(), &["bin"], "2.36").unwrap_err().to_string();
        assert!(error.contains("bin/program: it needs invented of GLIBC_2.99"));
    }
}
