// One grid on each GPU. After a grid sync, each workgroup sums the next one's slots into memory
// that all GPUs share; after a multi-grid sync, every work-item adds up those sums.
#include <hip/hip_cooperative_groups.h>

#include "waveprobe_scenario.h"

extern "C" __global__ void multi_grid_sync(unsigned *slots, unsigned *partials, unsigned *totals,
                                           unsigned *kept, Stamps *stamps) {
  auto grids = cooperative_groups::this_multi_grid();
  const unsigned local = local_id(), group = group_id();
  const unsigned size = group_size(), groups = group_count();
  stamp(&stamps[group].entry, local);
  const unsigned tid = group * size + local;
  const unsigned rank = grids.grid_rank();
  const unsigned value = 3 * (rank * groups * size + tid) + 7;
  pin(1000000 + rank * groups * size + tid);
  WAVEPROBE_SITE("before-sync", tid, value, rank);
  slots[tid] = value;
  stamp(&stamps[group].arrival, local);
  cooperative_groups::this_grid().sync();
  const unsigned next = group + 1 == groups ? 0 : (group + 1) * size;
  const unsigned neighbour = slots[next + local];
  WAVEPROBE_SITE("after-sync", tid, neighbour);
  if (local == 0) {
    unsigned partial = 0;
    for (unsigned i = 0; i < size; ++i) partial += slots[next + i];
    partials[rank * groups + group] = partial;
  }
  WAVEPROBE_SITE("before-multi-sync", tid, rank);
  grids.sync();
  stamp(&stamps[group].release, local);
  const unsigned count = grids.num_grids() * groups;
  unsigned total = 0;
  for (unsigned i = 0; i < count; ++i) total += partials[i];
  WAVEPROBE_SITE("after-multi-sync", tid, total);
  totals[tid] = total;
  kept[tid] = unpin();
}
