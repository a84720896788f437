// A kernel that takes its input in every way there is, and then traps so that it is captured.
#include <hip/hip_runtime.h>

struct View {
  int scale;
  int *middle;
};

__device__ int bias;

__global__ void handed(View view, int **table, int *out, short last) {
  extern __shared__ int shared[];
  shared[threadIdx.x] = view.scale * view.middle[threadIdx.x] + bias + last;
  int value = shared[threadIdx.x] + (*table ? **table : 0);
  out[threadIdx.x] = value;
  if (out[4]) __builtin_trap();
}

int main() {
  int numbers[] = {10, 20, 30, 40, 50, 60}, seven = 7, one = 1, *in, *out, **table;
  if (hipMalloc(&in, 24) || hipMalloc(&out, 20) || hipMalloc(&table, 8)) return 1;
  int *second = in + 1;
  if (hipMemcpy(in, numbers, 24, hipMemcpyDefault) || hipMemcpy(table, &second, 8, hipMemcpyDefault)) return 1;
  if (hipMemcpy(out + 4, &one, 4, hipMemcpyDefault) || hipMemcpyToSymbol(bias, &seven, 4)) return 1;
  handed<<<1, 4, 16>>>(View{3, in + 2}, table, out, 100);
  return hipDeviceSynchronize();
}
