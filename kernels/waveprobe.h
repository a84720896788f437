// waveprobe.h: places in HIP device code where waveprobe can stop a wave and read its variables.
//
//   WAVEPROBE_SITE("before-sync", tid, sum, WAVEPROBE_UNIFORM(n));
//
// A site is one `s_nop 0`, plus a record in the section `.waveprobe.sites` that says which
// register holds each value there. Define WAVEPROBE_NO_SITES to compile sites away; their
// arguments are then not evaluated. docs/sites.md specifies the record.
//
//   WAVEPROBE_BARRIER(grid.sync());
//
// That runs a barrier between two sites, and notes when each wave first passed it, for
// `waveprobe measure barrier`.
//
// This file includes nothing, because hiprtc has no standard headers.
#ifndef WAVEPROBE_H
#define WAVEPROBE_H

#if defined(__HIP_DEVICE_COMPILE__) && defined(__AMDGCN__) && !defined(WAVEPROBE_NO_SITES)

struct __half;
struct __hip_bfloat16;
struct hip_bfloat16;

// Inlined even at -O0, and absent from line tables and backtraces.
#define WAVEPROBE_INLINE_ __attribute__((device, always_inline, nodebug)) inline

namespace waveprobe_detail {

typedef unsigned int word;
typedef unsigned long long pair;

// Type codes are stored in records: never renumber them.
enum : int {
  BOOL = 1, I8, U8, I16, U16, I32, U32, I64, U64, F16, BF16, F32, F64, PTR, PTR32,
  UNIFORM = 128  // Chooses the operand; not stored.
};

// A value widened to whole registers. Inline assembly rejects `char` and takes `bool` as a lane mask.
template <int Code, class Bits> struct packed {
  static constexpr int code = Code;
  Bits bits;
};

template <bool If, class T> struct only {};
template <class T> struct only<true, T> { typedef T type; };

template <class T> struct float16 {};
template <> struct float16<::__half> { typedef packed<F16, word> type; };
template <> struct float16<::__hip_bfloat16> { typedef packed<BF16, word> type; };
template <> struct float16<::hip_bfloat16> { typedef packed<BF16, word> type; };

// Overloads, not one template, so that `threadIdx.x` and other proxies convert.
#define WAVEPROBE_PACK_(T, Code, Bits, expression) \
  WAVEPROBE_INLINE_ packed<Code, Bits> pack(T v) { return {static_cast<Bits>(expression)}; }
WAVEPROBE_PACK_(bool, BOOL, word, v)
WAVEPROBE_PACK_(char, (static_cast<char>(-1) < 0 ? I8 : U8), word, v)
WAVEPROBE_PACK_(signed char, I8, word, v)
WAVEPROBE_PACK_(unsigned char, U8, word, v)
WAVEPROBE_PACK_(short, I16, word, v)
WAVEPROBE_PACK_(unsigned short, U16, word, v)
WAVEPROBE_PACK_(char16_t, U16, word, v)
WAVEPROBE_PACK_(int, I32, word, v)
WAVEPROBE_PACK_(unsigned int, U32, word, v)
WAVEPROBE_PACK_(long, I64, pair, v)
WAVEPROBE_PACK_(unsigned long, U64, pair, v)
WAVEPROBE_PACK_(long long, I64, pair, v)
WAVEPROBE_PACK_(unsigned long long, U64, pair, v)
WAVEPROBE_PACK_(_Float16, F16, word, __builtin_bit_cast(unsigned short, v))
#if __clang_major__ >= 17
WAVEPROBE_PACK_(__bf16, BF16, word, __builtin_bit_cast(unsigned short, v))
#endif
WAVEPROBE_PACK_(float, F32, word, __builtin_bit_cast(word, v))
WAVEPROBE_PACK_(double, F64, pair, __builtin_bit_cast(pair, v))
#undef WAVEPROBE_PACK_

WAVEPROBE_INLINE_ packed<PTR, pair> pack(decltype(nullptr)) { return {0}; }

template <class T>
WAVEPROBE_INLINE_ typename only<sizeof(T *) == 8, packed<PTR, pair>>::type pack(T *v) {
  return {__builtin_bit_cast(pair, v)};
}

template <class T>
WAVEPROBE_INLINE_ typename only<sizeof(T *) == 4, packed<PTR32, word>>::type pack(T *v) {
  return {__builtin_bit_cast(word, v)};
}

template <class T> WAVEPROBE_INLINE_ typename float16<T>::type pack(const T &v) {
  unsigned short bits;
  __builtin_memcpy(&bits, &v, sizeof bits);
  return {bits};
}

template <class T, class = typename only<__is_enum(T), T>::type>
WAVEPROBE_INLINE_ auto pack(T v) -> decltype(pack(static_cast<__underlying_type(T)>(v))) {
  return pack(static_cast<__underlying_type(T)>(v));
}

template <int Code, class Bits> WAVEPROBE_INLINE_ packed<Code, Bits> pack(packed<Code, Bits> v) {
  return v;
}

// The compiler drops these reads for a value that is in a scalar register already.
WAVEPROBE_INLINE_ word first_lane(word v) {
  return static_cast<word>(__builtin_amdgcn_readfirstlane(static_cast<int>(v)));
}
WAVEPROBE_INLINE_ pair first_lane(pair v) {
  return first_lane(static_cast<word>(v)) |
         static_cast<pair>(first_lane(static_cast<word>(v >> 32))) << 32;
}

template <int Code, class Bits>
WAVEPROBE_INLINE_ packed<Code | UNIFORM, Bits> uniform(packed<Code, Bits> v) {
  return {first_lane(v.bits)};
}

// A wave's first pass through a stamped barrier, in ticks. The line is 0 until then.
struct stamp_slot { pair line, reached, arrival, release, left; };
enum : word { STAMPED_WAVES = 16384 };

// A template, so that only code with a stamp has it.
template <int> __attribute__((device, visibility("protected"))) stamp_slot stamps[STAMPED_WAVES];

template <int Instance>
WAVEPROBE_INLINE_ void stamp(pair line, pair reached, pair arrival, pair release, pair left) {
  const word x = __builtin_amdgcn_workgroup_size_x(), y = __builtin_amdgcn_workgroup_size_y();
  const word items = x * y * __builtin_amdgcn_workgroup_size_z();
  const word lanes = __builtin_amdgcn_wavefrontsize();
  const word item = (__builtin_amdgcn_workitem_id_z() * y + __builtin_amdgcn_workitem_id_y()) * x +
                    __builtin_amdgcn_workitem_id_x();
  const pair columns = (__builtin_amdgcn_grid_size_x() + x - 1) / x;
  const pair rows = (__builtin_amdgcn_grid_size_y() + y - 1) / y;
  const pair workgroup =
      (__builtin_amdgcn_workgroup_id_z() * rows + __builtin_amdgcn_workgroup_id_y()) * columns +
      __builtin_amdgcn_workgroup_id_x();
  const pair wave = workgroup * ((items + lanes - 1) / lanes) + item / lanes;
  if (wave >= STAMPED_WAVES) return;
  volatile stamp_slot &slot = stamps<Instance>[wave];
  if (slot.line != 0) return;
  slot.reached = reached, slot.arrival = arrival, slot.release = release, slot.left = left;
  slot.line = line;
}

}  // namespace waveprobe_detail

#undef WAVEPROBE_INLINE_

// Keeps a value that is the same in every lane in a scalar register, so that it costs no VGPR.
// Where lanes differ, the site shows the first active lane's value.
#define WAVEPROBE_UNIFORM(...) ::waveprobe_detail::uniform(::waveprobe_detail::pack(__VA_ARGS__))

// A constraint must be a literal, so each value has a vector and a scalar operand, and the one
// that is not used is the constant 0.
#define WAVEPROBE_CODE_(x) decltype(::waveprobe_detail::pack(x))::code
#define WAVEPROBE_OPERANDS_(i, x)                                              \
  , [t##i] "n"(WAVEPROBE_CODE_(x)),                                            \
  [v##i] "nv"(WAVEPROBE_CODE_(x) < 128 ? ::waveprobe_detail::pack(x).bits : 0), \
  [s##i] "ns"(WAVEPROBE_CODE_(x) < 128 ? 0 : ::waveprobe_detail::pack(x).bits)
#define WAVEPROBE_FIELD_(i, x)                           \
  ".byte %c[t" #i "] & 127\n.if %c[t" #i "] & 128\n"     \
  ".asciz \"%[s" #i "]\"\n.else\n.asciz \"%[v" #i "]\"\n.endif\n"

#define WAVEPROBE_EACH_0(f, _)
#define WAVEPROBE_EACH_1(f, _, a) f(1, a)
#define WAVEPROBE_EACH_2(f, _, a, ...) f(2, a) WAVEPROBE_EACH_1(f, _, __VA_ARGS__)
#define WAVEPROBE_EACH_3(f, _, a, ...) f(3, a) WAVEPROBE_EACH_2(f, _, __VA_ARGS__)
#define WAVEPROBE_EACH_4(f, _, a, ...) f(4, a) WAVEPROBE_EACH_3(f, _, __VA_ARGS__)
#define WAVEPROBE_EACH_5(f, _, a, ...) f(5, a) WAVEPROBE_EACH_4(f, _, __VA_ARGS__)
#define WAVEPROBE_EACH_6(f, _, a, ...) f(6, a) WAVEPROBE_EACH_5(f, _, __VA_ARGS__)
#define WAVEPROBE_EACH_7(f, _, a, ...) f(7, a) WAVEPROBE_EACH_6(f, _, __VA_ARGS__)
#define WAVEPROBE_EACH_8(f, _, a, ...) f(8, a) WAVEPROBE_EACH_7(f, _, __VA_ARGS__)
#define WAVEPROBE_EACH_9(...)
#define WAVEPROBE_COUNT_(_, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, count, ...) count
#define WAVEPROBE_FIRST_(first, ...) first

// Text reaches the record by address. Inside the template, `%`, `{` and `"` would be syntax.
#define WAVEPROBE_TEXT_(text) "i"((const __attribute__((address_space(4))) char *)(text))

#define WAVEPROBE_RECORD_(count, written, ...)                                                \
  do {                                                                                        \
    static_assert(count <= 8, "WAVEPROBE_SITE takes a name and at most eight values");        \
    __asm__ __volatile__(                                                                     \
        "7701: s_nop 0\n"                                                                     \
        ".pushsection .waveprobe.sites,\"aR?\",@progbits\n.p2align 2\n"                       \
        "7702: .short 1, 7703f - 7702b\n"                                                     \
        ".long 7701b - .\n.long %c[name] - .\n.long %c[text] - .\n.long %c[file] - .\n"       \
        ".long %c[line]\n.byte " #count "\n"                                                  \
        WAVEPROBE_EACH_##count(WAVEPROBE_FIELD_, __VA_ARGS__)                                 \
        ".p2align 2\n7703: .popsection"                                                       \
        :                                                                                     \
        : [name] WAVEPROBE_TEXT_("" WAVEPROBE_FIRST_(__VA_ARGS__, ~)),                        \
          [text] WAVEPROBE_TEXT_(written), [file] WAVEPROBE_TEXT_(__FILE__), [line] "n"(__LINE__) \
          WAVEPROBE_EACH_##count(WAVEPROBE_OPERANDS_, __VA_ARGS__)                            \
        : "memory");                                                                          \
  } while (0)
#define WAVEPROBE_EXPAND_(...) WAVEPROBE_RECORD_(__VA_ARGS__)

// WAVEPROBE_SITE(name, values...): a string literal, and up to eight scalars.
#define WAVEPROBE_SITE(...)                                                                    \
  WAVEPROBE_EXPAND_(                                                                           \
      WAVEPROBE_COUNT_(__VA_ARGS__, 9, 9, 9, 9, 9, 9, 9, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0, ~),     \
      #__VA_ARGS__, __VA_ARGS__)

// WAVEPROBE_BARRIER(statement): any barrier, also one of your own making.
#define WAVEPROBE_BARRIER(...)                                                         \
  do {                                                                                 \
    const ::waveprobe_detail::pair waveprobe_reached_ = wall_clock64();                \
    WAVEPROBE_SITE("barrier-before");                                                  \
    const ::waveprobe_detail::pair waveprobe_arrival_ = wall_clock64();                \
    __VA_ARGS__;                                                                       \
    const ::waveprobe_detail::pair waveprobe_release_ = wall_clock64();                \
    WAVEPROBE_SITE("barrier-after");                                                   \
    ::waveprobe_detail::stamp<0>(__LINE__, waveprobe_reached_, waveprobe_arrival_,     \
                                 waveprobe_release_, wall_clock64());                  \
  } while (0)

#else  // The host pass, another compiler, or sites are off.

namespace waveprobe_detail {
// Never defined: it only keeps a site's variables from being reported as unused.
template <class... T>
#ifdef __HIP__
__attribute__((host, device))
#endif
char mention(const T &...);
}  // namespace waveprobe_detail

#define WAVEPROBE_UNIFORM(...) (__VA_ARGS__)
#define WAVEPROBE_BARRIER(...) do { __VA_ARGS__; } while (0)
#define WAVEPROBE_SITE(...)                                      \
  do {                                                           \
    (void)sizeof(::waveprobe_detail::mention(__VA_ARGS__));      \
  } while (0)

#endif
#endif  // WAVEPROBE_H
