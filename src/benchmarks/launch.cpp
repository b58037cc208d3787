#include "kernels/cuda/handles.hpp"
#include "kernels/cuda/instruments.hpp"
#include "src/benchmarks/benchmark.hpp"
#include "src/benchmarks/checks.hpp"

namespace gpumuster {
namespace {

using cuda::check;
using Graph = std::unique_ptr<CUgraphExec_st, cuda::Releaser<cudaGraphExecDestroy>>;

Graph capture(cudaStream_t stream, const std::function<void()>& enqueue) {
  check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal), "cudaStreamBeginCapture");
  // The capture must end even if a launch fails, or the stream is lost to every later case.
  const Outcome launches = attempt(enqueue);
  cudaGraph_t raw = nullptr;
  const cudaError_t ended = cudaStreamEndCapture(stream, &raw);
  const std::unique_ptr<CUgraph_st, cuda::Releaser<cudaGraphDestroy>> graph(raw);
  if (!launches.ok()) {
    throw Fault(launches);
  }
  check(ended, "cudaStreamEndCapture");
  cudaGraphExec_t executable = nullptr;
  check(cudaGraphInstantiate(&executable, raw, 0), "cudaGraphInstantiate");
  return Graph(executable);
}

class Launches final : public Workload {
 public:
  Launches(Device& device, int count, bool as_graph)
      : stream_(device.stream()),
        count_(count),
        as_graph_(as_graph),
        empty_(prepare([this] { cuda::enqueue_empty(stream_); })) {}

  void enqueue() override { empty_(); }
  void finish() override { cuda::synchronize(stream_); }
  /// An empty kernel leaves nothing to check.
  void check() override {}

  void check_thoroughly() override {
    const auto counter = cuda::allocate_zeroed<unsigned>(1, stream_);
    const auto counting = prepare([&] { cuda::enqueue_count(stream_, counter.get()); });
    counting();
    unsigned ran = 0;
    cuda::copy(&ran, counter.get(), 1, stream_);
    expect_near("the number of kernels that ran", ran, count_, 0);
  }

 private:
  template <class Launch>
  std::function<void()> prepare(Launch launch) {
    const auto all = [launch, count = count_] {
      for (int i = 0; i < count; ++i) {
        launch();
      }
    };
    if (!as_graph_) {
      return all;
    }
    return [graph = std::shared_ptr(capture(stream_, all)), stream = stream_] {
      cuda::check(cudaGraphLaunch(graph.get(), stream), "cudaGraphLaunch");
    };
  }

  cudaStream_t stream_;
  int count_;
  bool as_graph_;
  std::function<void()> empty_;
};

std::vector<Case> launch_cases(const Request& /*request*/) {
  std::vector<Case> cases;
  for (const bool as_graph : {false, true}) {
    for (const int count : {1, 1000}) {
      const bool single = count == 1;
      cases.push_back(
          {.row = {.impl = "cuda",
                   .variant = fmt::format("{} {}", as_graph ? "graph" : "stream",
                                          single ? "single" : "sustained"),
                   .operations = 1,
                   .operation = "launch"},
           .metrics = {{.name = "enqueue",
                        .interval = Interval::enqueue,
                        .role = Role::latency,
                        .headline = single},
                       {.name = "total",
                        .interval = Interval::total,
                        .role = Role::latency,
                        .has_rate = !single,
                        .headline = true}},
           .make =
               [=](Device& device) { return std::make_unique<Launches>(device, count, as_graph); },
           .repeats = count});
    }
  }
  return cases;
}

}  // namespace

Benchmark launch_benchmark() {
  return {.name = "launch",
          .summary = "an empty kernel's enqueue, round trip and sustained rate, also in a graph",
          .cases = launch_cases};
}

}  // namespace gpumuster
