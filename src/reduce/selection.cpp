#include "src/reduce/selection.hpp"

#include <algorithm>

#include "src/reduce/dataset.hpp"

namespace gpumuster::hdf5 {
namespace {

Slab single_element(std::size_t axes) {
  const std::vector<hsize_t> ones(axes, 1);
  return {std::vector<hsize_t>(axes), ones, ones, ones};
}

std::uint64_t elements_of(const Slab& slab) {
  std::uint64_t elements = 1;
  for (std::size_t axis = 0; axis < slab.start.size(); ++axis) {
    elements *= slab.count[axis] * slab.block[axis];
  }
  return elements;
}

Selection blocks_of(const Handle& space, std::size_t axes) {
  const auto blocks = static_cast<hsize_t>(check(H5Sget_select_hyper_nblocks(space.get())));
  std::vector<hsize_t> corners(2 * axes * blocks);
  check(H5Sget_select_hyper_blocklist(space.get(), 0, blocks, corners.data()));
  Selection selection(blocks, single_element(axes));
  for (std::size_t number = 0; number < blocks; ++number) {
    const hsize_t* first = &corners[2 * axes * number];
    for (std::size_t axis = 0; axis < axes; ++axis) {
      selection[number].start[axis] = first[axis];
      selection[number].block[axis] = first[axes + axis] - first[axis] + 1;
    }
  }
  return selection;
}

}  // namespace

Selection whole(const Extent& shape) {
  Slab slab = single_element(shape.size());
  slab.block.assign(shape.begin(), shape.end());
  return {slab};
}

Selection selection_of(const Handle& space) {
  const Extent shape = shape_of(space);
  const H5S_sel_type kind = check(H5Sget_select_type(space.get()));
  if (kind == H5S_SEL_ALL) {
    return whole(shape);
  }
  if (kind == H5S_SEL_NONE) {
    return {};
  }
  if (check(H5Sis_regular_hyperslab(space.get())) == 0) {
    return blocks_of(space, shape.size());
  }
  Slab slab = single_element(shape.size());
  check(H5Sget_regular_hyperslab(space.get(), slab.start.data(), slab.stride.data(),
                                 slab.count.data(), slab.block.data()));
  return {slab};
}

std::optional<std::size_t> endless_axis(const Selection& selection) {
  for (std::size_t axis = 0; selection.size() == 1 && axis < selection[0].start.size(); ++axis) {
    if (selection[0].count[axis] == H5S_UNLIMITED || selection[0].block[axis] == H5S_UNLIMITED) {
      return axis;
    }
  }
  return std::nullopt;
}

std::uint64_t blocks_inside(const Slab& slab, std::size_t axis, const Extent& shape) {
  return shape[axis] <= slab.start[axis]
             ? 0
             : std::min<std::uint64_t>(
                   slab.count[axis], (shape[axis] - slab.start[axis] - 1) / slab.stride[axis] + 1);
}

Selection clipped(const Selection& selection, const Extent& shape) {
  const std::optional<std::size_t> axis = endless_axis(selection);
  if (!axis) {
    return selection;
  }
  Slab all_but_last = selection[0];
  Slab last = selection[0];
  const std::uint64_t blocks = blocks_inside(last, *axis, shape);
  if (blocks == 0) {
    return {};
  }
  all_but_last.count[*axis] = blocks - 1;
  last.count[*axis] = 1;
  last.start[*axis] += (blocks - 1) * last.stride[*axis];
  last.block[*axis] = std::min<hsize_t>(last.block[*axis], shape[*axis] - last.start[*axis]);
  return blocks == 1 ? Selection{last} : Selection{all_but_last, last};
}

std::uint64_t elements_of(const Selection& selection) {
  std::uint64_t elements = 0;
  for (const Slab& slab : selection) {
    elements += elements_of(slab);
  }
  return elements;
}

bool lies_inside(const Selection& selection, const Extent& shape) {
  return std::ranges::all_of(selection, [&](const Slab& slab) {
    bool inside = true;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      inside &= slab.start[axis] + (slab.count[axis] - 1) * slab.stride[axis] + slab.block[axis] <=
                shape[axis];
    }
    return inside;
  });
}

std::uint64_t elements_outside(const std::vector<Slab>& slabs, const Extent& shape) {
  const std::vector<hsize_t> sizes(shape.begin(), shape.end());
  const Handle space(H5Screate_simple(static_cast<int>(sizes.size()), sizes.data(), nullptr));
  const auto select = [&](H5S_seloper_t how, const Slab& slab) {
    check(H5Sselect_hyperslab(space.get(), how, slab.start.data(), slab.stride.data(),
                              slab.count.data(), slab.block.data()));
  };
  select(H5S_SELECT_SET, whole(shape)[0]);
  for (const Slab& slab : slabs) {
    select(H5S_SELECT_NOTB, slab);
  }
  return check(H5Sget_select_npoints(space.get()));
}

}  // namespace gpumuster::hdf5
