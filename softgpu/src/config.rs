//! The machine that was asked for, and the names that the driver gives its GPUs.

use std::str::FromStr;

use soft_spec::{ClockRate, SoftGpu};

use crate::chip::{Chip, Shape};
use crate::clock::Clock;

/// The GPUs to model.
#[derive(Clone, Debug)]
pub struct Config {
    pub(crate) asked: SoftGpu,
    pub(crate) count: u32,
    /// Gets the message with which the model ends the process, before it does.
    pub on_failure: fn(&str),
}

impl Config {
    /// The kind of GPU number `index`.
    pub fn chip(&self, index: u32) -> &'static Chip {
        Chip::of(self.asked.architecture(index))
    }

    pub(crate) fn shape(&self, index: u32) -> Shape {
        let (cus, partitions) = (self.asked.cus(), self.asked.partitions());
        Shape::new(
            self.chip(index),
            cus,
            self.asked.architecture(index).xccs(cus, partitions),
        )
    }

    /// Whether the GPUs are linked to each other. XGMI joins only GPUs of one kind.
    pub(crate) fn is_hive(&self) -> bool {
        let kind = |index| self.asked.architecture(index);
        self.count > 1 && (0..self.count).all(|index| kind(index) == kind(0))
    }

    pub(crate) fn clock(&self, index: u32) -> Clock {
        Clock::new(self.chip(index).clock_khz, self.device(index))
    }

    /// What libdrm gives as the rate of a GPU's constant clock, in kHz.
    pub fn reported_clock_khz(&self, index: u32) -> u32 {
        match self.asked.clock.unwrap_or_default() {
            ClockRate::Known => self.chip(index).clock_khz,
            ClockRate::Unknown => 0,
        }
    }

    /// The driver's id for GPU number `index`.
    pub fn gpu_id(index: u32) -> u32 {
        0x5000 + index
    }

    /// The number of the GPU that the driver calls `id`.
    pub(crate) fn index_of_id(&self, id: u32) -> Option<u32> {
        (0..self.count).find(|&index| Self::gpu_id(index) == id)
    }

    /// The number of the GPU behind `/dev/dri/renderD<minor>`.
    pub fn index_of_render_node(&self, minor: u32) -> Option<u32> {
        (0..self.count).find(|&index| Self::render_minor(index) == minor)
    }

    pub(crate) fn render_minor(index: u32) -> u32 {
        128 + index
    }

    /// The number of the PCI device that is GPU number `index`, or that it is a partition of.
    pub(crate) fn device(&self, index: u32) -> u32 {
        index / self.asked.partitions()
    }

    /// The PCI bus, device and function of GPU number `index`. The driver puts a partition's number
    /// in the place of the function.
    pub(crate) fn location(&self, index: u32) -> u32 {
        ((self.device(index) + 1) << 8) | (index % self.asked.partitions())
    }
}

impl FromStr for Config {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let asked: SoftGpu = text.parse()?;
        Ok(Self {
            count: asked.count(),
            asked,
            on_failure: |_| {},
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gpus_take_the_architectures_in_turn() {
        assert_eq!("gfx90a+gfx942".parse::<Config>().unwrap().count, 2);
        let three: Config = "gfx90a+gfx942,count=3".parse().unwrap();
        assert_eq!([0, 1, 2].map(|index| three.shape(index).xccs), [1, 4, 1]);
        assert!(!three.is_hive());
    }

    #[test]
    fn partitions_differ_only_in_their_pci_function() {
        let config: Config = "gfx942,partitions=2,count=4".parse().unwrap();
        let locations = [0, 1, 2, 3].map(|index| config.location(index));
        assert_eq!(locations, [0x100, 0x101, 0x200, 0x201]);
    }
}
