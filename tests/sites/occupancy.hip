// Kernels that each run out of one resource, which begins their name. It needs no headers.
// Clang ignores the granules of LDS, so each size here is a multiple of every chip's.
#define KERNEL(name, items) \
  extern "C" __attribute__((global, amdgpu_flat_work_group_size(items, items))) void name(int *index)
#define VGPRS(last) KERNEL(vgprs_##last, 256) { asm volatile("" ::: "v" #last); }
#define LDS(kib, items)                               \
  KERNEL(lds_##kib##_##items, items) {                \
    __attribute__((shared)) volatile char tile[kib << 10]; \
    tile[*index] = 1;                                 \
  }

KERNEL(slots_32, 32) {}
KERNEL(slots_128, 128) {}
KERNEL(slots_768, 768) {}
KERNEL(slots_1024, 1024) {}
VGPRS(24) VGPRS(64) VGPRS(72) VGPRS(96) VGPRS(128) VGPRS(200) VGPRS(255)
KERNEL(sgprs_88, 256) { asm volatile("" ::: "s88"); }
KERNEL(sgprs_101, 256) { asm volatile("" ::: "s101"); }
LDS(10, 32) LDS(20, 256) LDS(60, 256)
