/* Stands in front of a real dbgapi, and gives vector registers a size that nothing can hold. The
   agent panics when it makes room for one. */
#include <dlfcn.h>
#include <stddef.h>
#include <stdint.h>

#define NEXT(name) ((int (*)())dlsym(RTLD_NEXT, #name))

int amd_dbgapi_register_get_info(uint64_t id, int query, size_t size, uint64_t *value) {
  int status = NEXT(amd_dbgapi_register_get_info)(id, query, size, value);
  if (status == 0 && query == REGISTER_SIZE && *value == 64 * 4) *value = SIZE_MAX;
  return status;
}
