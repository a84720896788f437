/* Stands in front of a real dbgapi 0.77, claims to be 0.MINOR, and has that version's signatures.
   Called with any other, it finds a wrong process handle. */
#include <dlfcn.h>
#include <stdint.h>

typedef uint64_t Id;
enum { INVALID_ARGUMENT_COMPATIBILITY = -7, INVALID_PROCESS_ID = -16, INVALID_WAVE_ID = -21 };

#define NEXT(name) ((int (*)())dlsym(RTLD_NEXT, #name))

static int is_process(Id process) {
  int notifier;
  return NEXT(amd_dbgapi_process_get_info)(process, 1, sizeof notifier, &notifier) == 0;
}

int amd_dbgapi_initialize(void *callbacks) { return NEXT(amd_dbgapi_initialize)(callbacks); }

void amd_dbgapi_get_version(uint32_t *major, uint32_t *minor, uint32_t *patch) {
  *major = 0, *minor = MINOR, *patch = 0;
}

#if MINOR >= 79
int amd_dbgapi_address_dependency(Id process, Id wave, Id space, uint64_t address, int *result) {
  int state;
  if (!is_process(process)) return INVALID_PROCESS_ID;
  if (NEXT(amd_dbgapi_wave_get_info)(wave, 1, sizeof state, &state)) return INVALID_WAVE_ID;
  return NEXT(amd_dbgapi_address_dependency)(space, address, result);
}

/* An address outside global memory needs a wave, and that is checked before the wave is. */
#define TRANSFER(name)                                                                          \
  int name(Id process, Id wave, uint32_t lane, Id space, uint64_t address, uint64_t *size,      \
           void *bytes) {                                                                       \
    const int status = NEXT(name)(process, wave, lane, space, address, size, bytes);            \
    return status == INVALID_WAVE_ID && wave == 0 ? INVALID_ARGUMENT_COMPATIBILITY : status;    \
  }
TRANSFER(amd_dbgapi_read_memory)
TRANSFER(amd_dbgapi_write_memory)

#ifdef SIZES_IN_BYTES
int amd_dbgapi_address_space_get_info(Id space, int query, uint64_t size, uint64_t *value) {
  const int status = NEXT(amd_dbgapi_address_space_get_info)(space, query, size, value);
  if (status == 0 && query == 2) *value /= 8;
  return status;
}
#endif
#endif

#if MINOR >= 81
int amd_dbgapi_convert_address_space(Id process, Id wave, uint32_t lane, Id from, uint64_t address,
                                     Id to, uint64_t *result, uint64_t *size) {
  if (!is_process(process)) return INVALID_PROCESS_ID;
  return NEXT(amd_dbgapi_convert_address_space)(wave, lane, from, address, to, result, size);
}
#endif
