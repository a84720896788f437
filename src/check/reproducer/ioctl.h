#include <dlfcn.h>
#include <errno.h>

// The errno with which each operation of AMDKFD_IOC_DBG_TRAP is to fail next.
static int failures[32];

// Stands in front of the C library's, for dbgapi too.
extern "C" int ioctl(int fd, unsigned long request, void *argument) {
  const bool is_debug = (request & 0xffff) == ('K' << 8 | 0x26);
  if (int *failure = is_debug ? &failures[((unsigned *)argument)[1] % 32] : nullptr; failure && *failure)
    return errno = *failure, *failure = 0, -1;
  return ((decltype(&ioctl))dlsym(RTLD_NEXT, "ioctl"))(fd, request, argument);
}
