#include "tests/kernels/devices.hpp"

#include "src/device/host_device.hpp"
#include "src/device/prober.hpp"
#include "src/job/environment.hpp"

namespace gpumuster {
namespace {

struct Devices {
  std::unique_ptr<Device> host = std::make_unique<HostDevice>();
  std::unique_ptr<Device> gpu;

  Devices() {
    if (const Environment environment = Environment::real(); environment.open_gpu) {
      if (const Survey survey = Prober(environment.probe, 60).survey(); !survey.gpus.empty()) {
        gpu = environment.open_gpu(survey.gpus.front());
      }
    }
  }
};

/// Kokkos starts once in a process, so all tests share these.
std::optional<Devices>& shared_devices() {
  static std::optional<Devices> devices;
  return devices;
}

}  // namespace

Device* device_for(Impl impl) {
  std::optional<Devices>& devices = shared_devices();
  if (!devices) {
    devices.emplace();
  }
  if (is_kokkos(impl) && !build::has_kokkos) {
    return nullptr;
  }
  return where_it_runs(impl) == Where::gpu ? devices->gpu.get() : devices->host.get();
}

}  // namespace gpumuster

int main(int count, char** arguments) {
  ::testing::InitGoogleTest(&count, arguments);
  const int status = RUN_ALL_TESTS();
  // Before CUDA's and Kokkos's own statics go.
  gpumuster::shared_devices().reset();
  return status;
}
