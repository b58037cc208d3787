#include <array>

#include "kernels/cuda/instruments.hpp"
#include "kernels/cuda/sm/runner.hpp"
#include "src/benchmarks/multiprocessor_work.hpp"
#include "src/benchmarks/product_work.hpp"

namespace gpumuster {
namespace {

class Heat final : public TaskSurroundings {
 public:
  Heat(cuda::StreamHandle stream, const ProductShape& shape)
      : load_(make_product_load(stream, shape)) {}

  void enqueue_before(std::size_t task) override {
    // Enough to heat the GPU far more than the tasks themselves do.
    constexpr int products = 24;
    for (int product = 0; task == 0 && product < products; ++product) {
      load_->enqueue();
    }
  }
  void check() override { load_->check(); }

 private:
  std::unique_ptr<Workload> load_;
};

/// The voltage sags when the load jumps. So a task starts either from idle, or right behind a jump
/// from idle to full load. Over the samples, each task meets each length of pause.
class PowerSteps final : public TaskSurroundings {
 public:
  PowerSteps(cuda::StreamHandle stream, const ProductShape& shape)
      : stream_(stream), load_(make_product_load(stream, shape)) {}

  void enqueue_before(std::size_t task) override {
    constexpr std::array<std::int64_t, 4> idle_nanoseconds{50'000, 200'000, 800'000, 3'200'000};
    samples_ += task == 0 ? 1 : 0;
    const std::size_t step = samples_ + task;
    cuda::enqueue_spin(stream_, idle_nanoseconds.at(step / 2 % idle_nanoseconds.size()));
    if (step % 2 == 0) {
      load_->enqueue();
    }
  }
  void check() override { load_->check(); }

 private:
  cuda::StreamHandle stream_;
  std::unique_ptr<Workload> load_;
  std::size_t samples_ = 0;
};

template <class Surroundings>
Case surrounded_case(const std::string& variant, double seconds, ProductShape shape) {
  return multiprocessor_case(variant, seconds, [shape](Device& device) {
    return std::make_unique<MultiprocessorWork>(
        device, cuda::make_unit_runner(device.stream()),
        std::make_unique<Surroundings>(device.stream(), shape));
  });
}

std::vector<Case> sm_cases(const Request& request) {
  std::vector cases{
      multiprocessor_case("by itself", request.by_suite(0.25, 0.5, 5.0), [](Device& device) {
        return std::make_unique<MultiprocessorWork>(device,
                                                    cuda::make_unit_runner(device.stream()));
      })};
  const Soaking soaking{.weight = 10};
  if (request.suite == Suite::quick) {
    cases.front().soak = soaking;
    return cases;
  }
  const ProductShape shape = load_shape.fitted(request);
  for (Case surrounded :
       {surrounded_case<Heat>("while hot", request.by_suite(0.0, 2.0, 20.0), shape),
        surrounded_case<PowerSteps>("across power steps", request.by_suite(0.0, 1.0, 10.0),
                                    shape)}) {
    surrounded.soak = soaking;
    cases.push_back(surrounded);
  }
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
