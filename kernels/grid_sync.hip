// Each work-item writes a slot, waits for the whole grid, and reads the next workgroup's slot.
// With NO_SYNC it does not wait: the control, which goes wrong as soon as a workgroup is held.
#include <hip/hip_cooperative_groups.h>

#include "waveprobe_scenario.h"

extern "C" __global__ void grid_sync(unsigned *slots, unsigned *seen, unsigned *kept,
                                     Stamps *stamps) {
  const unsigned local = local_id(), group = group_id(), size = group_size();
  stamp(&stamps[group].entry, local);
  const unsigned tid = group * size + local;
  const unsigned value = 3 * tid + 7;
  const unsigned next = group + 1 == group_count() ? local : tid + size;
  pin(1000000 + tid);
  WAVEPROBE_SITE("before-sync", tid, value);
  slots[tid] = value;
  stamp(&stamps[group].arrival, local);
#ifndef NO_SYNC
  cooperative_groups::this_grid().sync();
#endif
  stamp(&stamps[group].release, local);
  const unsigned neighbour = slots[next];
  WAVEPROBE_SITE("after-sync", tid, neighbour);
  seen[tid] = neighbour;
  kept[tid] = unpin();
}
