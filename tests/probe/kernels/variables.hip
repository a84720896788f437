// Variables of every kind, with no site.
#include <hip/hip_runtime.h>

struct Base { int id; };
struct Record : Base { float scale; short pair[2]; unsigned bits : 3; const int *next; };
struct Small { char a, b, c; };
struct Wide { short tag; double real; int rest[2]; };

namespace table { __device__ int squares[4] = {0, 1, 4, 9}; }
__device__ Wide totals;
__constant__ float ratio = 0.5f;

__device__ __noinline__ int descend(int depth, const Record &record) {
  int mine = 100 * depth + record.id;
  if (depth == 0) {
    asm volatile("s_nop 0"); // the bottom
    return mine;
  }
  return descend(depth - 1, record) + mine;
}

__device__ __noinline__ Small small(int n) { return {char(n), 2, 3}; }
__device__ __noinline__ Wide wide(int n, double real) { return {short(n), real, {n + 1, n + 2}}; }

extern "C" __global__ void variables(int *out, int n) {
  __shared__ int tile[64];
  __shared__ char flag;
  __shared__ double weights[3];
  __shared__ int mirror[64];
  int tid = blockIdx.x * blockDim.x + threadIdx.x;
  tile[threadIdx.x] = 2 * tid;
  mirror[threadIdx.x] = -tid;
  weights[tid % 3] = tid % 3 + ratio;
  flag = n;
  __syncthreads();
  Record record = {{tid}, tid * ratio, {1, -2}, 5, &table::squares[tid % 4]};
  float4 corner = make_float4(tid, 1, 2, 3);
  int *cell = &tile[63 - threadIdx.x];
  int sum = descend(2, record);
  sum += small(tid).c;
  sum += wide(tid, 2.5).rest[1];
  asm volatile("s_nop 0"); // the end
  int later = sum + *cell + mirror[n] + flag + int(weights[n % 3] + corner.y);
  out[tid] = later;
  if (tid == 3) totals.rest[1] = 77;
}

// Counts its waves in flags[0], and waits for flags[1].
extern "C" __global__ void ten(volatile int *flags) {
  int a = blockIdx.x * blockDim.x + threadIdx.x;
  int b = a + 1, c = a + 2, d = a + 3, e = a + 4, f = a + 5, g = a + 6, h = a + 7, i = a + 8, j = a + 9;
  if (a % 64 == 0) __atomic_fetch_add(flags, 1, __ATOMIC_RELAXED);
  while (flags[1] == 0) __builtin_amdgcn_s_sleep(127);
}

extern "C" __global__ void divide(float *out, float by) {
  // Traps a division by zero: bit 14 of MODE.
  __builtin_amdgcn_s_setreg(1 | 14 << 6, 1);
  out[threadIdx.x] = __builtin_amdgcn_rcpf(by);
}

extern "C" __global__ void stray(int *out, int stride) {
  long index = long(threadIdx.x + 1) * stride * 4096;
  out[index] = 1;
}
