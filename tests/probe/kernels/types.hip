// A value of every scalar type, each computed from the lane.
#include "waveprobe.h"

enum class Colour : short { Red = -2, Green = 300 };

__device__ __forceinline__ void inlined(int which) { WAVEPROBE_SITE("inlined", which); }

extern "C" __global__ void types(int *base, long long uniform) {
  const int n = threadIdx.x;
  const bool b = n % 3 == 0;
  const char c = 'A' + n;
  const signed char i8 = -2 * n;
  const unsigned char u8 = 255 - n;
  const short i16 = -500 * n;
  const unsigned short u16 = 65535 - n;
  const int i32 = -100000 * n;
  const unsigned u32 = 0xffffffffu - n;
  WAVEPROBE_SITE("narrow", b, c, i8, u8, i16, u16, i32, u32);

  const long long i64 = -(1ll << 40) * n - 1;
  const unsigned long long u64 = ~0ull - n;
  const _Float16 f16 = n * 0.25f;
  const float f32 = n * -1.5f;
  const double f64 = 1e300 / (1ull << n);
  int *const pointer = base + n;
  const Colour colour = n % 2 ? Colour::Green : Colour::Red;
  WAVEPROBE_SITE("wide", i64, u64, f16, f32, f64, pointer, colour, uniform);

  const int constant = -7;
  WAVEPROBE_SITE("scalar", WAVEPROBE_UNIFORM(uniform), constant);
  inlined(n);
  inlined(-n);
#pragma unroll
  for (int round = 0; round < 3; round++) {
    const int scaled = round * n;
    WAVEPROBE_SITE("unrolled", scaled);
  }
  if (n % 2) {
    WAVEPROBE_SITE("odd", n);
  }
  if (n > 1000) {
    WAVEPROBE_SITE("nobody", n);
  }
}
