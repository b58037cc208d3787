// Stands in for gpumuster-probe, and follows CUDA_VISIBLE_DEVICES as CUDA does. A GPU may have a
// value for address or capability at "gpu".
#include <fmt/core.h>

#include <csignal>

#include "src/base/clock.hpp"
#include "src/device/child_process.hpp"
#include "src/device/probe_report.hpp"
#include "tests/fakes/faults.hpp"

namespace gpumuster::fakes {
namespace {

std::vector<Gpu> visible_gpus() {
  const int count = std::stoi(variable("FAKE_GPUS").value_or("4"));
  std::vector<int> indices;
  std::istringstream entries(variable("CUDA_VISIBLE_DEVICES").value_or("0,1,2,3,4,5,6,7"));
  for (std::string entry; std::getline(entries, entry, ',');) {
    indices.push_back(entry.back() - '0');
  }
  // With FAKE_SLICES, 0 and 1 are those of mig_nvml.cpp. CUDA shows a process just one.
  const bool has_slices = variable("FAKE_SLICES").has_value();
  if (has_slices) {
    indices.resize(1);
  }
  std::vector<Gpu> gpus;
  for (const int index : indices) {
    if (index < count) {
      const char* kind = has_slices && index < 2 ? "MIG" : "GPU";
      const std::string uuid = fmt::format("{}-{}-{}", kind, node(), index);
      gpus.push_back(
          {.ordinal = static_cast<int>(gpus.size()),
           .uuid = uuid,
           .model = variable("FAKE_MODEL").value_or("Fake GPU"),
           .pci_address =
               setting(uuid, "gpu", "address").value_or(fmt::format("0000:0{}:00.0", index)),
           .capability = static_cast<int>(number(uuid, "gpu", "capability", 90)),
           .memory_bytes = 0x1p34,
           .l2_bytes = 0x1p20,
           .peak_bandwidth = 1.25e12,
           .multiprocessors = 132,
           .max_sm_clock_mhz = 1980,
           .ecc_mode = "on",
           .compute_mode = "default"});
    }
  }
  return gpus;
}

ProbeReport answer(const std::string& task) {
  ProbeReport report{.gpus = visible_gpus(), .entered = now(), .left = now()};
  const std::string who =
      task == "survey" || report.gpus.empty() ? node() : report.gpus.front().uuid;
  const std::string what = fault(who, task);
  if (what.starts_with("pause=")) {
    std::this_thread::sleep_for(std::chrono::duration<double>(number(who, task, "pause", 0)));
  } else if (what == "hang") {
    hang();
  } else if (what == "crash") {
    static_cast<void>(std::raise(SIGKILL));
  } else if (!what.empty() || report.gpus.empty()) {
    report.cuda_error = what.empty() ? 100 : std::stoi(what);
    report.error = fmt::format("cudaFake: CUDA error {}", report.cuda_error);
  }
  report.figures = {{task == "try" ? "free_bytes" : "driver", task == "try" ? 0x1p34 : 0.1},
                    {"context", 0.1}};
  return report;
}

}  // namespace
}  // namespace gpumuster::fakes

int main(int /*count*/, char** arguments) try {
  gpumuster::become_child();
  gpumuster::answer_parent(gpumuster::pack(gpumuster::fakes::answer(arguments[1])));
  return 0;
} catch (const std::exception&) {
  return 1;
}
