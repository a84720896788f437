/* Stands in front of a real dbgapi, and makes one call FATAL. FATAL_AT is "FUNCTION N HOW": the Nth
   call of amd_dbgapi_FUNCTION fails `before` it has done anything, or `after` it has done its work,
   or leaves the library `dead`, so that every later call fails too. */
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { FATAL = -2 };
typedef uint64_t Word;

static int calls, is_dead;

static int call(const char *name, const Word w[7]) {
  char function[64], how[16];
  int nth;
  if (sscanf(getenv("FATAL_AT"), "%63s %d %15s", function, &nth, how) != 3) abort();
  if (is_dead) return FATAL;
  const int fails = !strcmp(name + strlen("amd_dbgapi_"), function) && ++calls == nth;
  is_dead = fails && !strcmp(how, "dead");
  if (fails && strcmp(how, "after")) return FATAL;
  const int status = ((int (*)())dlsym(RTLD_NEXT, name))(w[0], w[1], w[2], w[3], w[4], w[5], w[6]);
  return fails ? FATAL : status;
}

#define WRAP(name)                                                        \
  int amd_dbgapi_##name(Word a, Word b, Word c, Word d, Word e, Word f, Word g) { \
    return call("amd_dbgapi_" #name, (Word[]){a, b, c, d, e, f, g});      \
  }

WRAP(displaced_stepping_complete)
WRAP(displaced_stepping_start)
WRAP(event_get_info)
WRAP(event_processed)
WRAP(finalize)
WRAP(process_code_object_list)
WRAP(process_detach)
WRAP(process_next_pending_event)
WRAP(process_set_progress)
WRAP(process_set_wave_creation)
WRAP(process_wave_list)
WRAP(read_memory)
WRAP(read_register)
WRAP(wave_get_info)
WRAP(wave_resume)
WRAP(wave_stop)
WRAP(write_memory)
WRAP(write_register)
