// gpumuster-probe makes a process's first CUDA calls, so that a rank can time them and need not
// hang in them. It links neither MPI nor cuBLAS, whose loading would hide in its figures.
#include <cuda.h>
#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <fmt/ranges.h>

#include <array>
#include <span>
#include <string_view>

#include "kernels/cuda/handles.hpp"
#include "kernels/cuda/instruments.hpp"
#include "src/base/clock.hpp"
#include "src/base/errors.hpp"
#include "src/device/child_process.hpp"
#include "src/device/probe_report.hpp"
#include "src/probe/pin_bandwidth.hpp"

namespace gpumuster {
namespace {

using cuda::check;

int start_driver() {
  int count = 0;
  check(cudaGetDeviceCount(&count), "cudaGetDeviceCount");
  return count;
}

void create_context() {
  check(cudaSetDevice(0), "cudaSetDevice");
  check(cudaFree(nullptr), "cudaFree");
}

/// The driver's library is not linked, so that the probe starts, and says why, where there is none.
template <class... Arguments>
void call_driver(const char* name, Arguments... arguments) {
  const std::unique_ptr<void, cuda::Releaser<dlclose>> driver(dlopen("libcuda.so.1", RTLD_NOW));
  const auto function = reinterpret_cast<CUresult (*)(Arguments...)>(dlsym(driver.get(), name));
  // The two interfaces number their errors alike.
  check(function == nullptr ? cudaErrorInsufficientDriver
                            : static_cast<cudaError_t>(function(arguments...)),
        name);
}

std::string module_loading() {
  CUmoduleLoadingMode mode = CU_MODULE_EAGER_LOADING;
  call_driver("cuModuleGetLoadingMode", &mode);
  return mode == CU_MODULE_LAZY_LOADING ? "lazy" : "eager";
}

/// As NVML writes it. Only this call is documented to give a MIG slice's own, and not its card's.
std::string uuid_of(int ordinal, const char* prefix) {
  CUdevice device = 0;
  CUuuid uuid{};
  call_driver("cuDeviceGet", &device, ordinal);
  call_driver("cuDeviceGetUuid_v2", &uuid, device);
  const auto digits = [&](std::size_t first, std::size_t count) {
    const std::span bytes(reinterpret_cast<const unsigned char*>(uuid.bytes) + first, count);
    return fmt::format("{:02x}", fmt::join(bytes, ""));
  };
  return fmt::format("{}-{}-{}-{}-{}-{}", prefix, digits(0, 4), digits(4, 2), digits(6, 2),
                     digits(8, 2), digits(10, 6));
}

Gpu describe(int ordinal) {
  const auto attribute = [ordinal](cudaDeviceAttr which) {
    int value = 0;
    check(cudaDeviceGetAttribute(&value, which, ordinal), "cudaDeviceGetAttribute");
    return value;
  };
  cudaDeviceProp properties{};
  check(cudaGetDeviceProperties(&properties, ordinal), "cudaGetDeviceProperties");
  const std::string model = properties.name;
  constexpr std::array modes{"default", "exclusive-thread", "prohibited", "exclusive-process"};
  return {
      .ordinal = ordinal,
      .uuid = uuid_of(ordinal, model.find(" MIG ") == std::string::npos ? "GPU" : "MIG"),
      .model = model,
      .pci_address = fmt::format("{:04x}:{:02x}:{:02x}.0", properties.pciDomainID,
                                 properties.pciBusID, properties.pciDeviceID),
      .capability = 10 * properties.major + properties.minor,
      .memory_bytes = static_cast<double>(properties.totalGlobalMem),
      .l2_bytes = static_cast<double>(properties.l2CacheSize),
      .peak_bandwidth =
          pin_bandwidth(attribute(cudaDevAttrMemoryClockRate),
                        attribute(cudaDevAttrGlobalMemoryBusWidth), properties.integrated != 0),
      .fp32_per_fp64 = static_cast<double>(attribute(cudaDevAttrSingleToDoublePrecisionPerfRatio)),
      .multiprocessors = static_cast<double>(properties.multiProcessorCount),
      .max_sm_clock_mhz = attribute(cudaDevAttrClockRate) / 1e3,
      .ecc_mode = properties.ECCEnabled != 0 ? "on" : "off",
      .compute_mode = modes.at(attribute(cudaDevAttrComputeMode)),
      .module_loading = module_loading()};
}

void launch_and_wait() {
  cuda::enqueue_empty(nullptr);
  cuda::synchronize(nullptr);
}

void try_gpu(ProbeReport& report) {
  create_context();
  launch_and_wait();
  report.gpus.push_back(describe(0));
  report.figures.push_back({"free_bytes", static_cast<double>(cuda::free_bytes())});
}

void time_startup(ProbeReport& report) {
  const auto phase = [&](const char* name, auto work) {
    report.figures.push_back({name, seconds_of(work)});
  };
  phase("driver", start_driver);
  phase("context", create_context);
  phase("module_load", cuda::load_instruments);
  cuda::DeviceMemory<char> memory;
  phase("first_allocation", [&] { memory = cuda::allocate<char>(1 << 20); });
  phase("first_launch", launch_and_wait);
  phase("reset", [&] {
    memory.reset();
    check(cudaDeviceReset(), "cudaDeviceReset");
  });
  phase("context_again", create_context);
}

ProbeReport answer(std::string_view task) {
  ProbeReport report{.entered = now()};
  try {
    become_child();
    if (task == "survey") {
      for (int ordinal = 0, count = start_driver(); ordinal < count; ++ordinal) {
        report.gpus.push_back(describe(ordinal));
      }
    } else if (task == "try") {
      try_gpu(report);
    } else if (task == "startup") {
      time_startup(report);
    } else if (task == "driver") {
      report.figures.push_back({"driver_all_visible", seconds_of(start_driver)});
    } else {
      refuse("only gpumuster itself starts this");
    }
  } catch (const cuda::Error& error) {
    report.cuda_error = error.code();
    report.error = error.what();
    if (cudaDriverGetVersion(&report.driver_cuda_version) != cudaSuccess) {
      report.driver_cuda_version = 0;
    }
  }
  report.left = now();
  return report;
}

}  // namespace
}  // namespace gpumuster

int main(int count, char** arguments) try {
  gpumuster::answer_parent(gpumuster::pack(gpumuster::answer(count == 2 ? arguments[1] : "")));
  return 0;
} catch (const std::exception& error) {
  static_cast<void>(std::fprintf(stderr, "gpumuster-probe: %s\n", error.what()));
  return static_cast<int>(gpumuster::Exit::usage);
}
