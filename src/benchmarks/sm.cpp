#include "kernels/cuda/sm/runner.hpp"
#include "src/benchmarks/multiprocessor_work.hpp"
#include "src/benchmarks/product_work.hpp"

namespace gpumuster {
namespace {

std::vector<Case> sm_cases(const Request& request) {
  std::vector cases{
      multiprocessor_case("by itself", request.by_suite(0.1, 0.5, 5.0), [](Device& device) {
        return std::make_unique<MultiprocessorWork>(device,
                                                    cuda::make_unit_runner(device.stream()));
      })};
  if (request.suite != Suite::quick) {
    cases.push_back(multiprocessor_case("while hot", request.by_suite(0.0, 2.0, 20.0),
                                        [shape = load_shape.fitted(request)](Device& device) {
                                          return std::make_unique<MultiprocessorWork>(
                                              device, cuda::make_unit_runner(device.stream()),
                                              make_product_load(device.stream(), shape));
                                        }));
  }
  cases.back().soak = Soaking{.weight = 10};
  return cases;
}

}  // namespace

Benchmark sm_benchmark() {
  return {
      .name = "sm",
      .summary =
          "the same work on each unit of every multiprocessor, with answers and cycles compared",
      .cases = sm_cases,
      .in_check = true};
}

}  // namespace gpumuster
