/* Stands in front of a real dbgapi 0.77, claims to be 0.MINOR, and has that version's signatures.
   Called with any other, it finds a wrong process handle. */
#include <dlfcn.h>
#include <stdint.h>

typedef uint64_t Id;
enum { INVALID_PROCESS_ID = -16, INVALID_WAVE_ID = -21 };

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
#endif

#if MINOR >= 81
int amd_dbgapi_convert_address_space(Id process, Id wave, uint32_t lane, Id from, uint64_t address,
                                     Id to, uint64_t *result, uint64_t *size) {
  if (!is_process(process)) return INVALID_PROCESS_ID;
  return NEXT(amd_dbgapi_convert_address_space)(wave, lane, from, address, to, result, size);
}
#endif
