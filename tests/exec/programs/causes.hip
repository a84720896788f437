// Faults whose cause is known. The argument names one.
#include <hip/hip_cooperative_groups.h>
#include <hip/hip_runtime.h>
#include <string>

using Activation = float (*)(float);
__device__ float rectify(float x) { return x > 0 ? x : 0; }
__device__ float square(float x) { return x * x; }

__global__ void prepare(Activation *table) {
  table[0] = table[1] = rectify;
  table[2] = square;
}

__global__ void apply(Activation *table, float *out) {
  out[blockIdx.x * 64 + threadIdx.x] = table[blockIdx.x](threadIdx.x - 32.f); // call
}

__device__ __noinline__ unsigned fold(unsigned depth) {
  volatile unsigned kept[16];
  for (unsigned i = 0; i < 16; i++) kept[i] = depth + i;
  if (depth == 0) return 1;
  unsigned below = fold(depth - 1); // recursion
  return below * 31 + kept[below % 16];
}

__global__ void fold_chains(unsigned *out) {
  out[blockIdx.x * 64 + threadIdx.x] = fold(blockIdx.x == 1 ? 1000000 : 4);
}

__global__ void rotate(unsigned *in, unsigned *out) {
  unsigned i = blockIdx.x * 64 + threadIdx.x;
  in[i] = i;
  cooperative_groups::this_grid().sync(); // sync
  out[i] = in[(i + 64) % 256];
}

__global__ void scatter(unsigned *out, size_t far) {
  out[blockIdx.x == 1 && threadIdx.x == 5 ? far : threadIdx.x] = 1; // store
}

int main(int, char **arguments) {
  const std::string name = arguments[1];
  unsigned *memory;
  if (hipMalloc(&memory, 4096) || hipMemset(memory, 0, 4096)) return 1;
  if (name == "call") {
    prepare<<<1, 1>>>((Activation *)memory);
    apply<<<4, 64>>>((Activation *)memory, (float *)memory + 256);
  }
  if (name == "recursion") fold_chains<<<2, 64>>>(memory);
  if (name == "sync") rotate<<<4, 64>>>(memory, memory + 256);
  if (name == "far") scatter<<<2, 64>>>(memory, size_t(1) << 31);
  if (name == "host") scatter<<<1, 64>>>(new unsigned[1 << 20] + 4096, 0);
  if (name == "null") scatter<<<1, 64>>>(nullptr, 0);
  // The launch is plain, but it is the pointer that faults.
  if (name == "before-sync") rotate<<<4, 64>>>(nullptr, memory);
  return hipDeviceSynchronize();
}
