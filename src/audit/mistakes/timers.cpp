// Timers that stop before the work has.
#include <numeric>
#include <string>

#include "kernels/cuda/instruments.hpp"
#include "kernels/cuda/pictures.hpp"
#include "src/audit/mistakes/tasks.hpp"

namespace gpumuster::mistakes {
namespace {

void add_scan(Figures& figures, const std::string& name, Index length) {
  const auto input = cuda::make_vector<float>(nullptr, length);
  const auto output = cuda::make_vector<float>(nullptr, length);
  input->fill({});
  const auto scan = cuda::make_scan<float>(nullptr, length);
  const auto enqueue = [&] { scan->enqueue(input->data(), output->data()); };
  const Index bytes = 2 * length * Index{sizeof(float)};
  const std::string label = "prefix sum of " + name + " floats, ";
  figures.push_back(
      {.label = label + "unsynchronised", .samples = until_return(enqueue), .bytes = bytes});
  figures.push_back(
      {.label = label + "synchronised", .samples = until_done(enqueue), .bytes = bytes});

  std::vector<float> values(length);
  std::vector<float> sums(length);
  cuda::copy(values.data(), input->data(), length, nullptr);
  const auto on_cpu = [&] {
    return seconds_of([&] { std::partial_sum(values.begin(), values.end(), sums.begin()); });
  };
  figures.push_back({label + "on one CPU core", sampled(on_cpu, 3)});
  output->upload(sums.data(), length);  // Or the compiler could drop the CPU's work.
}

}  // namespace

Figures unsynced_timer() {
  constexpr int side = 4096;
  constexpr Index pixels = Index{side} * side;
  const auto picture = cuda::make_rotation(nullptr, side);
  const auto enqueue = [&] { picture->enqueue(); };
  const auto wait_alone = [&] {
    enqueue();
    return seconds_of(wait_for_gpu);
  };
  return {{.label = "timer stopped at the launch's return",
           .samples = until_return(enqueue),
           .pixels = pixels},
          {.label = "the wait in cudaDeviceSynchronize", .samples = sampled(wait_alone)},
          {.label = "timer stopped after cudaDeviceSynchronize",
           .samples = until_done(enqueue),
           .pixels = pixels},
          {.label = "events", .samples = by_events(enqueue), .pixels = pixels}};
}

Figures above_peak() {
  Figures figures;
  // A million floats fit in a recent GPU's cache, so only the longer sum can break the pins' limit.
  add_scan(figures, "2^26", Index{1} << 26);
  add_scan(figures, "a million", 1'000'000);
  figures.push_back(
      {"the launch of an empty kernel", until_return([] { cuda::enqueue_empty(nullptr); })});
  return figures;
}

}  // namespace gpumuster::mistakes
