/* Stands in front of a real dbgapi, and never returns from detaching. */
#include <unistd.h>

int amd_dbgapi_process_detach(void) {
  for (;;) pause();
}
