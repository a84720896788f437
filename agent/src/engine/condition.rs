//! Evaluating a breakpoint's condition on a stopped wave.

use super::Engine;
use crate::Result;
use crate::code::variables::{HIP_NAMES, Precedence};
use crate::dbgapi::WaveId;
use crate::expr::Condition;
use crate::model::hex::Hex;
use crate::model::stop::Stop;

const BUILT_IN: [&str; 9] = [
    "gpu", "wg.x", "wg.y", "wg.z", "wave", "lane", "item.x", "item.y", "item.z",
];

/// How many conditions that could not be evaluated are remembered, to warn of them.
const MOST_DOUBTS: usize = 8;

/// Whether every wave has a value of this name.
pub(super) fn is_built_in(name: &str) -> bool {
    BUILT_IN.contains(&name.trim_start_matches('$')) || HIP_NAMES.contains(&name)
}

impl Engine {
    /// Refuses a name that is not built in, nor a register, nor a variable at one of `places`: the
    /// addresses of a breakpoint, by code object.
    pub(super) fn check_condition(
        &mut self,
        condition: &Condition,
        places: &[Places],
    ) -> Result<()> {
        let each = || {
            places
                .iter()
                .flat_map(|(code, all)| all.iter().map(move |&at| (code, at)))
        };
        let sites = each().filter_map(|(code, at)| code.site_at(at));
        let recorded: Vec<&str> = sites
            .flat_map(|site| &site.values)
            .map(|it| it.name.as_str())
            .collect();
        self.learn_registers()?;
        let known = |name: &str| {
            recorded.contains(&name)
                || is_built_in(name)
                || self.knows_register(name)
                || each().any(|(code, at)| code.may_see(at, name))
        };
        if condition.unknown_name(&known).is_none() {
            return Ok(());
        }
        let mut names: Vec<String> = each()
            .flat_map(|(code, at)| code.variables_at(at))
            .collect();
        names.extend(recorded.iter().map(|&name| name.to_owned()));
        names.sort_unstable();
        names.dedup();
        names.extend(
            BUILT_IN
                .iter()
                .chain(&HIP_NAMES)
                .map(|&name| name.to_owned()),
        );
        let mut choices = format!("{}, or a register", names.join(", "));
        if each().next().is_some() && !places.iter().any(|(code, _)| code.describes_variables()) {
            choices += "; for source variables, compile with -g";
        }
        condition.check_names(&known, &choices)
    }

    /// Whether the condition holds for some active lane; those lanes are added to the stop. It does
    /// not hold for a lane where it cannot be evaluated, such as at a site that lacks one of its
    /// variables.
    pub(super) fn holds_for(
        &mut self,
        wave: WaveId,
        stop: &mut Stop,
        condition: &Condition,
    ) -> Result<bool> {
        let (lanes, why_not) = self.view(wave, stop, |view| {
            Ok(view.with(Precedence::Gpu).matching(condition))
        })?;
        if let Some(why) = why_not.filter(|_| self.doubts.len() < MOST_DOUBTS) {
            let place = stop.source().unwrap_or(&stop.location);
            let key = format!("`{condition}` counted as false in some lanes at {place}");
            self.doubts.entry(key).or_insert(why);
        }
        if lanes != 0 {
            stop.matched = Some(Hex(lanes | stop.matched.map_or(0, |mask| mask.0)));
        }
        Ok(lanes != 0)
    }
}

/// A code object, and addresses in it.
pub(super) type Places = (std::sync::Arc<crate::code::CodeObject>, Vec<u64>);
