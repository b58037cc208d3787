// Some GPUs fail, or crawl, only while their multiprocessors and their links are busy at once.
#include "kernels/cuda/payload.hpp"
#include "src/benchmarks/background_load.hpp"
#include "src/benchmarks/checks.hpp"
#include "src/benchmarks/exchange_cases.hpp"
#include "src/benchmarks/nccl.hpp"
#include "src/benchmarks/product_work.hpp"

namespace gpumuster {
namespace {

constexpr int products_in_sample = 8;

/// Each `enqueue` takes the words to the host and back, so an error stays until it is looked for.
class RoundTrips final : public Workload {
 public:
  RoundTrips(cudaStream_t stream, Index count)
      : stream_(stream),
        count_(count),
        from_(cuda::allocate<Word>(count)),
        to_(cuda::allocate<Word>(count)),
        on_host_(cuda::allocate_pinned<Word>(count)),
        wrong_(cuda::allocate_zeroed<unsigned long long>(1, stream)) {}

  void prepare() override {
    payload_ = {.seed = payload_.seed + 1, .block = count_};
    cuda::enqueue_fill(stream_, from_.get(), count_, payload_);
  }

  void enqueue() override {
    for (const auto& [to, from] :
         {std::pair(on_host_.get(), from_.get()), {to_.get(), on_host_.get()}}) {
      cuda::check(cudaMemcpyAsync(to, from, count_ * sizeof(Word), cudaMemcpyDefault, stream_),
                  "cudaMemcpyAsync");
    }
    std::swap(from_, to_);
  }

  void finish() override { cuda::synchronize(stream_); }

  void check() override {
    unsigned long long wrong = 0;
    cuda::enqueue_count_wrong(stream_, from_.get(), count_, payload_, wrong_.get());
    cuda::copy(&wrong, wrong_.get(), 1, stream_);
    expect_none(static_cast<Index>(wrong), "words came back wrong from the host");
  }

 private:
  cudaStream_t stream_;
  Index count_;
  Payload payload_;
  cuda::DeviceMemory<Word> from_;
  cuda::DeviceMemory<Word> to_;
  cuda::PinnedMemory<Word> on_host_;
  cuda::DeviceMemory<unsigned long long> wrong_;
};

/// One kind of work, and how often a sample, or a batch in the background, repeats it.
struct OverlapPart {
  const char* name;
  CaseRow row;
  MakeOnStream make;
  int repeats;
};

/// The timed work is on the device's stream. The other never stops between samples: a GPU at its
/// power cap would use the rest to clock higher than it does for the timed work alone.
class Beside final : public Workload {
 public:
  Beside(Device& device, const OverlapPart& timed, const OverlapPart* other)
      : timed_(timed.make(device.stream())), repeats_(timed.repeats) {
    if (other != nullptr) {
      other_.emplace(other->make, other->repeats);
    }
  }

  void prepare() override {
    timed_->prepare();
    if (other_) {
      other_->keep_running();
    }
  }

  void enqueue() override {
    for (int count = 0; count < repeats_; ++count) {
      timed_->enqueue();
    }
  }

  void finish() override { timed_->finish(); }

  void check() override { timed_->check(); }

  void check_thoroughly() override {
    if (other_) {
      other_->stop();
    }
  }

 private:
  std::unique_ptr<Workload> timed_;
  int repeats_;
  std::optional<BackgroundLoad> other_;
};

enum class Timed : std::uint8_t {
  allreduce_alone,
  allreduce_beside_products,
  products_beside_allreduce
};

/// NCCL has the device's stream, and every member must call it equally often. So the products are
/// timed by making that stream wait for one of them beside each allreduce, which is the shorter.
class WithAllreduce final : public Exchange {
 public:
  WithAllreduce(const ExchangeTools& tools, Index words, const OverlapPart& products, Timed timed)
      : main_(tools.device.stream()), allreduce_(make_allreduce(tools, words)) {
    if (timed == Timed::allreduce_beside_products) {
      background_.emplace(products.make, products.repeats);
    } else if (timed == Timed::products_beside_allreduce) {
      products_ = products.make(second_.get());
    }
  }

  void join(const Communicator& team) override { allreduce_->join(team); }

  void prepare(std::uint32_t sample) override {
    allreduce_->prepare(sample);
    if (background_) {
      background_->start();
    }
  }

  void enqueue() override {
    if (products_) {
      hold_back(second_.get(), main_);
      products_->enqueue();
    }
    allreduce_->enqueue();
    if (products_) {
      hold_back(main_, second_.get());
    }
  }

  void finish() override { allreduce_->finish(); }

  void check() override {
    if (background_) {
      background_->stop();
    }
    if (products_) {
      products_->check();
    }
    allreduce_->check();
  }

  std::string path() override { return allreduce_->path(); }

 private:
  /// Until the other stream has done what it has now.
  void hold_back(cudaStream_t stream, cudaStream_t other) {
    cuda::check(cudaEventRecord(event_.get(), other), "cudaEventRecord");
    cuda::check(cudaStreamWaitEvent(stream, event_.get()), "cudaStreamWaitEvent");
  }

  cudaStream_t main_;
  cuda::Stream second_ = cuda::make_stream();
  cuda::Event event_ = cuda::make_event(cudaEventDisableTiming);
  std::unique_ptr<Exchange> allreduce_;
  std::unique_ptr<Workload> products_;
  std::optional<BackgroundLoad> background_;
};

Case overlap_case(const OverlapPart& timed, const std::optional<OverlapPart>& other,
                  double seconds) {
  Case made{.row = timed.row,
            .metrics = {stress_metric(Interval::device, true)},
            .make =
                [=](Device& device) {
                  return std::make_unique<Beside>(device, timed, other ? &*other : nullptr);
                },
            .repeats = timed.repeats,
            .stopping = StoppingRule::lasting(seconds)};
  const std::string alone = fmt::format("{} alone", timed.name);
  made.row.variant = other ? fmt::format("{} beside {}", timed.name, other->name) : alone;
  made.row.alone_in = other ? alone : "";
  return made;
}

Case allreduce_case(const Request& request, Index words, const OverlapPart& products, Timed timed) {
  const Layout& layout = request.layout;
  const bool is_in_nodes = layout.has_shared_node();
  const int node = layout.node_of.at(request.rank);
  Round round{.team = is_in_nodes ? node : 0, .make = [=](const ExchangeTools& tools) {
                return std::make_unique<WithAllreduce>(tools, words, products, timed);
              }};
  round.team = is_in_nodes && layout.ranks_on.at(node) == 1 ? -1 : round.team;
  constexpr std::array variants{"allreduce alone", "allreduce beside products",
                                "products beside allreduce"};
  constexpr std::array alone_in{"", variants[0], "products alone"};
  Case made = exchange_case("nccl", variants.at(static_cast<std::size_t>(timed)),
                            is_in_nodes ? scope::node : scope::job, words, {.rounds = {round}});
  made.row.alone_in = alone_in.at(static_cast<std::size_t>(timed));
  made.metrics = {stress_metric(Interval::device, true)};
  if (timed == Timed::products_beside_allreduce) {
    made.row.bytes = 0;
    made.row.operations = products.row.operations;
    made.row.operation = products.row.operation;
  }
  return made;
}

std::vector<Case> overlap_cases(const Request& request) {
  const ProductShape shape = load_shape.fitted(request);
  Index words = Index{1} << 24;
  while (words > 1024 && 16.0 * sizeof(Word) * static_cast<double>(words) >
                             std::min(request.memory(Where::gpu), request.memory(Where::host))) {
    words /= 2;
  }
  const OverlapPart products{
      "products",
      {.impl = "cuda",
       .operations = shape.operations(),
       .operation = "flop",
       .resource = Resource::compute},
      [shape](cudaStream_t stream) { return make_product_load(stream, shape); },
      products_in_sample};
  const OverlapPart copies{
      "copies",
      {.impl = "cuda", .bytes = 2 * words * Index{sizeof(Word)}, .resource = Resource::host_link},
      [words](cudaStream_t stream) { return std::make_unique<RoundTrips>(stream, words); },
      2};
  // At its power cap a GPU's speed swings about once a second.
  const double seconds = request.by_suite(0.2, 1.0, 5.0);
  std::vector cases{
      overlap_case(products, std::nullopt, seconds), overlap_case(products, copies, seconds),
      overlap_case(copies, std::nullopt, seconds), overlap_case(copies, products, seconds)};
  if (request.layout.ranks() > 1) {
    for (const Timed timed : {Timed::allreduce_alone, Timed::allreduce_beside_products,
                              Timed::products_beside_allreduce}) {
      cases.push_back(allreduce_case(request, words, products, timed));
    }
  }
  return cases;
}

}  // namespace

Benchmark overlap_benchmark() {
  return {.name = "overlap",
          .summary = "GEMM while copies or an allreduce run, each against its speed alone",
          .cases = overlap_cases,
          .from_suite = Suite::standard};
}

}  // namespace gpumuster
