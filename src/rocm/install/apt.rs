//! Fetches packages of other Debian suites through the machine's apt, without root.
//!
//! apt keeps the machine's proxies, credentials and keys, but gets sources and state of its own in
//! the scratch folder. Packages are unpacked, never installed.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

use super::catalogue::{self, Package, Wanted};
use super::work::{self, Doing, Work};
use crate::{Error, Result};

const KEYRING: &str = "/usr/share/keyrings/debian-archive-keyring.gpg";

/// The file, in an unpacked folder, with a line `NAME VERSION` for each package there.
pub(super) const MANIFEST: &str = "packages.txt";

/// Where a package is looked for by its version.
const EVERY_SUITE: [&str; 4] = ["trixie", "testing", "sid", "experimental"];

/// Hooks would refresh the machine's own caches, and only the list of packages is needed.
const CONFIGURATION: &str = r#"
#clear APT::Update::Pre-Invoke;
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
#clear APT::Default-Release;
APT::Update::Error-Mode "any";
Acquire::Retries "3";
"#;

pub(super) struct Apt {
    mirror: String,
}

impl Apt {
    /// The machine's apt, with `mirror` or else the Debian mirror in its sources.
    pub(super) fn find(mirror: Option<&str>) -> Result<Self> {
        if work::on_path("apt-get")
            .and(work::on_path("dpkg-deb"))
            .is_none()
        {
            return Err(Error::environment(
                "set-up needs apt-get and dpkg-deb on PATH, to fetch amd-dbgapi from Debian. On \
                 Fedora, install the packages `rocm-hip`, `rocm-runtime` and `rocdbgapi` instead: \
                 waveprobe finds them without set-up",
            ));
        }
        let mirror = match mirror {
            Some(mirror) if mirror.contains(char::is_whitespace) || !mirror.contains(":/") => {
                return Err(Error::input(format!(
                    "the Debian mirror `{mirror}` is not a URL"
                )));
            }
            Some(mirror) => mirror.to_owned(),
            None => own_mirror()?,
        };
        Ok(Self { mirror })
    }

    /// Unpacks `packages` of `suite` into the scratch folder `name`.
    pub(super) fn unpack(
        &self,
        work: &Work,
        suite: &str,
        name: &str,
        packages: &[&str],
    ) -> Result<PathBuf> {
        let state = self.lists(work, &[suite])?;
        Self::download(work, &state, name, packages)
    }

    /// Chooses `wanted` by version from any suite, with the dependencies that `follows` accepts.
    pub(super) fn choose(
        &self,
        work: &Work,
        wanted: Vec<Wanted>,
        follows: impl Fn(&str) -> bool,
    ) -> Result<Vec<Package>> {
        // A mirror may lack a suite. That matters only if a package is then missing.
        let updated = self.lists(work, &EVERY_SUITE);
        let state = state_of(work, &EVERY_SUITE);
        let show = |names: &[&str]| {
            let output = apt("apt-cache", &state).arg("show").args(names).output();
            Ok(String::from_utf8_lossy(&output.doing("run apt-cache")?.stdout).into_owned())
        };
        catalogue::choose(wanted, follows, show).map_err(|error| match updated {
            Ok(_) => error,
            Err(cause) => Error::environment(format!("{error}\n{cause}")),
        })
    }

    /// Unpacks what [`choose`](Self::choose) gave into the scratch folder `name`.
    pub(super) fn unpack_chosen(
        &self,
        work: &Work,
        name: &str,
        packages: &[Package],
    ) -> Result<PathBuf> {
        let exactly = |package: &Package| format!("{}={}", package.name, package.version);
        let packages: Vec<String> = packages.iter().map(exactly).collect();
        Self::download(work, &state_of(work, &EVERY_SUITE), name, &packages)
    }

    /// The folder of apt's state for `suites`, whose lists of packages are fetched once.
    fn lists(&self, work: &Work, suites: &[&str]) -> Result<PathBuf> {
        let state = state_of(work, suites);
        if !state.exists() {
            self.configure(&state, suites).doing("configure apt")?;
            let update = ["update", "-o", "Acquire::Languages=none"];
            work::run(apt("apt-get", &state).args(update)).map_err(explain_keys)?;
        }
        Ok(state)
    }

    fn download(
        work: &Work,
        state: &Path,
        name: &str,
        packages: &[impl AsRef<OsStr>],
    ) -> Result<PathBuf> {
        let (downloads, root) = (work.path(format!("{name}-debs")), work.path(name));
        fs::create_dir(&downloads).doing("make a folder for downloads")?;
        work::run(
            apt("apt-get", state)
                .arg("download")
                .args(packages)
                .current_dir(&downloads),
        )?;
        for entry in fs::read_dir(&downloads)
            .doing("list the downloads")?
            .flatten()
        {
            work::run(
                Command::new("dpkg-deb")
                    .arg("-x")
                    .arg(entry.path())
                    .arg(&root),
            )?;
            record(&root, &entry.file_name().to_string_lossy()).doing("list the packages")?;
        }
        Ok(root)
    }

    fn configure(&self, state: &Path, suites: &[&str]) -> io::Result<()> {
        for folder in ["lists/partial", "cache/archives/partial", "parts"] {
            fs::create_dir_all(state.join(folder))?;
        }
        // Without Debian's keyring, apt checks against the keys that the machine trusts.
        let keyring = Path::new(KEYRING)
            .exists()
            .then(|| format!(" signed-by={KEYRING}"));
        let (keyring, mirror) = (keyring.unwrap_or_default(), &self.mirror);
        let source = |suite: &&str| {
            format!("deb [arch=amd64 target=Packages{keyring}] {mirror} {suite} main\n")
        };
        let sources: String = suites.iter().map(source).collect();
        fs::write(state.join("sources.list"), sources)?;
        fs::write(state.join("status"), "")?;
        fs::write(state.join("apt.conf"), CONFIGURATION)
    }
}

fn state_of(work: &Work, suites: &[&str]) -> PathBuf {
    work.path(format!("apt-{}", suites.join("-")))
}

fn apt(program: &str, state: &Path) -> Command {
    let mut command = Command::new(program);
    command
        .arg("-q")
        .arg("-c")
        .arg(state.join("apt.conf"))
        .env("LC_ALL", "C");
    for (option, name) in [
        ("Dir::Etc::sourcelist", "sources.list"),
        ("Dir::Etc::sourceparts", "parts"),
        ("Dir::Etc::preferences", "status"),
        ("Dir::Etc::preferencesparts", "parts"),
        ("Dir::State::lists", "lists"),
        ("Dir::State::status", "status"),
        ("Dir::Cache", "cache"),
        // Containers turn this off, and every question then costs seconds.
        ("Dir::Cache::pkgcache", "cache/pkgcache.bin"),
    ] {
        let mut setting = OsString::from(format!("{option}="));
        setting.push(state.join(name));
        command.arg("-o").arg(setting);
    }
    command
}

fn explain_keys(error: Error) -> Error {
    if error.to_string().contains("not signed") {
        let remedy = "apt lacks Debian's current keys: install or upgrade `debian-archive-keyring`";
        return Error::environment(format!("{error}\n{remedy}"));
    }
    error
}

/// Adds the package in the file `NAME_VERSION_ARCH.deb` to the manifest.
fn record(root: &Path, file: &str) -> io::Result<()> {
    let fields: Vec<&str> = file.split('_').take(2).collect();
    let mut manifest = fs::File::options()
        .create(true)
        .append(true)
        .open(root.join(MANIFEST))?;
    writeln!(manifest, "{}", fields.join(" "))
}

fn own_mirror() -> Result<String> {
    // This reads the sources, so it works where `apt-get update` has never run.
    let format = "$(REPO_URI) $(RELEASE) $(COMPONENT)";
    let output = Command::new("apt-get")
        .args(["indextargets", "--no-release-info", "--format", format])
        .output()
        .doing("run apt-get")?;
    let mirror = debian_mirror(&String::from_utf8_lossy(&output.stdout)).map(str::to_owned);
    mirror.ok_or_else(|| {
        Error::environment(
            "this machine's apt sources name no Debian mirror. Install `debian-archive-keyring` \
             and run `waveprobe setup --debian-mirror URL`; or install AMD's packages \
             `hip-runtime-amd` and `rocm-dbgapi`, which waveprobe finds without set-up",
        )
    })
}

/// Picks Debian's own archive from lines of `URI SUITE COMPONENT`.
fn debian_mirror(targets: &str) -> Option<&str> {
    const SUITES: [&str; 9] = [
        "bookworm",
        "trixie",
        "forky",
        "duke",
        "sid",
        "oldstable",
        "stable",
        "testing",
        "unstable",
    ];
    let sources: Vec<(&str, &str)> = targets
        .lines()
        .filter_map(|line| line.strip_suffix(" main")?.split_once(' '))
        .collect();
    // Other publishers borrow Debian's suite names, but keep no `-updates` suite beside them, and
    // seldom call their archive `debian`.
    let likelihood = |uri: &str| {
        let updates = |(other, suite): &(&str, &str)| *other == uri && suite.ends_with("-updates");
        2 * u8::from(sources.iter().any(updates)) + u8::from(uri.ends_with("/debian/"))
    };
    let candidates = sources.iter().filter(|(_, suite)| SUITES.contains(suite));
    let uris = candidates
        .map(|(uri, _)| *uri)
        .filter(|uri| likelihood(uri) > 0);
    uris.rev().max_by_key(|uri| likelihood(uri))
}

#[cfg(test)]
mod tests {
    use super::debian_mirror;

    #[test]
    fn other_publishers_are_not_taken_for_debian() {
        let others = "https://a.example/chrome/deb/ stable main\n\
                      https://b.example/linux/debian/ bookworm stable\n\
                      https://c.example/ubuntu/ noble main\n\
                      https://c.example/ubuntu/ noble-updates main\n\
                      https://d.example/debian-security/ bookworm-security main\n";
        assert_eq!(debian_mirror(others), None);
        let all = format!(
            "{others}https://e.example/vendor/debian/ bookworm main\n\
             https://f.example/mirror/ bookworm main\n\
             https://f.example/mirror/ bookworm-updates main\n"
        );
        assert_eq!(debian_mirror(&all), Some("https://f.example/mirror/"));
    }
}
