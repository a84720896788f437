//! glibc's record of a loaded file, and where the dynamic loader looks for what that file needs.
#![allow(unsafe_code)]

use std::ffi::{CStr, OsStr, c_char, c_uint, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{ptr, slice};

const DT_NEEDED: i64 = 1;
const DT_STRTAB: i64 = 5;
const DT_STRSZ: i64 = 10;
const DT_FINI_ARRAY: i64 = 26;
const DT_FINI_ARRAYSZ: i64 = 28;

/// The public start of `struct link_map`.
#[repr(C)]
struct Raw {
    bias: usize,
    name: *const c_char,
    dynamic: *const [i64; 2],
}

/// `Dl_serinfo`, and each `Dl_serpath` after it, have this size.
#[repr(C)]
#[derive(Clone, Copy)]
struct Pair<T>(T, c_uint);

/// A file that is loaded, or mapped and about to be.
#[derive(Clone, Copy)]
pub struct LinkMap(*mut Raw);

impl LinkMap {
    /// # Safety
    /// `map` is a link map, or a handle from `dlopen`, whose file stays mapped while this is used.
    pub unsafe fn new(map: *mut c_void) -> Self {
        Self(map.cast())
    }

    fn raw(&self) -> &Raw {
        // SAFETY: the promise of `new`. These fields do not change after the file is mapped.
        unsafe { &*self.0 }
    }

    /// The path at which it was found. The program's own is empty.
    pub fn path(&self) -> &Path {
        // SAFETY: the loader keeps the name as a C string.
        path_of(unsafe { CStr::from_ptr(self.raw().name) })
    }

    fn values(&self, tag: i64) -> impl Iterator<Item = usize> {
        let table = self.raw().dynamic;
        // SAFETY: the table ends with a tag of 0, and nothing past that is read.
        let entry = move |index| (!table.is_null()).then(|| unsafe { *table.add(index) });
        let entries = (0..).map_while(entry).take_while(|entry| entry[0] != 0);
        entries.filter_map(move |[own, value]| usize::try_from(value).ok().filter(|_| own == tag))
    }

    /// The table of its symbols' and its dependencies' names.
    pub fn strings(&self) -> &[u8] {
        let table = self.values(DT_STRTAB).zip(self.values(DT_STRSZ)).next();
        table.map_or(&[], |(address, size)| {
            // The loader has added the bias, unless the dynamic section is read-only.
            let bias = self.raw().bias;
            let address = if address < bias {
                address + bias
            } else {
                address
            };
            // SAFETY: the table is mapped, and never written.
            unsafe { slice::from_raw_parts(ptr::with_exposed_provenance(address), size) }
        })
    }

    /// The functions that the loader calls at exit, last first.
    pub fn finalisers(&self) -> &[unsafe extern "C" fn()] {
        let mut table = self.values(DT_FINI_ARRAY).zip(self.values(DT_FINI_ARRAYSZ));
        table.next().map_or(&[], |(address, size)| {
            // The loader never adds the bias to this entry.
            let start = ptr::with_exposed_provenance(address + self.raw().bias);
            // SAFETY: the array is mapped, and has been relocated.
            unsafe { slice::from_raw_parts(start, size / size_of::<usize>()) }
        })
    }

    /// The libraries that it names as its dependencies.
    pub fn needed(&self) -> Vec<&Path> {
        let name = |offset| CStr::from_bytes_until_nul(self.strings().get(offset..)?).ok();
        let names = self.values(DT_NEEDED).filter_map(name);
        names.map(path_of).collect()
    }

    /// The folders of its RPATH, of `LD_LIBRARY_PATH` and of its RUNPATH, in the loader's order, and
    /// then the system's. The loader's cache comes between the two.
    pub fn search_path(&self) -> (Vec<PathBuf>, Vec<PathBuf>) {
        let mut size = [Pair(0_usize, 0); 2];
        let ask = |request, answer: *mut Pair<usize>| {
            // SAFETY: a link map is a handle, and each answer has the room that its request needs.
            unsafe { libc::dlinfo(self.0.cast(), request, answer.cast()) == 0 }
        };
        if !ask(libc::RTLD_DI_SERINFOSIZE, size.as_mut_ptr()) {
            return Default::default();
        }
        let Pair(bytes, count) = size[0];
        let mut answer = vec![size[0]; 1 + bytes.div_ceil(size_of::<Pair<usize>>())];
        if !ask(libc::RTLD_DI_SERINFO, answer.as_mut_ptr()) {
            return Default::default();
        }
        let folder = |entry: &Pair<usize>| {
            // SAFETY: each entry points to a C string further on in `answer`.
            path_of(unsafe { CStr::from_ptr(ptr::with_exposed_provenance(entry.0)) }).to_owned()
        };
        let entries = answer.iter().skip(1).take(count as usize);
        let mut own: Vec<PathBuf> = entries.map(folder).collect();
        let last_own = own.iter().rposition(|folder| !is_system_folder(folder));
        let system = own.split_off(last_own.map_or(0, |index| index + 1));
        (own, system)
    }
}

fn is_system_folder(folder: &Path) -> bool {
    let below = folder.strip_prefix("/usr").or(folder.strip_prefix("/"));
    let names = ["lib", "lib64", "lib/x86_64-linux-gnu"].map(Path::new);
    below.is_ok_and(|below| names.contains(&below))
}

/// A C string as a path.
pub fn path_of(text: &CStr) -> &Path {
    Path::new(OsStr::from_bytes(text.to_bytes()))
}
