/* A plugin that unloads code as it is closed; with HOST, a program that exits just then. */
#include <dlfcn.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define HSA(name) ((int (*)())dlsym(dlopen("libhsa-runtime64.so.1", RTLD_NOW), #name))

extern sem_t closing, exiting, closed;

#ifdef HOST
sem_t closing, exiting, closed;

static void *close_plugin(void *plugin) {
  dlclose(plugin);
  sem_post(&closed);
  return NULL;
}

static void before_the_probe(void) { sem_post(&exiting); }

static void after_the_probe(void) {
  sem_wait(&closed);
  puts("closed");
}

int main(void) {
  sem_init(&closing, 0, 0), sem_init(&exiting, 0, 0), sem_init(&closed, 0, 0);
  int (*init)() = HSA(hsa_init);
  atexit(after_the_probe);
  if (init() != 0) return 1;
  atexit(before_the_probe);
  pthread_t thread;
  pthread_create(&thread, NULL, close_plugin, dlopen("./plugin.so", RTLD_NOW));
  sem_wait(&closing);
}
#else
static int (*create)(), (*destroy)();

__attribute__((constructor)) static void look_up(void) {
  create = HSA(hsa_executable_create_alt), destroy = HSA(hsa_executable_destroy);
}

/* This runs with the loader's lock held, for long enough to meet every stage of a detach. */
__attribute__((destructor)) static void unload(void) {
  sem_post(&closing);
  sem_wait(&exiting);
  for (int round = 0; round < 200; round++) {
    uint64_t executable;
    if (create(1, 0, NULL, &executable) != 0 || destroy(executable) != 0) abort();
    usleep(1000);
  }
}
#endif
