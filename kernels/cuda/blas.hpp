#pragma once

#include <cublas_v2.h>

#include <memory>
#include <stdexcept>
#include <string>

#include "kernels/cuda/handles.hpp"

namespace gpumuster::cuda {

inline void check_blas(cublasStatus_t status, const char* call) {
  if (status != CUBLAS_STATUS_SUCCESS) {
    throw std::runtime_error(std::string(call) + ": " + cublasGetStatusName(status) + " (" +
                             cublasGetStatusString(status) + ")");
  }
}

using Blas = std::unique_ptr<cublasContext, Releaser<cublasDestroy>>;

inline Blas make_blas(cudaStream_t stream) {
  cublasHandle_t handle = nullptr;
  check_blas(cublasCreate(&handle), "cublasCreate");
  Blas blas(handle);
  check_blas(cublasSetStream(handle, stream), "cublasSetStream");
  return blas;
}

}  // namespace gpumuster::cuda
