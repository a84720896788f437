//! Tests on compiled kernels, with LLVM's tools as the judge. The sources are in `tests/sites/`.

mod barriers;
mod breaks;
mod damage;
mod decoding;
mod frames;
mod model;
mod nops;
mod sites;

use std::collections::HashMap;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Mutex, OnceLock};

use crate::code::CodeObject;
use crate::launch::{Source, compile_with};
use crate::rocm::install::{Prefix, Request, Stack};
use crate::rocm::platform::{Options, installation};

const ARCHITECTURES: [&str; 6] = [
    "gfx908", "gfx90a", "gfx942", "gfx1030", "gfx1100", "gfx1201",
];

/// Every architecture at -O0 and -O3, but for the pair at which a grid sync crashes the compiler.
fn builds() -> impl Iterator<Item = (&'static str, u8)> {
    ARCHITECTURES
        .into_iter()
        .flat_map(|arch| [(arch, 0), (arch, 3)])
        .filter(|&build| build != ("gfx1201", 0))
}

fn source_path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/sites")
        .join(name)
}

/// The number of the line that ends with the comment `// MARK`.
fn line_of(name: &str, mark: &str) -> u32 {
    let text = std::fs::read_to_string(source_path(name)).unwrap();
    let index = text
        .lines()
        .position(|line| line.ends_with(&format!("// {mark}")));
    u32::try_from(index.unwrap_or_else(|| panic!("no `{mark}` in {name}")) + 1).unwrap()
}

/// The oldest stack whose LLVM knows `arch`.
fn stack_for(arch: &str) -> Stack {
    match arch {
        "gfx950" | "gfx1250" => Stack::Rocm7,
        _ => Stack::Rocm6,
    }
}

fn tool(name: &str, args: &[&str], input: &[u8]) -> Vec<u8> {
    tool_of(Stack::Rocm6, name, args, input)
}

/// Runs one of LLVM's tools and returns its output. The argument `INPUT` is a file holding `input`.
fn tool_of(stack: Stack, name: &str, args: &[&str], input: &[u8]) -> Vec<u8> {
    static BINS: [OnceLock<PathBuf>; 2] = [const { OnceLock::new() }; 2];
    let bin = BINS[usize::from(stack == Stack::Rocm7)].get_or_init(|| {
        let prefix = Prefix::of(stack).unwrap();
        prefix
            .install(&Request {
                compiler: true,
                ..Request::default()
            })
            .unwrap();
        prefix.compiler_bin().unwrap()
    });
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(input).unwrap();
    let args = args.iter().map(|&arg| {
        if arg == "INPUT" {
            file.path().as_os_str()
        } else {
            arg.as_ref()
        }
    });
    let output = Command::new(bin.join(name)).args(args).output().unwrap();
    assert!(
        output.status.success(),
        "{name}: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    output.stdout
}

fn compile(source: &Source, arch: &str) -> crate::Result<CodeObject> {
    let mut options = Options::default().gpu("soft").setup(true);
    if stack_for(arch) == Stack::Rocm7 {
        options = options.rocm("7.2");
    }
    let installation = installation::find(&options)?;
    CodeObject::parse(compile_with(&installation, source, arch)?.into())
}

/// A compiled source with its disassembly.
struct Fixture {
    object: CodeObject,
    lines: Vec<Line>,
}

/// One instruction, as `llvm-objdump` prints it.
#[derive(Debug)]
struct Line {
    function: String,
    address: u64,
    length: u64,
    mnemonic: String,
    /// Operands, then modifiers.
    words: Vec<String>,
}

fn fixture(name: &'static str, arch: &'static str, level: u8) -> &'static Fixture {
    type Fixtures = HashMap<(&'static str, &'static str, u8), &'static OnceLock<Fixture>>;
    static ALL: OnceLock<Mutex<Fixtures>> = OnceLock::new();
    let all = ALL.get_or_init(Mutex::default);
    let cell = *all
        .lock()
        .unwrap()
        .entry((name, arch, level))
        .or_insert_with(|| Box::leak(Box::default()));
    cell.get_or_init(|| {
        let source = Source::from_file(source_path(name))
            .unwrap()
            .opt_level(level);
        let object = compile(&source, arch).unwrap();
        Fixture {
            lines: disassemble(arch, object.bytes()),
            object,
        }
    })
}

fn disassemble(arch: &str, elf: &[u8]) -> Vec<Line> {
    let text = tool_of(stack_for(arch), "llvm-objdump", &["-dz", "INPUT"], elf);
    let text = String::from_utf8(text).unwrap();
    let mut function = "";
    let mut lines = Vec::new();
    for line in text.lines() {
        if let Some(label) = line.strip_suffix(">:") {
            function = label.split_once('<').unwrap().1;
        } else if let Some((assembly, comment)) = line.split_once("// ") {
            let (address, encoding) = comment.split_once(':').unwrap();
            let mut words = assembly
                .split([' ', '\t', ','])
                .filter(|word| !word.is_empty())
                .map(str::to_owned);
            let is_word = |word: &&str| word.len() == 8 && u32::from_str_radix(word, 16).is_ok();
            lines.push(Line {
                function: function.to_owned(),
                address: u64::from_str_radix(address, 16).unwrap(),
                length: 4 * encoding.split_whitespace().take_while(is_word).count() as u64,
                mnemonic: words.next().unwrap_or_default(),
                words: words.collect(),
            });
        }
    }
    assert!(!lines.is_empty(), "{text}");
    lines
}

impl Fixture {
    fn code_of<'a>(&'a self, function: &'a str) -> impl Iterator<Item = &'a Line> {
        self.lines
            .iter()
            .filter(move |line| line.function == function)
    }

    fn index_of(&self, address: u64) -> usize {
        self.lines
            .binary_search_by_key(&address, |line| line.address)
            .unwrap()
    }

    /// The same object after `llvm-objcopy` with `option`.
    fn copied(&self, option: &str) -> CodeObject {
        CodeObject::parse(tool("llvm-objcopy", &[option, "INPUT", "-"], self.object.bytes()).into())
            .unwrap()
    }
}

impl Line {
    fn is_barrier(&self) -> bool {
        matches!(self.mnemonic.as_str(), "s_barrier" | "s_barrier_wait")
    }

    fn branch_target(&self) -> u64 {
        let distance = self.words[0].parse::<u16>().unwrap().cast_signed();
        (self.address + 4).wrapping_add_signed(i64::from(distance) * 4)
    }
}

/// Repeatable noise.
struct Noise(u64);

impl Noise {
    fn next(&mut self) -> u32 {
        self.0 = self
            .0
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 32) as u32
    }
}
