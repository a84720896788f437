//! A code object's kernels, sites and barriers, as plain data.

use super::{Barrier, BarrierKind, CodeObject, Kernel, Location, Site, SourceLine};
use crate::model::dispatch::Mechanism;
use crate::model::sites::{
    CandidateNop, ListedBarrier, ListedKernel, ListedObject, ListedOccupancy, ListedSite,
    ListedValue, Position,
};

fn mechanism_name(mechanism: Mechanism) -> String {
    match mechanism {
        Mechanism::Gws => "gws".into(),
        Mechanism::Atomic => "atomic".into(),
    }
}

impl CodeObject {
    pub fn listing(&self, target: String) -> ListedObject {
        let mut barriers: Vec<_> = self
            .barriers()
            .iter()
            .flat_map(|barrier| self.list_barrier(barrier))
            .collect();
        barriers.sort_by(|a, b| (a.0, &a.1.kind).cmp(&(b.0, &b.1.kind)));
        // At -O0, one `__syncthreads` leads to either of two instructions.
        barriers.dedup_by(|later, earlier| {
            let same = (later.0, &later.1.kind) == (earlier.0, &earlier.1.kind);
            if same {
                earlier.1.waits_at.append(&mut later.1.waits_at);
            }
            same
        });
        let place = |&address: &u64| self.position(address, self.user_source_at(address));
        let candidate = |(address, reason): &(u64, String)| CandidateNop {
            position: place(address),
            reason: reason.clone(),
        };
        ListedObject {
            inline_nops: self.nops().written.iter().map(place).collect(),
            candidate_nops: self.nops().candidates.iter().map(candidate).collect(),
            target,
            kernels: self
                .kernels()
                .iter()
                .map(|kernel| self.list_kernel(kernel))
                .collect(),
            sites: self
                .sites()
                .iter()
                .map(|site| self.list_site(site))
                .collect(),
            barriers: barriers.into_iter().map(|(_, barrier)| barrier).collect(),
            warnings: self.warnings(),
        }
    }

    fn list_kernel(&self, kernel: &Kernel) -> ListedKernel {
        ListedKernel {
            name: kernel.name.clone(),
            symbol: kernel.symbol.clone(),
            signature: kernel.signature(),
            address: format!("{:#x}", kernel.entry),
            wavefront_size: kernel.wavefront_size,
            max_workgroup_size: kernel.max_workgroup_size,
            vgprs: kernel.vgpr_count,
            agprs: kernel.agpr_count,
            sgprs: kernel.sgpr_count,
            lds_bytes: kernel.lds_size,
            scratch_bytes: kernel.scratch_size,
            grid_sync: (self.syncs_grid(kernel).map(mechanism_name))
                .or_else(|| self.may_sync_grid(kernel).then(|| "unknown".into())),
            occupancy: self.list_occupancy(kernel),
            multi_grid_sync: self.syncs_multi_grid(kernel),
        }
    }

    fn list_occupancy(&self, kernel: &Kernel) -> Option<ListedOccupancy> {
        let unit = self.architecture?.unit?;
        let occupancy = unit.occupancy(kernel.needs()?);
        Some(ListedOccupancy {
            waves_per_simd: occupancy.waves_per_simd,
            wave_slots: unit.waves_per_simd,
            workgroups: occupancy.workgroups,
            compute_units: occupancy.simds / unit.simds,
            limit: occupancy.limit,
        })
    }

    fn list_site(&self, site: &Site) -> ListedSite {
        let values = site.values.iter().map(|value| ListedValue {
            name: value.name.clone(),
            ty: value.ty,
            register: value.register(),
            constant: match value.location {
                Location::Constant(bits) => Some(value.ty.decode(bits)),
                _ => None,
            },
        });
        ListedSite {
            name: site.name.clone(),
            position: self.position(site.address, Some(site.source())),
            values: values.collect(),
        }
    }

    /// Once for each place in the user's code that leads to it. A sync's first step stands for it.
    fn list_barrier(&self, barrier: &Barrier) -> Vec<(u64, ListedBarrier)> {
        let kind = match (barrier.kind, barrier.sync) {
            (BarrierKind::Workgroup(_), None) => "workgroup",
            (_, Some(sync)) if sync.address == barrier.address && sync.multi_grid => "multi-grid",
            (_, Some(sync)) if sync.address == barrier.address => "grid",
            _ => return Vec::new(),
        };
        let listed = |address| ListedBarrier {
            kind: kind.into(),
            mechanism: barrier.sync.map(|sync| mechanism_name(sync.mechanism)),
            position: self.position(address, self.user_source_at(address)),
            waits_at: vec![format!("{:#x}", barrier.address)],
        };
        self.user_callers(barrier.address)
            .into_iter()
            .map(|address| (address, listed(address)))
            .collect()
    }

    fn position(&self, address: u64, source: Option<SourceLine>) -> Position {
        let function = self.function_at(address);
        Position {
            address: format!("{address:#x}"),
            function: function.map_or_else(|| "??".to_owned(), |function| function.name()),
            offset: function.map_or(address, |function| address - function.address),
            source: source.map(|source| source.to_string()),
        }
    }
}
