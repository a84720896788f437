//! Code objects: kernels, sites, lines, barriers and call frames.
//!
//! Every address here is an ELF virtual address: a loaded address less the object's load bias.
//! The input is untrusted, so nothing here panics on it, and nothing here calls ROCm. Parsing reads
//! the headers, the metadata and the site table; DWARF and instructions wait until they are needed.

mod bare;
mod barrier;
mod breaks;
mod bundle;
mod debug;
mod elf;
pub mod faults;
mod flow;
mod function;
pub mod host;
pub mod isa;
mod kernel;
mod kpack;
mod listing;
mod names;
mod nops;
mod parameters;
mod passage;
mod record;
mod site;
mod tokens;
pub mod unwind;
pub mod variables;
mod waiting;

use std::fmt;
use std::sync::{Arc, OnceLock};

pub use self::{
    bare::Described,
    barrier::{At, Barrier, BarrierKind, Place, Role},
    breaks::BreakSpec,
    bundle::{Embedded, extract, is_binary},
    debug::{InlineFrame, SourceLine},
    elf::Symbol,
    function::Function,
    kernel::{ArgKind, Kernel, KernelArg},
    nops::{Nops, remember_source},
    passage::Passage,
    record::RecordLayout,
    site::{Location, Site, SiteValue},
    tokens::token_length,
    unwind::WaveState,
};
use crate::arch::{Architecture, Generation};
use crate::{Error, Result};

/// The text of `waveprobe.h`.
pub const SITE_HEADER: &str = include_str!("../../../kernels/waveprobe.h");

/// A linked ELF file of AMD GPU code.
pub struct CodeObject {
    bytes: Arc<[u8]>,
    arch: String,
    /// `None` if the table has no row for it. We then decode no instructions.
    architecture: Option<&'static Architecture>,
    image: elf::Image,
    /// By address, as the metadata gives them.
    kernels: Vec<Kernel>,
    /// The same, with the names and types of their arguments.
    described: OnceLock<Vec<Kernel>>,
    sites: site::Table,
    debug: OnceLock<Option<debug::DebugInfo>>,
    variables: OnceLock<Option<variables::Index>>,
    functions: OnceLock<Vec<Function>>,
    barriers: OnceLock<Vec<Barrier>>,
    nops: OnceLock<Nops>,
}

// The agent's thread and the launcher's share code objects.
const _: fn(&CodeObject) -> &(dyn Send + Sync) = |object| object;

impl fmt::Debug for CodeObject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "CodeObject({}, {} bytes)", self.arch, self.bytes.len())
    }
}

impl CodeObject {
    pub fn parse(bytes: Arc<[u8]>) -> Result<Self> {
        let (image, notes) = elf::Image::parse(&bytes)?;
        let machine = image.flags & 0xff;
        let architecture = Architecture::of_machine(machine);
        let (kernels, target) = kernel::parse(&notes, &image, &bytes, architecture)?;
        // The metadata's target is such as `amdgcn-amd-amdhsa--gfx90a:xnack-`.
        let named = || target.as_deref()?.split_once("--")?.1.split(':').next();
        let arch = (architecture.map(|row| row.name).or_else(named))
            .map_or_else(|| format!("unknown-{machine:#x}"), str::to_owned);
        Ok(Self {
            architecture,
            sites: site::Table::parse(&image, &bytes),
            described: OnceLock::new(),
            debug: OnceLock::new(),
            variables: OnceLock::new(),
            functions: OnceLock::new(),
            barriers: OnceLock::new(),
            nops: OnceLock::new(),
            bytes,
            arch,
            image,
            kernels,
        })
    }

    /// `gfx90a`, without features.
    pub fn arch(&self) -> &str {
        &self.arch
    }

    /// `None` for an architecture that we do not know.
    pub fn architecture(&self) -> Option<&'static Architecture> {
        self.architecture
    }

    fn generation(&self) -> Option<Generation> {
        self.architecture.map(|row| row.generation)
    }

    /// The `EF_AMDGPU_MACH` part of the ELF flags, by which dbgapi looks an architecture up.
    pub fn elf_machine(&self) -> u32 {
        self.image.flags & 0xff
    }

    /// Whether it holds only HIP's own kernels, which copy and fill memory.
    pub fn is_the_runtimes(&self) -> bool {
        let mut kernels = self.kernels.iter();
        kernels.all(|kernel| kernel.symbol.starts_with("__amd_rocclr_"))
    }

    /// Whether there is a line table.
    pub fn has_lines(&self) -> bool {
        self.debug().is_some_and(|debug| !debug.rows().is_empty())
    }

    pub fn bytes(&self) -> &Arc<[u8]> {
        &self.bytes
    }

    /// The bytes that the file holds for this range of addresses.
    pub fn read(&self, address: u64, length: u64) -> Option<&[u8]> {
        self.bytes.get(self.image.locate(address, length)?)
    }

    /// What of this object cannot be read, for the user to know.
    pub fn warnings(&self) -> Vec<String> {
        let undecoded = self.architecture.is_none().then(|| {
            format!(
                "waveprobe does not know {}, so it decodes no instructions and finds no barriers",
                self.arch
            )
        });
        self.sites
            .warnings
            .iter()
            .cloned()
            .chain(undecoded)
            .collect()
    }

    /// By address. The first call reads the arguments' names from DWARF.
    pub fn kernels(&self) -> &[Kernel] {
        self.described.get_or_init(|| {
            let mut kernels = self.kernels.clone();
            for kernel in &mut kernels {
                let types = names::parameter_types(&kernel.symbol).unwrap_or_default();
                kernel.describe(types.into_iter().map(|name| (None, Some(name))).collect());
            }
            if let Some(debug) = self.debug() {
                parameters::describe(debug, &mut kernels);
            }
            kernels
        })
    }

    /// The one kernel with this name: mangled, demangled, or without its template arguments.
    pub fn find_kernel(&self, name: &str) -> Result<&Kernel> {
        match self.kernels_named(name)[..] {
            [kernel] => Ok(kernel),
            [] => Err(Error::input(format!(
                "no kernel is called `{name}`; kernels: {}",
                names::listing(self.kernels.iter().map(|kernel| &kernel.name))
            ))),
            ref several => Err(Error::input(format!(
                "`{name}` names several kernels; give one's symbol: {}",
                names::listing(several.iter().map(|kernel| format!(
                    "{} for {}",
                    kernel.symbol,
                    kernel.signature()
                )))
            ))),
        }
    }

    /// Whether `name` names the kernel with this symbol, alone or with others.
    pub fn is_kernel_named(&self, symbol: &str, name: &str) -> bool {
        self.kernels_named(name)
            .iter()
            .any(|it| it.symbol == symbol)
    }

    /// The kernels that match best: by symbol, by whole name, or by name up to a template's `<`.
    fn kernels_named(&self, name: &str) -> Vec<&Kernel> {
        let squeezed = |text: &str| text.replace("(anonymous namespace)::", "").replace(' ', "");
        let (symbol, name) = (name.strip_suffix(".kd").unwrap_or(name), squeezed(name));
        let tests: [&dyn Fn(&Kernel) -> bool; 3] = [
            &|kernel| kernel.symbol == symbol,
            &|kernel| squeezed(&kernel.name) == name,
            &|kernel| squeezed(&kernel.name).split('<').next() == Some(&name),
        ];
        let Some(test) = tests.into_iter().find(|test| self.kernels.iter().any(test)) else {
            return Vec::new();
        };
        self.kernels()
            .iter()
            .filter(|kernel| test(kernel))
            .collect()
    }

    /// The kernel whose own code holds `address`.
    pub fn kernel_at(&self, address: u64) -> Option<&Kernel> {
        let entry = self.function_at(address)?.address;
        self.kernels().get(
            self.kernels
                .binary_search_by_key(&entry, |kernel| kernel.entry)
                .ok()?,
        )
    }

    fn kernel_starting_at(&self, entry: u64) -> Option<&Kernel> {
        self.kernels.get(
            self.kernels
                .binary_search_by_key(&entry, |kernel| kernel.entry)
                .ok()?,
        )
    }

    /// A device variable, by its mangled or demangled name.
    pub fn symbol(&self, name: &str) -> Option<&Symbol> {
        let variables = || self.image.variables.iter();
        variables()
            .find(|variable| variable.symbol == name)
            .or_else(|| variables().find(|variable| names::plain(&variable.symbol) == name))
    }

    /// The variables that the host can set, each with its demangled name.
    pub fn user_variables(&self) -> impl Iterator<Item = (String, &Symbol)> {
        let named = self
            .image
            .variables
            .iter()
            .map(|it| (names::plain(&it.symbol), it));
        named.filter(|(name, it)| {
            it.is_exported && !name.starts_with("__") && !it.symbol.ends_with(".kd")
        })
    }

    /// By address.
    pub fn sites(&self) -> &[Site] {
        &self.sites.sites
    }

    pub fn site_at(&self, address: u64) -> Option<&Site> {
        self.sites().get(
            self.sites()
                .binary_search_by_key(&address, |site| site.address)
                .ok()?,
        )
    }

    fn debug(&self) -> Option<&debug::DebugInfo> {
        self.debug
            .get_or_init(|| debug::DebugInfo::load(&self.bytes))
            .as_ref()
    }

    /// The innermost line outside HIP's headers and ours. A site knows its own even without debug
    /// information.
    pub fn user_source_at(&self, address: u64) -> Option<SourceLine> {
        self.frames_at(address)
            .into_iter()
            .filter_map(|frame| frame.source)
            .find(|source| !source.is_library())
    }

    /// The functions inlined at `address`, innermost first, and last the one that holds it.
    /// Empty only outside all functions.
    pub fn frames_at(&self, address: u64) -> Vec<InlineFrame> {
        let Some(function) = self.function_at(address) else {
            return Vec::new();
        };
        let described = self
            .debug()
            .map(|debug| debug.frames(address))
            .unwrap_or_default();
        let mut frames: Vec<InlineFrame> = described.into_iter().map(InlineFrame::from).collect();
        match frames.last_mut() {
            // Line tables alone give a name without its namespace or template arguments.
            Some(outermost) if !function.symbol.is_empty() => outermost.function = function.name(),
            Some(_) => {}
            None => frames.push(InlineFrame {
                function: function.name(),
                source: self.site_at(address).map(Site::source),
            }),
        }
        frames
    }

    /// Whether the compiler recommends `address` as the start of a statement. A step by line ends
    /// at the first such address with another line.
    pub fn is_statement_start(&self, address: u64) -> bool {
        let rows = self.debug().map_or(&[][..], |debug| debug.rows());
        rows.binary_search_by_key(&address, |row| row.address)
            .is_ok_and(|index| rows[index].statement)
    }

    /// Where the function's body starts, if `address` is in its prologue and no branch lies between.
    pub fn body_after(&self, address: u64) -> Option<u64> {
        let (function, body, index) = self.instruction_at(address)?;
        let rows = self.debug()?.rows();
        let own = &rows[rows.partition_point(|row| row.address < function.address)..];
        let start = own.iter().find(|row| row.ends_prologue)?.address;
        let mut ahead = body.instructions[index..].iter();
        let count = ahead
            .position(|it| it.address == start)
            .filter(|&it| it > 0)?;
        let is_straight = |at: usize| body.successors(at).eq([at + 1]);
        (index..index + count).all(is_straight).then_some(start)
    }

    /// The places in the user's code that lead to `address`: the address itself if it has a line of
    /// the user's, or else the calls that reach it through library functions, as at -O0.
    pub(crate) fn user_callers(&self, address: u64) -> Vec<u64> {
        let mut seen = std::collections::BTreeSet::new();
        let (mut pending, mut found) = (vec![address], Vec::new());
        while let Some(address) = pending.pop() {
            match self.function_at(address) {
                Some(function)
                    if self.user_source_at(address).is_none()
                        && self.is_library_function(function) =>
                {
                    if seen.insert(function.address) {
                        pending.extend(self.calls_of(function));
                    }
                }
                _ => found.push(address),
            }
        }
        found.sort_unstable();
        found
    }

    fn is_library_function(&self, function: &Function) -> bool {
        let name = function.name();
        let source = self
            .frames_at(function.address)
            .pop()
            .and_then(|frame| frame.source);
        self.kernel_starting_at(function.address).is_none()
            && source.map_or_else(
                || name.starts_with("__") || name.starts_with("cooperative_groups::"),
                |source| source.is_library(),
            )
    }
}
