#include "kernels/cuda/canvas.cuh"
#include "kernels/cuda/pictures.hpp"
#include "kernels/scenes.hpp"

namespace gpumuster::cuda {
namespace {

using scenes::Sphere;

/// A kernel's parameters live in constant memory, so the scene needs no global variable.
struct FromConstant {
  Sphere spheres[scenes::sphere_count];
  __device__ std::uint32_t operator()(int column, int row) const {
    return scenes::trace(spheres, column, row);
  }
};

struct FromGlobal {
  const Sphere* spheres;
  __device__ std::uint32_t operator()(int column, int row) const {
    return scenes::trace(spheres, column, row);
  }
};

class RayTracer final : public Picture {
 public:
  RayTracer(cudaStream_t stream, int side, SphereMemory memory)
      : memory_(memory), canvas_(stream, side) {
    const scenes::Spheres spheres = scenes::scatter_spheres(side);
    std::copy(spheres.begin(), spheres.end(), scene_.spheres);
    copy(on_device_.get(), spheres.data(), spheres.size(), stream);
  }

  void enqueue() override {
    if (memory_ == SphereMemory::constant) {
      canvas_.enqueue(scene_);
    } else {
      canvas_.enqueue(FromGlobal{on_device_.get()});
    }
  }

  [[nodiscard]] Index count_wrong_pixels() const override {
    return canvas_.count_wrong([&](std::uint32_t pixel, int column, int row) {
      return pixel == scenes::trace(scene_.spheres, column, row);
    });
  }

 private:
  SphereMemory memory_;
  FromConstant scene_{};
  DeviceMemory<Sphere> on_device_ = allocate<Sphere>(scenes::sphere_count);
  Canvas<std::uint32_t> canvas_;
};

}  // namespace

std::unique_ptr<Picture> make_ray_tracer(StreamHandle stream, int side, SphereMemory memory) {
  return std::make_unique<RayTracer>(stream, side, memory);
}

}  // namespace gpumuster::cuda
