// The grid's last work-item stores past the end of `out`, with no guard, and faults. Memory just
// past a buffer is often mapped, so the host chooses a `stray` index that is sure not to be.
#include "waveprobe_scenario.h"

extern "C" __global__ void out_of_bounds(unsigned *out, long long stray) {
  const unsigned tid = group_id() * group_size() + local_id();
  const bool last = tid + 1 == group_count() * group_size();
  WAVEPROBE_SITE("before-store", tid, last);
  out[last ? stray : tid] = 3 * tid + 7;
  // Faults are reported late: without this the wave could end first, and there be none to show.
  __threadfence_system();
}
