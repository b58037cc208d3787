#include "tests/fakes/gpu_faults.hpp"

#include <utility>

#include "kernels/cuda/instruments.hpp"
#include "kernels/cuda/sm/runner.hpp"
#include "src/base/streams.hpp"
#include "src/benchmarks/multiprocessor_work.hpp"
#include "tests/fakes/faults.hpp"
#include "tests/fakes/oversized_launch.hpp"

namespace gpumuster::fakes {
namespace {

using Launch = void (*)(cuda::StreamHandle);

class OneLaunch final : public Workload {
 public:
  OneLaunch(Device& device, Launch launch) : device_(device), launch_(launch) {}
  void enqueue() override { launch_(device_.stream()); }
  void finish() override { device_.synchronize(); }
  void check() override {}

 private:
  Device& device_;
  Launch launch_;
};

/// Other work, until a kernel holds the GPU for 30 s in the middle of it.
class Hanging final : public Workload {
 public:
  Hanging(Device& device, std::unique_ptr<Workload> work)
      : device_(device), work_(std::move(work)) {}

  void enqueue() override {
    if (++calls_ == 100) {
      print_to_stderr("the hang begins\n");
      cuda::enqueue_spin(device_.stream(), 30'000'000'000);
    }
    work_->enqueue();
  }
  void finish() override { work_->finish(); }
  void check() override { work_->check(); }

 private:
  Device& device_;
  std::unique_ptr<Workload> work_;
  int calls_ = 0;
};

/// The real tasks, but one bit of SM 17's f64 answer is flipped on its way to the host.
class Upset final : public units::Runner {
 public:
  explicit Upset(Device& device) : real_(cuda::make_unit_runner(device.stream())) {}
  [[nodiscard]] int multiprocessors() const override { return real_->multiprocessors(); }
  [[nodiscard]] bool has(units::Unit unit) const override { return real_->has(unit); }
  [[nodiscard]] std::string left_out() const override { return real_->left_out(); }
  [[nodiscard]] int shared_words() const override { return real_->shared_words(); }
  void enqueue(units::Task task) override { real_->enqueue(task); }

  std::vector<units::Report> reports(units::Unit unit) override {
    std::vector<units::Report> all = real_->reports(unit);
    for (units::Report& report : all) {
      report.answer ^= unit == units::Unit::f64 && report.multiprocessor == 17 ? 1U : 0U;
    }
    return all;
  }

 private:
  std::unique_ptr<units::Runner> real_;
};

Benchmark on_rank_one(std::string name, Launch launch) {
  return {.name = std::move(name), .cases = [launch](const Request& request) {
            const Launch own = request.rank == 1 ? launch : cuda::enqueue_empty;
            return std::vector<Case>{{.row = {.impl = "cuda"},
                                      .metrics = distributed_metrics(),
                                      .make = [own](Device& device) {
                                        return std::make_unique<OneLaunch>(device, own);
                                      }}};
          }};
}

}  // namespace

Benchmark overstay_benchmark() {
  return on_rank_one("overstay",
                     [](cuda::StreamHandle stream) { cuda::enqueue_spin(stream, 6'000'000'000); });
}

Benchmark with_hang_on_request(Benchmark benchmark) {
  benchmark.cases = [real_cases = benchmark.cases](const Request& request) {
    std::vector<Case> cases = real_cases(request);
    if (!cases.empty() && cases.front().soak) {
      MakeWorkload& make = cases.front().soak.value().make;
      make = [real = make,
              cycle = std::make_shared<int>()](Device& device) -> std::unique_ptr<Workload> {
        set_cycle(++*cycle);
        if (has_fault(node(), "compute", "hang")) {
          return std::make_unique<Hanging>(device, real(device));
        }
        return real(device);
      };
    }
    return cases;
  };
  return benchmark;
}

Benchmark upset_benchmark() {
  const auto make = [](Device& device) {
    return std::make_unique<MultiprocessorWork>(device, std::make_unique<Upset>(device));
  };
  return {.name = "upset",
          .cases =
              [make](const Request& /*request*/) {
                return std::vector{multiprocessor_case("by itself", 0.1, make)};
              },
          .from_suite = Suite::full};
}

Benchmark rejected_benchmark() { return on_rank_one("rejected", enqueue_oversized); }

}  // namespace gpumuster::fakes
