// Even and odd work-items take different branches, so each branch's site has half a wave's lanes.
#include "waveprobe_scenario.h"

extern "C" __global__ void divergence(const unsigned *in, unsigned *out) {
  const unsigned tid = group_id() * group_size() + local_id();
  unsigned value = in[tid];
  if (tid % 2 == 0) {
    value *= 2;
    WAVEPROBE_SITE("even", tid, value);
  } else {
    value += 1000;
    WAVEPROBE_SITE("odd", tid, value);
  }
  WAVEPROBE_SITE("joined", tid, value);
  out[tid] = value;
}
