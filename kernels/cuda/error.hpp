#pragma once

#include <cuda_runtime_api.h>

#include <stdexcept>
#include <string>

namespace gpumuster::cuda {

class Error : public std::runtime_error {
 public:
  Error(cudaError_t code, const std::string& call)
      : std::runtime_error(call + ": CUDA error " + std::to_string(code) + " (" +
                           cudaGetErrorString(code) + ")"),
        code_(code) {}

  [[nodiscard]] cudaError_t code() const { return code_; }

 private:
  cudaError_t code_;
};

inline void check(cudaError_t code, const char* call) {
  if (code != cudaSuccess) {
    // The runtime keeps the error until it is read, and would blame the next launch for it.
    static_cast<void>(cudaGetLastError());
    throw Error(code, call);
  }
}

inline void check_launch(const char* kernel) { check(cudaGetLastError(), kernel); }

}  // namespace gpumuster::cuda
