#include <array>
#include <utility>

#include "kernels/cuda/handles.hpp"
#include "kernels/cuda/instruments.hpp"
#include "src/benchmarks/benchmark.hpp"
#include "src/benchmarks/checks.hpp"

namespace gpumuster {
namespace {

using cuda::check;

enum class Method : std::uint8_t { device, stream, event, query };

/// Long enough for a blocking wait to put its thread to sleep.
constexpr double kernel_seconds = 500e-6;

class ScheduleFlag final : public Interface {
 public:
  explicit ScheduleFlag(unsigned flag) {
    check(cudaGetDeviceFlags(&before_), "cudaGetDeviceFlags");
    check(cudaSetDeviceFlags(flag), "cudaSetDeviceFlags");
  }
  ~ScheduleFlag() override {
    cuda::Releaser<cudaSetDeviceFlags>()(before_ & cudaDeviceScheduleMask);
  }

 private:
  unsigned before_ = 0;
};

class Wait final : public Workload {
 public:
  Wait(Device& device, Method method, unsigned flag)
      : stream_(device.stream()),
        method_(method),
        flag_(flag),
        // An event blocks by a flag of its own, whatever the device's is.
        event_(cuda::make_event(
            cudaEventDisableTiming |
            (flag == cudaDeviceScheduleBlockingSync ? cudaEventBlockingSync : 0))) {}

  void enqueue() override {
    cuda::enqueue_spin(stream_, static_cast<std::int64_t>(1e9 * kernel_seconds));
    if (method_ == Method::event) {
      cuda::check(cudaEventRecord(event_.get(), stream_), "cudaEventRecord");
    }
  }

  void finish() override {
    if (method_ == Method::device) {
      cuda::check(cudaDeviceSynchronize(), "cudaDeviceSynchronize");
    } else if (method_ == Method::stream) {
      cuda::synchronize(stream_);
    } else if (method_ == Method::event) {
      cuda::check(cudaEventSynchronize(event_.get()), "cudaEventSynchronize");
    } else {
      while (!cuda::has_finished(stream_)) {
      }
    }
  }

  void check() override {
    if (!cuda::has_finished(stream_)) {
      throw WrongResult("the wait returned while the kernel was still running");
    }
  }

 private:
  cudaStream_t stream_;
  Method method_;
  ScheduleFlag flag_;
  cuda::Event event_;
};

std::vector<Case> sync_cases(const Request& /*request*/) {
  constexpr std::array<std::pair<const char*, unsigned>, 3> flags{
      {{"spin", cudaDeviceScheduleSpin},
       {"yield", cudaDeviceScheduleYield},
       {"blocking", cudaDeviceScheduleBlockingSync}}};
  constexpr std::array<std::pair<const char*, Method>, 4> methods{{{"device", Method::device},
                                                                   {"stream", Method::stream},
                                                                   {"event", Method::event},
                                                                   {"query", Method::query}}};
  std::vector<Case> cases;
  for (const auto& flag : flags) {
    for (const auto& method : methods) {
      const bool shown = method.second == Method::stream;
      cases.push_back(
          {.row = {.impl = "cuda", .variant = fmt::format("{} {}", method.first, flag.first)},
           .metrics = {{.name = "latency",
                        .interval = Interval::overhead,
                        .role = Role::latency,
                        .headline = true},
                       {.name = "cpu_time",
                        .interval = Interval::cpu,
                        .role = Role::latency,
                        .headline = shown}},
           .make =
               [=](Device& device) {
                 return std::make_unique<Wait>(device, method.second, flag.second);
               },
           .busy_seconds = kernel_seconds});
    }
  }
  return cases;
}

}  // namespace

Benchmark sync_benchmark() {
  return {.name = "sync",
          .summary = "latency and CPU time of four ways to wait, under three schedule flags",
          .cases = sync_cases,
          .from_suite = Suite::standard};
}

}  // namespace gpumuster
