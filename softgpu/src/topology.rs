//! The sysfs files that describe the CPU and the GPUs. Node 0 is the CPU. They exist only in memory.

use std::collections::{BTreeMap, BTreeSet};

use kfd_sys as kfd;

use crate::chip::{VENDOR_ID, VRAM_BYTES};
use crate::config::Config;

/// The driver's directory, and the link to it that sysfs keeps by class.
const ROOTS: [&str; 2] = [
    "/sys/devices/virtual/kfd/kfd/topology",
    "/sys/class/kfd/kfd/topology",
];

/// The driver's topology directory.
#[derive(Debug)]
pub struct Topology {
    /// Contents by path below the root, with a leading slash.
    files: BTreeMap<String, String>,
}

impl Topology {
    /// Describes `config`'s GPUs, and this host.
    pub fn new(config: &Config) -> Self {
        let mut topology = Self {
            files: BTreeMap::new(),
        };
        topology.files.insert("/generation_id".into(), "1\n".into());
        topology.add(
            "/system_properties".into(),
            &[("platform_oem", 0), ("platform_id", 0), ("platform_rev", 0)],
        );
        topology.add_cpu(config);
        for index in 0..config.count {
            topology.add_gpu(config, index);
        }
        topology
    }

    /// Whether `path` lies in the topology directory, whether or not it exists.
    pub fn covers(path: &str) -> bool {
        relative(path).is_some()
    }

    /// The contents of the file at `path`.
    pub fn file(&self, path: &str) -> Option<&str> {
        self.files.get(relative(path)?).map(String::as_str)
    }

    /// The names in the directory at `path`.
    pub fn directory(&self, path: &str) -> Option<Vec<&str>> {
        let directory = relative(path)?;
        let below = self.files.keys().filter_map(|file| {
            let rest = file.strip_prefix(directory)?.strip_prefix('/')?;
            rest.split('/').next()
        });
        let names: BTreeSet<_> = below.collect();
        (!names.is_empty()).then(|| names.into_iter().collect())
    }

    fn add(&mut self, path: String, properties: &[(&str, u64)]) {
        let line = |(name, value): &(&str, u64)| format!("{name} {value}\n");
        self.files
            .insert(path, properties.iter().map(line).collect());
    }

    fn add_cpu(&mut self, config: &Config) {
        self.files.insert("/nodes/0/gpu_id".into(), "0\n".into());
        self.add(
            "/nodes/0/properties".into(),
            &[
                ("cpu_cores_count", host(libc::_SC_NPROCESSORS_ONLN)),
                ("simd_count", 0),
                ("mem_banks_count", 1),
                ("caches_count", 0),
                ("io_links_count", config.count.into()),
                ("p2p_links_count", 0),
                ("cpu_core_id_base", 0),
                ("gfx_target_version", 0),
            ],
        );
        let bytes = host(libc::_SC_PHYS_PAGES) * host(libc::_SC_PAGESIZE);
        self.add_bank(0, kfd::HSA_MEM_HEAP_TYPE_SYSTEM, bytes, 64);
        for index in 0..config.count {
            self.add_link(0, index, index + 1);
        }
    }

    fn add_gpu(&mut self, config: &Config, index: u32) {
        let (chip, shape, node) = (config.chip(index), config.shape(index), index + 1);
        let arrays = shape.xccs * shape.engines_per_xcc * chip.arrays_per_engine;
        let first_simd = 0x8000_0000 + index * 0x1000;
        let id = format!("{}\n", Config::gpu_id(index));
        self.files.insert(format!("/nodes/{node}/gpu_id"), id);
        let is_linked = |&other: &u32| other == 0 || (other != node && config.is_hive());
        let mut links = 0;
        for other in (0..=config.count).filter(is_linked) {
            self.add_link(node, links, other);
            links += 1;
        }
        let properties = [
            ("cpu_cores_count", 0),
            ("simd_count", shape.cus * chip.simds_per_cu),
            ("mem_banks_count", 1),
            ("caches_count", 2),
            ("io_links_count", links),
            ("p2p_links_count", 0),
            ("cpu_core_id_base", 0),
            ("simd_id_base", first_simd),
            ("max_waves_per_simd", chip.waves_per_simd),
            ("lds_size_in_kb", chip.lds_bytes >> 10),
            ("gds_size_in_kb", 0),
            ("num_gws", 64),
            ("wave_front_size", chip.lanes),
            ("array_count", arrays),
            ("simd_arrays_per_engine", chip.arrays_per_engine),
            ("cu_per_simd_array", shape.cus.div_ceil(arrays)),
            ("simd_per_cu", chip.simds_per_cu),
            ("max_slots_scratch_cu", 32),
            ("gfx_target_version", chip.target_version),
            ("vendor_id", VENDOR_ID),
            ("device_id", chip.device_id),
            ("location_id", config.location(index)),
            ("domain", 0),
            ("drm_render_minor", Config::render_minor(index)),
            ("hive_id", u32::from(config.is_hive())),
            // They offer no queues. The runtime divides by their number on gfx942.
            ("num_sdma_engines", 2),
            ("num_sdma_xgmi_engines", 0),
            ("num_sdma_queues_per_engine", 0),
            ("num_cp_queues", 24),
            ("max_engine_clk_fcompute", crate::clock::SHADER_MHZ),
            ("local_mem_size", 0),
            ("fw_version", chip.firmware_version),
            ("capability", chip.capability()),
            ("debug_prop", chip.debug_properties()),
            ("sdma_fw_version", 0),
            ("unique_id", Config::gpu_id(config.device(index))),
            ("num_xcc", shape.xccs),
        ];
        let properties = properties.map(|(name, value)| (name, u64::from(value)));
        self.add(format!("/nodes/{node}/properties"), &properties);

        self.add_bank(node, kfd::HSA_MEM_HEAP_TYPE_FB_PUBLIC, VRAM_BYTES, 4096);
        for (cache, (level, kib)) in [(1, 16), (2, 8192)].into_iter().enumerate() {
            let kind = kfd::HSA_CACHE_TYPE_DATA | kfd::HSA_CACHE_TYPE_HSACU;
            self.add(
                format!("/nodes/{node}/caches/{cache}/properties"),
                &[
                    ("processor_id_low", first_simd.into()),
                    ("level", level),
                    ("size", kib),
                    ("cache_line_size", 64),
                    ("type", kind.into()),
                ],
            );
        }
    }

    fn add_bank(&mut self, node: u32, heap: u32, bytes: u64, width: u64) {
        self.add(
            format!("/nodes/{node}/mem_banks/0/properties"),
            &[
                ("heap_type", heap.into()),
                ("size_in_bytes", bytes),
                ("flags", 0),
                ("width", width),
                ("mem_clk_max", 1600),
            ],
        );
    }

    /// The CPU is linked by PCIe, and GPUs to each other by XGMI, with the driver's weights.
    fn add_link(&mut self, from: u32, link: u32, to: u32) {
        let (kind, weight) = if from == 0 || to == 0 {
            (kfd::HSA_IOLINK_TYPE_PCIEXPRESS, 20)
        } else {
            (kfd::HSA_IOLINK_TYPE_XGMI, 15)
        };
        self.add(
            format!("/nodes/{from}/io_links/{link}/properties"),
            &[
                ("type", kind.into()),
                ("node_from", from.into()),
                ("node_to", to.into()),
                ("weight", weight),
                ("flags", kfd::HSA_IOLINK_FLAGS_ENABLED.into()),
            ],
        );
    }
}

fn relative(path: &str) -> Option<&str> {
    let rest = ROOTS.iter().find_map(|root| path.strip_prefix(root))?;
    (rest.is_empty() || rest.starts_with('/')).then(|| rest.trim_end_matches('/'))
}

#[allow(unsafe_code)]
fn host(name: libc::c_int) -> u64 {
    // SAFETY: `sysconf` takes no pointer.
    u64::try_from(unsafe { libc::sysconf(name) }).unwrap_or(1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn directories_list_their_files() {
        let topology = Topology::new(&"gfx90a,count=2".parse().unwrap());
        let path = |rest| format!("{}{rest}", ROOTS[0]);
        assert_eq!(
            topology.directory(&path("/nodes/")).unwrap(),
            ["0", "1", "2"]
        );
        assert_eq!(
            topology.directory(&path("/nodes/2/io_links")).unwrap(),
            ["0", "1"]
        );
        assert_eq!(topology.directory(&path("/nodes/3")), None);
        assert_eq!(topology.file(&path("/nodes/0/gpu_id")), Some("0\n"));
        let gpu = topology.file(&path("/nodes/1/properties")).unwrap();
        assert!(gpu.contains("\nsimd_count 64\n"), "{gpu}");
        assert!(!Topology::covers(&path("2")));
    }
}
