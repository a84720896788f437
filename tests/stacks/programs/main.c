/* Calls `job` of ring.hip. With PLUGIN, that is in a library which it loads as Python would. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

int job(unsigned leaver);

int main(int count, char **words) {
  const unsigned leaver = count > 1 ? (unsigned)atoi(words[1]) : ~0u;
#ifdef PLUGIN
  void *plugin = dlopen(PLUGIN, RTLD_NOW | RTLD_LOCAL);
  if (!plugin) return fputs(dlerror(), stderr), 22;
  return ((int (*)(unsigned))dlsym(plugin, "job"))(leaver);
#else
  return job(leaver);
#endif
}
