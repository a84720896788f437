// Call chains that make the compiler save a return address in each of its ways.
#include <hip/hip_runtime.h>

#define CALLED __device__ __attribute__((noinline, not_tail_called))

CALLED void leaf(int *data) { data[1] += 1; }

CALLED int recurse(int *data, int depth) {
  leaf(data);
  if (data[depth] > 0) return recurse(data, depth + 1) * data[2];
  return 1;
}

extern "C" __global__ void recurses(int *data, int depth) { *data = recurse(data + depth, depth); }

// Uses the registers in which its callers keep their return addresses, so it must spill them.
CALLED void greedy(int *data) {
  if (data[3] > 0) asm volatile("" ::: "v40", "v41", "v42", "v43", "s30", "s31", "s34", "s35");
  leaf(data);
}

// Its frame is realigned, and too large for an instruction's offset.
CALLED void roomy(int *data) {
  alignas(256) volatile int local[1500];
  local[data[0]] = 1;
  greedy(data);
  data[4] = local[data[1]];
}

extern "C" __global__ void spills(int *data) { roomy(data); }

CALLED void dies(int *data) {
  leaf(data);
  __builtin_trap();
}

CALLED void may_die(int *data) {
  if (data[5] > 0) dies(data);
  data[6] = 1;
}

extern "C" __global__ void traps(int *data) { may_die(data); }
