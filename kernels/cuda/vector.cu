#include "kernels/cuda/executor.cuh"
#include "kernels/cuda/kernels.hpp"
#include "kernels/vector_on.hpp"

namespace gpumuster::cuda {

template <class T>
std::unique_ptr<Vector<T>> make_vector(StreamHandle stream, Index length) {
  return std::make_unique<VectorOn<T, Executor>>(Executor(stream), length);
}

template std::unique_ptr<Vector<float>> make_vector(StreamHandle, Index);
template std::unique_ptr<Vector<double>> make_vector(StreamHandle, Index);

}  // namespace gpumuster::cuda
