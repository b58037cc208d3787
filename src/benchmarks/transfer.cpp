#include <future>

#include "kernels/cuda/handles.hpp"
#include "src/benchmarks/benchmark.hpp"
#include "src/benchmarks/checks.hpp"

namespace gpumuster {
namespace {

struct Route {
  const char* name;
  bool up;
  bool down;
};

/// Copies from a vector on the device to another, by way of the host's memory or directly.
/// The timed copies are some of those legs; the rest happen before and after.
class Transfer final : public Workload {
 public:
  Transfer(Device& device, Route route, bool pinned, Index length)
      : stream_(device.stream()),
        route_(route),
        pinned_(pinned),
        length_(length),
        source_(cuda::make_vector<float>(stream_, length)),
        target_(cuda::make_vector<float>(stream_, length)) {
    cuda::check(cudaGetDevice(&ordinal_), "cudaGetDevice");
    // Every target starts with other values than it should end with.
    target_->fill({{Values::wide}});
    source_->fill({});
    if (route.up) {
      outgoing_ = host_copy_of(*source_);
    }
    if (route.down) {
      incoming_ = host_copy_of(*target_);
    }
  }

  void enqueue() override {
    if (route_.down && route_.up && !pinned_) {
      // A pageable copy holds its thread, so the other direction needs a second one.
      download_ = std::async(std::launch::async, [this] {
        cuda::check(cudaSetDevice(ordinal_), "cudaSetDevice");
        start_copy(incoming_.get(), source_->data(), second_.get());
      });
    } else if (route_.down) {
      start_copy(incoming_.get(), source_->data(), second_.get());
    }
    if (route_.up || !route_.down) {
      start_copy(target_->data(), route_.up ? outgoing_.get() : source_->data(), stream_);
    }
  }

  void finish() override {
    if (download_.valid()) {
      download_.get();
    }
    cuda::synchronize(second_.get());
    cuda::synchronize(stream_);
  }

  /// Reading the data between samples would warm the host's caches.
  void check() override {}

  void check_thoroughly() override {
    if (route_.up || !route_.down) {
      expect_none(target_->count_changed({}), "elements arrived wrong on the device");
    }
    if (route_.down) {
      target_->upload(incoming_.get(), length_);
      expect_none(target_->count_changed({}), "elements arrived wrong on the host");
    }
  }

 private:
  void start_copy(float* to, const float* from, cudaStream_t stream) const {
    cuda::check(cudaMemcpyAsync(to, from, length_ * sizeof(float), cudaMemcpyDefault, stream),
                "cudaMemcpyAsync");
  }

  [[nodiscard]] std::shared_ptr<float> host_copy_of(const Vector<float>& vector) const {
    std::shared_ptr<float> memory;
    if (pinned_) {
      memory = cuda::allocate_pinned<float>(length_);
    } else {
      const auto pageable = std::make_shared<std::vector<float>>(length_);
      memory = {pageable, pageable->data()};
    }
    cuda::copy(memory.get(), vector.data(), length_, stream_);
    return memory;
  }

  cudaStream_t stream_;
  cuda::Stream second_ = cuda::make_stream();
  int ordinal_ = 0;
  Route route_;
  bool pinned_;
  Index length_;
  std::unique_ptr<Vector<float>> source_;
  std::unique_ptr<Vector<float>> target_;
  std::shared_ptr<float> outgoing_;
  std::shared_ptr<float> incoming_;
  std::future<void> download_;
};

Case transfer_case(const Request& request, Route route, bool pinned, bool together) {
  const bool on_device = !route.up && !route.down;
  Index length = Index{1} << request.by_suite(24, 26, 26);
  const double room = std::min(request.memory(Where::gpu), request.memory(Where::host));
  while (length > 1 && 2.0 * sizeof(float) * static_cast<double>(length) > room) {
    length /= 2;
  }
  const Index bytes = length * Index{sizeof(float)};
  std::string variant = route.name;
  if (!on_device) {
    variant += pinned ? " pinned" : " pageable";
  }
  // A pageable copy's speed is mostly the host's, and a node's GPUs at once contend for its buses.
  Metric metric{.name = "total",
                .interval = together ? Interval::local : Interval::total,
                .role = pinned && !together ? Role::work : Role::latency,
                .has_rate = true,
                .headline = true};
  if (on_device && !together) {
    // It is so short that the host's part would be a twentieth of its time, and most of its noise.
    metric = kernel_metrics().front();
  }
  std::optional<StoppingRule> stopping;
  if (!pinned && !together && request.suite == Suite::standard &&
      request.layout.has_shared_node()) {
    // These are the longest samples of a turn, and the least telling.
    stopping = StoppingRule::exactly(3);
  }
  return {
      .row = {.impl = "cuda",
              .variant = variant + (together ? " together" : " alone"),
              .elements = length,
              .bytes = route.up == route.down ? 2 * bytes : bytes,
              .resource = on_device ? Resource::memory : Resource::host_link,
              // Both ways at once, the host's memory sets the rate more than the link does.
              .rated = route.up != route.down ? 1 : 0,
              .rate_name = on_device ? "" : std::string("copy ") + route.name},
      .metrics = {metric},
      .make =
          [=](Device& device) { return std::make_unique<Transfer>(device, route, pinned, length); },
      .traffic = on_device ? Traffic::writes : Traffic::none,
      .stopping = stopping,
      .in_turns = !together,
      .team = request.layout.node_of.at(request.rank)};
}

std::vector<Case> transfer_cases(const Request& request) {
  constexpr Route up{"to-device", true, false};
  constexpr Route down{"to-host", false, true};
  if (request.suite == Suite::quick) {
    const bool together = request.layout.has_shared_node();
    return {transfer_case(request, up, true, together),
            transfer_case(request, down, true, together)};
  }
  std::vector<Case> cases;
  for (const bool together : {false, true}) {
    for (const bool pinned : {true, false}) {
      for (const Route route : {up, down, Route{"both", true, true}}) {
        cases.push_back(transfer_case(request, route, pinned, together));
      }
    }
    cases.push_back(transfer_case(request, {"on-device", false, false}, true, together));
  }
  return cases;
}

}  // namespace

Benchmark transfer_benchmark() {
  return {.name = "transfer",
          .summary = "copies to, from and on the device, a node's GPUs alone and together",
          .cases = transfer_cases,
          .in_check = true};
}

}  // namespace gpumuster
