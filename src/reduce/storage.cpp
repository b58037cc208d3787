#include "src/reduce/storage.hpp"

#include <algorithm>
#include <array>
#include <climits>
#include <vector>

#include "src/base/errors.hpp"

namespace gpumuster::hdf5 {
namespace {

void check_filters(const Dataset& dataset, const Handle& layout) {
  for (int index = 0; index < check(H5Pget_nfilters(layout.get())); ++index) {
    std::array<char, 64> name{};
    const H5Z_filter_t filter = check(H5Pget_filter2(layout.get(), index, nullptr, nullptr, nullptr,
                                                     name.size(), name.data(), nullptr));
    if (H5Zfilter_avail(filter) <= 0) {
      refuse(
          "{} is compressed with filter {} ({}), which this HDF5 lacks; set HDF5_PLUGIN_PATH to "
          "its plugin, or save it with gzip",
          dataset.title, filter, name.data());
    }
  }
}

/// HDF5 reads zeros beyond the end of such a file.
void check_external_files(const Dataset& dataset, const Handle& layout, std::uint64_t bytes) {
  const Handle access(H5Dget_access_plist(dataset.id.get()));
  const std::filesystem::path prefix = text_from(
      [&](char* text, std::size_t size) { return H5Pget_efile_prefix(access.get(), text, size); });
  for (int index = 0; bytes > 0 && index < check(H5Pget_external_count(layout.get())); ++index) {
    std::array<char, PATH_MAX + 1> name{};
    off_t offset = 0;
    hsize_t size = 0;
    check(H5Pget_external(layout.get(), index, PATH_MAX, name.data(), &offset, &size));
    const std::uint64_t part = std::min<std::uint64_t>(size, bytes);
    const std::filesystem::path path = prefix / name.data();
    std::error_code error;
    const std::uintmax_t length = std::filesystem::file_size(path, error);
    if (error) {
      refuse(
          "{} keeps its values in {}: {}; restore that file, or set HDF5_EXTFILE_PREFIX to its "
          "folder",
          dataset.title, path.string(), error.message());
    }
    if (length < offset + part) {
      refuse("{} needs {} bytes of {}, which has {}; restore that file", dataset.title,
             offset + part, path.string(), length);
    }
    bytes -= part;
  }
}

struct Chunks {
  hsize_t written = 0;
  hsize_t all = 1;
};

/// A dataset that is not chunked counts as one.
Chunks count_chunks(const Dataset& dataset, const Handle& layout, const Handle& space) {
  if (check(H5Pget_layout(layout.get())) != H5D_CHUNKED) {
    return {H5Dget_storage_size(dataset.id.get()) > 0 ? 1U : 0U};
  }
  const Extent shape = shape_of(space);
  std::vector<hsize_t> chunk(shape.size());
  check(H5Pget_chunk(layout.get(), static_cast<int>(chunk.size()), chunk.data()));
  Chunks chunks;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    chunks.all *= (shape[axis] + chunk[axis] - 1) / chunk[axis];
  }
  check(H5Dget_num_chunks(dataset.id.get(), space.get(), &chunks.written));
  return chunks;
}

std::string check_unwritten(const Dataset& dataset, const Handle& layout, const Chunks& chunks,
                            const Conventions& conventions, Unwritten unwritten) {
  const std::string what =
      chunks.written == 0 ? fmt::format("{} was never written", dataset.title)
                          : fmt::format("{} of the {} chunks of {} were never written",
                                        chunks.all - chunks.written, chunks.all, dataset.title);
  H5D_fill_time_t when = H5D_FILL_TIME_ERROR;
  H5D_fill_value_t given = H5D_FILL_VALUE_ERROR;
  check(H5Pget_fill_time(layout.get(), &when));
  check(H5Pfill_value_defined(layout.get(), &given));
  if (when == H5D_FILL_TIME_NEVER || given == H5D_FILL_VALUE_UNDEFINED) {
    refuse("{}, and no fill value says what that means; write the data", what);
  }
  long double fill = 0;
  check(H5Pget_fill_value(layout.get(), H5T_NATIVE_LDOUBLE, &fill));
  const std::optional<long double> value = conventions.decode(fill);
  if (!value) {
    return "";
  }
  // Zeros between written chunks are how a sparse array is stored, and add nothing to a sum.
  const bool is_sparse = chunks.written > 0 && *value == 0;
  const bool is_constant = chunks.written == 0 && given == H5D_FILL_VALUE_USER_DEFINED &&
                           unwritten == Unwritten::may_be_constant;
  if (!is_sparse && !is_constant && unwritten != Unwritten::is_fill) {
    refuse(
        "{}; write the data, or give it a _FillValue of {} to leave that out, or pass "
        "--count-unwritten if the fill value is meant",
        what, static_cast<double>(fill));
  }
  return fmt::format("{}, which counts as the fill value {}", what, static_cast<double>(*value));
}

}  // namespace

std::string check_storage(const Dataset& dataset, const Conventions& conventions,
                          Unwritten unwritten) {
  const Handle layout(H5Dget_create_plist(dataset.id.get()));
  const Handle space(H5Dget_space(dataset.id.get()));
  const std::uint64_t elements = volume(shape_of(space));
  check_filters(dataset, layout);
  if (check(H5Pget_external_count(layout.get())) > 0) {
    const Handle type(H5Dget_type(dataset.id.get()));
    check_external_files(dataset, layout, elements * H5Tget_size(type.get()));
    return "";
  }
  if (elements == 0) {
    return "";
  }
  const Chunks chunks = count_chunks(dataset, layout, space);
  return chunks.written < chunks.all
             ? check_unwritten(dataset, layout, chunks, conventions, unwritten)
             : "";
}

}  // namespace gpumuster::hdf5
