//! Kernels and their arguments, from the metadata note.

use std::collections::HashMap;

use serde::Deserialize;

use super::elf::{Image, damaged};
use super::names;
use crate::Result;
use crate::arch::{Architecture, Needs};
use crate::model::value::ScalarType;

/// A kernel in a code object.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Kernel {
    /// Mangled, without `.kd`.
    pub symbol: String,
    /// Demangled, without parameters.
    pub name: String,
    /// The address of its symbol, which the descriptor and dbgapi call its entry.
    pub entry: u64,
    /// The address of the first instruction that every wave runs. If the kernel's arguments are
    /// preloaded, that may be past a header which only old firmware enters.
    pub start: u64,
    /// Bytes of code, without the functions that it calls.
    pub size: u64,
    /// The address of the kernel descriptor.
    pub descriptor: u64,
    /// In order, hidden ones included.
    pub args: Vec<KernelArg>,
    pub kernarg_size: u32,
    pub kernarg_align: u32,
    /// Static LDS bytes for each workgroup.
    pub lds_size: u32,
    /// Private bytes for each work-item.
    pub scratch_size: u32,
    /// Whether recursion or indirect calls may need more than `scratch_size`.
    pub dynamic_stack: bool,
    pub vgpr_count: u32,
    pub agpr_count: u32,
    pub sgpr_count: u32,
    pub wavefront_size: u32,
    pub max_workgroup_size: u32,
    /// `COMPUTE_PGM_RSRC1`, from the descriptor.
    pub resources: u32,
}

/// One argument in the kernarg segment.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct KernelArg {
    pub name: Option<String>,
    /// As a demangler spells it, with no typedefs: `unsigned int const*`.
    pub type_name: Option<String>,
    pub offset: u32,
    pub size: u32,
    pub kind: ArgKind,
}

/// How an argument is passed.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ArgKind {
    ByValue,
    GlobalBuffer,
    /// Filled in by the runtime. Holds the metadata's kind without `hidden_`: `block_count_x`.
    Hidden(String),
    /// An image, a sampler, a pipe, a queue or a pointer to dynamic LDS, by the metadata's name.
    Other(String),
}

impl Kernel {
    /// The arguments that the caller passes.
    pub fn explicit_args(&self) -> impl Iterator<Item = &KernelArg> {
        self.args
            .iter()
            .filter(|arg| !matches!(arg.kind, ArgKind::Hidden(_)))
    }

    /// The hidden argument of this kind, such as `multigrid_sync_arg`.
    pub fn hidden_arg(&self, kind: &str) -> Option<&KernelArg> {
        self.args
            .iter()
            .find(|arg| matches!(&arg.kind, ArgKind::Hidden(name) if name == kind))
    }

    /// What the largest workgroup that it allows takes, without dynamic LDS.
    pub(super) fn needs(&self) -> Option<Needs> {
        let (items, lanes) = (self.max_workgroup_size, self.wavefront_size);
        (items > 0 && lanes > 0).then(|| Needs {
            resources: self.resources,
            waves: items.div_ceil(lanes).into(),
            lds_bytes: self.lds_size.into(),
        })
    }

    /// `scale(float* data, int n)`, with as much as the object tells.
    pub fn signature(&self) -> String {
        let args: Vec<String> = self.explicit_args().map(KernelArg::declaration).collect();
        format!("{}({})", self.name, args.join(", "))
    }

    /// Fills in the names and types that the metadata lacks, if the list fits the arguments.
    pub(super) fn describe(&mut self, parameters: Vec<(Option<String>, Option<String>)>) {
        if parameters.len() != self.explicit_args().count() {
            return;
        }
        let explicit = self
            .args
            .iter_mut()
            .filter(|arg| !matches!(arg.kind, ArgKind::Hidden(_)));
        for (arg, (name, type_name)) in explicit.zip(parameters) {
            arg.name = arg.name.take().or(name);
            arg.type_name = arg.type_name.take().or(type_name);
        }
    }
}

impl KernelArg {
    /// The type of a scalar, or of a buffer's elements, where it is known and is one of ours.
    pub fn scalar_type(&self) -> Option<ScalarType> {
        let mut name = self.type_name.as_deref()?;
        if self.kind == ArgKind::GlobalBuffer {
            name = name.rsplit_once('*')?.0;
        }
        let words = name
            .split(' ')
            .filter(|word| !matches!(*word, "const" | "volatile"));
        Some(match words.collect::<Vec<_>>().join(" ").as_str() {
            "bool" => ScalarType::Bool,
            "char" | "signed char" => ScalarType::I8,
            "unsigned char" => ScalarType::U8,
            "short" => ScalarType::I16,
            "unsigned short" => ScalarType::U16,
            "int" => ScalarType::I32,
            "unsigned int" => ScalarType::U32,
            "long" | "long long" => ScalarType::I64,
            "unsigned long" | "unsigned long long" => ScalarType::U64,
            "_Float16" | "__half" | "half" => ScalarType::F16,
            "__bf16" | "__hip_bfloat16" | "hip_bfloat16" => ScalarType::Bf16,
            "float" => ScalarType::F32,
            "double" => ScalarType::F64,
            _ => return None,
        })
    }

    fn declaration(&self) -> String {
        let type_name = match (&self.type_name, &self.kind) {
            (Some(name), _) | (None, ArgKind::Other(name)) => name.clone(),
            (None, ArgKind::GlobalBuffer) => "buffer".to_owned(),
            (None, _) => format!("{}-byte value", self.size),
        };
        match &self.name {
            Some(name) => format!("{type_name} {name}"),
            None => type_name,
        }
    }
}

#[derive(Deserialize)]
struct Note {
    #[serde(rename = "amdhsa.kernels", default)]
    kernels: Vec<NoteKernel>,
    #[serde(rename = "amdhsa.target")]
    target: Option<String>,
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct NoteKernel {
    #[serde(rename = ".symbol")]
    symbol: String,
    #[serde(rename = ".args")]
    args: Vec<NoteArg>,
    #[serde(rename = ".kernarg_segment_size")]
    kernarg_size: u32,
    #[serde(rename = ".kernarg_segment_align")]
    kernarg_align: u32,
    #[serde(rename = ".group_segment_fixed_size")]
    lds_size: u32,
    #[serde(rename = ".private_segment_fixed_size")]
    scratch_size: u32,
    #[serde(rename = ".uses_dynamic_stack")]
    dynamic_stack: bool,
    #[serde(rename = ".vgpr_count")]
    vgpr_count: u32,
    #[serde(rename = ".agpr_count")]
    agpr_count: u32,
    #[serde(rename = ".sgpr_count")]
    sgpr_count: u32,
    #[serde(rename = ".wavefront_size")]
    wavefront_size: u32,
    #[serde(rename = ".max_flat_workgroup_size")]
    max_workgroup_size: u32,
}

#[derive(Deserialize)]
struct NoteArg {
    #[serde(rename = ".name")]
    name: Option<String>,
    #[serde(rename = ".type_name")]
    type_name: Option<String>,
    #[serde(rename = ".offset")]
    offset: u32,
    #[serde(rename = ".size")]
    size: u32,
    #[serde(rename = ".value_kind")]
    kind: String,
}

impl From<NoteArg> for KernelArg {
    fn from(arg: NoteArg) -> Self {
        let kind = match (arg.kind.as_str(), arg.kind.strip_prefix("hidden_")) {
            (_, Some(hidden)) => ArgKind::Hidden(hidden.to_owned()),
            ("by_value", _) => ArgKind::ByValue,
            ("global_buffer", _) => ArgKind::GlobalBuffer,
            _ => ArgKind::Other(arg.kind),
        };
        // The compiler renames what it passes in another form: `data.coerce`.
        let name = arg
            .name
            .and_then(|name| name.split('.').next().map(str::to_owned));
        Self {
            name: name.filter(|name| !name.is_empty()),
            type_name: arg.type_name,
            offset: arg.offset,
            size: arg.size,
            kind,
        }
    }
}

/// Returns the kernels by address, and the target that the notes name.
pub(super) fn parse(
    notes: &[&[u8]],
    image: &Image,
    bytes: &[u8],
    architecture: Option<&Architecture>,
) -> Result<(Vec<Kernel>, Option<String>)> {
    let header = architecture.map_or(0, |row| row.preloading.header_bytes());
    let descriptors: HashMap<&str, u64> = image
        .variables
        .iter()
        .map(|variable| (variable.symbol.as_str(), variable.address))
        .collect();
    let (mut kernels, mut target) = (Vec::new(), None);
    for note in notes {
        let mut reader = rmp_serde::Deserializer::from_read_ref(note);
        reader.set_max_depth(32);
        let note =
            Note::deserialize(&mut reader).map_err(|e| damaged(format!("its metadata: {e}")))?;
        target = target.or(note.target);
        for kernel in note.kernels {
            let descriptor = descriptors.get(kernel.symbol.as_str());
            let descriptor =
                descriptor.ok_or_else(|| damaged(format!("no symbol `{}`", kernel.symbol)))?;
            kernels.push(build(kernel, *descriptor, header, image, bytes)?);
        }
    }
    kernels.sort_by_key(|kernel| kernel.entry);
    Ok((kernels, target))
}

/// The fields of a kernel descriptor that the metadata lacks.
struct Descriptor {
    /// The signed distance from the descriptor to the code.
    entry: i64,
    resources: u32,
    preloads: bool,
}

impl Descriptor {
    fn read(bytes: &[u8]) -> Option<Self> {
        Some(Self {
            entry: i64::from_le_bytes(*bytes.get(16..)?.first_chunk()?),
            resources: u32::from_le_bytes(*bytes.get(48..)?.first_chunk()?),
            // The number of SGPRs to preload is in the low seven bits.
            preloads: bytes.get(58)? & 0x7f != 0,
        })
    }
}

/// `header` is the size of the header that the kernel has if it preloads.
fn build(
    note: NoteKernel,
    descriptor: u64,
    header: u64,
    image: &Image,
    bytes: &[u8],
) -> Result<Kernel> {
    let symbol = note.symbol.strip_suffix(".kd").unwrap_or(&note.symbol);
    let outside = || damaged(format!("kernel `{symbol}` lies outside the file"));
    let fields = image.locate(descriptor, 64);
    let fields = fields.and_then(|range| Descriptor::read(&bytes[range]));
    let fields = fields.ok_or_else(outside)?;
    let entry = descriptor.wrapping_add_signed(fields.entry);
    let header = if fields.preloads { header } else { 0 };
    image.locate(entry, header + 4).ok_or_else(outside)?;
    if note
        .args
        .iter()
        .any(|arg| u64::from(arg.offset) + u64::from(arg.size) > note.kernarg_size.into())
    {
        return Err(damaged(format!(
            "an argument of `{symbol}` lies outside its kernarg segment"
        )));
    }
    let function = image
        .functions
        .binary_search_by_key(&entry, |function| function.address);
    Ok(Kernel {
        symbol: symbol.to_owned(),
        name: names::plain(symbol),
        entry,
        start: entry + header,
        resources: fields.resources,
        size: function.map_or(0, |index| image.functions[index].size),
        descriptor,
        args: note.args.into_iter().map(KernelArg::from).collect(),
        kernarg_size: note.kernarg_size,
        kernarg_align: note.kernarg_align,
        lds_size: note.lds_size,
        scratch_size: note.scratch_size,
        dynamic_stack: note.dynamic_stack,
        vgpr_count: note.vgpr_count,
        agpr_count: note.agpr_count,
        sgpr_count: note.sgpr_count,
        wavefront_size: note.wavefront_size,
        max_workgroup_size: note.max_workgroup_size,
    })
}
