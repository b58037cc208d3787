#include "src/benchmarks/reduction.hpp"

namespace gpumuster {

Benchmark dot_benchmark() {
  return {.name = "dot",
          .summary = "the dot product of two vectors spread over the ranks",
          .cases =
              [](const Request& request) {
                return reduction_cases(request, Terms::products, Impl::cublas);
              },
          .needs_gpu = false,
          .takes_elements = true};
}

}  // namespace gpumuster
