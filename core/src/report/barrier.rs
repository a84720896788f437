//! The barrier view as a table.

use std::fmt;

use comfy_table::{Table, presets};

use super::units;
use crate::model::barrier::{Barrier, WaveView, WorkgroupView};
use crate::model::dispatch::Coordinates;
use crate::model::stop::Place;

/// One row for each stretch of workgroups that are doing the same.
pub struct ViewTable<'a>(pub &'a Barrier);

fn activity(wave: &WaveView) -> String {
    let doing = match wave.place {
        _ if wave.held => "held",
        Place::Gws => "waiting in GWS",
        Place::GwsWait => "waiting in GWS, past the instruction",
        Place::GridPoll => "polling the barrier's counter",
        Place::GridWorkgroupBarrier | Place::WorkgroupBarrier => "waiting at the workgroup barrier",
        Place::InGridSync => "running in the grid sync",
        Place::Outside => "running",
        Place::Unknown => "in unknown code",
    };
    match &wave.source {
        Some(source) => format!("{doing} at {source}"),
        None => doing.to_owned(),
    }
}

/// A line for each stretch of waves that are doing the same.
pub(super) fn waves(workgroup: &WorkgroupView) -> String {
    let waves: Vec<_> = workgroup
        .waves
        .iter()
        .map(|wave| (wave.wave, activity(wave)))
        .collect();
    let line = |stretch: &[(u32, String)]| match stretch {
        [(first, doing), .., (last, _)] => format!("{first}-{last}: {doing}"),
        _ => format!("{}: {}", stretch[0].0, stretch[0].1),
    };
    let stretches = waves.chunk_by(|a, b| a.0.checked_add(1) == Some(b.0) && a.1 == b.1);
    stretches.map(line).collect::<Vec<_>>().join("\n")
}

impl fmt::Display for ViewTable<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let all = &self.0.workgroups;
        let several_gpus = all.iter().any(|workgroup| workgroup.gpu != all[0].gpu);
        let rows: Vec<_> = all
            .iter()
            .map(|workgroup| (workgroup, waves(workgroup)))
            .collect();
        let mut table = Table::new();
        table
            .load_style(presets::NOTHING)
            .set_header(["workgroup", "state", "waves"]);
        for stretch in
            rows.chunk_by(|a, b| (a.0.gpu, a.0.state, &a.1) == (b.0.gpu, b.0.state, &b.1))
        {
            let (first, waves) = &stretch[0];
            let mut name = Coordinates(first.id).to_string();
            if let [_, .., (last, _)] = stretch {
                name = format!("{name} to {} ({})", Coordinates(last.id), stretch.len());
            }
            if several_gpus {
                name = format!("GPU {}: {name}", first.gpu);
            }
            table.add_row([name, first.state.to_string(), waves.clone()]);
        }
        table
            .lines()
            .try_for_each(|line| writeln!(f, " {}", line.trim_end()))?;
        if self.0.workgroups_omitted > 0 {
            writeln!(
                f,
                "  and {} with no waves",
                units::count(self.0.workgroups_omitted, "workgroup")
            )?;
        }
        Ok(())
    }
}
