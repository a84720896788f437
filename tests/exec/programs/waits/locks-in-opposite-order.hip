// Four workgroups move money, and each locks the source account and then the destination.
// Truth: it hangs at line 6, and that is no barrier. Workgroups 1 and 2 each hold the lock that the other
// wants. Workgroups 0 and 3 finish, and are innocent.
#include <hip/hip_runtime.h>

__device__ void acquire(int *lock) { while (atomicCAS(lock, 0, 1) != 0) {} }

__global__ void transfer(int *locks, int *debited) {
  const int sources[] = {0, 2, 3, 4}, destinations[] = {1, 3, 2, 5};
  int *from = &locks[sources[blockIdx.x]], *to = &locks[destinations[blockIdx.x]];
  acquire(from);
  atomicAdd(debited, 1);
  while (atomicAdd(debited, 0) < 4) {}
  acquire(to);
  atomicExch(to, 0);
  atomicExch(from, 0);
}

int main() {
  int *memory;
  if (hipMalloc(&memory, 64) || hipMemset(memory, 0, 64)) return 1;
  transfer<<<4, 1>>>(memory, memory + 8);
  return hipDeviceSynchronize();
}
