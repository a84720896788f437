/* Stands in front of a real dbgapi, and adds a watchpoint to the first breakpoint that it reports,
   as hardware does when an access is still in flight at the trap. */
#include <dlfcn.h>
#include <stddef.h>
#include <stdint.h>

#define NEXT(name) ((int (*)())dlsym(RTLD_NEXT, #name))

int amd_dbgapi_wave_get_info(uint64_t wave, int query, size_t size, uint32_t *value) {
  static int added;
  int status = NEXT(amd_dbgapi_wave_get_info)(wave, query, size, value);
  if (status == 0 && query == STOP_REASON && *value == BREAKPOINT && !added++) *value |= WATCHPOINT;
  return status;
}
