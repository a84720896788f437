// Tells GWS resource 0 how many arrivals open the first grid barrier of the next dispatch.
extern "C" __global__ void gws_init(unsigned arrivals) {
  __builtin_amdgcn_ds_gws_init(arrivals - 1, 0);
}
