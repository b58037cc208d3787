#include "kernels/cuda/sm/bench.cuh"

namespace gpumuster::cuda {

std::vector<UnitKernel> instruction_kernels() {
  std::vector<UnitKernel> all;
  for (const auto& some : {arithmetic_kernels(), warp_kernels(), memory_path_kernels(),
                           tensor_kernels(), warpgroup_kernels(), bulk_kernels()}) {
    all.insert(all.end(), some.begin(), some.end());
  }
  return all;
}

}  // namespace gpumuster::cuda
