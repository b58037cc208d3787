#include <cuda_bf16.h>

#include <cmath>
#include <limits>

#include "kernels/cuda/blas.hpp"
#include "kernels/cuda/executor.cuh"
#include "kernels/cuda/matrix_product.hpp"

namespace gpumuster::cuda {
namespace {

template <class In, class Out>
struct FillMatrix {
  In* data;
  Input input;
  __device__ void operator()(Index i) const { data[i] = static_cast<In>(input.at<Out>(i)); }
};

/// Matrices are stored by column.
template <class In, class Out>
struct MultiplyRow {
  const In* matrix;
  Index rows;
  Index columns;
  const double* vector;
  double* product;

  __device__ void operator()(Index row) const {
    double sum = 0;
#pragma unroll 8
    for (Index column = 0; column < columns; ++column) {
      sum += static_cast<Out>(matrix[column * rows + row]) * vector[column];
    }
    product[row] = sum;
  }
};

struct Differs {
  const double* left;
  const double* right;
  double tolerance;
  __device__ std::uint64_t operator()(Index i) const {
    return fabs(left[i] - right[i]) <= tolerance ? 0 : 1;
  }
};

struct Hash {
  const Pack<std::uint64_t>* words;
  __device__ std::uint64_t operator()(Index i) const {
    const Pack<std::uint64_t> pair = words[i];
    return scramble(pair.values[0] + scramble(pair.values[1] + static_cast<std::uint64_t>(i)));
  }
};

struct BlasTypes {
  cudaDataType in;
  cudaDataType out;
  cublasComputeType_t compute;
};

template <class In, class Out>
class Gemm final : public MatrixProduct {
 public:
  Gemm(cudaStream_t stream, BlasTypes types, int side, int depth)
      : stream_(stream),
        types_(types),
        side_(side),
        depth_(depth),
        loops_(stream),
        blas_(make_blas(stream)),
        a_(allocate<In>(Index{side} * depth)),
        b_(allocate<In>(Index{side} * depth)),
        c_(allocate_zeroed<Out>(Index{side} * side, stream)),
        vectors_(allocate<double>(Index{3} * side + depth)) {}

  void fill(Values values) override {
    values_ = values;
    loops_.for_each(Index{side_} * depth_, FillMatrix<In, Out>{a_.get(), {values, 0}});
    loops_.for_each(Index{side_} * depth_, FillMatrix<In, Out>{b_.get(), {values, 1}});
  }

  void enqueue() override {
    const Out one = 1;
    const Out zero = 0;
    check_blas(cublasGemmEx(blas_.get(), CUBLAS_OP_N, CUBLAS_OP_N, side_, side_, depth_, &one,
                            a_.get(), types_.in, side_, b_.get(), types_.in, depth_, &zero,
                            c_.get(), types_.out, side_, types_.compute, CUBLAS_GEMM_DEFAULT),
               "cublasGemmEx");
  }

  Index count_wrong_rows() override {
    double* v = vectors_.get();
    double* c_v = v + side_;
    double* a_b_v = c_v + side_;
    double* b_v = a_b_v + side_;
    loops_.for_each(side_, FillMatrix<double, double>{v, {Values::counting, 2}});
    loops_.for_each(side_, MultiplyRow<Out, Out>{c_.get(), side_, side_, v, c_v});
    loops_.for_each(depth_, MultiplyRow<In, Out>{b_.get(), depth_, side_, v, b_v});
    loops_.for_each(side_, MultiplyRow<In, Out>{a_.get(), side_, depth_, b_v, a_b_v});
    // A row of C v is about √(depth × side) / 2. Tensor cores round towards zero, so their errors
    // grow with the depth itself and not with its root.
    const double tolerance =
        2.0 * std::numeric_limits<Out>::epsilon() * depth_ * std::sqrt(1.0 * depth_ * side_);
    return static_cast<Index>(
        loops_.sum(side_, Differs{c_v, a_b_v, values_ == Values::counting ? 0 : tolerance}));
  }

  std::uint64_t take_fingerprint() override {
    const Index elements = Index{side_} * side_;
    const std::uint64_t hash =
        loops_.sum(elements / Pack<Out>::size, Hash{static_cast<Pack<std::uint64_t>*>(result())});
    check(cudaMemsetAsync(result(), 0, elements * sizeof(Out), stream_), "cudaMemsetAsync");
    return hash;
  }

  [[nodiscard]] void* result() const override { return c_.get(); }

 private:
  cudaStream_t stream_;
  BlasTypes types_;
  int side_;
  int depth_;
  Values values_ = Values::uniform;
  Executor loops_;
  Blas blas_;
  DeviceMemory<In> a_;
  DeviceMemory<In> b_;
  DeviceMemory<Out> c_;
  DeviceMemory<double> vectors_;
};

}  // namespace

std::unique_ptr<MatrixProduct> make_matrix_product(StreamHandle stream, Precision precision,
                                                   int side, int depth) {
  if (precision == Precision::f64) {
    return std::make_unique<Gemm<double, double>>(
        stream, BlasTypes{CUDA_R_64F, CUDA_R_64F, CUBLAS_COMPUTE_64F}, side, depth);
  }
  if (precision == Precision::f32) {
    return std::make_unique<Gemm<float, float>>(
        stream, BlasTypes{CUDA_R_32F, CUDA_R_32F, CUBLAS_COMPUTE_32F}, side, depth);
  }
  if (device_attribute(cudaDevAttrComputeCapabilityMajor) < 8) {
    throw Unsupported("tensor cores take bf16 only from compute capability 8.0 on");
  }
  return std::make_unique<Gemm<__nv_bfloat16, float>>(
      stream, BlasTypes{CUDA_R_16BF, CUDA_R_32F, CUBLAS_COMPUTE_32F}, side, depth);
}

}  // namespace gpumuster::cuda
