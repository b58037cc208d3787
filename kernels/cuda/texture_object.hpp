#pragma once

#include "kernels/cuda/handles.hpp"
#include "kernels/operations.hpp"

namespace gpumuster::cuda {

class TextureObject final : public Interface {
 public:
  TextureObject(const cudaResourceDesc& resource, const cudaTextureDesc& reading) {
    check(cudaCreateTextureObject(&object_, &resource, &reading, nullptr),
          "cudaCreateTextureObject");
  }
  ~TextureObject() override { Releaser<cudaDestroyTextureObject>()(object_); }

  [[nodiscard]] cudaTextureObject_t get() const { return object_; }

 private:
  cudaTextureObject_t object_ = 0;
};

}  // namespace gpumuster::cuda
