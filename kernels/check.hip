// The conformance suite's own kernels. Most stop themselves with `s_trap 1`, which is dbgapi's
// breakpoint, inside one block of assembly: what a debugger must find there is then written here,
// and does not depend on the compiler. They run only with a debugger attached.
//
// A reproducer takes the paragraphs of its own kernels from here, and those before the first kernel.
#include <hip/hip_runtime.h>

#pragma clang diagnostic ignored "-Winline-asm"  // m0 is reserved, and set on purpose.

#define KERNEL extern "C" __global__ __launch_bounds__(256) void
#define TEN(p) p "0", p "1", p "2", p "3", p "4", p "5", p "6", p "7", p "8", p "9"
// Repeats `text` with `wp_n` counting up from `first`.
#define FOR(first, count, text) \
  ".set wp_n, " #first "\n.rept " #count "\n" text "\n.set wp_n, wp_n + 1\n.endr\n"

// Ids count along x first, as lanes do.
#define FLAT(id, extent) (id.x + extent.x * (id.y + extent.y * id.z))
#define local_id() FLAT(threadIdx, blockDim)
#define global_id() (FLAT(blockIdx, gridDim) * blockDim.x * blockDim.y * blockDim.z + local_id())

KERNEL nothing() {}

#if defined(__gfx908__) || defined(__gfx90a__) || defined(__gfx942__) || defined(__gfx950__)
#define FILL_AGPRS \
  FOR(10, 20, "v_or_b32 %4, wp_n << 24, %[tid]\ns_nop 4\nv_accvgpr_write_b32 a[wp_n], %4")
#define READ_AGPR "v_accvgpr_read_b32 %4, a29\n"
#define AGPRS , TEN("a1"), TEN("a2")
#else
#define FILL_AGPRS ""
#define READ_AGPR "v_mov_b32 %4, 0\n"
#define AGPRS
#endif
// Gives each lane of each register a value of its own, and reports five registers after the stop.
KERNEL registers(unsigned *out) {
  const unsigned tid = global_id();
  unsigned after[5];
  asm volatile(FOR(10, 100, "v_or_b32 v[wp_n], wp_n << 16, %[tid]")
               FOR(40, 50, "s_or_b32 s[wp_n], wp_n << 24, %[first]")
               FILL_AGPRS
               "s_mov_b32 m0, 0x1234\n"
               "s_mov_b32 vcc_lo, 0x600dcafe\n"
               "s_mov_b32 vcc_hi, 0x0badf00d\n"
               "s_trap 1\n"
               "v_mov_b32 %0, v10\n"
               "v_mov_b32 %1, v109\n"
               "v_mov_b32 %2, s89\n"
               "v_mov_b32 %3, vcc_lo\n" READ_AGPR
               : "=&v"(after[0]), "=&v"(after[1]), "=&v"(after[2]), "=&v"(after[3]), "=&v"(after[4])
               : [tid] "v"(tid), [first] "s"(__builtin_amdgcn_readfirstlane(tid))
               : "scc", "vcc", "m0", TEN("s4"), TEN("s5"), TEN("s6"), TEN("s7"), TEN("s8"),
                 TEN("v1"), TEN("v2"), TEN("v3"), TEN("v4"), TEN("v5"), TEN("v6"), TEN("v7"),
                 TEN("v8"), TEN("v9"), TEN("v10") AGPRS);
  for (unsigned i = 0; i < 5; ++i) out[5 * tid + i] = after[i];
}

// A hundred rounds of a 4-byte scalar and an 8-byte vector instruction, each of which counts.
KERNEL count(unsigned *out) {
  const unsigned tid = global_id();
  unsigned sum;
  asm volatile("s_mov_b32 s40, 0\n"
               "v_mov_b32 v10, %1\n"
               "s_trap 1\n"
               ".rept 100\n"
               "s_add_u32 s40, s40, 1\n"
               "v_lshl_add_u32 v10, 1, 16, v10\n"
               ".endr\n"
               "v_lshl_add_u32 %0, s40, 24, v10\n"
               : "=v"(sum) : "v"(tid) : "scc", "s40", "v10");
  out[tid] = sum;
}

// Every kind of jump, which dbgapi simulates rather than lets a wave run. The numbers are offsets.
KERNEL jumps() {
  asm volatile("s_trap 1\n"
               "s_cmp_eq_u32 0, 0\n"               //  0
               "s_cbranch_scc0 1\n"                //  4: not taken
               "s_cbranch_scc1 1\n"                //  8: to 16
               "s_nop 0\n"                         // 12
               "s_branch 1\n"                      // 16: to 24
               "s_nop 0\n"                         // 20
               "s_getpc_b64 s[42:43]\n"            // 24
               "s_call_b64 s[44:45], 2\n"          // 28: to 40
               "s_branch 3\n"                      // 32: to 48
               "s_nop 0\n"                         // 36
               "s_swappc_b64 s[46:47], s[44:45]\n" // 40: to 32
               "s_branch 3\n"                      // 44: to 60
               "s_cbranch_execz 1\n"               // 48: not taken
               "s_setpc_b64 s[46:47]\n"            // 52: to 44
               "s_nop 0\n"                         // 56
               "s_mov_b32 s40, 0x12345678\n"       // 60
               "s_endpgm\n"                        // 68
               : : : "scc", TEN("s4"));
}

// Each conditional branch, a word apart, a branch backwards, and two ways to set SCC.
// The host sets the pc.
KERNEL branches() {
  asm volatile("s_trap 1\n"
               ".irp condition, scc0, scc1, vccz, vccnz, execz, execnz\n"
               "s_cbranch_\\condition 16\n"
               ".endr\n"
               ".irp condition, cdbgsys, cdbguser, cdbgsys_or_user, cdbgsys_and_user\n"
#ifndef __GFX12__
               "s_cbranch_\\condition 16\n"
#else
               "s_nop 0\n"
#endif
               ".endr\n"
               "s_branch -8\n"
               "s_cmp_eq_u32 0, 1\n"
               "s_cmp_eq_u32 0, 0\n"
               ".rept 20\ns_nop 0\n.endr\n"
               : : : "scc", "vcc");
}

// Has every SGPR, and 64 words between two stops for the host to write instructions into.
KERNEL pad() {
  asm volatile("s_trap 1\n.rept 64\ns_nop 0\n.endr\ns_trap 1" : : : "scc", "vcc", "s101", "v10");
}

// Has few SGPRs, so that vcc and its kin lie over some that have numbers too.
KERNEL aliases() {
  asm volatile("s_mov_b32 vcc_lo, 0x600dcafe\ns_mov_b32 vcc_hi, 0x0badf00d\ns_trap 1" : : : "vcc", "s20");
}

// Sets MODE's rounding and m0, and reports them after the stop.
KERNEL controls(unsigned *out) {
  unsigned mode, m0;
  asm volatile("s_setreg_imm32_b32 hwreg(1, 0, 4), 9\n"
               "s_mov_b32 m0, 0x1234\n"
               "s_trap 1\n"
               "s_getreg_b32 %0, hwreg(1, 0, 4)\n"
               "s_mov_b32 %1, m0"
               : "=s"(mode), "=s"(m0) : : "m0");
  out[2 * global_id()] = mode;
  out[2 * global_id() + 1] = m0;
}

// Three operations on what the host has put into v10 and v11, 64 bytes apart.
KERNEL arithmetic() {
  asm volatile("s_trap 1\n"
               "v_mul_f32_e32 v12, v10, v11\n.rept 14\ns_nop 7\n.endr\ns_trap 1\n"
               "v_rcp_f32_e32 v12, v10\n.rept 14\ns_nop 7\n.endr\ns_trap 1\n"
               "v_rcp_iflag_f32_e32 v12, v10\n.rept 14\ns_nop 7\n.endr\ns_trap 1"
               : : : "v10", "v11", "v12");
}

// Loads from the address that the host has put into v10 and v11.
KERNEL loads() {
  asm volatile("s_trap 1\nflat_load_dword v12, v[10:11]\ns_waitcnt 0\ns_nop 7\ns_trap 1"
               : : : "v10", "v11", "v12", "memory");
}

// Halts itself, after saying that it is about to.
KERNEL halts(unsigned *out) {
  asm volatile("s_trap 1" : : : "memory");
  *(volatile unsigned *)out = 1;
  __threadfence_system();
  asm volatile("s_sethalt 1\ns_branch 0\ns_trap 1" : : : "memory");
}

// Stops just before it gives up its VGPRs, of which it has all.
KERNEL releases() {
#if defined(__GFX11__) || defined(__GFX12__)
  asm volatile("v_mov_b32 v255, %0\ns_mov_b32 s40, 0x600d\n"
               "s_trap 1\ns_sendmsg sendmsg(MSG_DEALLOC_VGPRS)\ns_endpgm"
               : : "v"(local_id()) : "s40", "v255");
#endif
}

// Stops before, between and after the two halves of a workgroup barrier.
KERNEL split() {
#ifdef __GFX12__
  asm volatile("s_trap 1\ns_barrier_signal -1\ns_trap 1\ns_barrier_wait -1\ns_trap 1");
#endif
}

// Runs until the host says, and shows that it does in `ticks`. v47 and LDS tell who is who.
KERNEL spin(const unsigned *release, unsigned *ticks, unsigned *out) {
  __shared__ unsigned tile[256];
  const unsigned local = local_id(), tid = global_id();
  tile[local] = 5 * tid + 1;
  __syncthreads();
  asm volatile("v_mov_b32 v47, %0" : : "v"(1000000 + tid) : "v47", "memory");
  for (unsigned tick = 1; !__hip_atomic_load(release, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_SYSTEM);
       ++tick) {
    __hip_atomic_store(&ticks[tid], tick, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_SYSTEM);
    __builtin_amdgcn_s_sleep(16);
  }
  unsigned pinned;
  asm volatile("v_mov_b32 %0, v47" : "=v"(pinned) : : "v47", "memory");
  out[tid] = pinned + *(volatile unsigned *)&tile[local];
}

__device__ unsigned landmark = 0x51de0001;

// Stops with an LDS and a private address in v10 and v11, and both as generic ones after them.
KERNEL spaces(unsigned *global, unsigned *out) {
  __shared__ unsigned tile[256];
  unsigned own[8];
  const unsigned local = local_id(), tid = global_id();
  tile[local] = 5 * tid + 1;
  for (unsigned i = 0; i < 8; ++i) own[i] = tid << 8 | i;
  global[tid] = 3 * tid + 7;
  __threadfence_system();
  __syncthreads();
  asm volatile("s_trap 1"
               :
               : "{v10}"((__attribute__((address_space(3))) unsigned *)tile),
                 "{v11}"((__attribute__((address_space(5))) unsigned *)own),
                 "{v[12:13]}"(&tile[0]), "{v[14:15]}"(&own[0])
               : "memory");
  __threadfence_system();
  out[3 * tid] = tile[local];
  out[3 * tid + 1] = own[3];
  out[3 * tid + 2] = global[tid];
}

// A load, a store and an atomic, 1 KiB apart. The fences let a late watchpoint find the wave.
KERNEL accesses(unsigned *words) {
  asm volatile("s_trap 1" : : : "memory");
  const unsigned loaded = *(volatile unsigned *)&words[0];
  __threadfence_system();
  *(volatile unsigned *)&words[256] = loaded + 1;
  __threadfence_system();
  atomicAdd_system(&words[512], 1);
  __threadfence_system();
  asm volatile("s_trap 1" : : : "memory");
}

// Each stops first, so that a debugger knows the address of the instruction that follows.
#define RAISES(name, instruction) \
  KERNEL name() { asm volatile("s_trap 1\n" instruction "\ns_nop 0"); }
RAISES(debug_trap, "s_trap 3")
RAISES(assert_trap, "s_trap 2")
RAISES(other_trap, "s_trap 9")
RAISES(illegal, ".long 0xffffffff")
