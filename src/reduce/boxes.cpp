#include "src/reduce/boxes.hpp"

#include <algorithm>
#include <functional>
#include <numeric>
#include <utility>

namespace gpumuster::hdf5 {

std::uint64_t volume(const Extent& extent) {
  return std::accumulate(extent.begin(), extent.end(), std::uint64_t{1}, std::multiplies());
}

Tiling::Tiling(Extent shape, const Extent& chunk, std::uint64_t most)
    : shape_(std::move(shape)), box_(chunk), grid_(chunk) {
  for (std::size_t axis = 0; axis < shape_.size(); ++axis) {
    box_[axis] = std::max<std::uint64_t>(std::min(chunk[axis], shape_[axis]), 1);
  }
  for (std::size_t axis = shape_.size(); axis-- > 0;) {
    const std::uint64_t times = std::max<std::uint64_t>(most / volume(box_), 1);
    box_[axis] = std::max<std::uint64_t>(std::min(box_[axis] * times, shape_[axis]), 1);
    grid_[axis] = (shape_[axis] + box_[axis] - 1) / box_[axis];
  }
}

Box Tiling::box(std::uint64_t number) const {
  Box box{box_, box_};
  for (std::size_t axis = shape_.size(); axis-- > 0; number /= grid_[axis]) {
    box.start[axis] = number % grid_[axis] * box_[axis];
    box.count[axis] = std::min(box_[axis], shape_[axis] - box.start[axis]);
  }
  return box;
}

std::vector<Box> boxes_of_range(const Extent& shape, std::uint64_t first, std::uint64_t end) {
  std::vector<Box> boxes;
  while (first < end) {
    // From the last axis outwards, the box grows for as long as it takes an axis whole.
    Box& box = boxes.emplace_back(Box{Extent(shape.size()), Extent(shape.size(), 1)});
    bool growing = true;
    std::uint64_t stride = 1;
    for (std::size_t axis = shape.size(); axis-- > 0; stride *= shape[axis]) {
      box.start[axis] = first / stride % shape[axis];
      if (growing) {
        box.count[axis] = std::min(shape[axis] - box.start[axis], (end - first) / stride);
        growing = box.count[axis] == shape[axis];
      }
    }
    first += volume(box.count);
  }
  return boxes;
}

}  // namespace gpumuster::hdf5
