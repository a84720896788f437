// modules FILE COUNT [fault]: loads that many copies of a module, each from memory that it then
// wipes, replaces every other one, and runs the last. With `fault`, its kernel gets a null pointer.
#include <hip/hip_runtime.h>

#include <algorithm>
#include <fstream>
#include <vector>

int main(int count, char **words) {
  std::ifstream file(words[1], std::ios::binary);
  const std::vector<char> image(std::istreambuf_iterator<char>(file), {});
  std::vector<char> copy;
  hipFunction_t function;
  auto load = [&](hipModule_t &module) {
    copy = image;
    const bool failed =
        hipModuleLoadData(&module, copy.data()) || hipModuleGetFunction(&function, module, "doubled");
    std::fill(copy.begin(), copy.end(), 0);
    return failed;
  };
  std::vector<hipModule_t> modules(atoi(words[2]));
  for (auto &module : modules)
    if (load(module)) return 1;
  for (size_t index = 0; index < std::min<size_t>(modules.size(), 16); index += 2)
    if (hipModuleUnload(modules[index]) || load(modules[index])) return 1;

  unsigned *out = nullptr, round = 0;
  if (count < 4 && hipMalloc(&out, 256)) return 1;
  void *arguments[] = {&out, &round};
  return hipModuleLaunchKernel(function, 1, 1, 1, 64, 1, 1, 0, nullptr, arguments, nullptr) ||
         hipDeviceSynchronize();
}
