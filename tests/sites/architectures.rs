//! The kernels of `check`, `measure` and `audit` compile for each architecture, and `sites` reads
//! them. The scenarios have a test of their own, beside their table.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use crate::{items, sites};

const ARCHITECTURES: [(&str, u64); 6] = [
    ("gfx908", 64),
    ("gfx90a", 64),
    ("gfx942", 64),
    ("gfx1030", 32),
    ("gfx1100", 32),
    ("gfx1201", 32),
];

/// Compiles a file of `kernels/`, and compares the sites found with those in its text.
fn compile_everywhere(file: &str, options: &[&str]) {
    let unit = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("kernels")
        .join(file);
    let text = fs::read_to_string(&unit).unwrap();
    let written: BTreeSet<_> = text
        .split("WAVEPROBE_SITE(\"")
        .skip(1)
        .filter_map(|rest| rest.split('"').next())
        .collect();

    for (arch, lanes) in ARCHITECTURES {
        let finished = sites(&unit, &[options, &["--arch", arch, "--json", "-"]].concat());
        if arch == "gfx1201" && options.contains(&"-O0") && text.contains(".sync()") {
            finished.exits(77).says("crashed");
            continue;
        }
        let object = &finished.succeeds().json()["code_objects"][0];
        let found: BTreeSet<_> = items(object, "sites")
            .map(|site| site["name"].as_str().unwrap())
            .collect();
        // With this macro, measure.hip is another kernel, which has no sites.
        let none = options.iter().any(|option| option.contains("LAST_VGPR"));
        assert!(
            if none {
                found.is_empty()
            } else {
                found == written
            },
            "{arch}: {found:?}"
        );
        assert!(
            items(object, "kernels").all(|kernel| kernel["wavefront_size"] == lanes),
            "{arch}"
        );
        assert_eq!(object["warnings"], serde_json::json!([]), "{arch}");
    }
}

#[test]
fn the_suites_kernels() {
    for level in ["-O0", "-O2"] {
        compile_everywhere("check.hip", &[level]);
    }
}

#[test]
fn the_experiments_kernels() {
    compile_everywhere("audit.hip", &[]);
    for variant in ["-DLAST_VGPR=v31", "-DMULTI_GRID"] {
        compile_everywhere("measure.hip", &["-DMOST_ITEMS=256", variant]);
    }
}
