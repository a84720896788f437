// __syncthreads_count is both a vote and a workgroup barrier: this kernel counts five predicates,
// and sums LDS that the other work-items wrote before the first count.
#include "waveprobe_scenario.h"

extern "C" __global__ void syncthreads_count(unsigned *nones, unsigned *alls, unsigned *negatives,
                                             unsigned *odds, unsigned *nonzeros, unsigned *sums) {
  __shared__ unsigned terms[1024];
  const unsigned local = local_id(), size = group_size();
  const unsigned tid = group_id() * size + local;
  WAVEPROBE_SITE("before-count", tid, local);
  terms[local] = local + 1;
  const unsigned none = __syncthreads_count(0);
  unsigned sum = 0;
  for (unsigned i = 0; i < size; ++i) sum += terms[i];
  const unsigned all = __syncthreads_count(1);
  const unsigned negative = __syncthreads_count(-1);
  const unsigned odd = __syncthreads_count(local & 1);
  const unsigned nonzero = __syncthreads_count(local);
  WAVEPROBE_SITE("after-count", tid, none, all, negative, odd, nonzero, sum);
  nones[tid] = none;
  alls[tid] = all;
  negatives[tid] = negative;
  odds[tid] = odd;
  nonzeros[tid] = nonzero;
  sums[tid] = sum;
}
