// A workgroup fills a tile of LDS, doubles it between two barriers, and reads it back. Each step
// takes an element that another work-item wrote, so both barriers matter.
#include "waveprobe_scenario.h"

extern "C" __global__ void shared_memory(const unsigned *in, unsigned *out) {
  __shared__ unsigned tile[1024];
  const unsigned local = local_id(), size = group_size();
  const unsigned tid = group_id() * size + local;
  tile[local] = in[tid];
  __syncthreads();
  const unsigned mirrored = tile[size - 1 - local];
  WAVEPROBE_SITE("before-double", tid, mirrored);
  tile[size - 1 - local] = 2 * mirrored;
  __syncthreads();
  const unsigned doubled = tile[local];
  WAVEPROBE_SITE("after-double", tid, doubled);
  out[tid] = doubled;
}
