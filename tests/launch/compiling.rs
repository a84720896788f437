//! `compile`, which needs no GPU.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::Command;

use waveprobe::ErrorKind::{Environment, Input, Unsupported};
use waveprobe::{Result, Source};

use crate::{assert_refused, common};

const ARCH: &str = "gfx90a";

fn compile(source: &Source) -> Result<Vec<u8>> {
    common::setup();
    waveprobe::compile(source, ARCH)
}

fn contains(code: &[u8], part: impl AsRef<[u8]>) -> bool {
    code.windows(part.as_ref().len())
        .any(|window| window == part.as_ref())
}

#[test]
fn the_usual_headers_need_not_be_on_disk() {
    let text = r#"
        #include <hip/hip_runtime.h>
        #include <hip/hip_cooperative_groups.h>
        #include <hip/hip_fp16.h>
        #include <algorithm>
        #include <cassert>
        #include <cmath>
        #include <cstdint>
        #include <cstdio>
        #include <limits>
        #include <stdint.h>
        #include <type_traits>
        #include "waveprobe.h"
        static_assert(sizeof(uint8_t) == 1 && sizeof(std::int16_t) == 2 && sizeof(uintptr_t) == 8);
        static_assert(INT32_MIN == -2147483648LL && UINT64_MAX == 18446744073709551615ULL);
        static_assert(std::numeric_limits<int8_t>::min() == -128);
        static_assert(std::numeric_limits<uint64_t>::max() == UINT64_MAX);
        static_assert(std::numeric_limits<float>::epsilon() == 0x1p-23f);
        static_assert(std::is_same_v<std::uint32_t, unsigned> && std::clamp(9, 1, 4) == 4);
        using namespace std;
        __global__ void uses_headers(float *x, __half *h, int n) {
            assert(x != NULL);
            x[0] = std::max(std::sqrt(x[1]), float(M_PI)) + __half2float(h[min(n, 3)]);
            WAVEPROBE_SITE("middle", n);
            cooperative_groups::this_grid().sync();
        }"#;
    let code = compile(&Source::new("headers.hip", text)).unwrap();
    assert!(code.starts_with(b"\x7fELF"));
    assert!(contains(&code, "uses_headers") && contains(&code, ".debug_line"));
}

#[test]
fn files_compile_as_editors_save_them() {
    let top = tempfile::tempdir().unwrap();
    let directory = top
        .path()
        .join(OsStr::from_bytes(b"m\xc3\xa9s \"k\" #$ caf\xe9"));
    fs::create_dir(&directory).unwrap();
    fs::write(
        directory.join("n\u{f6}m.h"),
        b"\xef\xbb\xbf#define NAME from_header\r\n",
    )
    .unwrap();
    let text = "#include \"n\u{f6}m.h\"\r\nextern \"C\" __global__ void NAME() {}";
    let utf8 = [b"\xef\xbb\xbf// caf\xe9\r\n", text.as_bytes()].concat();
    let utf16 = format!("\u{feff}{text}");
    let utf16 = utf16.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [utf8, utf16] {
        let path = directory.join("\u{6838}.hip");
        fs::write(&path, bytes).unwrap();
        let code = compile(&Source::from_file(&path).unwrap()).unwrap();
        assert!(contains(&code, "from_header.kd"));
        assert!(
            contains(&code, "\u{6838}.hip"),
            "the line table names the file"
        );
    }
}

#[test]
fn a_compile_error_gives_the_compilers_messages_with_the_users_lines() {
    let text = "#include <hip/hip_runtime.h>\n__global__ void k() {\n  __syncthreads_count();\n}";
    let parts = [
        "bad.hip:3:3: error:",
        "no matching function",
        "__syncthreads_count();",
    ];
    assert_refused(compile(&Source::new("bad.hip", text)), Input, &parts);
}

#[test]
fn a_whole_program_is_called_one() {
    let main = "int main() { void *p; hipMalloc(&p, 4); }";
    let program = Source::new("p.hip", format!("__global__ void k() {{}}\n{main}"));
    assert_refused(
        compile(&program),
        Input,
        &["p.hip is a whole program", "line 2", "exec"],
    );

    let guarded = Source::new(
        "g.hip",
        format!("__global__ void k() {{}}\n#if HOST\n{main}\n#endif"),
    );
    assert!(contains(&compile(&guarded).unwrap(), "_Z1kv.kd"));
    assert_refused(
        compile(&guarded.define("HOST")),
        Input,
        &["g.hip is a whole program"],
    );
}

#[test]
fn bad_requests_name_their_cause() {
    let source = || Source::new("k.hip", "__global__ void k() {}");
    assert_refused(compile(&source().opt_level(4)), Input, &["-O4", "0 to 3"]);
    assert_refused(compile(&source().define("")), Input, &["NAME=VALUE"]);
    assert_refused(
        compile(&Source::new("k.o", "a\0b")),
        Input,
        &["k.o is not HIP source"],
    );
    assert_refused(
        waveprobe::compile(&source(), "sm_80"),
        Input,
        &["`sm_80` is not"],
    );
    assert_refused(
        waveprobe::compile(&source(), "gfx777"),
        Unsupported,
        &["does not know gfx777"],
    );
    assert_refused(
        Source::from_file("/no/such.hip"),
        Input,
        &["cannot read /no/such.hip"],
    );
}

#[test]
fn a_crash_of_the_compiler_is_survived() {
    let source = Source::new("crash.hip", "#pragma clang __debug llvm_fatal_error\n");
    assert_refused(
        compile(&source),
        Unsupported,
        &["crashed on crash.hip", "LLVM ERROR"],
    );
}

/// Makes any further compilation in this process fail, so that success shows a cache hit.
#[allow(unsafe_code)]
fn set_temporary_directory(path: &Path) {
    // SAFETY: the isolated process runs this one test, and has started no other thread.
    unsafe { std::env::set_var("TMPDIR", path) };
}

#[test]
fn the_cache_serves_until_anything_that_matters_changes() {
    let body = || {
        let top = tempfile::Builder::new().prefix("a b").tempdir().unwrap();
        let [own, library, scratch] =
            ["own", "library", "scratch"].map(|name| top.path().join(name));
        for directory in [&own, &library, &scratch] {
            fs::create_dir(directory).unwrap();
        }
        let define = |directory: &Path, name: &str| {
            fs::write(directory.join("name.h"), format!("#define NAME {name}\n")).unwrap();
        };
        let path = own.join("k.hip");
        fs::write(
            &path,
            "#include \"name.h\"\nextern \"C\" __global__ void NAME() {}",
        )
        .unwrap();
        let source = Source::from_file(&path).unwrap().include_dir(&library);
        let compile = |source: &Source| waveprobe::compile(source, ARCH);
        let assert_miss =
            |result| assert_refused(result, Environment, &["cannot run the compiler"]);

        define(&library, "first");
        set_temporary_directory(&scratch);
        let code = compile(&source).unwrap();
        assert!(contains(&code, "first.kd"));
        fs::remove_dir(&scratch).expect("the compiler leaves nothing behind");

        assert_eq!(compile(&source).unwrap(), code);
        assert_miss(compile(&source.clone().opt_level(3)));
        assert_miss(compile(&source.clone().define("X")));
        assert_miss(waveprobe::compile(&source, "gfx90a:xnack+"));
        define(&library, "other");
        assert_miss(compile(&source));
        define(&library, "first");
        assert_eq!(compile(&source).unwrap(), code);
        define(&own, "nearer");
        assert_miss(compile(&source));

        fs::create_dir(&scratch).unwrap();
        assert!(contains(&compile(&source).unwrap(), "nearer.kd"));
        Ok(())
    };
    common::options().isolated(body).unwrap();
}

/// The pinned value is safe only while the compiler has no use of its own for the register.
#[test]
fn only_pin_and_unpin_touch_the_pinned_register() {
    let mentions_v47 = |operand: &str| {
        let registers = operand
            .strip_prefix('v')
            .unwrap_or_default()
            .trim_matches(['[', ']']);
        let (first, last) = registers.split_once(':').unwrap_or((registers, registers));
        first.parse().is_ok_and(|n: u32| n <= 47) && last.parse().is_ok_and(|n: u32| n >= 47)
    };
    let kernels = ["grid_sync", "multi_grid_sync", "late_workgroup"];
    let text = kernels
        .map(|name| format!("#include <{name}.hip>\n"))
        .concat();
    let directory = Path::new(env!("CARGO_MANIFEST_DIR")).join("kernels");
    let source = Source::new("pinned.hip", text).include_dir(directory);
    for level in [0, 2] {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, compile(&source.clone().opt_level(level)).unwrap()).unwrap();
        let mut objdump = Command::new(common::compiler_bin().join("llvm-objdump"));
        let listing = common::finish(objdump.arg("-d").arg(file.path()))
            .succeeds()
            .stdout;
        let uses = listing
            .lines()
            .filter(|line| line.split([' ', ',']).any(mentions_v47));
        let uses: Vec<_> = uses.collect();
        assert_eq!(uses.len(), 2 * kernels.len(), "-O{level}: {uses:#?}");
    }
}
