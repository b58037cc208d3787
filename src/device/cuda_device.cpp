#include "src/device/cuda_device.hpp"

#include <fmt/core.h>

#include <exception>
#include <utility>

#include "build.hpp"
#include "kernels/cuda/handles.hpp"
#include "kernels/cuda/instruments.hpp"
#include "src/device/kokkos_session.hpp"

namespace gpumuster {
namespace {

using cuda::check;

class CudaDevice final : public Device {
 public:
  explicit CudaDevice(Gpu gpu)
      : gpu_(std::move(gpu)),
        flush_bytes_(2 * static_cast<std::size_t>(gpu_.l2_bytes)),
        zeros_(cuda::allocate_zeroed<char>(flush_bytes_, stream_.get())) {}

  CudaDevice(const CudaDevice&) = delete;
  CudaDevice& operator=(const CudaDevice&) = delete;
  CudaDevice(CudaDevice&&) = delete;
  CudaDevice& operator=(CudaDevice&&) = delete;

  ~CudaDevice() override {
    // Kokkos aborts the process if it is finalised on a broken context.
    if (cudaStreamSynchronize(stream_.get()) != cudaSuccess) {
      [[maybe_unused]] const KokkosSession* abandoned = kokkos_.release();
    }
  }

  [[nodiscard]] double cache_bytes() const override { return gpu_.l2_bytes; }
  [[nodiscard]] double peak_bandwidth() const override { return gpu_.peak_bandwidth; }
  [[nodiscard]] double free_bytes() const override {
    return static_cast<double>(cuda::free_bytes());
  }
  /// After `cudaFree` has returned, an H200 lacks an eighth of its bandwidth for 3.5 ms a gigabyte.
  [[nodiscard]] double seconds_to_clear(double bytes) const override { return bytes / 200e9; }
  void synchronize() override { cuda::synchronize(stream_.get()); }
  cuda::StreamHandle stream() override { return stream_.get(); }

  /// A reader must not pay for writing another kernel's dirty lines back. A writer must, since
  /// its own last lines are still in the cache when its time is taken.
  bool flush_cache(Traffic traffic) override {
    if (traffic == Traffic::writes) {
      check(cudaMemsetAsync(zeros_.get(), 0, flush_bytes_, stream()), "cudaMemsetAsync");
    } else {
      cuda::enqueue_read_through(stream(), zeros_.get(), flush_bytes_);
    }
    return true;
  }

  void time(const std::function<void()>& enqueue, bool gated) override {
    // Where a launch waits for its kernel, as under CUDA_LAUNCH_BLOCKING or a profiler, the host
    // cannot open the gate. The limit turns that deadlock into a short wait.
    constexpr std::int64_t gate_limit_nanoseconds = 100'000'000;
    gate().open = 0;
    gate().timed_out = 0;
    if (gated) {
      cuda::enqueue_gate(stream(), &gate(), gate_limit_nanoseconds);
    }
    check(cudaEventRecord(start_.get(), stream()), "cudaEventRecord");
    enqueue();
    check(cudaEventRecord(stop_.get(), stream()), "cudaEventRecord");
    gate().open = 1;
  }

  std::optional<double> elapsed() override {
    float milliseconds = 0;
    check(cudaEventSynchronize(stop_.get()), "cudaEventSynchronize");
    check(cudaEventElapsedTime(&milliseconds, start_.get(), stop_.get()), "cudaEventElapsedTime");
    return gate().timed_out == 0 ? std::optional(milliseconds * 1e-3) : std::nullopt;
  }

  const kokkos::Space& kokkos() override {
    if constexpr (build::kokkos_on_gpu) {
      // Kokkos would abort the process over this.
      if (gpu_.capability / 10 != build::kokkos_capability / 10 ||
          gpu_.capability < build::kokkos_capability) {
        throw Unsupported(fmt::format("Kokkos was built for sm_{}, and this GPU is sm_{}",
                                      build::kokkos_capability, gpu_.capability));
      }
      start_kokkos_once();
      return kokkos_->space();
    } else {
      throw Unsupported("this build has no Kokkos for the GPU");
    }
  }

 private:
  volatile cuda::GateFlags& gate() { return *gate_; }

  void start_kokkos_once() {
    if constexpr (build::kokkos_on_gpu) {
      if (kokkos_failure_) {
        std::rethrow_exception(kokkos_failure_);
      }
      try {
        if (!kokkos_) {
          kokkos_ = start_kokkos(gpu_.ordinal, stream());
        }
      } catch (...) {
        kokkos_failure_ = std::current_exception();
        check(cudaSetDevice(gpu_.ordinal), "cudaSetDevice");
        throw;
      }
    }
  }

  Gpu gpu_;
  cuda::Stream stream_ = cuda::make_stream();
  cuda::Event start_ = cuda::make_event();
  cuda::Event stop_ = cuda::make_event();
  cuda::PinnedMemory<cuda::GateFlags> gate_ = cuda::allocate_pinned<cuda::GateFlags>();
  std::size_t flush_bytes_;
  cuda::DeviceMemory<char> zeros_;
  std::unique_ptr<KokkosSession> kokkos_;
  std::exception_ptr kokkos_failure_;
};

}  // namespace

std::unique_ptr<Device> open_cuda_device(const Gpu& gpu) {
  check(cudaSetDevice(gpu.ordinal), "cudaSetDevice");
  return std::make_unique<CudaDevice>(gpu);
}

}  // namespace gpumuster
