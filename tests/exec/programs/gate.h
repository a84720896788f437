// Lets a test decide when a program goes on.
#pragma once

#include "../../softgpu/programs/check.h"

#include <unistd.h>

// Says `waiting`, and returns once the file named by GATE exists.
inline void wait_at_gate() {
  std::fprintf(stderr, "waiting %d\n", getpid());
  while (access(std::getenv("GATE"), F_OK) != 0) usleep(2000);
}
