// CUB as a careful user calls it: scratch memory allocated once, 32-bit offsets where they do.
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_scan.cuh>
#include <cub/version.cuh>

#include <limits>

#include "kernels/cuda/copied_result.hpp"
#include "kernels/cuda/handles.hpp"
#include "kernels/cuda/kernels.hpp"

namespace gpumuster::cuda {
namespace {

bool fits_int(Index length) { return length <= std::numeric_limits<int>::max(); }

/// Runs `call(memory, bytes)` once to learn the size, as CUB asks.
class Scratch {
 public:
  template <class Call>
  explicit Scratch(Call call) {
    call(nullptr, bytes_);
    memory_ = allocate<char>(std::max<std::size_t>(bytes_, 1));
  }

  template <class Call>
  void lend_to(Call call) {
    call(memory_.get(), bytes_);
  }

 private:
  std::size_t bytes_ = 0;
  DeviceMemory<char> memory_;
};

template <class T>
auto sum_call(const T* x, T* total, Index length, cudaStream_t stream) {
  return [=](void* scratch, std::size_t& bytes) {
    check(fits_int(length)
              ? cub::DeviceReduce::Sum(scratch, bytes, x, total, static_cast<int>(length), stream)
              : cub::DeviceReduce::Sum(scratch, bytes, x, total, length, stream),
          "cub::DeviceReduce::Sum");
  };
}

template <class T>
auto scan_call(const T* input, T* output, Index length, cudaStream_t stream) {
  return [=](void* scratch, std::size_t& bytes) {
    if (fits_int(length)) {
      check(cub::DeviceScan::InclusiveSum(scratch, bytes, input, output, static_cast<int>(length),
                                          stream),
            "cub::DeviceScan::InclusiveSum");
    } else {
      check(cub::DeviceScan::InclusiveSum(scratch, bytes, input, output, length, stream),
            "cub::DeviceScan::InclusiveSum");
    }
  };
}

template <class T>
class CubSum final : public Reduction<T> {
 public:
  CubSum(cudaStream_t stream, Index longest)
      : stream_(stream), scratch_(sum_call<T>(nullptr, nullptr, longest, stream)) {}

  void enqueue(const T* x, const T* /*y*/, Index length) override {
    scratch_.lend_to(sum_call(x, result_.on_device(), length, stream_));
  }
  Total wait() override { return double{result_.fetch(stream_)}; }

 private:
  cudaStream_t stream_;
  Scratch scratch_;
  CopiedResult<T> result_;
};

template <class T>
class CubScan final : public Scan<T> {
 public:
  CubScan(cudaStream_t stream, Index length)
      : stream_(stream),
        length_(length),
        scratch_(scan_call<T>(nullptr, nullptr, length, stream)) {}

  void enqueue(const T* input, T* output) override {
    scratch_.lend_to(scan_call(input, output, length_, stream_));
  }

 private:
  cudaStream_t stream_;
  Index length_;
  Scratch scratch_;
};

}  // namespace

template <class T>
std::unique_ptr<Reduction<T>> make_cub_sum(StreamHandle stream, Index longest) {
  return std::make_unique<CubSum<T>>(stream, longest);
}

template <class T>
std::unique_ptr<Scan<T>> make_cub_scan(StreamHandle stream, Index length) {
  // Older releases cut the length to an int, and their wrong answer would be laid on the GPU.
  if (CUB_VERSION < 200800 && !fits_int(length)) {
    throw Unsupported("CUB scans 2^31 or more elements only from release 2.8 on");
  }
  return std::make_unique<CubScan<T>>(stream, length);
}

std::string cub_version() {
  return std::to_string(CUB_MAJOR_VERSION) + "." + std::to_string(CUB_MINOR_VERSION) + "." +
         std::to_string(CUB_SUBMINOR_VERSION);
}

template std::unique_ptr<Reduction<float>> make_cub_sum(StreamHandle, Index);
template std::unique_ptr<Reduction<double>> make_cub_sum(StreamHandle, Index);
template std::unique_ptr<Scan<float>> make_cub_scan(StreamHandle, Index);
template std::unique_ptr<Scan<double>> make_cub_scan(StreamHandle, Index);

}  // namespace gpumuster::cuda
