//! The table against the kernels: compiled for each architecture, and run on the software GPU.

use std::collections::BTreeSet;
use std::time::Duration;

use super::job::Mismatch;
use super::*;
use crate::ErrorKind;
use crate::code::CodeObject;
use crate::launch::compile_with;
use crate::rocm::platform::{Options, installation};

const DEADLINE: Duration = Duration::from_secs(180);

fn options() -> Options {
    Options::default().setup(true).gpu("soft:gfx90a,count=2")
}

/// The scenarios whose kernels have different names, so that one compilation serves them all.
fn distinct() -> impl Iterator<Item = &'static Scenario> {
    all().iter().filter(|scenario| scenario.name != "no-sync")
}

fn together<'a>(scenarios: impl Iterator<Item = &'a Scenario>, level: u8) -> Source {
    let text = scenarios.map(|scenario| {
        let (name, text) = (scenario.define.unwrap_or("PLAIN"), scenario.file.1);
        format!("#define {name}\n{text}\n#undef {name}\n#undef KERNEL\n")
    });
    Source::new("all.hip", text.collect::<String>()).opt_level(level)
}

fn compiled(source: &Source, arch: &str) -> Result<CodeObject> {
    let installation = installation::find(&options())?;
    CodeObject::parse(compile_with(&installation, source, arch)?.into())
}

fn load(source: &Source) -> Result<Vec<Module>> {
    (0..2)
        .map(|index| Gpu::open(index)?.compile(source))
        .collect()
}

fn run(job: &Job) {
    let context = format!(
        "{} on {} of {}",
        job.scenario().name,
        job.grid(),
        job.block()
    );
    job.start()
        .and_then(|running| running.wait(DEADLINE))
        .expect(&context);
    assert_eq!(job.verify().unwrap().first(), None, "{context}");
}

/// At -O0, hiprtc 6.3 keeps the device library's code for older GPUs, and cannot encode it.
fn defeats_hiprtc(scenario: &Scenario, arch: &str, level: u8) -> bool {
    let votes = scenario.name == "syncthreads-count" && arch.starts_with("gfx1");
    level == 0 && (votes || (scenario.cooperative && arch == "gfx1201"))
}

#[test]
fn what_defeats_the_compiler_is_unsupported() {
    for (name, arch) in [("syncthreads-count", "gfx1030"), ("grid-sync", "gfx1201")] {
        let error = compiled(&find(name).unwrap().source().opt_level(0), arch).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Unsupported, "{error}");
        assert!(
            error.to_string().contains("another level may work"),
            "{error}"
        );
    }
}

#[test]
fn every_kernel_has_the_tables_sites_on_every_architecture() {
    let targets = [
        "gfx908",
        "gfx90a:sramecc+:xnack-",
        "gfx942",
        "gfx1030",
        "gfx1100",
        "gfx1201",
    ];
    let builds = targets.into_iter().flat_map(|arch| [(arch, 0), (arch, 2)]);
    for (arch, level) in builds.chain([("gfx90a", 1), ("gfx90a", 3)]) {
        let scenarios = || distinct().filter(|scenario| !defeats_hiprtc(scenario, arch, level));
        let code = compiled(&together(scenarios(), level), arch).unwrap();
        for scenario in scenarios() {
            let context = format!("{} for {arch} at -O{level}", scenario.name);
            let kernel = code.find_kernel(scenario.kernel).unwrap();
            let own = code
                .sites()
                .iter()
                .filter(|site| code.kernel_at(site.address) == Some(kernel));
            let found: BTreeSet<(&str, Vec<&str>)> = own
                .map(|site| {
                    (
                        &*site.name,
                        site.values.iter().map(|value| &*value.name).collect(),
                    )
                })
                .collect();
            let listed = scenario
                .sites
                .iter()
                .map(|site| (site.name, site.values().collect()));
            assert_eq!(found, listed.collect(), "{context}");
            assert_eq!(
                code.syncs_grid(kernel).is_some(),
                scenario.cooperative,
                "{context}"
            );
            // Eight waves share a SIMD's 512 registers. At -O0 most kernels spill into AGPRs.
            if code.arch() == "gfx90a" && (level > 0 || scenario.fixed_grid().is_none()) {
                assert!(kernel.vgpr_count <= 64, "{context}: {}", kernel.vgpr_count);
            }
        }
    }
}

#[test]
fn the_control_has_no_sync() {
    let control = find("no-sync").unwrap();
    let code = compiled(&control.source(), "gfx90a").unwrap();
    assert_eq!(
        code.syncs_grid(code.find_kernel(control.kernel).unwrap()),
        None
    );
    assert!(control.cooperative && control.holds_last);
}

fn every_scenario_gives_its_result(level: u8) {
    let shapes = [
        ([1, 1, 1], [1, 1, 1]),
        ([3, 1, 1], [13, 1, 1]),
        ([2, 2, 2], [5, 7, 3]),
        ([2, 1, 1], [32, 32, 1]),
    ];
    let body = || {
        let modules = load(&together(distinct(), level))?;
        for scenario in distinct().filter(|scenario| !scenario.faults) {
            let default = (
                scenario.grid(&modules[0], scenario.block).unwrap().0,
                scenario.block.0,
            );
            for (grid, block) in shapes.into_iter().chain([default]) {
                let job = scenario.prepare(&modules[..scenario.gpus], grid, block)?;
                run(&job);
                assert_eq!(
                    job.completion_ns(&[25_000]).is_some(),
                    scenario.cooperative,
                    "{}",
                    scenario.name
                );
            }
        }
        Ok(())
    };
    options().isolated(body).unwrap();
}

#[test]
fn every_scenario_gives_its_result_unoptimised() {
    every_scenario_gives_its_result(0);
}

#[test]
fn every_scenario_gives_its_result_optimised() {
    every_scenario_gives_its_result(2);
}

#[test]
fn a_job_repeats_stamps_its_barrier_and_notices_a_wrong_element() {
    let body = || {
        let scenario = find("grid-sync")?;
        let module = Gpu::open(1)?.compile(&scenario.source())?;
        let job = scenario.prepare(&[module], [2, 2], 100)?;
        assert_eq!((job.passed(), job.completion_ns(&[25_000])), (vec![], None));
        run(&job);
        assert_eq!(job.passed(), Vec::from_iter(job.workgroups()));
        assert!(job.completion_ns(&[25_000]) > Some(0));

        // Work-item 205 is the sixth of the third workgroup, and reads slot 305.
        let workgroup = Workgroup {
            gpu: 1,
            id: [0, 1, 0],
        };
        let expected = 3 * 305 + 7;
        let at_site = |item| job.expected("after-sync", "neighbour", workgroup, item);
        assert_eq!(
            (at_site([5, 0, 0]), at_site([100, 0, 0])),
            (Some(Value::U32(expected)), None)
        );
        job.buffer(1, "seen").unwrap().write(205, &[1_u32])?;
        assert_eq!(
            job.verify()?,
            [Mismatch {
                what: "seen",
                index: 205,
                workgroup,
                expected,
                observed: 1
            }]
        );
        run(&job);
        Ok(())
    };
    options().isolated(body).unwrap();
}

#[test]
fn the_stray_store_faults() {
    let body = || {
        let scenario = find("out-of-bounds")?;
        let job = scenario.prepare(&[Gpu::open(0)?.compile(&scenario.source())?], 2, 64)?;
        job.start()?.wait(DEADLINE)
    };
    // With no debugger attached, ROCr aborts the process.
    let error = options().isolated(body).unwrap_err().to_string();
    assert!(error.contains("SIGABRT"), "{error}");
}

#[test]
fn an_unknown_name_lists_the_known_ones() {
    let error = find("gridsync").unwrap_err().to_string();
    assert!(
        error.contains("`gridsync`") && error.contains("grid-sync, no-sync"),
        "{error}"
    );
}
