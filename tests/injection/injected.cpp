// gpumuster-injected               lists the kernels of the SM test
// gpumuster-injected IDLE MOST     reads lines of "KERNEL CUBIN", and runs the SM test on each: for
//                                  MOST samples, or for IDLE if the fault has not struck by then
// campaign.py makes those files, and starts this again when a fault has ended it.
#include <fmt/core.h>
#include <nlohmann/json.hpp>
#include <unistd.h>

#include <iostream>

#include "kernels/cuda/handles.hpp"
#include "kernels/cuda/sm/runner.hpp"
#include "src/base/errors.hpp"
#include "src/benchmarks/multiprocessor_work.hpp"
#include "src/device/diagnosis.hpp"
#include "src/device/prober.hpp"
#include "src/job/environment.hpp"

namespace gpumuster {
namespace {

using Kernels = std::map<std::string, cuda::UnitKernel>;
using Library = std::unique_ptr<CUlib_st, cuda::Releaser<cudaLibraryUnload>>;

/// A thousand times as long as a task takes. Its signal ends the program.
constexpr unsigned seconds_of_a_hang = 1;

void say(const nlohmann::json& line) { std::cout << line << '\n' << std::flush; }

Kernels kernels_for(Device& device) {
  const auto runner = cuda::make_unit_runner(device.stream());
  Kernels by_name;
  for (const cuda::UnitKernel& kernel : cuda::unit_kernels()) {
    if (runner->has(kernel.unit)) {
      const char* name = nullptr;
      cuda::check(cudaFuncGetName(&name, kernel.function), "cudaFuncGetName");
      by_name.emplace(name, kernel);
    }
  }
  return by_name;
}

/// The other kernels have no fault, so only this one runs. False if the context is lost.
bool try_fault(Device& device, cuda::UnitKernel kernel, const std::string& name,
               const std::string& cubin, int idle_samples, int most_samples) {
  cudaLibrary_t loaded = nullptr;
  cuda::check(
      cudaLibraryLoadFromFile(&loaded, cubin.c_str(), nullptr, nullptr, 0, nullptr, nullptr, 0),
      "cudaLibraryLoadFromFile");
  const Library library(loaded);
  cudaKernel_t faulty = nullptr;
  cuda::check(cudaLibraryGetKernel(&faulty, loaded, name.c_str()), "cudaLibraryGetKernel");
  void* has_struck = nullptr;
  cuda::check(cudaLibraryGetGlobal(&has_struck, nullptr, loaded, "fault_has_struck"),
              "cudaLibraryGetGlobal");
  kernel.function = faulty;
  MultiprocessorWork work(device, cuda::make_unit_runner(device.stream(), {kernel}));

  Outcome outcome;
  unsigned struck = 0;
  int sample = 0;
  for (; sample < (struck != 0 ? most_samples : idle_samples) && outcome.ok(); ++sample) {
    say({{"sample", sample}, {"struck", struck != 0}});
    alarm(seconds_of_a_hang);
    outcome = attempt([&] {
      work.enqueue();
      work.finish();
      cuda::copy(&struck, static_cast<const unsigned*>(has_struck), 1, device.stream());
      work.check();
    });
    alarm(0);
  }
  const std::vector<ObservationRow> seen = work.observations();
  const bool is_wrong = outcome.status == Status::wrong;
  say({{"sample", sample},
       {"struck", struck != 0},
       {"status", name_of(outcome.status)},
       {"part", is_wrong && !seen.empty() ? seen.front().part : ""}});
  return outcome.ok() || is_wrong;
}

void drive(std::span<char*> arguments) {
  const Environment environment = Environment::real();
  const Survey survey = Prober(environment.probe, 60).survey();
  if (survey.gpus.empty()) {
    refuse("there is no GPU: {}", survey.advice);
  }
  const Gpu& gpu = survey.gpus.front();
  const std::unique_ptr<Device> device = environment.open_gpu(gpu);
  const Kernels kernels = kernels_for(*device);
  if (arguments.empty()) {
    nlohmann::json is_dense;
    for (const auto& [name, kernel] : kernels) {
      is_dense[name] = units::kind_of(kernel.unit).is_dense;
    }
    say({{"model", gpu.model},
         {"capability", gpu.capability},
         {"multiprocessors", static_cast<int>(gpu.multiprocessors)},
         {"is_dense", is_dense}});
    return;
  }
  const int idle_samples = std::stoi(arguments.front());
  const int most_samples = std::stoi(arguments.back());
  std::string name;
  std::string cubin;
  while (std::getline(std::cin >> name >> std::ws, cubin) &&
         try_fault(*device, kernels.at(name), name, cubin, idle_samples, most_samples)) {
  }
}

}  // namespace
}  // namespace gpumuster

int main(int count, char** arguments) try {
  gpumuster::drive({arguments + 1, arguments + count});
  return 0;
} catch (const std::exception& error) {
  static_cast<void>(std::fprintf(stderr, "%s\n", error.what()));
  return 2;
}
