#ifdef ON_THE_HOST
#define TRAP_HERE() puts("here")
#else
#define NOP_OF(count) asm volatile("s_nop " #count)
#define TRAP_HERE()          \
  do {                       \
    NOP_OF(0); /* a site */  \
  } while (0)
#endif
