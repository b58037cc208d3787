// Cuts an array of any shape into pieces of bounded size.
#pragma once

#include <cstdint>
#include <vector>

namespace gpumuster::hdf5 {

using Extent = std::vector<std::uint64_t>;

std::uint64_t volume(const Extent& extent);

struct Box {
  Extent start;
  Extent count;
};

/// A grid of boxes made of whole chunks, so that no chunk is unpacked twice. A box has at most
/// `most` elements, unless a single chunk has more.
class Tiling {
 public:
  Tiling(Extent shape, const Extent& chunk, std::uint64_t most);

  [[nodiscard]] std::uint64_t size() const { return volume(grid_); }
  [[nodiscard]] Box box(std::uint64_t number) const;

 private:
  Extent shape_;
  Extent box_;
  Extent grid_;
};

/// Boxes that hold the elements from `first` to before `end`, in row-major order.
std::vector<Box> boxes_of_range(const Extent& shape, std::uint64_t first, std::uint64_t end);

}  // namespace gpumuster::hdf5
