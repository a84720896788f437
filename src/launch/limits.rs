//! What a GPU allows of a launch. HIP refuses the same, but with a bare status.

use super::{Dim, Gpu};
use crate::code::Kernel;
use crate::{Error, Result};

/// The most workgroups along each axis that HIP launches.
const MAX_GRID: [u32; 3] = [i32::MAX.cast_unsigned(), 1 << 16, 1 << 16];

/// Checks a workgroup's extents and LDS, and returns its number of work-items.
pub(super) fn check_workgroup(gpu: &Gpu, kernel: &Kernel, block: Dim, lds: u32) -> Result<u32> {
    let (name, limits, size) = (&kernel.name, gpu.properties(), block.count());
    let total_lds = u64::from(kernel.lds_size) + u64::from(lds);
    let problem = match u32::try_from(size)
        .ok()
        .filter(|&size| size <= limits.max_workgroup_size)
    {
        Some(0) => format!("a block of {block} has no work-items"),
        None => format!(
            "a block of {block} has {size} work-items, and {} allows at most {}",
            gpu.arch(),
            limits.max_workgroup_size
        ),
        // Metadata that gives no bound gives 0.
        Some(size) if (1..size).contains(&kernel.max_workgroup_size) => format!(
            "a block of {block} has {size} work-items, and {name}'s launch bounds allow at most {}",
            kernel.max_workgroup_size
        ),
        Some(_) if total_lds > limits.max_lds => format!(
            "{name} needs {total_lds} bytes of LDS ({} static and {lds} dynamic), and a workgroup \
             on {} has at most {}",
            kernel.lds_size,
            gpu.arch(),
            limits.max_lds
        ),
        Some(size) => return Ok(size),
    };
    Err(Error::input(problem))
}

/// Checks a grid's extents, given a valid `block`.
pub(super) fn check_grid(grid: Dim, block: Dim) -> Result<()> {
    if grid.count() == 0 {
        return Err(Error::input(format!("a grid of {grid} has no workgroups")));
    }
    for (axis, name) in ["x", "y", "z"].into_iter().enumerate() {
        // A dispatch packet counts work-items in 32 bits.
        let most = MAX_GRID[axis].min(u32::MAX / block.0[axis]);
        if grid.0[axis] > most {
            return Err(Error::input(format!(
                "a grid of {grid} is too large: with a block of {block}, {name} is at most {most}"
            )));
        }
    }
    Ok(())
}

/// Checks that all of a cooperative grid is resident at once, with `each` workgroups on each of
/// `units` compute units.
pub(super) fn check_residency(
    gpu: &Gpu,
    kernel: &Kernel,
    [grid, block]: [Dim; 2],
    each: u32,
    units: u32,
) -> Result<()> {
    let most = u64::from(each) * u64::from(units);
    if grid.count() <= most {
        return Ok(());
    }
    let mut problem = format!(
        "a cooperative grid of {} workgroups does not fit: {} with a block of {block} can have at \
         most {most}, {each} on each of {units} compute units",
        grid.count(),
        kernel.name
    );
    if units < gpu.compute_units() {
        problem += &format!(
            " (of its {}, {} can count only on those once a queue has been suspended)",
            gpu.compute_units(),
            gpu.arch()
        );
    }
    Err(Error::input(problem))
}
