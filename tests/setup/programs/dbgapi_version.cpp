// Prints the version of the dbgapi that the dynamic loader found.
#include <amd-dbgapi/amd-dbgapi.h>

#include <cstdio>

int main() {
  uint32_t major = 0, minor = 0, patch = 0;
  amd_dbgapi_get_version(&major, &minor, &patch);
  std::printf("%u.%u.%u\n", major, minor, patch);
}
