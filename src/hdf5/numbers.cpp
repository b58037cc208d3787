#include "src/hdf5/numbers.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "src/base/errors.hpp"
#include "src/hdf5/handle.hpp"

namespace gpumuster::hdf5 {
namespace {

Handle open_file(const std::filesystem::path& path) {
  const Handle access = file_access();
  try {
    return Handle(H5Fopen(path.c_str(), H5F_ACC_RDONLY, access.get()));
  } catch (const Error& error) {
    refuse("cannot open {} as an HDF5 file: {}", path.string(), error.what());
  }
}

std::string datasets_in(const Handle& file) {
  constexpr std::size_t most_names = 40;
  std::vector<std::string> names;
  const auto collect = [](hid_t root, const char* name, const H5L_info_t* /*link*/,
                          void* list) -> herr_t {
    auto& found = *static_cast<std::vector<std::string>*>(list);
    if (const hid_t id = H5Oopen(root, name, H5P_DEFAULT);
        id >= 0 && H5Iget_type(Handle(id).get()) == H5I_DATASET) {
      found.push_back(std::string("/") + name);
    }
    return found.size() > most_names ? 1 : 0;
  };
  if (check(H5Lvisit(file.get(), H5_INDEX_NAME, H5_ITER_INC, collect, &names)) > 0) {
    names.back() = "and more";
  }
  return names.empty() ? "none" : fmt::format("{}", fmt::join(names, ", "));
}

Handle open_dataset(const Handle& file, const std::filesystem::path& path,
                    const std::string& name) {
  // Room for the chunks that two reads in a row share, where pieces cannot follow the chunks.
  const Handle access(H5Pcreate(H5P_DATASET_ACCESS));
  check(H5Pset_chunk_cache(access.get(), 10007, std::size_t{64} << 20U, 1));
  const hid_t id = H5Dopen2(file.get(), name.c_str(), access.get());
  if (id < 0) {
    refuse("{} has no dataset '{}'; its datasets are: {}", path.string(), name, datasets_in(file));
  }
  return Handle(id);
}

/// Whether a double holds every value of the type.
bool is_narrow(const Handle& type, const std::string& name) {
  const H5T_class_t kind = check(H5Tget_class(type.get()));
  if ((kind == H5T_INTEGER || kind == H5T_FLOAT) &&
      H5Tget_precision(type.get()) > H5Tget_precision(H5T_NATIVE_LDOUBLE)) {
    refuse(
        "'{}' holds numbers of {} bits, which this machine cannot read exactly; convert them to "
        "doubles",
        name, H5Tget_precision(type.get()));
  }
  if (kind == H5T_INTEGER) {
    return H5Tget_precision(type.get()) <= std::numeric_limits<double>::digits;
  }
  if (kind != H5T_FLOAT) {
    refuse("'{}' holds {}, not numbers; name a dataset of floats or integers", name,
           kind == H5T_STRING ? "text" : "records, arrays, enumerations or raw bytes");
  }
  return H5Tget_size(type.get()) <= sizeof(double);
}

void check_filters(const Handle& layout, const std::string& name) {
  for (int index = 0; index < check(H5Pget_nfilters(layout.get())); ++index) {
    std::string filter_name(64, '\0');
    const H5Z_filter_t filter =
        check(H5Pget_filter2(layout.get(), index, nullptr, nullptr, nullptr, filter_name.size(),
                             filter_name.data(), nullptr));
    if (H5Zfilter_avail(filter) <= 0) {
      refuse(
          "'{}' is compressed with filter {} ({}), which this HDF5 lacks; set HDF5_PLUGIN_PATH to "
          "its plugin, or save it with gzip",
          name, filter, filter_name.c_str());
    }
  }
}

}  // namespace

struct Numbers::Handles {
  Handle file;
  Handle dataset;
  bool is_narrow;
};

Numbers::Numbers(const std::filesystem::path& file, const std::string& name) try : name_(name) {
  Handle opened = open_file(file);
  Handle dataset = open_dataset(opened, file, name);
  const bool narrow = is_narrow(Handle(H5Dget_type(dataset.get())), name);

  const Handle space(H5Dget_space(dataset.get()));
  const int axes = check(H5Sget_simple_extent_ndims(space.get()));
  std::vector<hsize_t> shape(axes);
  std::vector<hsize_t> chunk(axes, 1);
  check(H5Sget_simple_extent_dims(space.get(), shape.data(), nullptr));
  const Handle layout(H5Dget_create_plist(dataset.get()));
  if (check(H5Pget_layout(layout.get())) == H5D_CHUNKED) {
    check(H5Pget_chunk(layout.get(), axes, chunk.data()));
    check_filters(layout, name);
  }
  if (axes == 0) {
    shape = {static_cast<hsize_t>(check(H5Sget_simple_extent_npoints(space.get())))};
    chunk = {1};
  }
  shape_.assign(shape.begin(), shape.end());
  chunk_.assign(chunk.begin(), chunk.end());
  handles_ = std::make_unique<Handles>(Handles{std::move(opened), std::move(dataset), narrow});
} catch (const Error& error) {
  refuse("cannot read '{}' in {}: {}", name, file.string(), error.what());
}

Numbers::Numbers(Numbers&&) noexcept = default;
Numbers& Numbers::operator=(Numbers&&) noexcept = default;
Numbers::~Numbers() = default;

void Numbers::read(const Box& box, double* values) const try {
  const std::vector<hsize_t> start(box.start.begin(), box.start.end());
  const std::vector<hsize_t> count(box.count.begin(), box.count.end());
  const Handle in_file(H5Dget_space(handles_->dataset.get()));
  if (check(H5Sget_simple_extent_type(in_file.get())) == H5S_SIMPLE) {
    check(H5Sselect_hyperslab(in_file.get(), H5S_SELECT_SET, start.data(), nullptr, count.data(),
                              nullptr));
  }
  // With the box's own shape, or HDF5 maps the chunks element by element.
  const Handle in_memory(H5Screate_simple(static_cast<int>(count.size()), count.data(), nullptr));
  const auto read_as = [&](hid_t type, void* into) {
    check(
        H5Dread(handles_->dataset.get(), type, in_memory.get(), in_file.get(), H5P_DEFAULT, into));
  };
  if (handles_->is_narrow) {
    read_as(H5T_NATIVE_DOUBLE, values);
    return;
  }
  // A long double holds every 64-bit integer, on x86-64 and on Arm.
  std::vector<long double> wide(volume(box.count));
  read_as(H5T_NATIVE_LDOUBLE, wide.data());
  for (const long double value : wide) {
    *values = static_cast<double>(value);
    if (*values++ != value && !std::isnan(value)) {
      refuse(
          "'{}' holds {:.21g}, which a double cannot hold, so the result would not be exact; "
          "convert the data if rounding will do",
          name_, value);
    }
  }
} catch (const Error& error) {
  refuse("cannot read '{}': {}; the file may be damaged", name_, error.what());
}

}  // namespace gpumuster::hdf5
