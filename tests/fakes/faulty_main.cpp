// gpumuster on fake GPUs that fail on request; see faults.hpp. With FAKE_REAL_GPU set it uses
// the real ones, and has three more benchmarks that misbehave there. That needs the real cuBLAS,
// which only gpumuster-faulty-gpu links.
#include <algorithm>

#include "build.hpp"
#include "src/commands/commands.hpp"
#include "src/device/child_process.hpp"
#include "src/device/diagnosis.hpp"
#include "tests/fakes/fake_benchmarks.hpp"
#include "tests/fakes/fake_device.hpp"
#include "tests/fakes/fake_links.hpp"
#include "tests/fakes/fake_stress.hpp"
#include "tests/fakes/faults.hpp"
#include "tests/fakes/gpu_faults.hpp"

namespace gpumuster {

Benchmark link_benchmark();
Benchmark nccl_benchmark();
Benchmark pairs_benchmark();
Benchmark startup_benchmark();

namespace fakes {
namespace {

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
      real.benchmarks.insert(real.benchmarks.end(),
                             {overstay_benchmark(), upset_benchmark(), rejected_benchmark()});
      Benchmark& compute = *std::ranges::find(real.benchmarks, "compute", &Benchmark::name);
      compute = with_hang_on_request(compute);
      std::rotate(real.benchmarks.begin(), real.benchmarks.end() - 1, real.benchmarks.end());
      return real;
    }
  }
  std::vector<Benchmark> benchmarks = fake_benchmarks();
  benchmarks.insert(benchmarks.begin(), startup_benchmark());
  std::ranges::copy(fake_stress_benchmarks(), std::back_inserter(benchmarks));
  if (variable("FAKE_WITH_LINK")) {
    benchmarks.push_back(link_benchmark());
  }
  for (Benchmark between_gpus : {pairs_benchmark(), nccl_benchmark()}) {
    between_gpus.from_suite = Suite::full;
    benchmarks.push_back(between_gpus);
  }
  return {
      .benchmarks = benchmarks,
      .open_gpu = open_fake,
      .probe = own_program().replace_filename("fake-probe"),
      .evidence = {.nvml_library = own_program().replace_filename(
                       variable("FAKE_SLICES") ? "libfake-mig-nvml.so" : "libfake-nvml.so"),
                   .pci_devices = variable("FAKE_PCI_DEVICES").value_or("/nonexistent"),
                   .kernel_log = variable("FAKE_KERNEL_LOG")
                                     .value_or(own_program().replace_filename("fake-kernel.log")),
                   .root = variable("FAKE_ROOT").value_or("/")},
      .open_links = open_fake_links,
      .nccl_library = own_program().replace_filename(
          has_fault(node(), "nccl", "absent") ? "libnccl.so.2" : "libfake-nccl.so")};
}

}  // namespace
}  // namespace fakes
}  // namespace gpumuster

int main(int count, char** arguments) {
  gpumuster::fakes::set_cycle(0);
  return gpumuster::run_program({arguments + 1, arguments + count},
                                gpumuster::fakes::environment());
}
