// The parts of an array that a virtual dataset's mappings select.
#pragma once

#include <optional>
#include <vector>

#include "src/hdf5/handle.hpp"
#include "src/reduce/boxes.hpp"

namespace gpumuster::hdf5 {

/// On each axis, `count` blocks of `block` elements, `stride` apart. Either may have no end.
struct Slab {
  std::vector<hsize_t> start;
  std::vector<hsize_t> stride;
  std::vector<hsize_t> count;
  std::vector<hsize_t> block;
};

/// Slabs that do not overlap.
using Selection = std::vector<Slab>;

Selection selection_of(const Handle& space);
Selection whole(const Extent& shape);

/// The axis on which it has no end, if there is one.
std::optional<std::size_t> endless_axis(const Selection& selection);

/// How many of its blocks on that axis begin inside `shape`.
std::uint64_t blocks_inside(const Slab& slab, std::size_t axis, const Extent& shape);

/// With its endless axis cut at the end of `shape`.
Selection clipped(const Selection& selection, const Extent& shape);

/// These are for selections that end.
std::uint64_t elements_of(const Selection& selection);
bool lies_inside(const Selection& selection, const Extent& shape);
/// How many elements of `shape` lie in none of the slabs, which here may overlap.
std::uint64_t elements_outside(const std::vector<Slab>& slabs, const Extent& shape);

}  // namespace gpumuster::hdf5
