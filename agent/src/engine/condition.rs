//! Evaluating a breakpoint's condition on a stopped wave.

use std::collections::HashMap;

use super::Engine;
use crate::Result;
use crate::dbgapi::WaveId;
use crate::expr::Condition;
use crate::model::stop::{Register, Stop};
use crate::model::value::Value;

const BUILT_IN: [&str; 9] = [
    "gpu", "wg.x", "wg.y", "wg.z", "wave", "lane", "item.x", "item.y", "item.z",
];

/// The value of one of [`BUILT_IN`].
fn built_in(stop: &Stop, lane: usize, name: &str) -> Option<u32> {
    let axis = |name: &str| ["x", "y", "z"].iter().position(|axis| *axis == name);
    match name.split_once('.') {
        Some(("wg", name)) => Some(stop.workgroup?[axis(name)?]),
        Some(("item", name)) => Some((*stop.work_items.get(lane)?)?[axis(name)?].into()),
        None if name == "gpu" => stop.gpu.try_into().ok(),
        None if name == "wave" => stop.wave,
        None if name == "lane" => lane.try_into().ok(),
        _ => None,
    }
}

impl Engine {
    /// Refuses a name that is neither built in, nor one of the sites' `variables`, nor a register.
    pub(super) fn check_condition(
        &mut self,
        condition: &Condition,
        variables: &[String],
    ) -> Result<()> {
        let mut known: Vec<&str> = variables.iter().map(String::as_str).collect();
        known.sort_unstable();
        known.dedup();
        known.extend(BUILT_IN);
        let choices = format!("{}, or a register", known.join(", "));
        for name in condition.names() {
            if self.is_register(name)? {
                known.push(name);
            }
        }
        condition.check_names(&|name| known.contains(&name), &choices)
    }

    /// Whether the condition holds for some active lane. It does not for a lane where it cannot
    /// be evaluated, such as at a site that lacks one of its variables.
    pub(super) fn holds_for(
        &mut self,
        wave: WaveId,
        stop: &Stop,
        condition: &Condition,
    ) -> Result<bool> {
        let (layout, mut registers) = (self.layout_of(wave)?, HashMap::new());
        for name in condition.names() {
            let name = name.as_str();
            if !stop.values.contains_key(name) && !BUILT_IN.contains(&name) {
                registers.extend(
                    self.register_at(wave, &layout, stop, name)?
                        .map(|value| (name.to_owned(), value)),
                );
            }
        }
        let value = |lane: usize, name: &str| match (stop.values.get(name), registers.get(name)) {
            (Some(lanes), _) => *lanes.get(lane)?,
            (_, Some(Register::Vector(lanes))) => lanes.get(lane).copied().map(Value::U32),
            (_, Some(Register::Scalar(value))) => Some(*value),
            (None, None) => built_in(stop, lane, name).map(Value::U32),
        };
        let mut active = (0..stop.lanes).filter(|lane| stop.exec.0 >> lane & 1 == 1);
        Ok(active.any(|lane| condition.holds(&|name| value(lane, name)).unwrap_or(false)))
    }
}
