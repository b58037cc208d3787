#include "src/benchmarks/nccl_reduction.hpp"

#include "src/benchmarks/exchange_cases.hpp"
#include "src/benchmarks/reduction.hpp"

#if GPUMUSTER_HAS_CUDA
#include "kernels/cuda/handles.hpp"
#include "kernels/cuda/resident_reduction.hpp"
#include "src/device/diagnosis.hpp"
#include "src/nccl/team_fault.hpp"
#endif

namespace gpumuster {
namespace {

#if GPUMUSTER_HAS_CUDA
using exact::Accumulator;

/// The kernel, NCCL's allreduce and the copy of the global result follow each other on one stream.
/// The exact form adds the accumulators' words as integers, which gives the same bits in any order.
template <class T>
class NcclReduction final : public Exchange {
 public:
  NcclReduction(const ExchangeTools& tools, const VectorShape& shape, Terms terms)
      : tools_(tools),
        stream_(tools.device.stream()),
        is_exact_(is_exact(shape.impl)),
        length_(shape.length) {
    tools.nccl.load();
    auto kernel = is_exact_ ? cuda::make_exact_resident_reduction<T>(stream_, terms)
                            : cuda::make_resident_reduction<T>(stream_, terms);
    kernel_ = kernel.get();
    own_.emplace(tools.device, shape, terms, std::move(kernel));
    // Only a rank whose own part is right joins the others.
    own_->enqueue();
    own_->finish();
    own_->check();
    own_->check_thoroughly();
  }

  void join(const Communicator& team) override {
    own_->join(team);
    tools_.nccl.join(team);
  }

  /// All ones are a NaN in both forms, so no sample can pass on the one before.
  void prepare(std::uint32_t /*sample*/) override {
    for (Accumulator* memory : {part_.get(), whole_.get()}) {
      cuda::check(cudaMemsetAsync(memory, 0xFF, sizeof(Accumulator), stream_), "cudaMemsetAsync");
    }
    cuda::copy(on_host_.get(), whole_.get(), 1, stream_);
  }

  void enqueue() override {
    const Vector<T>* y = own_->y();
    kernel_->enqueue_into(part_.get(), own_->x().data(), y != nullptr ? y->data() : nullptr,
                          length_);
    enqueue_allreduce();
  }

  void finish() override { tools_.nccl.wait(); }

  void combine() override {
    enqueue_allreduce();
    finish();
  }

  void check() override {
    const Total whole = total_on_host();
    cuda::copy(on_host_.get(), part_.get(), 1, stream_);
    own_->take(total_on_host());
    own_->check();
    own_->take(whole);
    try {
      own_->check_combined();
    } catch (const WrongResult& wrong) {
      throw TeamFault(Status::wrong, wrong.what());
    }
  }

  std::string path() override { return tools_.nccl.transports(); }
  [[nodiscard]] double answer() const override { return own_->answer(); }

 private:
  void enqueue_allreduce() {
    const std::size_t words = is_exact_ ? Accumulator::word_count : 1;
    tools_.nccl.all_reduce(part_.get(), whole_.get(), words,
                           is_exact_ ? nccl::Type::int64 : nccl::Type::float64);
    cuda::check(cudaMemcpyAsync(on_host_.get(), whole_.get(), words * sizeof(std::int64_t),
                                cudaMemcpyDeviceToHost, stream_),
                "cudaMemcpyAsync");
  }

  [[nodiscard]] Total total_on_host() const {
    return is_exact_ ? Total(*on_host_) : Total(bit_cast<double>(on_host_->words[0]));
  }

  const ExchangeTools& tools_;
  cudaStream_t stream_;
  bool is_exact_;
  Index length_;
  std::optional<ReductionWork<T>> own_;
  /// It belongs to `own_`.
  cuda::ResidentReduction<T>* kernel_ = nullptr;
  // A rounded result is a double in the first word.
  cuda::DeviceMemory<Accumulator> part_ = cuda::allocate<Accumulator>();
  cuda::DeviceMemory<Accumulator> whole_ = cuda::allocate<Accumulator>();
  cuda::PinnedMemory<Accumulator> on_host_ = cuda::allocate_pinned<Accumulator>();
};

std::unique_ptr<Exchange> make_work(const ExchangeTools& tools, const VectorShape& shape,
                                    Terms terms) {
  if (shape.is_double) {
    return std::make_unique<NcclReduction<double>>(tools, shape, terms);
  }
  return std::make_unique<NcclReduction<float>>(tools, shape, terms);
}
#else
std::unique_ptr<Exchange> make_work(const ExchangeTools& /*tools*/, const VectorShape& /*shape*/,
                                    Terms /*terms*/) {
  throw Unsupported("this build has no CUDA");
}
#endif

}  // namespace

std::string nccl_name_of(Impl kernel) { return is_exact(kernel) ? "nccl-exact" : "nccl"; }

bool wants_on_nccl(const Request& request, Impl kernel) {
  return request.device == Where::gpu &&
         request.wants_impl(nccl_name_of(kernel),
                            request.by_suite(false, request.layout.ranks() > 1, true));
}

void move_to_nccl(Case& made, const Request& request, const VectorShape& shape, Terms terms) {
  made.row.impl = nccl_name_of(shape.impl);
  made.row.scope = scope::job;
  made.row.resource = request.layout.nodes() > 1 ? Resource::network : Resource::gpu_link;
  made.make = nullptr;
  const Round round{.team = made.takes_part ? 0 : -1, .make = [=](const ExchangeTools& tools) {
                      return make_work(tools, shape, terms);
                    }};
  made.exchange =
      std::make_shared<ExchangePlan>(ExchangePlan{.rounds = {round}, .works_alone = true});
}

}  // namespace gpumuster
