//! Which of dbgapi's agents is which GPU.

use std::collections::BTreeMap;

use crate::dbgapi::{AgentId, AgentState, ArchitectureId, Process};
use crate::{Error, Result};

pub(super) struct Topology {
    indices: BTreeMap<AgentId, usize>,
    /// The architectures of the agents that can be debugged.
    architectures: Vec<ArchitectureId>,
}

impl Topology {
    /// Numbers the agents by their place in `gpus`, since HIP may hide or reorder them.
    pub(super) fn new(process: &Process, gpus: &[[u32; 3]]) -> Result<Self> {
        let mut agents = process.agents()?;
        // Handles are given out in the driver's order.
        agents.sort_unstable();
        let mut unclaimed: Vec<_> = gpus.iter().copied().map(Some).collect();
        let mut hidden = gpus.len()..;
        let mut topology = Self {
            indices: BTreeMap::new(),
            architectures: Vec::new(),
        };
        for agent in agents {
            let slot = u32::from(process.agent_pci_slot(agent)?);
            let pci = [
                process.agent_pci_domain(agent)?.into(),
                slot >> 8,
                slot >> 3 & 0x1f,
            ];
            // The partitions of one board share an address, and keep their order.
            let index = unclaimed
                .iter_mut()
                .position(|gpu| gpu.take_if(|gpu| *gpu == pci).is_some());
            topology
                .indices
                .extend(index.or_else(|| hidden.next()).map(|index| (agent, index)));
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

fn unsupported(process: &Process, what: &str) -> Error {
    Error::unsupported(format!(
        "dbgapi {} cannot debug {what}: it is too old for the architecture, or the firmware or \
         driver has no debug support",
        process.version()
    ))
}
