//! ROCm's shared libraries as files: their names, versions and dependencies. Nothing is loaded.

use std::cmp::Reverse;
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use object::read::elf::ElfFile64;
use object::{Architecture, Endianness, Object, ObjectKind, ObjectSymbol, ReadCache};

use crate::model::environment::Dbgapi;

pub use waveprobe_abi::loader::{COMGR, DBGAPI, HIP, HIPRTC, HSA, is_called};

/// The library `name` in `folder`, under whichever version it has. The shortest name wins.
pub fn find(folder: &Path, name: &str) -> Option<PathBuf> {
    let plain = folder.join(name);
    if plain.is_file() {
        return Some(plain);
    }
    names_of(folder, name)
        .into_iter()
        .next()
        .map(|name| folder.join(name))
}

/// Every name that the library `name` has in `folder`, shortest first.
pub fn names_of(folder: &Path, name: &str) -> Vec<String> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut names: Vec<String> = entries
        .filter_map(|entry| entry.file_name().into_string().ok())
        .filter(|file| is_called(file, name) && folder.join(file).is_file())
        .collect();
    names.sort_by_key(|file| (file.len(), Reverse(file.clone())));
    names
}

/// The version in a file's name, such as `0.77.2` from `librocm-dbgapi.so.0.77.2`.
pub fn version_in_name(file: &Path) -> Option<&str> {
    Some(file.file_name()?.to_str()?.split_once(".so.")?.1)
}

/// The numbers of a version such as `0.70`.
pub fn parse_version(text: &str) -> Option<Vec<u32>> {
    text.split('.').map(|part| part.parse().ok()).collect()
}

/// The build of amd-dbgapi in `folder`.
pub fn dbgapi_in(folder: &Path) -> Option<Dbgapi> {
    let path = find(folder, DBGAPI)?.canonicalize().ok()?;
    // AMD's packages append ROCm's own version as a fourth number.
    let numbers: Vec<&str> = version_in_name(&path)?.split('.').take(3).collect();
    let version = numbers.join(".");
    Some(Dbgapi { version, path })
}

pub fn sort_newest_first(builds: &mut [Dbgapi]) {
    builds.sort_by_key(|build| Reverse(parse_version(&build.version)));
}

/// Whether `folder` can stand in `LD_LIBRARY_PATH`, which has no way to escape its separators.
pub fn is_searchable(folder: &Path) -> bool {
    !folder
        .as_os_str()
        .as_bytes()
        .iter()
        .any(|byte| b":;".contains(byte))
}

/// What the dynamic loader misses for `library`, in its own words. `prepare` sets the library path.
pub fn load_problems(library: &Path, prepare: impl FnOnce(&mut Command)) -> Vec<String> {
    let mut ldd = Command::new("ldd");
    prepare(ldd.arg("-r").arg(library).env("LC_ALL", "C"));
    // Without `ldd`, a problem shows when the library is loaded.
    let Ok(output) = ldd.output() else {
        return Vec::new();
    };
    let text = [output.stdout, output.stderr].concat();
    let signs = ["not found", "undefined symbol", "not a dynamic executable"];
    String::from_utf8_lossy(&text)
        .lines()
        .filter(|line| signs.iter().any(|sign| line.contains(sign)))
        .map(|line| line.trim().to_owned())
        .collect()
}

/// A shared library for this machine. Only the parts that are asked for are read.
pub struct Elf(ReadCache<File>);

impl Elf {
    /// Opens `path`, or says why it is not such a library.
    pub fn read(path: &Path) -> Result<Self, String> {
        // Opening a pipe would block.
        if !fs::metadata(path)
            .map_err(|error| error.to_string())?
            .is_file()
        {
            return Err("it is not a file".into());
        }
        let elf = Self(ReadCache::new(
            File::open(path).map_err(|error| error.to_string())?,
        ));
        let parsed = elf.parse().ok_or("it is not a complete 64-bit ELF file")?;
        if parsed.kind() != ObjectKind::Dynamic || parsed.architecture() != Architecture::X86_64 {
            return Err("it is not a shared library for x86-64".into());
        }
        drop(parsed);
        Ok(elf)
    }

    fn parse(&self) -> Option<ElfFile64<'_, Endianness, &ReadCache<File>>> {
        ElfFile64::parse(&self.0).ok()
    }

    pub fn exports(&self, name: &str) -> bool {
        self.parse().is_some_and(|elf| {
            (elf.dynamic_symbols())
                .any(|symbol| symbol.is_definition() && symbol.name() == Ok(name))
        })
    }

    pub fn imports(&self, name: &str) -> bool {
        self.parse().is_some_and(|elf| {
            (elf.dynamic_symbols()).any(|symbol| symbol.is_undefined() && symbol.name() == Ok(name))
        })
    }

    /// Whether HIP's compiler has put kernels in it.
    pub fn has_kernels(&self) -> bool {
        self.parse()
            .is_some_and(|elf| elf.section_by_name(".hip_fatbin").is_some())
    }

    /// The libraries that it names as its dependencies.
    pub fn needed(&self) -> Vec<String> {
        self.names(object::elf::DT_NEEDED)
    }

    /// The name by which others depend on it.
    pub fn soname(&self) -> Option<String> {
        self.names(object::elf::DT_SONAME).pop()
    }

    fn names(&self, tag: object::elf::DynamicTag) -> Vec<String> {
        let table = self.parse().and_then(|elf| elf.elf_dynamic_table().ok());
        let Some(table) = table else {
            return Vec::new();
        };
        (table.iter().filter(|entry| entry.tag == tag))
            .filter_map(|entry| table.string(entry).ok())
            .map(|name| String::from_utf8_lossy(name).into_owned())
            .collect()
    }

    /// The linker's build id in hexadecimal, if it left one.
    pub fn build_id(&self) -> Option<String> {
        let id = self.parse()?.build_id().ok()??;
        Some(id.iter().map(|byte| format!("{byte:02x}")).collect())
    }
}
