// Names that hide each other, for scripts. The tests name its lines.
__device__ int count = 100;
namespace inner {
__device__ int count = 1;
__device__ int get() {
  return count;
}
}
struct Base { int v; };
struct Derived : Base { int v; unsigned bits : 3; };
struct Diamond : virtual Base { int own; };

extern "C" __global__ void names(int *out, int n) {
  int table[3] = {7, 8, 9};
  Derived d;
  Diamond w;
  d.Base::v = 10, d.v = 20, w.v = w.own = 0;
  int sum = n;
  sum += table[1];
  out[threadIdx.x] = sum + inner::get() + count;
}
