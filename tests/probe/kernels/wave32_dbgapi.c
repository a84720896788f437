/* Stands in front of a real dbgapi, and shows only the lower 32 lanes of each wave. */
#include <dlfcn.h>
#include <stddef.h>
#include <stdint.h>

#define NEXT(name) ((int (*)())dlsym(RTLD_NEXT, #name))

int amd_dbgapi_initialize(void *callbacks) { return NEXT(amd_dbgapi_initialize)(callbacks); }

int amd_dbgapi_wave_get_info(uint64_t wave, int query, size_t size, size_t *value) {
  int status = NEXT(amd_dbgapi_wave_get_info)(wave, query, size, value);
  if (status == 0 && query == LANE_COUNT) *value = 32;
  return status;
}

int amd_dbgapi_register_get_info(uint64_t id, int query, size_t size, uint64_t *value) {
  int status = NEXT(amd_dbgapi_register_get_info)(id, query, size, value);
  if (status == 0 && query == REGISTER_SIZE && *value == 64 * 4) *value = 32 * 4;
  return status;
}
