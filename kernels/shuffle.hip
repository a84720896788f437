// A __shfl_down reduction. Each lane ends with the sum from itself to its wave's last lane, so
// lane 0 has the whole wave's.
#include "waveprobe_scenario.h"

extern "C" __global__ void shuffle(const unsigned *in, unsigned *sums) {
  const unsigned local = local_id(), size = group_size();
  const unsigned tid = group_id() * size + local;
  const unsigned lanes = warpSize, lane = local % lanes;
  unsigned sum = in[tid];
  WAVEPROBE_SITE("before-reduce", tid, lane, sum);
  for (unsigned offset = lanes / 2; offset > 0; offset /= 2) {
    const unsigned other = __shfl_down(sum, offset);
    if (lane + offset < lanes && local + offset < size) sum += other;
  }
  WAVEPROBE_SITE("after-reduce", tid, sum);
  sums[tid] = sum;
}
