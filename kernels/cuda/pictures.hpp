#pragma once

#include <cstdint>
#include <memory>

#include "kernels/cuda/kernels.hpp"

namespace gpumuster::cuda {

/// A square picture from scenes.hpp.
class Picture : public Interface {
 public:
  virtual void enqueue() = 0;
  /// Waits for the picture, and holds every pixel against the host's.
  [[nodiscard]] virtual Index count_wrong_pixels() const = 0;
};

/// Through a texture object with bilinear filtering.
std::unique_ptr<Picture> make_rotation(StreamHandle stream, int side);

enum class SphereMemory : std::uint8_t { constant, global };

std::unique_ptr<Picture> make_ray_tracer(StreamHandle stream, int side, SphereMemory memory);

}  // namespace gpumuster::cuda
