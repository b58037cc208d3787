// cuBLAS in device pointer mode, in which a call does not wait and so can be timed with events.
#include <limits>
#include <string>

#include "kernels/cuda/blas.hpp"
#include "kernels/cuda/copied_result.hpp"
#include "kernels/cuda/handles.hpp"
#include "kernels/cuda/kernels.hpp"

namespace gpumuster::cuda {
namespace {

template <class T, auto Dot, auto LongDot>
class CublasDot final : public Reduction<T> {
 public:
  explicit CublasDot(cudaStream_t stream) : stream_(stream), handle_(make_blas(stream)) {
    check_blas(cublasSetPointerMode(handle_.get(), CUBLAS_POINTER_MODE_DEVICE),
               "cublasSetPointerMode");
  }

  void enqueue(const T* x, const T* y, Index length) override {
    T* result = result_.on_device();
    check_blas(length <= std::numeric_limits<int>::max()
                   ? Dot(handle_.get(), static_cast<int>(length), x, 1, y, 1, result)
                   : LongDot(handle_.get(), length, x, 1, y, 1, result),
               "cuBLAS dot");
  }

  Total wait() override { return double{result_.fetch(stream_)}; }

 private:
  cudaStream_t stream_;
  Blas handle_;
  CopiedResult<T> result_;
};

}  // namespace

template <class T>
std::unique_ptr<Reduction<T>> make_cublas_dot(StreamHandle stream) {
  if constexpr (sizeof(T) == 4) {
    return std::make_unique<CublasDot<T, cublasSdot, cublasSdot_64>>(stream);
  } else {
    return std::make_unique<CublasDot<T, cublasDdot, cublasDdot_64>>(stream);
  }
}

std::string cublas_version() {
  std::string version;
  for (const libraryPropertyType part : {MAJOR_VERSION, MINOR_VERSION, PATCH_LEVEL}) {
    int number = 0;
    check_blas(cublasGetProperty(part, &number), "cublasGetProperty");
    version += (version.empty() ? "" : ".") + std::to_string(number);
  }
  return version;
}

template std::unique_ptr<Reduction<float>> make_cublas_dot(StreamHandle);
template std::unique_ptr<Reduction<double>> make_cublas_dot(StreamHandle);

}  // namespace gpumuster::cuda
