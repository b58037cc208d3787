// The two pictures that the texture and constant-memory benchmarks draw, pixel by pixel.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>

#include "kernels/inputs.hpp"

namespace gpumuster::scenes {

/// A square image, turned about its centre.
struct Rotation {
  static constexpr float cosine = 0.8F;
  static constexpr float sine = 0.6F;
  /// Texture units keep 8 bits of each weight, and neighbouring pixels differ by up to 2.
  static constexpr double tolerance = 0.02;

  int side;

  struct Point {
    float x;
    float y;
  };

  /// Where an output pixel's centre lies in the image, whose pixels' centres are at halves.
  [[nodiscard]] GPUMUSTER_PORTABLE Point source_of(int column, int row) const {
    const float centre = 0.5F * static_cast<float>(side);
    const float x = static_cast<float>(column) + 0.5F - centre;
    const float y = static_cast<float>(row) + 0.5F - centre;
    return {x * cosine - y * sine + centre, x * sine + y * cosine + centre};
  }

  /// Bilinear filtering on the host, with the edge's pixels repeated beyond it.
  [[nodiscard]] double expected(const float* image, int column, int row) const {
    const Point source = source_of(column, row);
    const double left = std::floor(source.x - 0.5);
    const double top = std::floor(source.y - 0.5);
    const double across = source.x - 0.5 - left;
    const double down = source.y - 0.5 - top;
    const auto at = [&](double x, double y) {
      const auto inside = [&](double value) {
        return std::clamp<Index>(static_cast<Index>(value), 0, side - 1);
      };
      return image[inside(y) * side + inside(x)];
    };
    return (1 - down) * ((1 - across) * at(left, top) + across * at(left + 1, top)) +
           down * ((1 - across) * at(left, top + 1) + across * at(left + 1, top + 1));
  }
};

struct Sphere {
  int x;
  int y;
  int radius;
  float z;
  std::uint32_t colour;  ///< 0xRRGGBB.
};

constexpr int sphere_count = 64;
using Spheres = std::array<Sphere, sphere_count>;

inline Spheres scatter_spheres(int side) {
  Spheres spheres{};
  Index drawn = 0;
  const auto below = [&](int limit) {
    return static_cast<int>(Input{}.random_word(drawn++) % limit);
  };
  for (Sphere& sphere : spheres) {
    sphere = {below(side), below(side), 1 + side / 32 + below(1 + side / 10),
              static_cast<float>(below(side)), static_cast<std::uint32_t>(below(1 << 24))};
  }
  return spheres;
}

/// The colour that a ray along the z axis meets first. Each step is exact or rounded once, so
/// the host and every GPU give the same bits.
GPUMUSTER_PORTABLE std::uint32_t trace(const Sphere* spheres, int column, int row) {
  float nearest = -1;
  std::uint32_t pixel = 0;
  for (int i = 0; i < sphere_count; ++i) {
    const int dx = column - spheres[i].x;
    const int dy = row - spheres[i].y;
    const int height_squared = spheres[i].radius * spheres[i].radius - dx * dx - dy * dy;
    if (height_squared <= 0) {
      continue;
    }
    const float height = sqrtf(static_cast<float>(height_squared));
    if (spheres[i].z + height > nearest) {
      nearest = spheres[i].z + height;
      const auto light = static_cast<std::uint32_t>(256 * height) / spheres[i].radius;
      const std::uint32_t colour = spheres[i].colour;
      pixel = ((colour & 0xFF00FFU) * light >> 8U & 0xFF00FFU) |
              ((colour & 0xFF00U) * light >> 8U & 0xFF00U);
    }
  }
  return pixel;
}

}  // namespace gpumuster::scenes
