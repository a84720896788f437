//! Builds of dbgapi for coverage, and with sanitizers.

use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

use crate::common::{Finished, finish};
use crate::support::{build_saboteur, cases, check, run, with_status};

struct Build {
    folder: TempDir,
    library: PathBuf,
}

impl Build {
    fn with(option: &str) -> Self {
        let folder = TempDir::new().unwrap();
        let library = folder.path().join("dbgapi.so");
        build_saboteur(&library, &[option]);
        Self { folder, library }
    }

    fn check(&self, fault: &str, args: &str) -> Finished {
        let mut command = check(args);
        run(command
            .env("SABOTAGE", fault)
            .arg("--dbgapi")
            .arg(&self.library))
    }

    /// The count that gcov gives the line with `text`.
    fn count(&self, text: &str) -> String {
        let mut gcov = Command::new("gcov");
        let gcov = gcov.args(["--stdout", "dbgapi.so-sabotage.gcda"]);
        let listing = finish(gcov.current_dir(&self.folder)).succeeds().stdout;
        let line = listing.lines().find(|line| line.contains(text)).unwrap();
        line.split(':').next().unwrap().trim().into()
    }
}

#[test]
fn a_case_writes_its_coverage_whether_it_passes_or_fails() {
    let build = Build::with("--coverage");
    let (stale, swapped) = ("if (reads++ == 0)", "const uint32_t kept");
    build.check("none", "registers/read").succeeds();
    assert!(
        build
            .count("uint32_t *lanes = value")
            .parse::<u32>()
            .is_ok()
    );
    assert_eq!([stale, swapped].map(|it| build.count(it)), ["#####"; 2]);
    build.check("swapped-lanes", "registers/read").exits(1);
    assert!(build.count(swapped).parse::<u32>().is_ok());
}

#[test]
fn a_sanitizers_report_fails_its_case_alone() {
    for (option, fault, report) in [
        ("-fsanitize=address", "overrun", "heap-buffer-overflow"),
        (
            "-fsanitize=undefined",
            "overflow",
            "signed integer overflow",
        ),
        (
            "-fsanitize=address,undefined",
            "overflow",
            "signed integer overflow",
        ),
    ] {
        let build = Build::with(option);
        // dbgapi throws for each error that `architecture/info` provokes.
        let result = build.check(
            fault,
            "library/status-strings architecture/info registers/read",
        );
        let result = result.exits(1).json();
        let passed = with_status(&result, "pass");
        assert_eq!(passed, ["architecture/info", "registers/read"]);
        let observed = &cases(&result)[0]["findings"][0]["observed"];
        assert!(observed.as_str().unwrap().contains(report), "{observed}");
    }
}
