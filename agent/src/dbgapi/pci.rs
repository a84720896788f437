//! A GPU's PCI address, which is how an agent of dbgapi is matched with a device of HIP.

use std::str::FromStr;

use super::{AgentId, CallResult, Process};
use crate::Error;

/// The partitions of one board differ only in the function, where the driver puts their number.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct PciAddress {
    /// The low 16 bits, which are all that dbgapi reports.
    domain: u16,
    /// Bus, device and function, in 8, 5 and 3 bits.
    slot: u16,
}

impl PciAddress {
    pub fn of(process: &Process, agent: AgentId) -> CallResult<Self> {
        Ok(Self {
            domain: process.agent_pci_domain(agent)?,
            slot: process.agent_pci_slot(agent)?,
        })
    }

    /// Whether the two differ at most in the function.
    pub fn shares_board_with(self, other: Self) -> bool {
        (self.domain, self.slot >> 3) == (other.domain, other.slot >> 3)
    }
}

/// From `0000:c1:00.3`.
impl FromStr for PciAddress {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let parse = || {
            let parts = text.split([':', '.']);
            let parts = parts.map(|part| u32::from_str_radix(part, 16).ok());
            let [domain, bus @ ..256, device @ ..32, function @ ..8] =
                parts.collect::<Option<Vec<_>>>()?[..]
            else {
                return None;
            };
            Some(Self {
                domain: (domain & 0xffff).try_into().ok()?,
                slot: (bus << 8 | device << 3 | function).try_into().ok()?,
            })
        };
        parse().ok_or_else(|| Error::environment(format!("`{text}` is not a PCI address")))
    }
}
