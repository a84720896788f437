//! Finding entries of the debug information: functions by address, and static variables by name.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::{Arc, Mutex};

use gimli::{AttributeValue, DwAt, Reader as _, UnitOffset, UnitRef};

use super::program::{Program, Tables, Width};
use super::scope::Scopes;
use super::types::Type;
use crate::code::debug::{DebugInfo, Reader};

/// Bounds a chain of origins, which damaged input can make circular.
const MOST_ORIGINS: usize = 8;

/// An entry's unit, and its offset in that.
pub(super) type Id = (usize, usize);

/// A variable that has one copy, whatever the stack holds.
pub(super) struct Static {
    pub id: Id,
    /// With its namespaces and classes.
    pub name: String,
    /// The function that declares it.
    pub owner: Option<Id>,
}

pub(crate) struct Index {
    dwarf: Arc<gimli::Dwarf<Reader>>,
    units: Vec<gimli::Unit<Reader>>,
    /// By address.
    functions: Vec<(Range<u64>, Id)>,
    pub(super) statics: Vec<Static>,
    /// Of every variable and parameter.
    pub(super) names: HashSet<String>,
    pub(super) types: Mutex<HashMap<Id, Arc<Type>>>,
    /// By the address that decides the scope, and the one that decides the locations.
    pub(super) scopes: Mutex<HashMap<(u64, u64), Scopes>>,
    /// The offsets in LDS, by kernel.
    pub(super) layouts: Mutex<HashMap<u64, Arc<HashMap<Id, u64>>>>,
}

/// An entry, with the means to follow what it refers to.
#[derive(Clone)]
pub(super) struct Die<'a> {
    pub index: &'a Index,
    unit: usize,
    entry: gimli::DebuggingInformationEntry<Reader>,
}

impl Index {
    pub(in crate::code) fn new(debug: &DebugInfo) -> Self {
        let mut index = Self {
            dwarf: Arc::clone(&debug.dwarf),
            units: debug.units().collect(),
            functions: Vec::new(),
            statics: Vec::new(),
            names: HashSet::new(),
            types: Mutex::default(),
            scopes: Mutex::default(),
            layouts: Mutex::default(),
        };
        let (mut functions, mut statics, mut names) = (Vec::new(), Vec::new(), HashSet::new());
        for (number, unit) in index.units.iter().enumerate() {
            // The entries that the present one lies in, each with whether it has had a local yet.
            let mut path: Vec<(Die, bool)> = Vec::new();
            let mut entries = unit.entries();
            while let Ok(Some(entry)) = entries.next_dfs() {
                path.truncate(usize::try_from(entry.depth()).unwrap_or(0));
                let die = Die {
                    index: &index,
                    unit: number,
                    entry: entry.clone(),
                };
                match die.tag() {
                    gimli::DW_TAG_subprogram => {
                        // The linker leaves the functions that it drops at address 0.
                        let ranges = die.ranges().into_iter().filter(|range| range.start != 0);
                        functions.extend(ranges.map(|range| (range, die.id())));
                    }
                    gimli::DW_TAG_variable | gimli::DW_TAG_formal_parameter => {
                        names.extend(die.name());
                        statics.extend(as_static(&die, &mut path));
                    }
                    _ => {}
                }
                path.push((die, false));
            }
        }
        functions.sort_by_key(|function| function.0.start);
        (index.functions, index.statics, index.names) = (functions, statics, names);
        index
    }

    pub(super) fn die(&self, (unit, offset): Id) -> Option<Die<'_>> {
        Some(Die {
            index: self,
            unit,
            entry: self.units.get(unit)?.entry(UnitOffset(offset)).ok()?,
        })
    }

    pub(super) fn function_at(&self, address: u64) -> Option<Die<'_>> {
        let after = self
            .functions
            .partition_point(|function| function.0.start <= address);
        let (range, id) = self.functions.get(after.checked_sub(1)?)?;
        self.die(*id).filter(|_| range.contains(&address))
    }

    /// The variables outside all functions that `name` may mean, with or without qualifiers.
    pub(super) fn globals(&self, name: &str) -> Vec<&Static> {
        let all = || self.statics.iter().filter(|it| it.owner.is_none());
        let exact: Vec<_> = all().filter(|it| it.name == name).collect();
        let ends = |it: &&Static| {
            it.name
                .strip_suffix(name)
                .is_some_and(|it| it.ends_with("::"))
        };
        if exact.is_empty() {
            all().filter(ends).collect()
        } else {
            exact
        }
    }
}

/// Clang puts a function's static variables before its parameters and locals. That is all that
/// tells a `__shared__` variable, which clang 22 gives no location, from a local that is gone.
fn as_static(die: &Die, path: &mut [(Die, bool)]) -> Option<Static> {
    let owner = path
        .iter()
        .rposition(|it| it.0.tag() == gimli::DW_TAG_subprogram);
    let is_fixed = match die.own(gimli::DW_AT_location) {
        Some(AttributeValue::Exprloc(bytes)) => {
            let first = bytes.0.first().map(|&code| gimli::DwOp(code));
            matches!(first, Some(gimli::DW_OP_addr | gimli::DW_OP_addrx))
        }
        Some(_) => false,
        None => {
            die.own(gimli::DW_AT_abstract_origin).is_none()
                && die.own(gimli::DW_AT_const_value).is_none()
        }
    };
    let mut name = die.name()?;
    if let Some(owner) = owner {
        let is_direct = owner + 1 == path.len();
        path[owner].1 |= !is_fixed || die.tag() != gimli::DW_TAG_variable;
        (is_direct && !path[owner].1).then_some(())?;
    } else if die.tag() != gimli::DW_TAG_variable || die.own(gimli::DW_AT_declaration).is_some() {
        return None;
    } else if let Some(symbol) = die.text(gimli::DW_AT_linkage_name) {
        name = crate::code::names::plain(&symbol).replace("(anonymous namespace)::", "");
    }
    Some(Static {
        id: die.id(),
        name,
        owner: owner.map(|owner| path[owner].0.id()),
    })
}

impl<'a> Die<'a> {
    fn unit(&self) -> UnitRef<'a, Reader> {
        self.index.units[self.unit].unit_ref(&self.index.dwarf)
    }

    pub(super) fn id(&self) -> Id {
        (self.unit, self.entry.offset().0)
    }

    pub(super) fn tag(&self) -> gimli::DwTag {
        self.entry.tag()
    }

    /// An attribute of this very entry.
    pub(super) fn own(&self, name: DwAt) -> Option<AttributeValue<Reader>> {
        self.entry.attr_value(name)
    }

    /// The entry that this one is an instance or the definition of.
    pub(super) fn origin(&self) -> Option<Self> {
        let origin = self.own(gimli::DW_AT_abstract_origin);
        self.resolve(&origin.or_else(|| self.own(gimli::DW_AT_specification))?)
    }

    /// The nearest of this entry and its origins that has the attribute, and its value.
    fn inherited(&self, name: DwAt) -> Option<(Self, AttributeValue<Reader>)> {
        let chain = std::iter::successors(Some(self.clone()), Self::origin);
        chain
            .take(MOST_ORIGINS)
            .find_map(|die| die.own(name).map(|value| (die, value)))
    }

    fn resolve(&self, reference: &AttributeValue<Reader>) -> Option<Self> {
        self.index.die(match reference {
            AttributeValue::UnitRef(offset) => (self.unit, offset.0),
            AttributeValue::DebugInfoRef(offset) => {
                let mut units = self.index.units.iter().enumerate();
                units.find_map(|(number, unit)| {
                    Some((number, offset.to_unit_offset(&unit.header)?.0))
                })?
            }
            _ => return None,
        })
    }

    pub(super) fn has(&self, name: DwAt) -> bool {
        self.inherited(name).is_some()
    }

    pub(super) fn follow(&self, name: DwAt) -> Option<Self> {
        let (die, value) = self.inherited(name)?;
        die.resolve(&value)
    }

    pub(super) fn number(&self, name: DwAt) -> Option<u64> {
        let (die, _) = self.inherited(name)?;
        die.entry.attr(name)?.raw_value().udata_value()
    }

    pub(super) fn text(&self, name: DwAt) -> Option<String> {
        let (die, value) = self.inherited(name)?;
        let text = die.unit().attr_string(value).ok()?;
        Some(text.to_string_lossy().ok()?.into_owned())
    }

    pub(super) fn name(&self) -> Option<String> {
        self.text(gimli::DW_AT_name)
    }

    /// The compiler of its unit.
    pub(super) fn producer(&self) -> Option<String> {
        let root = self.unit().entries().next_dfs().ok()??.offset();
        self.index
            .die((self.unit, root.0))?
            .text(gimli::DW_AT_producer)
    }

    pub(super) fn children(&self) -> Vec<Self> {
        let mut found = Vec::new();
        if let Ok(mut tree) = self.index.units[self.unit].entries_tree(Some(self.entry.offset()))
            && let Ok(root) = tree.root()
        {
            let mut children = root.children();
            while let Ok(Some(child)) = children.next() {
                let entry = child.entry().clone();
                found.push(Self { entry, ..*self });
            }
        }
        found
    }

    pub(super) fn ranges(&self) -> Vec<Range<u64>> {
        let Ok(mut ranges) = self.unit().die_ranges(&self.entry) else {
            return Vec::new();
        };
        std::iter::from_fn(|| ranges.next().ok()?)
            .map(|range| range.begin..range.end)
            .collect()
    }

    pub(super) fn covers(&self, address: u64) -> bool {
        self.ranges().iter().any(|range| range.contains(&address))
    }

    /// The expression that the attribute gives for `address`, and where a list's entry ends.
    pub(super) fn program(
        &self,
        name: DwAt,
        address: u64,
    ) -> Option<(Result<Program, String>, Option<u64>)> {
        let (expression, end) = match self.own(name)? {
            AttributeValue::Exprloc(expression) => (expression, None),
            list => {
                let mut list = self.unit().attr_locations(list).ok()??;
                let mut entries = std::iter::from_fn(|| list.next().ok()?);
                let entry = entries.find(|it| (it.range.begin..it.range.end).contains(&address))?;
                (entry.data, Some(entry.range.end))
            }
        };
        Some((Program::decode(&expression.0, self), end))
    }
}

impl Tables for Die<'_> {
    fn address(&self, index: usize) -> Option<u64> {
        self.unit().address(gimli::DebugAddrIndex(index)).ok()
    }

    fn width(&self, offset: usize) -> Option<Width> {
        let ty = self.index.die((self.unit, offset))?;
        let signed = match gimli::DwAte(ty.number(gimli::DW_AT_encoding)?.try_into().ok()?) {
            gimli::DW_ATE_signed | gimli::DW_ATE_signed_char => true,
            gimli::DW_ATE_unsigned | gimli::DW_ATE_unsigned_char | gimli::DW_ATE_boolean => false,
            _ => return None,
        };
        // Only the name, such as `DW_ATE_unsigned_1`, has a width that is not whole bytes.
        let named = || {
            ty.name()?
                .strip_prefix("DW_ATE_")?
                .rsplit('_')
                .next()?
                .parse()
                .ok()
        };
        let bits = named().or_else(|| {
            ty.number(gimli::DW_AT_byte_size)?
                .checked_mul(8)?
                .try_into()
                .ok()
        })?;
        (1..=64).contains(&bits).then_some(Width { bits, signed })
    }
}
