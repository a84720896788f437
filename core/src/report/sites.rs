//! The text of `waveprobe sites`.

use std::fmt::{self, Display, Formatter};

use crate::arch::Limit;
use crate::model::sites::{ListedKernel, ListedObject, ListedValue, Listing, Position};

impl Display for Listing {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        for (index, object) in self.code_objects.iter().enumerate() {
            let gap = if index == 0 { "" } else { "\n" };
            writeln!(
                f,
                "{gap}{}: {}",
                printable(&self.file),
                printable(&object.target)
            )?;
            write_object(f, object)?;
        }
        Ok(())
    }
}

fn write_object(f: &mut Formatter<'_>, object: &ListedObject) -> fmt::Result {
    let kernels = object.kernels.iter().map(|kernel| {
        let numbers = [
            kernel.wavefront_size,
            kernel.vgprs,
            kernel.sgprs,
            kernel.lds_bytes,
            kernel.scratch_bytes,
        ];
        let [lanes, vgprs, sgprs, lds, scratch] = numbers.map(|number| number.to_string());
        [
            kernel.signature.clone(),
            lanes,
            vgprs,
            sgprs,
            lds,
            scratch,
            occupancy(kernel),
            sync(kernel),
        ]
    });
    table(
        f,
        "no kernels",
        [
            "kernel",
            "lanes",
            "vgprs",
            "sgprs",
            "lds",
            "scratch",
            "occupancy",
            "grid sync",
        ],
        kernels,
    )?;

    let sites = object.sites.iter().map(|site| {
        let values: Vec<String> = site.values.iter().map(value).collect();
        let [source, at] = position(&site.position);
        [site.name.clone(), source, at, values.join(", ")]
    });
    table(f, "no sites", ["site", "source", "at", "values"], sites)?;

    write_nops(f, object)?;

    let barriers = object.barriers.iter().map(|barrier| {
        let [source, at] = position(&barrier.position);
        [
            barrier.kind.clone(),
            source,
            at,
            barrier
                .mechanism
                .as_deref()
                .unwrap_or("s_barrier")
                .to_owned(),
        ]
    });
    table(
        f,
        "no barriers",
        ["barrier", "source", "at", "mechanism"],
        barriers,
    )?;

    object
        .warnings
        .iter()
        .try_for_each(|warning| writeln!(f, "warning: {}", printable(warning)))
}

fn write_nops(f: &mut Formatter<'_>, object: &ListedObject) -> fmt::Result {
    /// Without a line table, a large program has thousands.
    const CANDIDATES_SHOWN: usize = 10;
    let row = |kind: &str, place, note: &str| {
        let [source, at] = position(place);
        [kind.to_owned(), source, at, note.to_owned()]
    };
    let written = object.inline_nops.iter().map(|it| row("written", it, ""));
    let candidates = object.candidate_nops.iter().take(CANDIDATES_SHOWN);
    let candidates = candidates.map(|it| row("candidate", &it.position, &it.reason));
    let mut rows = written.chain(candidates).peekable();
    if rows.peek().is_some() {
        table(f, "", ["s_nop", "source", "at", ""], rows)?;
    }
    match object.candidate_nops.len().saturating_sub(CANDIDATES_SHOWN) {
        0 => Ok(()),
        more => writeln!(f, "  and {more} more, which --json lists"),
    }
}

/// `4/8 (VGPRs)`. With every wave slot taken, there is no limit to name.
fn occupancy(kernel: &ListedKernel) -> String {
    let Some(occupancy) = &kernel.occupancy else {
        return "unknown".into();
    };
    let (waves, slots) = (occupancy.waves_per_simd, occupancy.wave_slots);
    let limit = match occupancy.limit {
        _ if waves == slots => "",
        Limit::WaveSlots => " (workgroup size)",
        Limit::Vgprs => " (vgprs)",
        Limit::Sgprs => " (sgprs)",
        Limit::Lds => " (lds)",
        Limit::Barriers => " (barriers)",
    };
    format!("{waves}/{slots}{limit}")
}

fn sync(kernel: &ListedKernel) -> String {
    let scope = if kernel.multi_grid_sync {
        ", multi-grid"
    } else {
        ""
    };
    format!("{}{scope}", kernel.grid_sync.as_deref().unwrap_or("-"))
}

fn position(position: &Position) -> [String; 2] {
    let source = position.source.as_deref().unwrap_or("-");
    [
        source.to_owned(),
        format!("{}+{:#x}", position.function, position.offset),
    ]
}

fn value(value: &ListedValue) -> String {
    let ListedValue {
        name,
        ty,
        register,
        constant,
    } = value;
    match constant {
        Some(constant) => format!("{name}: {ty} = {constant}"),
        None => format!(
            "{name}: {ty} in {}",
            register.as_deref().unwrap_or_default()
        ),
    }
}

/// Names come from the file, and must not drive the terminal.
fn printable(text: &str) -> String {
    let shown = |c: char| {
        if c.is_control() {
            c.escape_default().to_string()
        } else {
            c.to_string()
        }
    };
    text.chars().map(shown).collect()
}

fn table<const N: usize>(
    f: &mut Formatter<'_>,
    if_empty: &str,
    header: [&str; N],
    rows: impl Iterator<Item = [String; N]>,
) -> fmt::Result {
    /// One long template name should not push every other row off the screen.
    const WIDEST: usize = 72;
    let rows: Vec<[String; N]> = rows.map(|row| row.map(|cell| printable(&cell))).collect();
    writeln!(f)?;
    if rows.is_empty() {
        return writeln!(f, "  {if_empty}");
    }
    let header = header.map(str::to_owned);
    let all = || std::iter::once(&header).chain(&rows);
    let widths: [usize; N] = std::array::from_fn(|column| {
        all()
            .map(|row| row[column].chars().count().min(WIDEST))
            .max()
            .unwrap_or(0)
    });
    for row in all() {
        let line: String = row
            .iter()
            .zip(widths)
            .map(|(cell, width)| format!("  {cell:width$}"))
            .collect();
        writeln!(f, "{}", line.trim_end())?;
    }
    Ok(())
}
