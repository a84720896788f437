//! Which of dbgapi's agents is which GPU.

use std::collections::BTreeMap;

use crate::dbgapi::pci::PciAddress;
use crate::dbgapi::{AgentId, AgentState, ArchitectureId, Process};
use crate::{Error, Result};

pub(super) struct Topology {
    indices: BTreeMap<AgentId, usize>,
    /// The architectures of the agents that can be debugged.
    architectures: Vec<ArchitectureId>,
}

impl Topology {
    /// Numbers the agents by their place in `gpus`, since HIP may hide or reorder them.
    pub(super) fn new(process: &Process, gpus: &[PciAddress]) -> Result<Self> {
        let mut agents = process.agents()?;
        // Handles are given out in the driver's order.
        agents.sort_unstable();
        let addresses = agents.iter().map(|&agent| PciAddress::of(process, agent));
        let indices = number(&addresses.collect::<Result<Vec<_>, _>>()?, gpus);
        let mut topology = Self {
            indices: agents.iter().copied().zip(indices).collect(),
            architectures: Vec::new(),
        };
        for agent in agents {
            if process.agent_state(agent)? == AgentState::SUPPORTED {
                topology
                    .architectures
                    .push(process.agent_architecture(agent)?);
            }
        }
        topology.architectures.sort_unstable();
        topology.architectures.dedup();
        Ok(topology)
    }

    pub(super) fn index(&self, agent: AgentId) -> Result<usize> {
        let index = self.indices.get(&agent).copied();
        index.ok_or_else(|| {
            Error::failed(format!("dbgapi names {agent:?}, which it has not listed"))
        })
    }

    pub(super) fn architectures(&self) -> &[ArchitectureId] {
        &self.architectures
    }

    pub(super) fn check_supported(&self, process: &Process, index: usize) -> Result<()> {
        let agent = self.indices.iter().find(|entry| *entry.1 == index);
        match agent {
            Some((&agent, _)) if process.agent_state(agent)? == AgentState::SUPPORTED => Ok(()),
            _ => Err(unsupported(process, &format!("GPU {index}"))),
        }
    }

    pub(super) fn check_any_supported(&self, process: &Process) -> Result<()> {
        if self.architectures.is_empty() {
            return Err(unsupported(process, "any GPU here"));
        }
        Ok(())
    }
}

/// Each agent's place in `gpus`. Those that are not there are numbered on from its end.
fn number(agents: &[PciAddress], gpus: &[PciAddress]) -> Vec<usize> {
    let mut unclaimed: Vec<_> = gpus.iter().copied().map(Some).collect();
    let mut claim = |is_it: &dyn Fn(PciAddress) -> bool| {
        let mut all = unclaimed.iter_mut();
        all.position(|gpu| gpu.take_if(|gpu| is_it(*gpu)).is_some())
    };
    let exact = agents.iter().map(|&agent| claim(&|gpu| gpu == agent));
    let exact: Vec<_> = exact.collect();
    let mut hidden = gpus.len()..;
    // HIP before 6.2 gives every partition function 0, which leaves only their order.
    let place = |(&agent, index): (&PciAddress, Option<usize>)| {
        let on_board = || claim(&|gpu| gpu.shares_board_with(agent));
        index.or_else(on_board).or_else(|| hidden.next())
    };
    agents.iter().zip(exact).filter_map(place).collect()
}

fn unsupported(process: &Process, what: &str) -> Error {
    Error::unsupported(format!(
        "dbgapi {} cannot debug {what}: it is too old for the architecture, or the firmware or \
         driver has no debug support",
        process.version()
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn partitions_are_told_apart_by_their_function() {
        let parse = |texts: &[&str]| -> Vec<PciAddress> {
            texts.iter().map(|text| text.parse().unwrap()).collect()
        };
        let agents = parse(&["0:c1:0.0", "0:c1:0.1", "0:c1:0.2", "10000:c2:0.0"]);
        for (gpus, expected) in [
            (&["0:c1:0.2", "0:c1:0.0"][..], [1, 2, 0, 3]),
            (&["10000:c2:0.0", "0:c1:0.1"], [2, 1, 3, 0]),
            (&["0:c1:0.0"; 3], [0, 1, 2, 3]),
            (&[], [0, 1, 2, 3]),
        ] {
            assert_eq!(number(&agents, &parse(gpus)), expected, "{gpus:?}");
        }
    }
}
