//! The machine's AMD GPUs, as the driver lists them in sysfs, without starting any runtime.

use std::fs::{self, File, TryLockError};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::{env, io};

use crate::platform::notice;
use crate::{Error, Result};

const TOPOLOGY: &str = "sys/devices/virtual/kfd/kfd/topology/nodes";

/// The nodes that an ancestor has reserved, which its descendants must not wait for.
pub const RESERVED_VARIABLE: &str = "WAVEPROBE_RESERVED";

/// The GPUs that this process may use; at least one.
#[derive(Debug)]
pub struct Hardware {
    nodes: Vec<Node>,
    /// Every GPU that the driver gives this process, in its order, be it hidden or closed.
    attached: Vec<Node>,
}

#[derive(Debug, Clone)]
struct Node {
    index: usize,
    directory: PathBuf,
    unique_id: u64,
    render_minor: u64,
}

/// GPUs that no other job will take while `locks` stay open.
pub struct Reservation {
    pub locks: Vec<File>,
    /// The value for [`RESERVED_VARIABLE`].
    pub names: String,
}

impl Hardware {
    /// `None` if the machine has no GPU, and an error if it has some but none can be used.
    pub fn find() -> Result<Option<Self>> {
        Self::find_under(Path::new("/"), |name| env::var(name).ok()).map_err(|reason| {
            Error::environment(format!(
                "this machine has an AMD GPU, but {reason}; `--gpu soft` runs on the software GPU"
            ))
        })
    }

    fn find_under(
        root: &Path,
        variable: impl Fn(&str) -> Option<String>,
    ) -> Result<Option<Self>, String> {
        let attached = listed(root).0;
        let (nodes, refusal) = usable(root);
        if nodes.is_empty() && refusal.is_none() {
            return Ok(None);
        }
        open_device(&root.join("dev/kfd"))?;
        if let (true, Some(reason)) = (nodes.is_empty(), refusal) {
            return Err(reason);
        }

        let nodes = shown(nodes, variable)?;
        Ok(Some(Self { nodes, attached }))
    }

    pub fn count(&self) -> usize {
        self.nodes.len()
    }

    /// Waits until no other waveprobe job, of any user, has any of this process's GPUs.
    ///
    /// The driver attaches a debugger to all of them or to none, whichever the runtime is told to
    /// use (`kfd_dbg_trap_activate`). That disturbs each, and some admit only one debugger.
    pub fn reserve(&self) -> Result<Reservation> {
        let mut names = env::var(RESERVED_VARIABLE).unwrap_or_default();
        let mut locks = Vec::new();
        // One order for all jobs, so that none deadlock.
        for node in &self.attached {
            let name = format!("[{}]", node.index);
            if !names.contains(&name) {
                locks.push(node.lock().map_err(|error| {
                    Error::environment(format!("cannot lock {}: {error}", node.directory.display()))
                })?);
                names.push_str(&name);
            }
        }
        Ok(Reservation { locks, names })
    }
}

/// The place in the driver's order, which is dbgapi's, of the GPU that HIP numbers `device`.
pub fn driver_index(device: usize) -> Option<usize> {
    let (all, _) = usable(Path::new("/"));
    let shown = shown(all.clone(), |name| env::var(name).ok()).ok()?;
    let wanted = shown.get(device)?;
    all.iter().position(|node| node.index == wanted.index)
}

/// The kinds of GPU that this process can open, such as `gfx90a`.
pub fn chips() -> Vec<String> {
    let chip = |node: &Node| {
        let text = fs::read_to_string(node.directory.join("properties")).ok()?;
        let mut lines = text.lines();
        let number = lines.find_map(|line| line.strip_prefix("gfx_target_version "))?;
        let number: u32 = number.parse().ok().filter(|&number| number > 0)?;
        let (major, minor, stepping) = (number / 10_000, number / 100 % 100, number % 100);
        Some(format!("gfx{major}{minor:x}{stepping:x}"))
    };
    let mut chips = Vec::from_iter(usable(Path::new("/")).0.iter().filter_map(chip));
    chips.sort();
    chips.dedup();
    chips
}

/// The GPUs that the driver gives this process, in its order, and why it withholds another.
fn listed(root: &Path) -> (Vec<Node>, Option<String>) {
    let (mut nodes, mut refusal) = (Vec::new(), None);
    for index in 0.. {
        let directory = root.join(TOPOLOGY).join(index.to_string());
        if fs::read_dir(&directory).is_err() {
            break;
        }
        match Node::read(index, directory) {
            Ok(node) => nodes.extend(node),
            Err(reason) => refusal = Some(reason),
        }
    }
    (nodes, refusal)
}

/// The GPUs that this process can open, in the driver's order, and why it cannot open another.
fn usable(root: &Path) -> (Vec<Node>, Option<String>) {
    let (mut nodes, mut refusal) = listed(root);
    // As in ROCr, a GPU that is closed to this process has no index.
    nodes.retain(|node| {
        let opened = open_device(&root.join(format!("dev/dri/renderD{}", node.render_minor)));
        opened.map_err(|reason| refusal = Some(reason)).is_ok()
    });
    (nodes, refusal)
}

/// Those of `nodes` that the runtimes' variables leave, in HIP's order.
fn shown(
    mut nodes: Vec<Node>,
    variable: impl Fn(&str) -> Option<String>,
) -> Result<Vec<Node>, String> {
    // ROCr filters first, and HIP filters what is left. Only HIP reads an empty list as unset.
    let given = |name| Some((name, variable(name)?));
    let rocr = given("ROCR_VISIBLE_DEVICES");
    let hip = ["HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"]
        .into_iter()
        .filter_map(given)
        .find(|(_, list)| !list.is_empty());
    for (name, list) in rocr.into_iter().chain(hip) {
        nodes = visible(&nodes, &list);
        if nodes.is_empty() {
            return Err(format!("{name}={list} hides it"));
        }
    }
    Ok(nodes)
}

impl Node {
    /// `None` for a CPU's node.
    fn read(index: usize, directory: PathBuf) -> Result<Option<Self>, String> {
        let path = directory.join("properties");
        let properties = fs::read_to_string(&path)
            .map_err(|error| format!("{} cannot be read: {error}", path.display()))?;
        let property = |name: &str| {
            let mut pairs = properties.lines().filter_map(|line| line.split_once(' '));
            let value = pairs.find(|(key, _)| *key == name);
            value.and_then(|(_, value)| value.parse().ok()).unwrap_or(0)
        };
        if property("simd_count") == 0 {
            return Ok(None);
        }

        Ok(Some(Self {
            index,
            directory,
            unique_id: property("unique_id"),
            render_minor: property("drm_render_minor"),
        }))
    }

    /// Locks the node's own folder, which every user can open and nobody has to clean up.
    fn lock(&self) -> io::Result<File> {
        let file = File::open(&self.directory)?;
        match file.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => {
                notice(format_args!(
                    "waiting for another job on GPU node {}",
                    self.index
                ));
                file.lock()?;
            }
            Err(TryLockError::Error(error)) => return Err(error),
        }
        Ok(file)
    }
}

fn open_device(path: &Path) -> Result<(), String> {
    let Err(error) = File::options().read(true).write(true).open(path) else {
        return Ok(());
    };
    let remedy = match error.kind() {
        ErrorKind::NotFound => " (a container needs `--device /dev/kfd --device /dev/dri`)",
        ErrorKind::PermissionDenied => " (join the group that owns it, usually `render`)",
        _ => "",
    };
    Err(format!(
        "{} cannot be opened: {error}{remedy}",
        path.display()
    ))
}

/// Applies a list of indices and `GPU-<unique id>` prefixes. It ends at a bad or repeated entry.
fn visible(nodes: &[Node], list: &str) -> Vec<Node> {
    let mut chosen: Vec<Node> = Vec::new();
    for entry in list.to_lowercase().split(',').map(str::trim) {
        let node = match entry.strip_prefix("gpu-") {
            Some(id) => (nodes.iter()).find(|n| format!("{:016x}", n.unique_id).starts_with(id)),
            None => entry.parse().ok().and_then(|index: usize| nodes.get(index)),
        };
        match node {
            Some(node) if chosen.iter().all(|old| old.index != node.index) => {
                chosen.push(node.clone());
            }
            _ => break,
        }
    }
    chosen
}

#[cfg(test)]
mod tests {
    use tempfile::TempDir;

    use super::*;

    /// A root folder with a CPU at node 0, and GPUs whose unique ids are 0xa1, 0xa2 and so on.
    fn machine(gpus: usize) -> TempDir {
        let root = TempDir::new().unwrap();
        let write = |path: String, text: String| {
            let path = root.path().join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        };
        write("dev/kfd".into(), String::new());
        write(format!("{TOPOLOGY}/0/properties"), "simd_count 0\n".into());
        for node in 1..=gpus {
            let (minor, id) = (127 + node, 0xa0 + node);
            let text = format!("simd_count 416\ndrm_render_minor {minor}\nunique_id {id}\n");
            write(format!("{TOPOLOGY}/{node}/properties"), text);
            write(format!("dev/dri/renderD{minor}"), String::new());
        }
        root
    }

    fn nodes(root: &TempDir, variables: &[(&str, &str)]) -> Result<Vec<usize>, String> {
        let variable = |name: &str| {
            let pair = variables.iter().find(|(key, _)| *key == name);
            pair.map(|(_, value)| (*value).to_owned())
        };
        let found = Hardware::find_under(root.path(), variable)?;
        Ok(found
            .iter()
            .flat_map(|h| &h.nodes)
            .map(|n| n.index)
            .collect())
    }

    #[test]
    fn a_driver_without_gpus_is_no_hardware() {
        assert_eq!(nodes(&TempDir::new().unwrap(), &[]), Ok(vec![]));
        assert_eq!(nodes(&machine(0), &[]), Ok(vec![]));
    }

    #[test]
    fn unusable_hardware_is_an_error() {
        for device in ["dev/kfd", "dev/dri/renderD128"] {
            let root = machine(1);
            fs::remove_file(root.path().join(device)).unwrap();
            assert!(nodes(&root, &[]).unwrap_err().contains(device));
        }
        let hidden = nodes(&machine(1), &[("ROCR_VISIBLE_DEVICES", "")]);
        assert!(hidden.unwrap_err().contains("ROCR_VISIBLE_DEVICES"));
    }

    #[test]
    fn gpus_are_numbered_as_the_runtimes_number_them() {
        let root = machine(4);
        fs::remove_file(root.path().join("dev/dri/renderD129")).unwrap();
        assert_eq!(nodes(&root, &[]), Ok(vec![1, 3, 4]));
        let rocr = ("ROCR_VISIBLE_DEVICES", "2,GPU-00000000000000A1,9,1");
        assert_eq!(nodes(&root, &[rocr]), Ok(vec![4, 1]));
        assert_eq!(
            nodes(&root, &[rocr, ("HIP_VISIBLE_DEVICES", "1")]),
            Ok(vec![1])
        );
    }

    #[test]
    fn a_reservation_takes_every_gpu_that_the_driver_would_attach_to() {
        // The first is visible, the second hidden, the third closed, and the fourth withheld.
        let root = machine(4);
        let node = |index: usize| root.path().join(format!("{TOPOLOGY}/{index}"));
        fs::remove_file(root.path().join("dev/dri/renderD130")).unwrap();
        fs::remove_file(node(4).join("properties")).unwrap();
        let only_first = |name: &str| (name == "ROCR_VISIBLE_DEVICES").then(|| "0".into());
        let hardware = Hardware::find_under(root.path(), only_first)
            .unwrap()
            .unwrap();
        let taken = || [1, 2, 3, 4].map(|it| File::open(node(it)).unwrap().try_lock().is_err());
        let reservation = hardware.reserve().unwrap();
        assert_eq!((hardware.count(), taken()), (1, [true, true, true, false]));
        drop(reservation);
        assert_eq!(taken(), [false; 4]);
    }
}
