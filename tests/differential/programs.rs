//! Whole programs, compiled for the host and for the GPU, and run through HIP.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use softgpu_isa::Simd;

use crate::format::Format;
use crate::random::Random;
use crate::{common, generate};

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/differential/programs");
const LEVELS: [&str; 2] = ["-O0", "-O3"];

/// The sizes in `both.h`.
const INPUT_WORDS: usize = 201 * 64;

const PROGRAMS_PER_BATCH: u64 = 8;

/// Both sides evaluate exactly what is written.
const EXACT: [&str; 6] = [
    "-std=c++20",
    "-w",
    "-fwrapv",
    "-fno-strict-aliasing",
    "-ffp-contract=off",
    "-fno-math-errno",
];

fn compile(tool: &Path, source: &Path, options: &[&str], output: PathBuf) -> PathBuf {
    let mut command = Command::new(tool);
    command
        .args(EXACT)
        .args(["-I", FOLDER])
        .args(options)
        .arg(source);
    common::finish(command.arg("-o").arg(&output)).succeeds();
    output
}

/// A chip, the ROCm that compiles for it and runs it, and the compiler's options for its waves.
type Target = (&'static str, &'static str, &'static str);

const WAVE64: &str = "-mwavefrontsize64 -mcumode";

/// The short form takes only the first few.
const TARGETS: [Target; 16] = [
    ("gfx90a", "6.3", ""),
    ("gfx1201", "7.2", ""),
    ("gfx950", "7.2", ""),
    ("gfx1030", "6.3", WAVE64),
    ("gfx1100", "6.3", ""),
    ("gfx942", "6.3", ""),
    ("gfx942", "7.2", ""),
    ("gfx90a", "7.2", ""),
    ("gfx1030", "6.3", ""),
    ("gfx1030", "7.2", ""),
    ("gfx1101", "6.3", WAVE64),
    ("gfx1100", "7.2", ""),
    ("gfx1151", "7.2", ""),
    ("gfx1151", "7.2", WAVE64),
    ("gfx1201", "6.3", ""),
    ("gfx1201", "7.2", WAVE64),
];

fn tool(rocm: &str, name: &str) -> PathBuf {
    match rocm {
        "6.3" => common::compiler_bin().join(name),
        _ => common::compiler_bin_7().join(name),
    }
}

fn object_in(folder: &Path, (arch, rocm, waves): Target, level: &str) -> PathBuf {
    folder.join(format!("{arch}-{rocm}{}{level}.co", waves.replace(' ', "")))
}

fn code_object(folder: &Path, source: &Path, target: Target, level: &str) -> PathBuf {
    let (arch, rocm, waves) = target;
    let arch = format!("--offload-arch={arch}");
    let options = [
        level,
        &arch,
        "--genco",
        "--no-gpu-bundle-output",
        "-nogpuinc",
    ];
    compile(
        &tool(rocm, "hipcc"),
        source,
        &Vec::from_iter(options.into_iter().chain(waves.split_whitespace())),
        object_in(folder, target, level),
    )
}

/// Words that are awkward as each kind of number. A column has one kind, in most threads.
fn inputs(seed: u64, sets: u32, formats: &[Format]) -> Vec<u8> {
    let mut random = Random(seed);
    let word = |index: usize| {
        let format = if random.one_in(8) {
            random.pick(formats)
        } else {
            formats[index % formats.len()]
        };
        format.awkward(&mut random).to_le_bytes()
    };
    (0..INPUT_WORDS * sets as usize).flat_map(word).collect()
}

/// Compares the programs `names` of `source` at each level, on each target and SIMD path.
/// The code objects stay in `folder`.
fn compare(targets: &[Target], folder: &Path, source: &Path, names: &[String], input: &[u8]) {
    fs::write(folder.join("input"), input).unwrap();
    let libraries = LEVELS.map(|level| {
        // The machine's own libgcc may be too old to convert to bfloat16.
        let options = [level, "-shared", "-fPIC", "-fuse-ld=lld", "-static-libgcc"];
        compile(
            &tool("6.3", "clang++"),
            source,
            &options,
            folder.join(format!("host{level}.so")),
        )
    });
    let expected: String = names.iter().map(|name| format!("ok {name}\n")).collect();
    for &target @ (arch, rocm, _) in targets {
        let build = if rocm == "6.3" {
            common::build_hip
        } else {
            common::build_hip_7
        };
        let runner = build(
            Path::new(FOLDER).join("compare.hip"),
            &["--offload-host-only"],
        );
        let objects = LEVELS.map(|level| code_object(folder, source, target, level));
        for simd in Simd::available() {
            let mut command = common::command();
            command.env("WAVEPROBE_SOFT_SIMD", simd.name());
            command.args([
                "soft",
                "--rocm",
                rocm,
                "--gpu",
                &format!("soft:{arch}"),
                "--",
            ]);
            command.arg(&runner).arg(folder.join("input"));
            for (library, object) in libraries.iter().zip(&objects) {
                command.arg(library).arg(object).arg(names.join(","));
            }
            let output = common::finish(&mut command).succeeds().stdout;
            assert!(
                output == expected.repeat(2),
                "{target:?}, {simd:?}, at {LEVELS:?}, in {folder:?}:\n{output}"
            );
        }
    }
}

/// A folder that outlives a failure.
fn folder(name: &str) -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR"))
        .join("differential")
        .join(name);
    fs::create_dir_all(&folder).unwrap();
    folder
}

#[test]
fn generated_programs_agree_with_the_host_bit_for_bit() {
    let first: u64 = std::env::var("WAVEPROBE_TEST_SEED")
        .map_or(0, |text| text.parse().expect("a whole number"));
    for batch in 0..u64::from(crate::scale()) {
        let start = first + batch * PROGRAMS_PER_BATCH;
        let (seeds, folder) = (
            start..start + PROGRAMS_PER_BATCH,
            folder(&format!("seed-{start}")),
        );
        let source = folder.join("generated.cpp");
        let programs: String = seeds.clone().map(generate::program).collect();
        fs::write(&source, format!("#include \"generated.h\"\n{programs}")).unwrap();
        let names: Vec<_> = seeds.map(|seed| format!("program_{seed}")).collect();
        let formats = [Format::Integer, Format::F32, Format::F64, Format::F16];
        let targets = &TARGETS[..common::scale(5, TARGETS.len())];
        compare(
            targets,
            &folder,
            &source,
            &names,
            &inputs(start, 2, &formats),
        );
        fs::remove_dir_all(folder).unwrap();
    }
}

#[test]
fn stacks_spills_and_the_maths_library_agree_with_the_host() {
    let names = [
        "recursion",
        "indirect_calls",
        "register_pressure",
        "brain_floats",
        "maths",
    ];
    let (folder, source) = (folder("written"), Path::new(FOLDER).join("written.cpp"));
    let targets = &TARGETS[..common::scale(2, TARGETS.len())];
    compare(
        targets,
        &folder,
        &source,
        &names.map(String::from),
        &inputs(0, 2 * crate::scale(), &[Format::F32, Format::F64]),
    );
    for &target @ (arch, rocm, _) in targets.iter().filter(|target| target.0.starts_with("gfx9")) {
        let mut objdump = Command::new(tool(rocm, "llvm-objdump"));
        objdump
            .arg("--disassemble-symbols=register_pressure")
            .arg(object_in(&folder, target, "-O3"));
        assert!(
            common::finish(&mut objdump)
                .succeeds()
                .stdout
                .contains("v_accvgpr_read"),
            "{arch:?} used no AGPR"
        );
    }
    fs::remove_dir_all(folder).unwrap();
}
