// Runs programs on the host and on the GPU, and compares their outputs.
//
//   compare INPUT [LIBRARY CODE_OBJECT NAME,NAME...]...
//
// INPUT holds any number of sets of input words. Each program that agrees on all of them gets a
// line "ok NAME".
#include <dlfcn.h>

#include <fstream>
#include <sstream>
#include <string>

#include "../../softgpu/programs/check.h"

constexpr size_t WORDS = 64, BLOCK = 100, THREADS = 2 * BLOCK;
constexpr size_t OUTPUTS = THREADS * WORDS, INPUTS = OUTPUTS + WORDS;

static bool agrees(void *library, hipModule_t module, const std::string &name, const uint64_t *input) {
  static uint64_t *in = shared_with_host<uint64_t>(INPUTS), *out = shared_with_host<uint64_t>(OUTPUTS);
  std::memcpy(in, input, INPUTS * 8);
  std::memset(out, 0, OUTPUTS * 8);
  hipFunction_t kernel;
  HIP(hipModuleGetFunction(&kernel, module, name.c_str()));
  void *arguments[] = {&in, &out};
  HIP(hipModuleLaunchKernel(kernel, THREADS / BLOCK, 1, 1, BLOCK, 1, 1, 0, 0, arguments, nullptr));
  HIP(hipDeviceSynchronize());

  std::vector<uint64_t> expected(OUTPUTS);
  ((void (*)(const uint64_t *, uint64_t *))dlsym(library, name.c_str()))(input, expected.data());
  const uint64_t *tolerances = (const uint64_t *)dlsym(library, (name + "_tolerances").c_str());
  for (size_t i = 0; i < OUTPUTS; i++) {
    const uint64_t error = std::max(out[i], expected[i]) - std::min(out[i], expected[i]);
    if (error <= (tolerances ? tolerances[i % WORDS] : 0)) continue;
    std::printf("%s: thread %zu, word %zu is %#lx on the GPU and %#lx on the host; that input is %#lx\n",
                name.c_str(), i / WORDS, i % WORDS, out[i], expected[i], input[i]);
    return false;
  }
  return true;
}

int main(int argc, char **argv) {
  std::ifstream file(argv[1], std::ios::binary);
  std::vector<std::vector<uint64_t>> inputs;
  for (std::vector<uint64_t> set(INPUTS); file.read((char *)set.data(), INPUTS * 8);) inputs.push_back(set);
  EXPECT(inputs.empty(), false);
  HIP(hipSetDeviceFlags(hipDeviceScheduleBlockingSync));
  HIP(hipDeviceSetLimit(hipLimitStackSize, 8192));

  for (int index = 2; index + 2 < argc; index += 3) {
    void *library = dlopen(argv[index], RTLD_NOW);
    if (!library) return std::puts(dlerror()), 1;
    hipModule_t module;
    HIP(hipModuleLoad(&module, argv[index + 1]));
    std::istringstream names(argv[index + 2]);
    for (std::string name; std::getline(names, name, ',');) {
      bool all = true;
      for (const auto &input : inputs) all = all && agrees(library, module, name, input.data());
      if (all) std::printf("ok %s\n", name.c_str());
    }
  }
}
