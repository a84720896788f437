//! The names and types of kernels' parameters, from DWARF.

use gimli::{AttributeValue, DebuggingInformationEntry, DwAt, Reader as _, UnitRef};

use super::debug::{DebugInfo, Reader};
use super::kernel::Kernel;

type Entry = DebuggingInformationEntry<Reader>;

/// Bounds the walk along a chain of types, which damaged input can make circular.
const DEEPEST_TYPE: u32 = 16;

/// Describes the arguments of each of `kernels`, which are sorted by address.
pub(super) fn describe(debug: &DebugInfo, kernels: &mut [Kernel]) {
    for unit in debug.units() {
        let unit = unit.unit_ref(&debug.dwarf);
        let mut entries = unit.entries();
        while let Ok(Some(entry)) = entries.next_dfs() {
            if entry.tag() == gimli::DW_TAG_subprogram
                && let Some(start) = entry.attr_value(gimli::DW_AT_low_pc)
                && let Ok(Some(start)) = unit.attr_address(start)
                && let Ok(index) = kernels.binary_search_by_key(&start, |kernel| kernel.entry)
                && let Ok(parameters) = parameters(unit, entry)
            {
                kernels[index].describe(parameters);
            }
        }
    }
}

fn parameters(
    unit: UnitRef<Reader>,
    function: &Entry,
) -> gimli::Result<Vec<(Option<String>, Option<String>)>> {
    let mut found = Vec::new();
    let mut tree = unit.entries_tree(Some(function.offset()))?;
    let mut children = tree.root()?.children();
    while let Some(child) = children.next()? {
        let entry = child.entry();
        if entry.tag() == gimli::DW_TAG_formal_parameter {
            let origin = follow(unit, entry, gimli::DW_AT_abstract_origin);
            let entry = origin.as_ref().unwrap_or(entry);
            found.push((name(unit, entry), type_of(unit, entry, DEEPEST_TYPE)));
        }
    }
    Ok(found)
}

fn follow(unit: UnitRef<Reader>, entry: &Entry, attribute: DwAt) -> Option<Entry> {
    match entry.attr_value(attribute)? {
        AttributeValue::UnitRef(offset) => unit.entry(offset).ok(),
        _ => None,
    }
}

fn name(unit: UnitRef<Reader>, entry: &Entry) -> Option<String> {
    let text = unit
        .attr_string(entry.attr_value(gimli::DW_AT_name)?)
        .ok()?;
    Some(text.to_string_lossy().ok()?.into_owned())
}

/// Spells an entry's type as a demangler would: no typedefs, and no qualifier at the top.
fn type_of(unit: UnitRef<Reader>, entry: &Entry, depth: u32) -> Option<String> {
    if !entry.has_attr(gimli::DW_AT_type) {
        return Some("void".to_owned());
    }
    let ty = follow(unit, entry, gimli::DW_AT_type)?;
    let inner = || type_of(unit, &ty, depth.checked_sub(1)?);
    let qualified = |qualifier| {
        Some(if depth == DEEPEST_TYPE {
            inner()?
        } else {
            format!("{} {qualifier}", inner()?)
        })
    };
    match ty.tag() {
        gimli::DW_TAG_pointer_type => Some(inner()? + "*"),
        gimli::DW_TAG_reference_type => Some(inner()? + "&"),
        gimli::DW_TAG_const_type => qualified("const"),
        gimli::DW_TAG_volatile_type => qualified("volatile"),
        gimli::DW_TAG_restrict_type => inner(),
        gimli::DW_TAG_typedef => inner().or_else(|| name(unit, &ty)),
        _ => name(unit, &ty),
    }
}
