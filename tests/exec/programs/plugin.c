/* A plugin that starts HSA as it is loaded; with HOST, the program that loads it. */
#include <dlfcn.h>
#include <stdio.h>

#ifdef HOST
int main(void) { return dlopen("./plugin.so", RTLD_NOW) == NULL; }
#else
__attribute__((constructor)) static void start(void) {
  int (*init)(void) = (int (*)(void))dlsym(dlopen("libhsa-runtime64.so.1", RTLD_NOW), "hsa_init");
  printf("hsa_init gave %d\n", init());
}
#endif
