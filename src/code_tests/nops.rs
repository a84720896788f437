//! Plain `s_nop`s, inlined functions and labels as locations.

use super::{Fixture, compile, fixture, line_of, tool};
use crate::code::CodeObject;
use crate::launch::Source;

const FILE: &str = "nops.hip";

fn resolve(object: &CodeObject, spec: &str) -> Result<Vec<u64>, String> {
    let found = object.resolve(&spec.parse().unwrap());
    found.map_err(|error| error.to_string())
}

fn all_nops(fixture: &Fixture) -> usize {
    let code = fixture.code_of("hazards");
    let code = code.take_while(|line| line.mnemonic != "s_endpgm");
    code.filter(|line| line.mnemonic == "s_nop").count()
}

#[test]
fn the_sources_nops_are_told_from_the_compilers() {
    for (arch, level) in [("gfx90a", 0), ("gfx942", 3), ("gfx950", 2)] {
        let fixture = fixture(FILE, arch, level);
        let found = resolve(&fixture.object, "s_nop").unwrap();
        let described = found.iter().map(|&address| {
            let line = &fixture.lines[fixture.index_of(address)];
            let source = fixture.object.user_source_at(address).unwrap();
            (source.line, format!("{} {}", line.mnemonic, line.words[0]))
        });
        let written = [
            ("macro", 0),
            ("inlined", 0),
            ("shared", 1),
            ("pair", 0),
            ("pair", 3),
            ("inlined", 0),
        ];
        let written = written.map(|(mark, count)| (line_of(FILE, mark), format!("s_nop {count}")));
        assert_eq!(Vec::from_iter(described), written, "{arch} -O{level}");
        assert_eq!(fixture.object.doubt_about_nops(), None);
        assert!(all_nops(fixture) > written.len(), "{arch} has no hazard");
    }
}

#[test]
fn without_lines_every_nop_is_a_candidate() {
    let fixture = fixture(FILE, "gfx942", 3);
    let stripped = fixture.copied("--strip-debug");
    assert_eq!(stripped.nops().candidates.len(), all_nops(fixture));
    let refusal = resolve(&stripped, "s_nop").unwrap_err();
    assert!(refusal.contains("no line table") && refusal.contains("hazards+0x"));
}

#[test]
fn the_padding_before_a_loop_is_not_the_sources() {
    let text = "__global__ void k(volatile unsigned *o) {\n  unsigned i = o[0];\n  asm volatile(\"s_nop 0\");\n\
        do { o[1] = i * 3; o[2] = i * i; o[3] = o[4] + o[5] * i; o[6] = o[7] ^ o[8]; } while (o[i++]);\n}\n";
    let object = compile(&Source::new("padded.hip", text), "gfx1030").unwrap();
    let (start, nop) = (object.kernels()[0].entry, Some(&[0, 0, 0x80, 0xbf][..]));
    let nops = (start..start + 256)
        .step_by(4)
        .filter(|&at| object.read(at, 4) == nop);
    assert!(nops.count() > 1, "there is no padding");
    assert_eq!(resolve(&object, "s_nop").unwrap().len(), 1);
    assert_eq!(object.doubt_about_nops(), None);
}

#[test]
fn a_source_in_memory_is_read_too() {
    let text = "__global__ void k() {\r\n  asm volatile(\"s_nop 2\");\r\n}\r\n";
    let object = compile(&Source::new("in-memory.hip", text), "gfx90a").unwrap();
    let found = resolve(&object, "s_nop").unwrap();
    assert_eq!(object.read(found[0], 4).unwrap(), [2, 0, 0x80, 0xbf]);
}

#[test]
fn a_source_that_has_changed_is_not_believed() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("changed.cl");
    let text = "kernel void k() { __asm__ volatile(\"s_nop 0\"); }\n";
    std::fs::write(&path, text).unwrap();
    let words = "--target=amdgcn-amd-amdhsa -mcpu=gfx90a -nogpulib -gdwarf-5 --no-default-config";
    let output = folder.path().join("k.co");
    let mut args = Vec::from_iter(words.split(' '));
    args.extend([path.to_str().unwrap(), "-o", output.to_str().unwrap()]);
    tool("clang", &args, b"");
    let load = || CodeObject::parse(std::fs::read(&output).unwrap().into()).unwrap();
    assert_eq!(resolve(&load(), "s_nop").unwrap().len(), 1);
    std::fs::write(&path, format!("\n{text}")).unwrap();
    assert!(
        resolve(&load(), "s_nop")
            .unwrap_err()
            .contains("has changed")
    );
    std::fs::remove_file(&path).unwrap();
    assert!(
        resolve(&load(), "s_nop")
            .unwrap_err()
            .contains("cannot be read")
    );
}

#[test]
fn an_inlined_function_has_a_stop_in_each_copy() {
    for (arch, level) in [("gfx90a", 0), ("gfx942", 3)] {
        let object = &fixture(FILE, arch, level).object;
        let callees = |spec| {
            let found = resolve(object, spec).unwrap().into_iter();
            Vec::from_iter(found.map(|address| object.frames_at(address).remove(0).function))
        };
        let both = ["marks::marked<int>", "marks::marked<float>"];
        assert_eq!(callees("marked"), both, "{arch}");
        assert_eq!(callees("marks::marked"), both);
        assert_eq!(callees("marked<float>"), both[1..]);
        assert!(resolve(object, "marked+4").unwrap_err().contains("inlined"));
    }
}
