//! Assembles a kernel, and supplies the descriptor and the metadata that its file lacks.
//!
//! The file is first assembled as it is, and the result shows what is missing.

use std::ffi::OsString;
use std::fmt::Write;

use super::child::{self, Outcome};
use super::{joined, quoted_name};
use crate::agent::child::Folder;
use crate::arch::{Architecture, Generation};
use crate::code::{CodeObject, Described};
use crate::launch::{Arg, Feature, Source};
use crate::rocm::platform::Installation;
use crate::{Error, Result};

const TRIPLE: &str = "amdgcn-amd-amdhsa--";
const KERNEL_ALIGNMENT: u64 = 256;
/// The registers that a supplied descriptor has the hardware set are counted as used.
const PREAMBLE: &str =
    ".text\n.p2align 8\n.set .amdgcn.next_free_vgpr, 4\n.set .amdgcn.next_free_sgpr, 8\n";

/// `kernel` and `args` are those of the launch, which supplied metadata describes.
pub(crate) fn assemble(
    installation: &Installation,
    source: &Source,
    target: &str,
    kernel: Option<&str>,
    args: &[Arg],
) -> Result<Vec<u8>> {
    let name = source.path.display();
    if !source.defines.is_empty() {
        return Err(Error::input(format!(
            "{name} is assembly, so -D does not apply"
        )));
    }
    let text = source.text();
    let target = declared_target(&text).unwrap_or(target);
    super::check(source, target)?;
    // The assembler must be told what a descriptor in the file says.
    let declared = declares_wave64(&text).then_some(Feature::Wave64);
    let source = &declared.into_iter().fold(source.clone(), Source::feature);
    let build = |before: &str, after: &str| run(installation, source, target, [before, after]);
    let code = CodeObject::parse(build("", "")?.into())?;
    let mut described = code.descriptors();
    if !described.is_empty() {
        let supplied = code
            .kernels()
            .is_empty()
            .then(|| metadata(&described, args));
        // A descriptor takes its binding from its kernel, which must have its own by then.
        return build(&exports(&described), &supplied.unwrap_or_default());
    }

    let entries = code.entry_points();
    let entries = entries.ok_or_else(|| Error::input(format!("{name} has no instructions")))?;
    let is_entry = |it: &&(&str, u64)| kernel.map_or(it.1 == 0, |kernel| it.0 == kernel);
    let (symbol, label) = match (entries.iter().find(is_entry), kernel) {
        (Some(&(symbol, offset)), _) if offset % KERNEL_ALIGNMENT != 0 => {
            return Err(Error::input(format!(
                "{symbol} cannot start a kernel; put `.p2align 8` before it"
            )));
        }
        (Some(&(symbol, _)), _) => (symbol, ""),
        (None, Some(kernel)) => {
            return Err(Error::input(format!("{name} has no label `{kernel}`")));
        }
        (None, None) => ("kernel", "kernel:\n"),
    };
    let generation = Architecture::named(target).map(|row| row.generation);
    let is_wave_32 = generation.is_some_and(Generation::has_wave32)
        && !source.features.contains(&Feature::Wave64);
    described.push(Described {
        symbol: symbol.to_owned(),
        lds_size: 0,
        scratch_size: 0,
        kernarg_size: 0,
        wavefront_size: if is_wave_32 { 32 } else { 64 },
    });
    let shares_registers = target.starts_with("gfx90a") || generation == Some(Generation::Gfx94);
    let descriptor = descriptor(symbol, args, shares_registers.then(|| agprs(&text)));
    build(
        &[PREAMBLE, label].concat(),
        &(exports(&described) + &descriptor + &metadata(&described, args)),
    )
}

/// The assembler takes only the target that a file names, features and all.
pub(crate) fn declared_target(text: &str) -> Option<&str> {
    text.lines().find_map(|line| {
        let quoted = line.trim_start().strip_prefix(".amdgcn_target")?;
        quoted.split('"').nth(1)?.strip_prefix(TRIPLE)
    })
}

fn declares_wave64(text: &str) -> bool {
    let directive = [".amdhsa_wavefront_size32", "0"];
    (text.lines()).any(|line| line.split_whitespace().take(2).eq(directive))
}

/// The assembler counts the other registers, but not these.
fn agprs(text: &str) -> u32 {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && !"_[:".contains(c));
    let last = words.filter_map(|word| {
        let numbers = word.strip_prefix("acc").or(word.strip_prefix('a'))?;
        numbers.rsplit(['[', ':']).next()?.parse::<u8>().ok()
    });
    last.max().map_or(0, |last| u32::from(last) + 1)
}

/// Each argument's offset, and the size of all.
fn layout(args: &[Arg]) -> (Vec<usize>, usize) {
    let mut end = 0_usize;
    let offsets = args.iter().map(|arg| {
        let size = arg.as_bytes().len();
        let offset = end.next_multiple_of(1 << size.trailing_zeros().min(3));
        end = offset + size;
        offset
    });
    (offsets.collect(), end)
}

/// HIP finds only the kernels whose symbols are exported functions.
fn exports(kernels: &[Described]) -> String {
    let export = |Described { symbol, .. }: &Described| {
        format!(".globl \"{symbol}\", \"{symbol}.kd\"\n.type \"{symbol}\", @function\n")
    };
    kernels.iter().map(export).collect()
}

/// `agprs` is given where they share a file with the VGPRs.
fn descriptor(symbol: &str, args: &[Arg], agprs: Option<u32>) -> String {
    let vgprs = "((.amdgcn.next_free_vgpr + 3) / 4 * 4)";
    let offset = agprs.map(|_| format!(".amdhsa_accum_offset {vgprs}\n"));
    format!(
        ".rodata\n.p2align 6\n\
         .amdhsa_kernel \"{symbol}\"\n\
         .amdhsa_kernarg_size {}\n\
         .amdhsa_user_sgpr_kernarg_segment_ptr 1\n\
         .amdhsa_system_sgpr_workgroup_id_y 1\n\
         .amdhsa_system_sgpr_workgroup_id_z 1\n\
         .amdhsa_system_vgpr_workitem_id 2\n\
         .amdhsa_float_denorm_mode_32 3\n\
         .amdhsa_next_free_sgpr .amdgcn.next_free_sgpr\n\
         .amdhsa_next_free_vgpr {vgprs} + {}\n\
         {}.end_amdhsa_kernel\n",
        layout(args).1,
        agprs.unwrap_or(0),
        offset.unwrap_or_default()
    )
}

/// HIP takes the counts of registers from here only to work out occupancy.
fn metadata(kernels: &[Described], args: &[Arg]) -> String {
    let (offsets, size) = layout(args);
    let described = args.iter().zip(offsets).map(|(arg, offset)| {
        let kind = match arg.is_pointer() {
            true => "global_buffer, .address_space: global",
            false => "by_value",
        };
        let size = arg.as_bytes().len();
        format!("{{.offset: {offset}, .size: {size}, .value_kind: {kind}}}")
    });
    let args = Vec::from_iter(described).join(", ");
    let mut text = ".amdgpu_metadata\n---\namdhsa.version: [1, 2]\namdhsa.kernels:\n".to_owned();
    for kernel in kernels {
        let symbol = kernel.symbol.replace('\'', "''");
        let _ = writeln!(
            text,
            "  - {{.name: '{symbol}', .symbol: '{symbol}.kd', .args: [{args}], \
             .kernarg_segment_size: {}, .kernarg_segment_align: 16, \
             .group_segment_fixed_size: {}, .private_segment_fixed_size: {}, \
             .wavefront_size: {}, .sgpr_count: 0, .vgpr_count: 0, .max_flat_workgroup_size: 1024}}",
            size.max(kernel.kernarg_size as usize),
            kernel.lds_size,
            kernel.scratch_size,
            kernel.wavefront_size,
        );
    }
    text + "...\n.end_amdgpu_metadata\n"
}

/// Assembles the source between two supplied parts, and links it.
fn run(
    installation: &Installation,
    source: &Source,
    target: &str,
    [before, after]: [&str; 2],
) -> Result<Vec<u8>> {
    let marker = [&b"# 1 "[..], &quoted_name(source), b"\n"].concat();
    // The first marker names the file in the line table, and the second sets the line right.
    let parts = [
        &marker[..],
        before.as_bytes(),
        &marker,
        &source.text,
        b"\n",
        after.as_bytes(),
    ];
    let mut options = vec![OsString::from("-g")];
    options.extend(source.features.iter().map(|it| it.option().into()));
    let folders = source.directory.iter().chain(&source.include_dirs);
    options.extend(folders.map(|folder| joined("-I", folder)));
    let isa = format!("{TRIPLE}{target}");
    let outcome = Folder::new()
        .and_then(|folder| child::run(installation, &folder, &parts.concat(), options, Some(&isa)))
        .map_err(|error| Error::environment(format!("cannot run the assembler: {error}")))?;
    let name = source.path.display();
    match outcome {
        Outcome::Code(code) => Ok(code),
        Outcome::Rejected(messages) | Outcome::Crashed(messages) => Err(Error::input(format!(
            "{name} does not assemble for {target}:\n{}",
            relabelled(&messages, source, 2 + before.lines().count())
        ))),
        Outcome::Unusable(why) => Err(Error::environment(format!("cannot assemble {name}: {why}"))),
    }
}

/// The assembler's messages ignore line markers, and count the `added` lines before the source.
fn relabelled(messages: &str, source: &Source, added: usize) -> String {
    let relabel = |message: &str| {
        let (line, rest) = message.split_once("/waveprobe.s:")?.1.split_once(':')?;
        let line = line.parse::<usize>().ok()?.checked_sub(added)?;
        Some(format!("{}:{line}:{rest}", source.path.display()))
    };
    let relevant = messages
        .lines()
        .filter(|it| !it.contains("-Wunused-command-line-argument"));
    let lines = relevant.map(|it| relabel(it).unwrap_or_else(|| it.to_owned()));
    Vec::from_iter(lines).join("\n")
}
