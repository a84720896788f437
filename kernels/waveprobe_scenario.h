// What the built-in scenarios share: flat ids for any geometry, and the barrier's time stamps.
#ifndef WAVEPROBE_SCENARIO_H
#define WAVEPROBE_SCENARIO_H

#include <hip/hip_runtime.h>

#include "waveprobe.h"

// Inlined even at -O0, so that a scenario's only calls are those that it is about.
#define SCENARIO_INLINE __device__ __attribute__((always_inline, nodebug)) inline

// At -O0 `threadIdx` and its kin are calls into the device library, which cost a kernel half its
// occupancy, so these use the builtins beneath them. From code object v5 on, the hidden arguments
// begin with the grid's extents in workgroups.
SCENARIO_INLINE unsigned groups_along(unsigned axis) {
  return ((const unsigned *)__builtin_amdgcn_implicitarg_ptr())[axis];
}
SCENARIO_INLINE unsigned group_count() {
  return groups_along(0) * groups_along(1) * groups_along(2);
}
SCENARIO_INLINE unsigned group_size() {
  return __builtin_amdgcn_workgroup_size_x() * __builtin_amdgcn_workgroup_size_y() *
         __builtin_amdgcn_workgroup_size_z();
}

// Ids count along x first, as lanes do.
SCENARIO_INLINE unsigned local_id() {
  const unsigned row = __builtin_amdgcn_workitem_id_y() +
                       __builtin_amdgcn_workitem_id_z() * __builtin_amdgcn_workgroup_size_y();
  return __builtin_amdgcn_workitem_id_x() + row * __builtin_amdgcn_workgroup_size_x();
}
SCENARIO_INLINE unsigned group_id() {
  const unsigned row =
      __builtin_amdgcn_workgroup_id_y() + __builtin_amdgcn_workgroup_id_z() * groups_along(1);
  return __builtin_amdgcn_workgroup_id_x() + row * groups_along(0);
}

// A workgroup's readings of wall_clock64, in coherent host memory.
struct Stamps {
  unsigned long long entry, arrival, release;
};

// Work-item 0 stamps for its workgroup. The host may read the stamp while the kernel runs.
SCENARIO_INLINE void stamp(unsigned long long *place, unsigned local) {
  if (local == 0) {
    const unsigned long long now = wall_clock64();
    __hip_atomic_store(place, now, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_SYSTEM);
  }
}

// Keeps a value in v47 from `pin` to `unpin`, where a debugger can find it at any pc, with no
// site and no debug information. The register is callee-saved, so it outlives the calls of an -O0
// sync; it is the last of its range, so neither they nor the kernel have a use for it; and 48
// registers still leave optimised code eight waves on each SIMD of gfx90a.
SCENARIO_INLINE void pin(unsigned value) {
  asm volatile("v_mov_b32 v47, %0" : : "v"(value) : "v47", "memory");
}
SCENARIO_INLINE unsigned unpin() {
  unsigned value;
  asm volatile("v_mov_b32 %0, v47" : "=v"(value) : : "v47", "memory");
  return value;
}

#endif  // WAVEPROBE_SCENARIO_H
