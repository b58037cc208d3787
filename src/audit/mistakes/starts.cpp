// Start-up, paid where nobody looks for it.
#include <future>
#include <thread>

#include "kernels/cuda/instruments.hpp"
#include "src/audit/mistakes/kernels.hpp"
#include "src/audit/mistakes/tasks.hpp"

namespace gpumuster::mistakes {
namespace {

using cuda::check;

void start_up() {
  cuda::enqueue_empty(nullptr);
  wait_for_gpu();
}

Figures four_steps() {
  std::vector<float> host(1 << 20, 1);
  cuda::DeviceMemory<float> device;
  Figures figures;
  double total = 0;
  const auto step = [&](const char* name, const Work& work) {
    figures.push_back({name, {seconds_of(work)}});
    total += figures.back().samples.front();
  };
  step("allocate", [&] { device = cuda::allocate<float>(host.size()); });
  step("copy", [&] { cuda::copy(device.get(), host.data(), host.size(), nullptr); });
  step("kernel", [&] {
    enqueue_native_series(device.get(), static_cast<int>(host.size()));
    wait_for_gpu();
  });
  step("copy back", [&] { cuda::copy(host.data(), device.get(), host.size(), nullptr); });
  figures.push_back({"all four steps", {total}});
  return figures;
}

/// It stands for whatever a program does first, such as reading its input.
void host_work() { std::this_thread::sleep_for(std::chrono::seconds(1)); }

Figures first_run(void (*enqueue)(float*, int)) {
  constexpr int length = 1 << 20;
  cuda::DeviceMemory<float> values;
  const double start = seconds_of([&] {
    values = cuda::allocate_zeroed<float>(length, nullptr);
    wait_for_gpu();
  });
  const auto launch = [&] { enqueue(values.get(), length); };
  const double first = seconds_of([&] {
    launch();
    wait_for_gpu();
  });
  return {{"start-up", {start}}, {"first launch", {first}}, {"later launches", until_done(launch)}};
}

}  // namespace

Figures cold_start() { return four_steps(); }

Figures warm_start() {
  start_up();
  return four_steps();
}

Figures late_start() {
  double seen_by_events = 0;
  const double whole = seconds_of([&] {
    host_work();
    seen_by_events = between_events(four_steps);
  });
  return {{"all four steps, cold, as events see them", {seen_by_events}},
          {"1 s of host work, then start-up and the steps", {whole}}};
}

Figures hidden_start() {
  return {{"1 s of host work beside start-up, then the steps", {seconds_of([] {
             auto started = std::async(std::launch::async, start_up);
             host_work();
             started.get();
             four_steps();
           })}}};
}

Figures reset_in_loop() {
  constexpr int passes = 5;
  const auto set_up = [] {
    check(cudaSetDevice(0), "cudaSetDevice");
    check(cudaSetDeviceFlags(cudaDeviceScheduleSpin), "cudaSetDeviceFlags");
  };
  Shown resetting{"a pass that sets up and resets"};
  Shown once{"a pass with the device set up once"};
  for (int pass = 0; pass < passes; ++pass) {
    resetting.samples.push_back(seconds_of([&] {
      set_up();
      four_steps();
      check(cudaDeviceReset(), "cudaDeviceReset");
    }));
  }
  set_up();
  once.samples = sampled([] { return seconds_of(four_steps); }, passes);
  return {resetting, once};
}

Figures first_run_ptx() { return first_run(enqueue_ptx_series); }
Figures first_run_native() { return first_run(enqueue_native_series); }

}  // namespace gpumuster::mistakes
