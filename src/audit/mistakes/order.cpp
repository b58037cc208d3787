// What waits for what.
#include <string>

#include "kernels/cuda/instruments.hpp"
#include "src/audit/mistakes/tasks.hpp"

namespace gpumuster::mistakes {
namespace {

using cuda::check;

constexpr std::int64_t two_milliseconds = 2'000'000;
constexpr std::size_t largest_call = 1 << 24;

/// Whether the call returns while a kernel that was queued before it still runs.
bool returns_early(const Work& call) {
  const cuda::Event kernel_done = cuda::make_event();
  cuda::enqueue_spin(nullptr, 4 * two_milliseconds);
  check(cudaEventRecord(kernel_done.get()), "cudaEventRecord");
  call();
  const cudaError_t state = cudaEventQuery(kernel_done.get());
  wait_for_gpu();
  return state == cudaErrorNotReady;
}

Shown largest_early(const std::string& name, const std::function<cudaError_t(std::size_t)>& call) {
  check(call(largest_call), name.c_str());
  std::size_t largest = 0;
  for (std::size_t bytes = 1 << 10; bytes <= largest_call; bytes *= 2) {
    largest = returns_early([&] { check(call(bytes), name.c_str()); }) ? bytes : largest;
  }
  return {"largest early return (1 KiB to 16 MiB): " + name, {static_cast<double>(largest)}, "B"};
}

}  // namespace

Figures async_calls() {
  constexpr std::size_t half = 1 << 28;
  const auto memory = cuda::allocate_zeroed<char>(2 * half, nullptr);
  char* device = memory.get();
  const auto on_device = [&](std::size_t bytes) {
    return cudaMemcpy(device + half, device, bytes, cudaMemcpyDeviceToDevice);
  };
  const auto copy_half = [&] { check(on_device(half), "cudaMemcpy"); };
  const auto launch = [] { cuda::enqueue_spin(nullptr, two_milliseconds); };
  Figures figures{
      {.label = "cudaMemcpy of 256 MiB on the device, until it returns",
       .samples = until_return(copy_half),
       .bytes = 2 * half},
      {.label = "cudaMemcpy of 256 MiB on the device, until it is done",
       .samples = until_done(copy_half),
       .bytes = 2 * half},
      {"the launch of a 2 ms kernel, until it returns", until_return(launch)},
      largest_early("cudaMemcpy on the device", on_device),
      largest_early("cudaMemset", [&](std::size_t bytes) { return cudaMemset(device, 0, bytes); })};

  const auto pinned = cuda::allocate_pinned<char>(largest_call);
  std::vector<char> pageable(largest_call);
  for (char* host : {pinned.get(), pageable.data()}) {
    for (const bool up : {true, false}) {
      char* to = up ? device : host;
      const char* from = up ? host : device;
      const std::string route = std::string(up ? " from " : " to ") +
                                (host == pinned.get() ? "pinned" : "pageable") + " memory";
      figures.push_back(largest_early("cudaMemcpy" + route, [&](std::size_t bytes) {
        return cudaMemcpy(to, from, bytes, cudaMemcpyDefault);
      }));
      figures.push_back(largest_early("cudaMemcpyAsync" + route, [&](std::size_t bytes) {
        return cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault);
      }));
    }
  }
  return figures;
}

Figures stream_order() {
  const auto both = [](cudaStream_t first, cudaStream_t second, const Work& between) {
    return until_done([&] {
      cuda::enqueue_spin(first, two_milliseconds);
      between();
      cuda::enqueue_spin(second, two_milliseconds);
    });
  };
  const Work nothing = [] {};
  const cuda::Stream one = cuda::make_stream();
  const cuda::Stream two = cuda::make_stream();
  const cuda::Stream plain_one = cuda::make_stream(cudaStreamDefault);
  const cuda::Stream plain_two = cuda::make_stream(cudaStreamDefault);
  const cuda::Event event = cuda::make_event(cudaEventDisableTiming);
  const Work in_default_stream = [] { cuda::enqueue_empty(nullptr); };
  const Work order = [&] {
    check(cudaEventRecord(event.get(), one.get()), "cudaEventRecord");
    check(cudaStreamWaitEvent(two.get(), event.get()), "cudaStreamWaitEvent");
  };
  return {{"two 2 ms kernels in the default stream", both(nullptr, nullptr, nothing)},
          {"in two non-blocking streams", both(one.get(), two.get(), nothing)},
          {"in two plain streams, with a default-stream launch between",
           both(plain_one.get(), plain_two.get(), in_default_stream)},
          {"in two non-blocking streams, with that launch between",
           both(one.get(), two.get(), in_default_stream)},
          {"in two non-blocking streams, with cudaMalloc and cudaFree between",
           both(one.get(), two.get(), [] { cuda::allocate<char>(1 << 22); })},
          {"in two non-blocking streams, ordered by cudaStreamWaitEvent",
           both(one.get(), two.get(), order)}};
}

}  // namespace gpumuster::mistakes
