// The kernels of `waveprobe measure`. src/measure mirrors the layouts here.
//
// One wave on each GPU talks to the host, and the others wait on device memory. Thousands of waves
// polling across the bus would slow the context save that is being timed.
#include <hip/hip_cooperative_groups.h>

#include "waveprobe.h"

typedef unsigned long long Word;

#define INLINE __device__ __attribute__((always_inline)) inline
#define STRING_(text) #text
#define STRING(text) STRING_(text)

// Words that the host shares.
INLINE Word hear(Word *word) {
  return __hip_atomic_load(word, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_SYSTEM);
}
INLINE void tell(Word *word, Word value) {
  __hip_atomic_store(word, value, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_SYSTEM);
}

// Counters that the waves of one GPU share.
INLINE unsigned get(unsigned *counter) {
  return __hip_atomic_load(counter, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
}
INLINE void set(unsigned *counter, unsigned value) {
  __hip_atomic_store(counter, value, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
}
INLINE unsigned count(unsigned *counter) {
  return __hip_atomic_fetch_add(counter, 1, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT) + 1;
}

// Each launch has its own counters, and clears the next one's, so that none needs a copy.
struct Counters {
  unsigned arrived, parked, open, unused;
};
INLINE Counters *counters_of(Counters *both, unsigned launch) {
  if (blockIdx.x == 0 && threadIdx.x == 0) {
    Counters *next = &both[(launch + 1) % 2];
    set(&next->arrived, 0), set(&next->parked, 0), set(&next->open, 0);
  }
  return &both[launch % 2];
}

constexpr unsigned WATCHERS = 16;
constexpr Word QUIT = ~0ull;

// In host memory. The host clears it before each launch.
struct Mailbox {
  Word request, ready, answers[WATCHERS];
};

// Answers each new request with the time at which it was seen.
INLINE void echo(Mailbox *box, unsigned watcher) {
  for (Word seen = 0, request; (request = hear(&box->request)) != QUIT; seen = request) {
    if (request != seen)
      tell(&box->answers[watcher], wall_clock64());
    else
      __builtin_amdgcn_s_sleep(1);
  }
}

extern "C" __global__ void tell_time(Mailbox *box) { echo(box, 0); }

#ifdef LAST_VGPR

// Stays resident until told to quit, with `first` plus each work-item's id in the last VGPR.
extern "C" __global__ void __launch_bounds__(MOST_ITEMS)
    resident(Mailbox *box, Counters *both, unsigned launch, unsigned first, unsigned stride) {
  Counters *counters = counters_of(both, launch);
  const unsigned value = first + blockIdx.x * blockDim.x + threadIdx.x;
  asm volatile("v_mov_b32 " STRING(LAST_VGPR) ", %0" : : "v"(value) : STRING(LAST_VGPR), "memory");
  __syncthreads();
  if (threadIdx.x == 0) {
    if (count(&counters->arrived) == gridDim.x) tell(&box->ready, 1);
    if (blockIdx.x % stride == 0) {
      echo(box, blockIdx.x / stride);
      set(&counters->open, 1);
    }
    while (!get(&counters->open)) __builtin_amdgcn_s_sleep(127);
  }
  __syncthreads();
}

#else

// What one launch does on one GPU. Waves are numbered along the grid.
struct Script {
  unsigned launch, waves, gpus, passes;
  // This many waves, from the first, run through each site.
  unsigned at_before, at_pass, at_after;
  // These waves wait for the host, before the barrier or after it.
  unsigned gate_first, gate_count, gate_after;
};

// A wave's readings of wall_clock64. Arrival and release are those of the last pass.
struct Record {
  Word entry, first_release, arrival, release, exit, left_early;
};

// The first wave of the gate reports when all others are in place, and passes the host's word on.
INLINE void gate(const Script &script, Mailbox *box, Counters *counters, unsigned wave) {
  count(&counters->parked);
  if (wave == script.gate_first) {
    const unsigned arrivals = script.gate_after ? script.waves : script.waves - script.gate_count;
    while (get(&counters->parked) < script.gate_count || get(&counters->arrived) < arrivals)
      __builtin_amdgcn_s_sleep(1);
    tell(&box->ready, 1);
    while (!hear(&box->request)) __builtin_amdgcn_s_sleep(1);
    set(&counters->open, 1);
  }
  while (!get(&counters->open)) __builtin_amdgcn_s_sleep(1);
}

// Every wave counts itself in before each barrier, and checks after it that all have. That proof
// that nobody left early needs no clock. The stamps stay in registers until the last barrier is
// over, because a barrier's fence would wait for stores to the host.
template <class Group>
INLINE void pass_barriers(Group group, const Script &script, Mailbox *box, Counters *both,
                          Record *records, Word *grids_arrived) {
  const Word entry = wall_clock64();
  Counters *counters = counters_of(both, script.launch);
  const unsigned lanes = __builtin_amdgcn_wavefrontsize();
  const unsigned wave =
      __builtin_amdgcn_readfirstlane((blockIdx.x * blockDim.x + threadIdx.x) / lanes);
  const bool leads = threadIdx.x % lanes == 0;
  const bool gated = leads && wave - script.gate_first < script.gate_count;

  if (wave < script.at_before) WAVEPROBE_SITE("before");
  if (gated && !script.gate_after) gate(script, box, counters, wave);

  Word first_release = 0, arrival = 0, release = 0;
  unsigned left_early = 0;
#pragma nounroll
  for (unsigned pass = 1; pass <= script.passes; ++pass) {
    if (wave < script.at_pass) WAVEPROBE_SITE("pass");
    if (leads && count(&counters->arrived) == pass * script.waves && script.gpus > 1)
      __hip_atomic_fetch_add(grids_arrived, 1, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_SYSTEM);
    arrival = wall_clock64();
#ifndef NO_SYNC
    group.sync();
#endif
    release = wall_clock64();
    if (pass == 1) first_release = release;
    if (leads) left_early |= get(&counters->arrived) < pass * script.waves;
    if (threadIdx.x == 0 && script.gpus > 1) left_early |= hear(grids_arrived) < pass * script.gpus;
  }

  Record *record = &records[wave];
  if (leads) {
    tell(&record->entry, entry), tell(&record->first_release, first_release);
    tell(&record->arrival, arrival), tell(&record->release, release);
    tell(&record->left_early, left_early);
  }
  if (wave < script.at_after) WAVEPROBE_SITE("after");
  if (gated && script.gate_after) gate(script, box, counters, wave);
  if (leads) tell(&record->exit, wall_clock64());
}

#ifdef MULTI_GRID
#define GROUP cooperative_groups::this_multi_grid()
#else
#define GROUP cooperative_groups::this_grid()
#endif

extern "C" __global__ void __launch_bounds__(MOST_ITEMS)
    barrier(Script script, Mailbox *box, Counters *both, Record *records, Word *grids_arrived) {
  pass_barriers(GROUP, script, box, both, records, grids_arrived);
}

#endif
