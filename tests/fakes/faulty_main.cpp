// gpumuster on fake GPUs that fail on request; see faults.hpp. With FAKE_REAL_GPU set it uses
// the real ones, and has two more benchmarks that misbehave there.
#include <algorithm>
#include <csignal>

#include "build.hpp"
#include "src/benchmarks/checks.hpp"
#include "src/commands/commands.hpp"
#include "src/device/child_process.hpp"
#include "tests/fakes/fake_device.hpp"
#include "tests/fakes/faults.hpp"
#include "tests/fakes/gpu_faults.hpp"

namespace gpumuster {

Benchmark startup_benchmark();

namespace fakes {
namespace {

/// Each rank's part is 1, so the global answer is the size of the team.
class Counting final : public Workload {
 public:
  Counting(FakeDevice& device, const std::string& benchmark)
      : fault_(fault(device.uuid, benchmark)) {
    std::this_thread::sleep_for(
        std::chrono::duration<double>(std::stod(variable("FAKE_PAUSE").value_or("0"))));
    device.seconds = 1e-3;
    if (fault_ == "slow" || (fault_ == "slow-once" && ++device.set_ups == 1)) {
      device.seconds *= 2;
    } else if (fault_ == "too-fast") {
      device.seconds /= 2;
    }
  }

  void enqueue() override {
    const auto strikes = [&](const std::string& kind) {
      return fault_ == (rounds_together_ < 4 ? kind : kind + "-in-team");
    };
    answer_ = strikes("wrong") ? 0 : 1;
    if (strikes("hang")) {
      hang();
    } else if (strikes("freeze") || strikes("crash")) {
      static_cast<void>(std::raise(strikes("freeze") ? SIGSTOP : SIGKILL));
    } else if (strikes("abort")) {
      std::abort();
    } else if (strikes("segfault")) {
      static_cast<void>(std::raise(SIGSEGV));
    } else if (strikes("error")) {
      throw std::runtime_error("the fake GPU broke");
    }
  }
  void finish() override { std::this_thread::sleep_for(std::chrono::microseconds(900)); }
  void check() override { expect_near("the part", answer_, 1, 0); }
  [[nodiscard]] double answer() const override { return answer_; }

  void join(const Communicator& team) override { team_size_ = team.size(); }
  void combine(const Communicator& team) override {
    answer_ = team.sum(answer_);
    ++rounds_together_;
  }
  void check_combined() override { expect_near("the whole", answer_, team_size_, 0); }

 private:
  std::string fault_;
  double answer_ = 0;
  int team_size_ = 0;
  int rounds_together_ = 0;
};

Benchmark counting(const std::string& name) {
  return {.name = name, .cases = [name](const Request& /*request*/) {
            return std::vector<Case>{
                {.row = {.impl = "cuda", .dtype = "f32", .bytes = 1'000'000'000},
                 .metrics = distributed_metrics(),
                 .make =
                     [name](Device& device) {
                       return std::make_unique<Counting>(dynamic_cast<FakeDevice&>(device), name);
                     },
                 .traffic = Traffic::reads,
                 .stopping = StoppingRule::exactly(7)}};
          }};
}

std::unique_ptr<Device> open_fake(const Gpu& gpu) {
  const std::string what = fault(gpu.uuid, "open");
  auto device = std::make_unique<FakeDevice>(gpu.uuid);
  if (what == "hang") {
    hang();
  } else if (what == "occupied") {
    device->free /= 2;
  } else if (!what.empty()) {
    throw Fault({Status::failed, with_likely_cause("cudaFake: CUDA error " + what, std::stoi(what)),
                 std::stoi(what)});
  }
  return device;
}

Environment environment() {
  if constexpr (build::has_cuda) {
    if (variable("FAKE_REAL_GPU")) {
      Environment real = Environment::real();
      real.benchmarks.insert(real.benchmarks.end(), {overstay_benchmark(), rejected_benchmark()});
      std::rotate(real.benchmarks.begin(), real.benchmarks.end() - 1, real.benchmarks.end());
      return real;
    }
  }
  return {.benchmarks = {startup_benchmark(), counting("sum"), counting("dot"), counting("memory"),
                         counting("compute")},
          .open_gpu = open_fake,
          .probe = own_program().replace_filename("fake-probe"),
          .nvml_library = own_program().replace_filename("libfake-nvml.so"),
          .pci_devices = variable("FAKE_PCI_DEVICES").value_or("/nonexistent")};
}

}  // namespace
}  // namespace fakes
}  // namespace gpumuster

int main(int count, char** arguments) {
  return gpumuster::run_program({arguments + 1, arguments + count},
                                gpumuster::fakes::environment());
}
