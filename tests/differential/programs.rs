//! Whole programs, compiled for the host and for the GPU, and run through HIP.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use softgpu_isa::{Arch, Simd};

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

/// The ROCm whose compiler builds the kernels, and whose runtime runs them.
#[derive(Clone, Copy, PartialEq)]
enum Stack {
    Rocm6,
    Rocm7,
}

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

fn code_object(bin: &Path, folder: &Path, source: &Path, arch: Arch, level: &str) -> PathBuf {
    let target = format!("--offload-arch={}", arch.name());
    let options = [
        level,
        &target,
        "--genco",
        "--no-gpu-bundle-output",
        "-nogpuinc",
    ];
    compile(
        &bin.join("hipcc"),
        source,
        &options,
        folder.join(format!("{}{level}.co", arch.name())),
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

/// Compares the programs `names` of `source` at each level, on each architecture and SIMD path.
/// The code objects stay in `folder`.
fn compare(stack: Stack, folder: &Path, source: &Path, names: &[String], input: &[u8]) {
    let (runner, options) = (
        Path::new(FOLDER).join("compare.hip"),
        ["--offload-host-only"],
    );
    let (bin, runner) = match stack {
        Stack::Rocm6 => (common::compiler_bin(), common::build_hip(runner, &options)),
        Stack::Rocm7 => (
            common::compiler_bin_7(),
            common::build_hip_7(runner, &options),
        ),
    };
    fs::write(folder.join("input"), input).unwrap();
    let libraries = LEVELS.map(|level| {
        let options = [level, "-shared", "-fPIC", "-fuse-ld=lld"];
        compile(
            &common::compiler_bin().join("clang++"),
            source,
            &options,
            folder.join(format!("host{level}.so")),
        )
    });
    let expected: String = names.iter().map(|name| format!("ok {name}\n")).collect();
    for arch in Arch::ALL {
        let objects = LEVELS.map(|level| code_object(bin, folder, source, arch, level));
        // The SIMD paths do not depend on the stack.
        let paths = if stack == Stack::Rocm6 { usize::MAX } else { 1 };
        for simd in Simd::available().into_iter().take(paths) {
            let mut command = common::command();
            command.env("WAVEPROBE_SOFT_SIMD", simd.name());
            command.args(["soft", "--gpu", &format!("soft:{}", arch.name()), "--"]);
            command.arg(&runner).arg(folder.join("input"));
            for (library, object) in libraries.iter().zip(&objects) {
                command.arg(library).arg(object).arg(names.join(","));
            }
            let output = common::finish(&mut command).succeeds().stdout;
            assert!(
                output == expected.repeat(2),
                "{arch:?}, {simd:?}, at {LEVELS:?}, in {folder:?}:\n{output}"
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
    generated(Stack::Rocm6, "seed");
}

#[test]
fn generated_programs_agree_with_the_host_on_rocm_7() {
    generated(Stack::Rocm7, "rocm-7-seed");
}

fn generated(stack: Stack, stem: &str) {
    let first: u64 = std::env::var("WAVEPROBE_TEST_SEED")
        .map_or(0, |text| text.parse().expect("a whole number"));
    for batch in 0..u64::from(crate::scale()) {
        let start = first + batch * PROGRAMS_PER_BATCH;
        let (seeds, folder) = (
            start..start + PROGRAMS_PER_BATCH,
            folder(&format!("{stem}-{start}")),
        );
        let source = folder.join("generated.cpp");
        let programs: String = seeds.clone().map(generate::program).collect();
        fs::write(&source, format!("#include \"generated.h\"\n{programs}")).unwrap();
        let names: Vec<_> = seeds.map(|seed| format!("program_{seed}")).collect();
        let formats = [Format::Integer, Format::F32, Format::F64, Format::F16];
        compare(stack, &folder, &source, &names, &inputs(start, 2, &formats));
        fs::remove_dir_all(folder).unwrap();
    }
}

#[test]
fn stacks_spills_and_the_maths_library_agree_with_the_host() {
    written(Stack::Rocm6);
    if common::scale(false, true) {
        written(Stack::Rocm7);
    }
}

fn written(stack: Stack) {
    let names = [
        "recursion",
        "indirect_calls",
        "register_pressure",
        "brain_floats",
        "maths",
    ];
    let (folder, source) = (folder("written"), Path::new(FOLDER).join("written.cpp"));
    compare(
        stack,
        &folder,
        &source,
        &names.map(String::from),
        &inputs(0, 2 * crate::scale(), &[Format::F32, Format::F64]),
    );
    for arch in Arch::ALL {
        let mut objdump = Command::new(common::compiler_bin().join("llvm-objdump"));
        objdump
            .arg("--disassemble-symbols=register_pressure")
            .arg(folder.join(format!("{}-O3.co", arch.name())));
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
