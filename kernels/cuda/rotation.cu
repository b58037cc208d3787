#include <optional>
#include <vector>

#include "kernels/cuda/canvas.cuh"
#include "kernels/cuda/pictures.hpp"
#include "kernels/cuda/texture_object.hpp"
#include "kernels/scenes.hpp"

namespace gpumuster::cuda {
namespace {

class Texture {
 public:
  Texture(cudaStream_t stream, const std::vector<float>& image, int side) {
    const cudaChannelFormatDesc format = cudaCreateChannelDesc<float>();
    cudaArray_t array = nullptr;
    check(cudaMallocArray(&array, &format, side, side), "cudaMallocArray");
    array_.reset(array);
    const std::size_t row_bytes = side * sizeof(float);
    check(cudaMemcpy2DToArrayAsync(array, 0, 0, image.data(), row_bytes, row_bytes, side,
                                   cudaMemcpyHostToDevice, stream),
          "cudaMemcpy2DToArrayAsync");
    synchronize(stream);

    cudaResourceDesc resource{};
    resource.resType = cudaResourceTypeArray;
    resource.res.array.array = array;
    cudaTextureDesc reading{};
    reading.addressMode[0] = cudaAddressModeClamp;
    reading.addressMode[1] = cudaAddressModeClamp;
    reading.filterMode = cudaFilterModeLinear;
    object_.emplace(resource, reading);
  }

  [[nodiscard]] cudaTextureObject_t get() const { return object_->get(); }

 private:
  std::unique_ptr<cudaArray, Releaser<cudaFreeArray>> array_;
  std::optional<TextureObject> object_;
};

struct Sample {
  cudaTextureObject_t texture;
  scenes::Rotation rotation;

  __device__ float operator()(int column, int row) const {
    const scenes::Rotation::Point source = rotation.source_of(column, row);
    return tex2D<float>(texture, source.x, source.y);
  }
};

std::vector<float> noise(int side) {
  std::vector<float> image(Index{side} * side);
  for (std::size_t i = 0; i < image.size(); ++i) {
    image[i] = Input{}.at<float>(static_cast<Index>(i));
  }
  return image;
}

class RotatedImage final : public Picture {
 public:
  RotatedImage(cudaStream_t stream, int side)
      : rotation_{side},
        image_(noise(side)),
        texture_(stream, image_, side),
        canvas_(stream, side) {}

  void enqueue() override { canvas_.enqueue(Sample{texture_.get(), rotation_}); }

  [[nodiscard]] Index count_wrong_pixels() const override {
    return canvas_.count_wrong([&](float pixel, int column, int row) {
      return std::abs(pixel - rotation_.expected(image_.data(), column, row)) <=
             scenes::Rotation::tolerance;
    });
  }

 private:
  scenes::Rotation rotation_;
  std::vector<float> image_;
  Texture texture_;
  Canvas<float> canvas_;
};

}  // namespace

std::unique_ptr<Picture> make_rotation(StreamHandle stream, int side) {
  return std::make_unique<RotatedImage>(stream, side);
}

}  // namespace gpumuster::cuda
