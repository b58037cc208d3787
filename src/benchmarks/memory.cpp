#include <algorithm>

#include "kernels/cuda/handles.hpp"
#include "kernels/cuda/memory_test.hpp"
#include "src/benchmarks/benchmark.hpp"
#include "src/benchmarks/checks.hpp"

namespace gpumuster {
namespace {

/// A GPU that has fewer words than the case goes round its own again. So every GPU of a model moves
/// the case's bytes, and their times can be compared.
class PatternTest final : public Workload {
 public:
  PatternTest(Device& device, Index owned, Index moved, const GpuMemory& memory)
      : stream_(device.stream()),
        passes_(passes_over(owned, moved)),
        note_(coverage_text(owned, memory)),
        words_(cuda::allocate<std::uint64_t>(owned)),
        on_device_(cuda::allocate_zeroed<cuda::Mismatches>(1, stream_)) {}

  void enqueue() override {
    for (const Index count : passes_) {
      cuda::enqueue_write_pattern(stream_, words_.get(), count, pattern_);
      cuda::enqueue_read_back(stream_, words_.get(), count, pattern_, on_device_.get());
    }
    ++pattern_;
  }

  void finish() override { cuda::copy(&found_, on_device_.get(), 1, stream_); }

  void check() override {
    if (found_.count != 0) {
      throw WrongResult(fmt::format(
          "{} words read back wrong; at byte offset {:#x}, {:#018x} was written and bits {:#018x} "
          "flipped",
          found_.count, found_.byte_offset, found_.written, found_.written ^ found_.read));
    }
  }

  [[nodiscard]] std::string note() const override { return note_; }

 private:
  cudaStream_t stream_;
  std::vector<Index> passes_;
  std::string note_;
  cuda::DeviceMemory<std::uint64_t> words_;
  cuda::DeviceMemory<cuda::Mismatches> on_device_;
  cuda::Mismatches found_{};
  unsigned pattern_ = 0;
};

/// Untimed, since so little may lie in the cache. Two patterns set every bit both ways.
void test_once(Device& device, Index words, const GpuMemory& memory) {
  PatternTest test(device, words, words, memory);
  test.enqueue();
  test.enqueue();
  test.finish();
  test.check();
}

std::unique_ptr<Workload> set_up(Device& device, const ModelMemory& model, const GpuMemory& own) {
  const Index moved = words_to_test(model.bytes);
  const Index owned = words_to_test(std::min(model.bytes, own.usable()));
  if (!own.is_held(model.bytes)) {
    return std::make_unique<PatternTest>(device, owned, moved, own);
  }
  test_once(device, owned, own);
  // It passes only if the holder has let go since the job began.
  std::unique_ptr<Workload> work;
  Outcome outcome = attempt([&] {
    work = std::make_unique<PatternTest>(device, words_to_test(model.least_bytes), moved, own);
  });
  if (!outcome.ok()) {
    outcome.message = fmt::format("{} and no more: {}", coverage_text(owned, own), outcome.message);
    throw Fault(outcome);
  }
  return work;
}

/// NCCL and the network's driver keep some memory once they have run.
std::unique_ptr<Workload> set_up_again(Device& device, const ModelMemory& model,
                                       const GpuMemory& own) {
  constexpr double spare_bytes = 1 << 28;
  const double left = std::max(device.free_bytes() - spare_bytes, device.free_bytes() / 2);
  return std::make_unique<PatternTest>(device,
                                       words_to_test(std::min({model.bytes, own.usable(), left})),
                                       words_to_test(model.bytes), own);
}

std::vector<Case> memory_cases(const Request& request) {
  std::vector<Case> cases;
  for (const ModelMemory& model : request.models) {
    const Index words = words_to_test(model.bytes);
    const auto again = [model, own = request.own_memory](Device& device) {
      return set_up_again(device, model, own);
    };
    cases.push_back({.row = {.impl = "cuda",
                             .elements = words,
                             .bytes = 2 * words * Index{sizeof(std::uint64_t)},
                             .resource = Resource::memory,
                             .rated = 1},
                     .metrics = {kernel_metrics().front()},
                     .make = [model, own = request.own_memory](
                                 Device& device) { return set_up(device, model, own); },
                     .traffic = Traffic::writes,
                     .stopping = StoppingRule::exactly(request.by_suite<std::size_t>(2, 10, 40)),
                     .soak = Soaking{.weight = 15, .least_seconds = 0.5, .make = again},
                     .takes_part = model.model == request.own_model});
  }
  return cases;
}

}  // namespace

Benchmark memory_benchmark() {
  return {.name = "memory",
          .summary = "patterns written and read back over most of the free device memory",
          .cases = memory_cases,
          .in_check = true};
}

}  // namespace gpumuster
