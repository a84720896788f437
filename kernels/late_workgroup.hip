// The last workgroup writes its slots only after every other has raised a counter on its way to
// the sync, so it is late by construction and not by a clock. With MULTI_GRID there is one grid on
// each GPU, and the late workgroup is the last GPU's last.
#include <hip/hip_cooperative_groups.h>

#include "waveprobe_scenario.h"

#ifdef MULTI_GRID
#define KERNEL late_workgroup_multi
#else
#define KERNEL late_workgroup
#endif

extern "C" __global__ void KERNEL(unsigned *slots, unsigned *seen, unsigned *counter,
                                  unsigned *late_ticket, unsigned *kept, Stamps *stamps) {
  const unsigned local = local_id(), group = group_id(), size = group_size();
  stamp(&stamps[group].entry, local);
#ifdef MULTI_GRID
  auto all = cooperative_groups::this_multi_grid();
  const unsigned groups = all.num_grids() * group_count();
  const unsigned place = all.grid_rank() * group_count() + group;
#else
  auto all = cooperative_groups::this_grid();
  const unsigned groups = group_count(), place = group;
#endif
  const bool late = place + 1 == groups;
  const unsigned tid = group * size + local, slot = place * size + local;
  const unsigned value = 3 * slot + 7;
  pin(1000000 + slot);
  WAVEPROBE_SITE("before-wait", tid, late);
  if (late && local == 0) {
    while (__hip_atomic_load(counter, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_SYSTEM) < place) {
      __builtin_amdgcn_s_sleep(8);
    }
  }
  __syncthreads();
  if (local == 0) {
    const unsigned ticket =
        __hip_atomic_fetch_add(counter, 1, __ATOMIC_ACQ_REL, __HIP_MEMORY_SCOPE_SYSTEM);
    if (late) *late_ticket = ticket;
  }
  WAVEPROBE_SITE("before-sync", tid, value);
  slots[slot] = value;
  stamp(&stamps[group].arrival, local);
  all.sync();
  stamp(&stamps[group].release, local);
  const unsigned neighbour = slots[late ? local : slot + size];
  WAVEPROBE_SITE("after-sync", tid, neighbour);
  seen[tid] = neighbour;
  kept[tid] = unpin();
}
