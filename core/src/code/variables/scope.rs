//! The variables that are in scope at an address, for each function that is inlined there.

use std::sync::{Arc, PoisonError};

use gimli::AttributeValue;

use super::index::{Die, Id, Index};
use super::program::{Op, Program};
use super::types::{Kind, Type};
use crate::code::{CodeObject, InlineFrame, SourceLine};

/// Bounds the nesting of blocks and inlined calls.
const DEEPEST: usize = 256;
/// A program may stop at ever new addresses, so the cache is dropped at this size.
const MOST_CACHED: usize = 4096;
/// The size of a call instruction.
const CALL_BYTES: u64 = 4;

/// Where the debug information puts a variable.
#[derive(Debug, Clone)]
pub(super) enum Home {
    Nowhere,
    Program(Program),
    Constant(Vec<u8>),
    /// In LDS, at an offset that has to be worked out. Unless that is certain, it may be gone instead.
    Shared {
        is_certain: bool,
    },
    Lost(String),
}

#[derive(Debug, Clone)]
pub(super) struct Declared {
    pub id: Id,
    pub name: String,
    pub ty: Arc<Type>,
    pub home: Home,
    /// Which parameter it is.
    pub position: Option<usize>,
    pub line: Option<u64>,
    /// Whether its registers still hold it after a call at this address.
    pub outlives_call: bool,
    /// Whether its declaration is still to come.
    pub is_ahead: bool,
}

/// One function at an address.
#[derive(Debug, Default)]
pub(super) struct Scope {
    pub function: String,
    pub entry: Option<Id>,
    pub is_library: bool,
    /// Those of inner blocks first.
    pub variables: Vec<Declared>,
}

/// Those at one address, innermost first.
pub(super) type Scopes = Arc<[Scope]>;

impl Declared {
    /// `block` is the entry that it lies in.
    pub(super) fn at(die: &Die, block: Option<&Die>, address: u64) -> Self {
        let after = address.saturating_add(CALL_BYTES);
        let (program, end) = die.program(gimli::DW_AT_location, address).unzip();
        let is_static = || die.index.statics.iter().any(|it| it.id == die.id());
        let ty = die.ty();
        // Upstream clang keeps the first value of each element after a store at a computed index.
        let is_array = matches!(ty.kind, Kind::Array(..));
        let home = match (program, die.own(gimli::DW_AT_const_value)) {
            (Some(Ok(program)), _) if program.is_in_lds() => match program.ops[..] {
                [Op::Address(_), _, _, _] => Home::Shared { is_certain: true },
                _ => Home::Nowhere,
            },
            (Some(Ok(program)), _) if is_array && program.is_scattered() => {
                Home::Lost("optimised into registers, whose description may be out of date".into())
            }
            (Some(Ok(program)), _) if program.is_unfolded() => Home::Nowhere,
            (Some(Ok(program)), _) => Home::Program(program),
            (Some(Err(why)), _) => Home::Lost(why),
            (None, Some(AttributeValue::Block(bytes))) => Home::Constant(bytes.to_vec()),
            (None, Some(AttributeValue::Sdata(value))) => {
                Home::Constant(value.to_le_bytes().into())
            }
            (None, Some(other)) => match other.udata_value() {
                Some(value) => Home::Constant(value.to_le_bytes().into()),
                None => Home::Nowhere,
            },
            (None, None) if is_static() => Home::Shared { is_certain: false },
            (None, None) => Home::Nowhere,
        };
        Self {
            id: die.id(),
            name: die.name().unwrap_or_default(),
            ty,
            home,
            position: None,
            line: die.number(gimli::DW_AT_decl_line),
            outlives_call: match end.flatten() {
                Some(end) => after < end,
                None => block.is_some_and(|block| block.covers(after)),
            },
            is_ahead: false,
        }
    }
}

impl CodeObject {
    pub(super) fn index(&self) -> Option<&Index> {
        self.variables
            .get_or_init(|| self.debug().map(Index::new))
            .as_ref()
    }

    /// Whether no code of `line` lies before `address` in its function.
    fn starts_line(&self, address: u64, line: &SourceLine) -> bool {
        let Some((debug, function)) = self.debug().zip(self.function_at(address)) else {
            return false;
        };
        let rows = debug.rows();
        let before = rows[..rows.partition_point(|row| row.address < address)]
            .iter()
            .rev();
        let mut own = before.take_while(|row| row.address >= function.address);
        !own.any(|row| {
            debug
                .frames(row.address)
                .iter()
                .any(|it| it.source.as_ref() == Some(line))
        })
    }

    /// One for each of [`frames_at`](Self::frames_at) `address`, with the locations that hold at `pc`.
    pub(super) fn scopes(&self, address: u64, pc: u64) -> Scopes {
        let Some(index) = self.index() else {
            return self.frames_at(address).into_iter().map(bare).collect();
        };
        let cache = || index.scopes.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = cache().get(&(address, pc)) {
            return Arc::clone(known);
        }
        let frames = self.frames_at(address);
        let mut functions = nest(index, address);
        if functions.len() != frames.len() {
            functions.clear();
        }
        let scope = |frame: InlineFrame| match functions.pop() {
            Some(blocks) => Scope {
                entry: Some(blocks[0].id()),
                variables: variables(&blocks, pc, &|line| {
                    let now = frame.source.as_ref();
                    now.is_some_and(|now| {
                        line > now.line.into()
                            || line == u64::from(now.line) && self.starts_line(address, now)
                    })
                }),
                ..bare(frame)
            },
            None => bare(frame),
        };
        let scopes: Scopes = frames.into_iter().map(scope).collect();
        let mut cache = cache();
        if cache.len() == MOST_CACHED {
            cache.clear();
        }
        cache.insert((address, pc), Arc::clone(&scopes));
        scopes
    }
}

fn bare(frame: InlineFrame) -> Scope {
    Scope {
        is_library: match &frame.source {
            Some(source) => source.is_library(),
            None => frame.function.starts_with("__"),
        },
        function: frame.function,
        ..Scope::default()
    }
}

/// For each function at `address`, from the outermost: its entry, and the blocks that lead there.
fn nest(index: &Index, address: u64) -> Vec<Vec<Die<'_>>> {
    let mut functions: Vec<Vec<Die>> = Vec::new();
    let chain = std::iter::successors(index.function_at(address), |die| {
        let is_block = |tag| {
            matches!(
                tag,
                gimli::DW_TAG_lexical_block | gimli::DW_TAG_inlined_subroutine
            )
        };
        let mut children = die.children().into_iter();
        children.find(|child| is_block(child.tag()) && child.covers(address))
    });
    for die in chain.take(DEEPEST) {
        match functions.last_mut() {
            Some(blocks) if die.tag() == gimli::DW_TAG_lexical_block => blocks.push(die),
            _ => functions.push(vec![die]),
        }
    }
    functions
}

/// The variables and parameters directly in `block`, with those of a parameter pack.
fn declarations<'a>(block: &Die<'a>) -> Vec<Die<'a>> {
    let unpacked = block
        .children()
        .into_iter()
        .flat_map(|child| match child.tag() {
            gimli::DW_TAG_GNU_formal_parameter_pack => child.children(),
            _ => vec![child],
        });
    let is_variable = |die: &Die| {
        matches!(
            die.tag(),
            gimli::DW_TAG_variable | gimli::DW_TAG_formal_parameter
        )
    };
    unpacked.filter(is_variable).collect()
}

fn variables(blocks: &[Die], pc: u64, is_ahead: &dyn Fn(u64) -> bool) -> Vec<Declared> {
    let mut found = Vec::new();
    for block in blocks.iter().rev() {
        let mut own = declarations(block);
        // An inlined copy leaves out what it has no location for, and the static variables.
        let mut all = Vec::new();
        let is_copy = block.own(gimli::DW_AT_abstract_origin).is_some();
        for original in block
            .origin()
            .filter(|_| is_copy)
            .iter()
            .flat_map(declarations)
        {
            let is_its = |die: &Die| die.origin().is_some_and(|it| it.id() == original.id());
            all.push(
                own.iter()
                    .position(is_its)
                    .map_or(original, |at| own.remove(at)),
            );
        }
        let mut positions = 0..;
        for die in all.iter().chain(&own) {
            let mut declared = Declared::at(die, Some(block), pc);
            if die.tag() == gimli::DW_TAG_formal_parameter {
                declared.position = positions.next();
            }
            // Optimised code may have computed its value already, but that is not the variable's yet.
            declared.is_ahead = declared.position.is_none() && declared.line.is_some_and(is_ahead);
            found.push(declared);
        }
    }
    found
}
