// What a debugger should show of lanes, stacks, return values, watchpoints and arithmetic
// exceptions, in plain HIP. Build it with -O0 -g.
#include "host.h"

// A place to stop.
__device__ __forceinline__ void here() { asm volatile("s_nop 0"); }

__device__ int even_side(int id) { return here(), id / 2; }
__device__ int odd_side(int id) { return here(), 3 * id + 1; }

__global__ void branch(int *out) {
  const int id = threadIdx.x;
  out[id] = id % 2 == 0 ? even_side(id) : odd_side(id);
}

// The workgroup fills neither kind of wave: 69 is 64 + 5, and 2 * 32 + 5.
static void lane_info() {
  int *out = shared<int>(69);
  branch<<<1, 69>>>(out);
  HIP(hipDeviceSynchronize());
  for (int id = 0; id < 69; id++) VERIFY(out[id] == (id % 2 ? 3 * id + 1 : id / 2));
}

__device__ int descend(int level, int seed) {
  const int own = seed + level;
  if (level == 0) return here(), own;
  return own + descend(level - 1, seed);
}

__global__ void dive(int *out) {
  const int sum = descend(20, threadIdx.x);
  out[threadIdx.x] = sum;
}

static void deep_stack() {
  int *out = shared<int>(32);
  HIP(hipDeviceSetLimit(hipLimitStackSize, 4096));
  dive<<<1, 32>>>(out);
  HIP(hipDeviceSynchronize());
  for (int id = 0; id < 32; id++) VERIFY(out[id] == 21 * id + 210);
}

struct Pair {
  int whole;
  float part;
};

struct Row {
  int cells[4];
};

__device__ bool give_bool(int id) { return id % 2; }
__device__ signed char give_char(int id) { return -id; }
__device__ short give_short(int id) { return -1000 * id; }
__device__ long give_long(int id) { return (1l << 40) + id; }
__device__ float give_float(int id) { return id + 0.5f; }
__device__ double give_double(int id) { return id / 4.0; }
__device__ Pair give_pair(int id) { return {id + 7, id * 0.25f}; }
__device__ Row give_row(int id) { return {{id, 2 * id, 3 * id, 4 * id}}; }
__device__ void give_nothing() {}

__global__ void collect(double *out) {
  const int id = threadIdx.x;
  double sum = give_bool(id);
  sum += give_char(id);
  sum += give_short(id);
  sum += give_long(id);
  sum += give_float(id);
  sum += give_double(id);
  sum += give_pair(id).whole;
  sum += give_row(id).cells[3];
  give_nothing();
  out[id] = sum;
}

static void finish() {
  double *out = shared<double>(32);
  collect<<<1, 32>>>(out);
  HIP(hipDeviceSynchronize());
  for (int id = 0; id < 32; id++) VERIFY(out[id] == id % 2 - 993.75 * id + (1l << 40) + 7.5);
}

__device__ int tally[64];

__global__ void store_everywhere(int *out) {
  __shared__ int common;
  int own = 1;
  int *generic = &own;
  here();
  own = 2;
  *generic = 3;
  tally[0] = 4;
  common = 5;
  *out = own + tally[0] + common;
}

static void aspace_watchpoint() {
  int *out = shared<int>(1);
  store_everywhere<<<1, 1>>>(out);
  HIP(hipDeviceSynchronize());
  VERIFY(*out == 12);
}

// Each workgroup turns on one of the seven exceptions, in TRAP_CTRL or MODE, and raises it.
__global__ void raise_exception(float zero, float tiny, float huge, float *out) {
  const int kind = blockIdx.x;
#ifdef __GFX12__
#define ENABLED "hwreg(19, 0, 7)"
#else
#define ENABLED "hwreg(1, 12, 7)"
#endif
  asm volatile("s_setreg_b32 " ENABLED ", %0\ns_nop 7" ::"s"(__builtin_amdgcn_readfirstlane(1 << kind)));
  unsigned enabled;
  asm volatile("s_getreg_b32 %0, " ENABLED : "=s"(enabled));
  if (!enabled) return;
  float result;
  if (kind == 0) result = zero * __builtin_inff();
  if (kind == 1) result = tiny * huge;
  if (kind == 2) result = __builtin_amdgcn_rcpf(zero);
  if (kind == 3) result = huge * huge;
  if (kind == 4) result = tiny * 0.3f;
  if (kind == 5) result = huge * 0.3f;
  if (kind == 6) asm volatile("v_rcp_iflag_f32 %0, %1" : "=v"(result) : "v"(zero));
  out[kind] = result;
}

static void alu_exceptions() {
  float *out = shared<float>(7);
  raise_exception<<<7, 1>>>(0.0f, 1e-40f, 1e30f, out);
  HIP(hipDeviceSynchronize());
  // The case is unsupported where only a debugger may write that register.
  if (out[2] == 0) exit(77);
}

// The debugger's built-ins must agree with what the kernel itself reads.
__global__ void geometry() {
  const unsigned item[] = {threadIdx.x, threadIdx.y, threadIdx.z};
  const unsigned group[] = {blockIdx.x, blockIdx.y, blockIdx.z};
  const int width = warpSize;
  here();
}

static void builtin_variables() {
  geometry<<<dim3(2, 3, 2), dim3(4, 2, 3)>>>();
  HIP(hipDeviceSynchronize());
}

int main(int argc, char **argv) {
  return run_scenario(argc, argv, {
    {"lane-info", lane_info},
    {"deep-stack", deep_stack},
    {"finish", finish},
    {"aspace-watchpoint", aspace_watchpoint},
    {"alu-exceptions", alu_exceptions},
    {"builtin-variables", builtin_variables},
  });
}
