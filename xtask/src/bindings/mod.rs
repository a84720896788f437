//! Generates the crates under `ffi/` from the headers that `waveprobe setup --compiler` installs.
//!
//! Debian sid keeps only the newest version of a package. So `ffi/generated.txt` records which
//! version each file came from, and the file's digest. When that version is no longer the one
//! installed, the check can still tell that the file was not edited, and says that it did no more.

mod generate;

use std::collections::HashMap;
use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};

use bindgen::Builder;
use sha2::{Digest, Sha256};

use crate::{Result, workspace};

const RECORD: &str = "generated.txt";

/// A generated file.
struct Output {
    file: &'static str,
    package: &'static str,
    /// Where Debian's package is unpacked in the prefix; `None` for the prefix's own headers.
    unpacked: Option<&'static str>,
    builder: fn(&Path) -> Result<Builder>,
}

const OUTPUTS: [Output; 6] = [
    Output {
        file: "amd-dbgapi-sys/src/generated.rs",
        package: "amd-dbgapi-dev",
        unpacked: Some("dbgapi/sid"),
        builder: generate::dbgapi,
    },
    Output {
        file: "amd-dbgapi-sys/src/v70.rs",
        package: "amd-dbgapi-dev",
        unpacked: Some("dbgapi/trixie"),
        builder: generate::dbgapi_70,
    },
    Output {
        file: "hip-sys/src/generated.rs",
        package: "libamdhip64-dev",
        unpacked: Some("llvm/debian/hip"),
        builder: generate::hip,
    },
    Output {
        file: "hip-sys/src/rtc.rs",
        package: "libamdhip64-dev",
        unpacked: Some("llvm/debian/hip"),
        builder: generate::hiprtc,
    },
    Output {
        file: "hsa-runtime-sys/src/generated.rs",
        package: "rocr-runtime",
        unpacked: None,
        builder: generate::hsa,
    },
    Output {
        file: "kfd-sys/src/generated.rs",
        package: "linux-libc-dev",
        unpacked: Some("llvm/debian/linux"),
        builder: generate::kfd,
    },
];

impl Output {
    /// The installed package, as `NAME=VERSION`.
    fn source(&self, prefix: &Path) -> String {
        let version = match self.unpacked {
            Some(folder) => {
                let list = fs::read_to_string(prefix.join(folder).join("packages.txt"));
                let version = |line: &str| Some(line.strip_prefix(self.package)?.trim().to_owned());
                list.unwrap_or_default().lines().find_map(version)
            }
            None => (prefix.to_string_lossy().rsplit_once('-')).map(|(_, version)| version.into()),
        };
        format!("{}={}", self.package, version.as_deref().unwrap_or("none"))
    }

    fn generate(&self, prefix: &Path) -> Result<String> {
        let include = match self.unpacked {
            Some(folder) => prefix.join(folder).join("usr/include"),
            None => prefix.join("include"),
        };
        // The prefix's own C headers, so that every machine gets one result.
        let llvm = prefix.join("llvm").display().to_string();
        let builder = (self.builder)(&include)?
            .detect_include_paths(false)
            .clang_arg(format!("-resource-dir={llvm}/lib/clang/19"))
            .clang_arg(format!("--sysroot={llvm}/x86_64-conda-linux-gnu/sysroot"));
        Ok(builder.generate()?.to_string())
    }
}

fn ffi() -> PathBuf {
    workspace::root().join("ffi")
}

fn digest(text: &str) -> String {
    format!("{:x}", Sha256::digest(text))
}

/// Makes bindgen load the prefix's libclang.
#[allow(unsafe_code)]
fn use_clang_of(prefix: &Path) {
    // SAFETY: this program has one thread.
    unsafe { std::env::set_var("LIBCLANG_PATH", prefix.join("llvm/lib")) };
}

pub fn write(prefix: &Path) -> Result {
    use_clang_of(prefix);
    let texts = OUTPUTS.iter().map(|output| output.generate(prefix));
    let texts = texts.collect::<Result<Vec<_>>>()?;
    let mut record = String::from("# Written by `cargo xtask bindings`: file, source, SHA-256.\n");
    for (output, text) in OUTPUTS.iter().zip(texts) {
        writeln!(
            record,
            "{} {} {}",
            output.file,
            output.source(prefix),
            digest(&text)
        )?;
        fs::write(ffi().join(output.file), text)?;
    }
    Ok(fs::write(ffi().join(RECORD), record)?)
}

pub fn check(prefix: &Path) -> Result {
    use_clang_of(prefix);
    let record = fs::read_to_string(ffi().join(RECORD))?;
    let record: HashMap<&str, &str> = record.lines().filter_map(|l| l.split_once(' ')).collect();
    let mut passed = true;
    for output in &OUTPUTS {
        let committed = fs::read_to_string(ffi().join(output.file))?;
        let entry = record.get(output.file).copied().unwrap_or_default();
        let verdict = judge(
            &committed,
            entry,
            &output.source(prefix),
            output.generate(prefix),
        );
        passed &= verdict.is_ok();
        eprintln!(
            "ffi/{}: {}",
            output.file,
            verdict.unwrap_or_else(|fault| fault)
        );
    }
    if passed {
        Ok(())
    } else {
        Err("the bindings are out of date; run `cargo xtask bindings`".into())
    }
}

/// Says what was compared, given a file, its `entry` in the record, and what `source` gives now.
fn judge(
    committed: &str,
    entry: &str,
    source: &str,
    fresh: Result<String>,
) -> std::result::Result<String, String> {
    let (recorded_source, recorded_digest) = entry.split_once(' ').unwrap_or_default();
    if digest(committed) != recorded_digest {
        return Err("EDITED since it was generated".into());
    }
    match fresh {
        Ok(fresh) if fresh == committed => Ok(format!("the same as {source} gives")),
        _ if source != recorded_source => Ok(format!(
            "unedited, but NOT COMPARED: it came from {recorded_source}, and {source} is installed"
        )),
        Ok(_) => Err(format!("DIFFERS from what {source} gives")),
        Err(error) => Err(format!("CANNOT be generated from {source}: {error}")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_change_of_version_excuses_a_difference() {
        let entry = format!("dev=1 {}", digest("old"));
        let judged =
            |committed, source, fresh: &str| judge(committed, &entry, source, Ok(fresh.into()));
        assert!(judged("old", "dev=1", "old").unwrap().contains("the same"));
        assert!(
            judged("old", "dev=1", "new")
                .unwrap_err()
                .contains("DIFFERS")
        );
        assert!(
            judged("old", "dev=2", "new")
                .unwrap()
                .contains("NOT COMPARED")
        );
        assert!(
            judged("edited", "dev=2", "new")
                .unwrap_err()
                .contains("EDITED")
        );
        assert!(judge("old", &entry, "dev=1", Err("no header".into())).is_err());
    }
}
