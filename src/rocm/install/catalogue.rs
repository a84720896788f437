//! Chooses Debian's packages by version, whichever suite has them today.
//!
//! A release of ROCm moves from experimental through sid into testing. Of the versions that will
//! do, the lowest is taken: it was built against the oldest C library.

use std::process::Command;

use crate::{Error, Result};

/// One version of a package, as `apt-cache show` describes it.
#[derive(Debug, Clone)]
pub(super) struct Package {
    pub(super) name: String,
    pub(super) version: String,
    pub(super) depends: Vec<Wanted>,
}

/// A package, and what its version must be.
#[derive(Debug, Clone)]
pub(super) struct Wanted {
    pub(super) name: String,
    /// Each is an operator of dpkg's, and a version.
    bounds: Vec<(String, String)>,
}

impl Package {
    /// The version without Debian's additions: `7.2.4` of `1:7.2.4+dfsg-1`.
    pub(super) fn upstream(&self) -> &str {
        let version = self.version.rsplit(':').next().unwrap_or_default();
        version.split(['+', '-', '~']).next().unwrap_or_default()
    }
}

impl Wanted {
    pub(super) fn any(name: impl Into<String>) -> Self {
        let (name, bounds) = (name.into(), Vec::new());
        Self { name, bounds }
    }

    /// A version from `first` on, and before `next`. Their pre-releases count with them.
    pub(super) fn between(name: impl Into<String>, first: &str, next: &str) -> Self {
        let bounds = [(">=", first), ("<<", next)];
        let bounds = bounds.map(|(operator, version)| (operator.into(), format!("{version}~")));
        let (name, bounds) = (name.into(), bounds.into());
        Self { name, bounds }
    }

    /// From `NAME (OPERATOR VERSION) | OTHER`, whose alternative is ignored.
    fn parse(text: &str) -> Option<Self> {
        let words = text.split('|').next()?.split([' ', '(', ')']);
        let mut words = words.filter(|word| !word.is_empty());
        let mut wanted = Self::any(words.next()?.split(':').next()?);
        let bound = words.next().zip(words.next());
        (wanted.bounds).extend(bound.map(|(operator, version)| (operator.into(), version.into())));
        Some(wanted)
    }

    fn accepts(&self, package: &Package) -> bool {
        let mut bounds = self.bounds.iter();
        self.name == package.name
            && bounds.all(|(operator, version)| holds(&package.version, operator, version))
    }
}

fn holds(left: &str, operator: &str, right: &str) -> bool {
    let mut dpkg = Command::new("dpkg");
    dpkg.args(["--compare-versions", left, operator, right]);
    dpkg.status().is_ok_and(|status| status.success())
}

fn parse(text: &str) -> Vec<Package> {
    let package = |paragraph: &str| {
        let field = |name: &str| paragraph.lines().find_map(|line| line.strip_prefix(name));
        let depends = field("Depends: ").unwrap_or_default().split(',');
        Some(Package {
            name: field("Package: ")?.into(),
            version: field("Version: ")?.into(),
            depends: depends.filter_map(Wanted::parse).collect(),
        })
    };
    text.split("\n\n").filter_map(package).collect()
}

/// Chooses `wanted`, and the dependencies that `follows` accepts. `show` describes some packages.
pub(super) fn choose(
    mut wanted: Vec<Wanted>,
    follows: impl Fn(&str) -> bool,
    show: impl Fn(&[&str]) -> Result<String>,
) -> Result<Vec<Package>> {
    let (mut chosen, mut settled) = (Vec::<Package>::new(), 0);
    while settled < wanted.len() {
        let round = wanted[settled..].to_vec();
        settled = wanted.len();
        let names: Vec<&str> = round.iter().map(|it| &*it.name).collect();
        let offered = parse(&show(&names)?);
        for one in &round {
            if chosen.iter().any(|package| one.accepts(package)) {
                continue;
            }
            let package = lowest(&one.name, &wanted, &offered)?;
            let depends = package.depends.iter().filter(|it| follows(&it.name));
            wanted.extend(depends.cloned());
            chosen.retain(|earlier| earlier.name != one.name);
            chosen.push(package.clone());
        }
    }
    Ok(chosen)
}

/// The lowest version of `name` that meets everything that is `wanted` of it.
fn lowest<'a>(name: &str, wanted: &[Wanted], offered: &'a [Package]) -> Result<&'a Package> {
    let mut all = Wanted::any(name);
    let demands = wanted.iter().filter(|it| it.name == name);
    all.bounds.extend(demands.flat_map(|it| it.bounds.clone()));
    all.bounds.sort();
    all.bounds.dedup();
    let fitting = offered.iter().filter(|package| all.accepts(package));
    let lower = |a: &'a Package, b: &'a Package| match holds(&b.version, "<<", &a.version) {
        true => b,
        false => a,
    };
    fitting.reduce(lower).ok_or_else(|| {
        let bounds = all.bounds.iter();
        let bounds: String = bounds.map(|(op, it)| format!(" ({op} {it})")).collect();
        let others = offered.iter().filter(|package| package.name == name);
        let others: Vec<&str> = others.map(|package| &*package.version).collect();
        let others = match others.as_slice() {
            [] => String::new(),
            _ => format!("; there are {}", others.join(", ")),
        };
        Error::environment(format!("no suite of Debian has {name}{bounds}{others}"))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const OFFERED: &str = "\
        Package: hip\nVersion: 7.10.0-1~exp1\nDepends: llvm (>= 1:23)\n\n\
        Package: hip\nVersion: 7.2.4+dfsg-2\nDepends: libc6 (>= 2.38), llvm (>= 1:22.1), z | y\n\n\
        Package: hip\nVersion: 6.4.3-5\n\n\
        Package: llvm\nVersion: 1:22.1.8-3\nDepends: xml-16\n\n\
        Package: llvm\nVersion: 1:22.1.8-1~deb13u5\nDepends: z:any (>= 2)\n\n\
        Package: llvm\nVersion: 1:22.0.0-1\n\n\
        Package: z\nVersion: 1\n\nPackage: z\nVersion: 2\n\nPackage: z\nVersion: 3\n";

    fn chosen(first: &str, next: &str) -> Result<Vec<String>> {
        let wanted = vec![Wanted::between("hip", first, next)];
        let packages = choose(wanted, |name| name != "libc6", |_| Ok(OFFERED.into()))?;
        let packages = packages.iter();
        Ok(packages
            .map(|it| format!("{} {}", it.name, it.version))
            .collect())
    }

    #[test]
    fn the_lowest_version_that_meets_every_demand_is_taken() {
        assert_eq!(
            chosen("7.2", "7.3").unwrap(),
            ["hip 7.2.4+dfsg-2", "llvm 1:22.1.8-1~deb13u5", "z 2"]
        );
    }

    #[test]
    fn a_release_that_has_left_debian_is_named_with_those_that_remain() {
        assert_eq!(
            chosen("7.1", "7.2").unwrap_err().to_string(),
            "no suite of Debian has hip (<< 7.2~) (>= 7.1~); \
             there are 7.10.0-1~exp1, 7.2.4+dfsg-2, 6.4.3-5"
        );
    }
}
