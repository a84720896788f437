__device__ double table[64];

extern "C" __global__ void hoisted(int n, int *out, const int *in) {
  int t = threadIdx.x;
  for (int i = 0; i < n; i++) {
    out[t] += in[t & 3];  // repeats
  }
  table[20] = 1;
  table[40] = 2;  // fortieth
  __builtin_amdgcn_s_sleep(1);
}
