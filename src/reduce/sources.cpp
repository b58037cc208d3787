#include "src/reduce/sources.hpp"

#include <fmt/ranges.h>
#include <sys/resource.h>

#include <algorithm>
#include <vector>

#include "src/base/errors.hpp"
#include "src/reduce/selection.hpp"
#include "src/reduce/source_names.hpp"
#include "src/reduce/storage.hpp"

namespace gpumuster::hdf5 {

struct Sources::Mapping {
  Mapping(const Handle& layout, std::size_t index)
      : file(text_from([&](char* text, std::size_t size) {
          return H5Pget_virtual_filename(layout.get(), index, text, size);
        })),
        name(text_from([&](char* text, std::size_t size) {
          return H5Pget_virtual_dsetname(layout.get(), index, text, size);
        })) {
    const Handle target_space(H5Pget_virtual_vspace(layout.get(), index));
    declared_shape = shape_of(target_space);
    target = selection_of(target_space);
    // Where the whole source is taken, the mapping does not know its shape.
    if (const Handle space(H5Pget_virtual_srcspace(layout.get(), index));
        check(H5Sget_select_type(space.get())) != H5S_SEL_ALL) {
      taken = selection_of(space);
    }
  }

  /// Whether each block of the target has a source of its own, with its number in the name.
  [[nodiscard]] bool is_series() const {
    return endless_axis(target) && !(taken && endless_axis(*taken));
  }

  /// Whether a source of that shape has the `needed` elements that the mapping takes of it.
  [[nodiscard]] bool is_supplied_by(const Extent& shape, std::uint64_t needed) const {
    if (!taken) {
      return volume(shape) == needed;
    }
    if (!taken->empty() && taken->front().start.size() != shape.size()) {
      return false;
    }
    const Selection there = clipped(*taken, shape);
    return lies_inside(there, shape) && elements_of(there) >= needed;
  }

  std::string file;
  std::string name;
  Extent declared_shape;
  Selection target;
  std::optional<Selection> taken;
};

namespace {

/// Shared evenly among thousands of sources, a cache would hold no chunk.
constexpr std::size_t least_cache_bytes = std::size_t{1} << 20U;

void allow_all_open_files() {
  rlimit limit{};
  check_errno(getrlimit(RLIMIT_NOFILE, &limit), "getrlimit");
  limit.rlim_cur = limit.rlim_max;
  check_errno(setrlimit(RLIMIT_NOFILE, &limit), "setrlimit");
}

}  // namespace

Sources::Sources(const Dataset& dataset, Conventions& conventions, bool count_unwritten,
                 std::size_t cache_bytes)
    : outermost_(conventions), count_unwritten_(count_unwritten) {
  check_dataset(dataset, conventions, cache_bytes);
}

Extent Sources::check_dataset(const Dataset& dataset, Conventions& conventions,
                              std::size_t cache_bytes) {
  if (check(H5Pget_layout(Handle(H5Dget_create_plist(dataset.id.get())).get())) == H5D_VIRTUAL) {
    return check_virtual(dataset, conventions, cache_bytes);
  }
  // A source that was never written is a part that its writer did not deliver.
  const Unwritten unasked = open_.empty() ? Unwritten::may_be_constant : Unwritten::is_missing;
  const std::string note =
      check_storage(dataset, outermost_, count_unwritten_ ? Unwritten::is_fill : unasked);
  note_ = note_.empty() ? note : note_;
  return shape_of(Handle(H5Dget_space(dataset.id.get())));
}

Extent Sources::check_virtual(const Dataset& dataset, Conventions& conventions,
                              std::size_t cache_bytes) {
  allow_all_open_files();
  const Handle layout(H5Dget_create_plist(dataset.id.get()));
  std::size_t count = 0;
  check(H5Pget_virtual_count(layout.get(), &count));
  std::vector<Mapping> mappings;
  for (std::size_t index = 0; index < count; ++index) {
    // Before the shape is asked for, because that of an endless dataset follows its sources'.
    if (const Mapping& mapping = mappings.emplace_back(layout, index); !mapping.is_series()) {
      open(dataset, mapping, 0, conventions, cache_bytes / count);
    }
  }
  // An endless dataset shrinks when its last sources are lost, so its declared shape counts too.
  const Extent present = shape_of(Handle(H5Dget_space(dataset.id.get())));
  Extent shape = present;
  if (count > 0) {
    std::ranges::transform(shape, mappings[0].declared_shape, shape.begin(), std::ranges::max);
  }

  std::vector<Slab> mapped;
  for (const Mapping& mapping : mappings) {
    const Selection target = clipped(mapping.target, shape);
    std::uint64_t sources = 1;
    std::uint64_t needed = elements_of(target);
    if (mapping.is_series()) {
      const std::size_t axis = *endless_axis(mapping.target);
      Slab block = mapping.target[0];
      sources = volume(shape) == 0 ? 1 : blocks_inside(block, axis, shape);
      block.count[axis] = 1;
      needed = elements_of({block});
    }
    for (std::uint64_t block = 0; block < sources; ++block) {
      const Source& source =
          open(dataset, mapping, block, conventions, cache_bytes / count / sources);
      if (!mapping.is_supplied_by(source.shape, needed)) {
        refuse(
            "{} is virtual, and its source {} has the shape ({}), which does not match the {} "
            "elements mapped from it; restore that source, or map it anew",
            dataset.title, source.dataset.title, fmt::join(source.shape, ", "), needed);
      }
    }
    mapped.insert(mapped.end(), target.begin(), target.end());
  }
  if (const std::uint64_t unmapped = volume(shape) == 0 ? 0 : elements_outside(mapped, shape);
      unmapped > 0) {
    refuse(
        "{} is virtual, and {} of its {} elements are unmapped, so they have no source; map them, "
        "or reduce the sources one by one",
        dataset.title, unmapped, volume(shape));
  }
  return present;
}

const Sources::Source& Sources::open(const Dataset& dataset, const Mapping& mapping,
                                     std::uint64_t block, Conventions& conventions,
                                     std::size_t cache_bytes) try {
  const std::string name = name_of_block(mapping.name, block);
  Dataset opened = open_dataset(open_source_file(dataset, name_of_block(mapping.file, block)), name,
                                std::max(cache_bytes, least_cache_bytes));
  const std::pair key(std::filesystem::canonical(opened.file), name);
  const auto [entry, is_new] = open_.try_emplace(key, Source{std::move(opened)});
  Source& source = entry->second;
  if (is_new) {
    Conventions own(source.dataset);
    source.shape = check_dataset(source.dataset, own, cache_bytes);
    conventions.add_source(own);
  } else if (source.shape.empty()) {
    refuse("{} is a source of itself; map it anew", source.dataset.title);
  }
  return source;
} catch (const UsageError& error) {
  refuse("{} is virtual: {}", dataset.title, error.what());
}

}  // namespace gpumuster::hdf5
