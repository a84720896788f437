// A site for every scalar type, and for every way that the compiler may copy one.
#include <hip/hip_fp16.h>
#include <hip/hip_runtime.h>

#include "waveprobe.h"

enum class Scoped : short { a, b };
enum Plain : unsigned char { c, d };
struct Fields { unsigned low : 3; };
#define PAIR id, twice

// A lane's value is read straight from memory, so the instruction before a site shows its register.
#define TYPED(name, T)                                  \
  extern "C" __global__ void name(volatile T *values) { \
    T value = values[threadIdx.x];                      \
    WAVEPROBE_SITE(#name, value);                       \
  }
typedef int *Pointer;
typedef __attribute__((address_space(3))) int *LdsPointer;
TYPED(of_bool, bool)
TYPED(of_char, char)
TYPED(of_schar, signed char)
TYPED(of_uchar, unsigned char)
TYPED(of_short, short)
TYPED(of_ushort, unsigned short)
TYPED(of_int, int)
TYPED(of_uint, unsigned)
TYPED(of_long, long)
TYPED(of_ulong, unsigned long)
TYPED(of_llong, long long)
TYPED(of_ullong, unsigned long long)
TYPED(of_scoped, Scoped)
TYPED(of_plain, Plain)
TYPED(of_float16, _Float16)
TYPED(of_bfloat16, __bf16)
TYPED(of_float, float)
TYPED(of_double, double)
TYPED(of_pointer, Pointer)
TYPED(of_lds_pointer, LdsPointer)

template <class T> __device__ __forceinline__ T next(T x) {
  WAVEPROBE_SITE("inlined", x);
  return x + 1;
}

__device__ int larger(int a, int b) { return a > b ? a : b; }

extern "C" __global__ void forms(int *out, const __half *halves, const Fields *fields, int n, long wide) {
  int id = threadIdx.x, twice = 2 * id;
  WAVEPROBE_SITE("bare");
  WAVEPROBE_SITE("100% \"odd\", {a|b}", id % 3, larger(id, n), id == ',', threadIdx.x, halves[id], fields[id].low);
  WAVEPROBE_SITE("constants", -5, 2.5, 0xfffffff0u, 1ull << 63, 1.5f, true, nullptr, (short)-2);
  WAVEPROBE_SITE("uniform", WAVEPROBE_UNIFORM(n), WAVEPROBE_UNIFORM(wide));
  WAVEPROBE_SITE("macro", PAIR);
#pragma unroll
  for (int i = 0; i < 3; i++) {
    WAVEPROBE_SITE("unrolled", i);
    out[id + i * n] = next(id) + (int)next(0.5 * twice);
  }
}

// Nothing but a site, to count what one costs.
extern "C" __global__ void only(int n) { WAVEPROBE_SITE("only", n); }
