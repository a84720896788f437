//! Known failures: data that says which cases a version of dbgapi, or of comgr, fails, and why.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use serde::Deserialize;

use super::case::{Test, fits};
use super::survey::Survey;
use crate::model::suite::{Defect, Evidence, Status};
use crate::{Error, Result};

const SCHEMA: u32 = 1;
const LARGEST_FILE: u64 = 16 << 20;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct List {
    schema: u32,
    known: Vec<Entry>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    /// A case's name, in which `*` stands for any text.
    case: String,
    /// The first version that fails.
    since: Option<Version>,
    /// The first that no longer does.
    before: Option<Version>,
    /// The same for the comgr that dbgapi disassembles with, and for the LLVM inside that.
    comgr: Option<Range>,
    llvm: Option<Range>,
    /// Patterns of architectures; none means all.
    #[serde(default)]
    arch: Vec<String>,
    /// Text that everything observed must contain, so that no other failure hides behind this one.
    observed: Option<String>,
    reason: String,
    source: String,
}

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(deny_unknown_fields)]
struct Range {
    since: Option<Version>,
    before: Option<Version>,
}

impl Range {
    fn contains(self, version: [u32; 3]) -> bool {
        self.since.is_none_or(|since| since.0 <= version)
            && self.before.is_none_or(|before| version < before.0)
    }
}

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(try_from = "String")]
struct Version([u32; 3]);

impl TryFrom<String> for Version {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let numbers: Option<Vec<u32>> = text.split('.').map(|part| part.parse().ok()).collect();
        match numbers.as_deref() {
            Some(&[major, minor]) => Ok(Self([major, minor, 0])),
            Some(&[major, minor, patch]) => Ok(Self([major, minor, patch])),
            _ => Err(format!("`{text}` is not a version like 0.77 or 0.77.2")),
        }
    }
}

impl Entry {
    /// A version that cannot be had lets the entry explain a failure, but not expect one.
    fn applies(&self, case: &str, build: &Survey, status: Status) -> bool {
        let within = |range: Option<Range>, version: Option<[u32; 3]>| {
            range.is_none_or(|range| version.map_or(!status.passed(), |it| range.contains(it)))
        };
        let (since, before, arch) = (self.since, self.before, &build.environment.gpu.arch);
        fits(&self.case, case)
            && Range { since, before }.contains(build.version)
            && within(self.comgr, build.disassembler.comgr)
            && within(self.llvm, build.disassembler.llvm)
            && (self.arch.is_empty() || self.arch.iter().any(|pattern| fits(pattern, arch)))
    }

    fn describes(&self, evidence: &Evidence) -> bool {
        let findings = evidence.findings.iter().map(|finding| &finding.observed);
        let mut seen = findings.chain(&evidence.reason);
        let text = self.observed.as_deref().unwrap_or_default();
        seen.all(|seen| seen.contains(text))
    }

    fn defect(&self) -> Defect {
        Defect {
            reason: self.reason.clone(),
            source: self.source.clone(),
        }
    }
}

/// The built-in list, and the user's.
#[derive(Debug)]
pub(crate) struct KnownFailures {
    entries: Vec<Entry>,
    /// How many of `entries`, from the start, name a defect without excusing it.
    informative: usize,
}

impl KnownFailures {
    /// Unless `excuse_built_in`, a built-in entry only labels its failure.
    pub(crate) fn load(excuse_built_in: bool, files: &[impl AsRef<Path>]) -> Result<Self> {
        let mut entries = parse(include_bytes!("known.json")).map_err(Error::failed)?;
        let informative = if excuse_built_in { 0 } else { entries.len() };
        for path in files.iter().map(AsRef::as_ref) {
            let mut bytes = Vec::new();
            let read =
                File::open(path).and_then(|file| file.take(LARGEST_FILE).read_to_end(&mut bytes));
            let parsed = read
                .map_err(|error| error.to_string())
                .and_then(|_| parse(&bytes));
            entries.extend(parsed.map_err(|why| {
                Error::input(format!(
                    "cannot read known failures from {}: {why}",
                    path.display()
                ))
            })?);
        }
        Ok(Self {
            entries,
            informative,
        })
    }

    /// Whether `case` is expected to fail on this build.
    pub(super) fn expects(&self, case: &str, build: &Survey) -> bool {
        let mut entries = self.entries.iter();
        entries.any(|entry| entry.applies(case, build, Status::Fail))
    }

    /// A run's status in the light of the list, and the defect that bears on it.
    pub(super) fn judge(
        &self,
        case: &str,
        build: &Survey,
        status: Status,
        evidence: &Evidence,
    ) -> (Status, Option<Defect>) {
        // The user's entries come last, and win.
        let entries = self.entries.iter().enumerate().rev();
        let found = entries
            .filter(|(_, entry)| entry.applies(case, build, status))
            .find(|(_, entry)| {
                status.passed() || (status.is_failure() && entry.describes(evidence))
            });
        match found {
            Some((index, _)) if index < self.informative && status.passed() => (status, None),
            Some((index, entry)) if index < self.informative => (status, Some(entry.defect())),
            Some((_, entry)) if status.passed() => (Status::Xpass, Some(entry.defect())),
            Some((_, entry)) => (Status::Xfail, Some(entry.defect())),
            None => (status, None),
        }
    }
}

fn parse(bytes: &[u8]) -> Result<Vec<Entry>, String> {
    let json = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    if !json.trim_ascii_start().starts_with(b"{") {
        return Err(r#"it is not a JSON object in UTF-8, like {"schema": 1, "known": []}"#.into());
    }
    let List { schema, known } = serde_json::from_slice(json).map_err(|error| error.to_string())?;
    if schema != SCHEMA {
        return Err(format!(
            "its schema is {schema}, and this waveprobe reads {SCHEMA}"
        ));
    }
    let names: Vec<String> = Test::all().map(|test| test.name).collect();
    for Entry { case, .. } in &known {
        if !names.iter().any(|name| fits(case, name)) {
            return Err(format!("no case is called `{case}`"));
        }
    }
    Ok(known)
}
