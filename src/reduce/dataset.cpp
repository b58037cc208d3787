#include "src/reduce/dataset.hpp"

#include <fmt/ranges.h>

#include <vector>

#include "src/base/errors.hpp"

namespace gpumuster::hdf5 {
namespace {

/// Beyond this many missing files in a row, a numbered series of sources counts as ended. HDF5's
/// default ends it at the first, and so drops every file after a lost one.
constexpr hsize_t longest_gap_in_series = 100;

std::string file_name_of(hid_t object) {
  return text_from([&](char* text, std::size_t size) { return H5Fget_name(object, text, size); });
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

/// Where a soft or external link points. Empty for a hard one.
std::string target_of(const Handle& file, const std::string& name) {
  H5L_info_t link{};
  check(H5Lget_info(file.get(), name.c_str(), &link, H5P_DEFAULT));
  if (link.type != H5L_TYPE_SOFT && link.type != H5L_TYPE_EXTERNAL) {
    return "";
  }
  std::vector<char> value(link.u.val_size + 1);
  check(H5Lget_val(file.get(), name.c_str(), value.data(), link.u.val_size, H5P_DEFAULT));
  if (link.type == H5L_TYPE_SOFT) {
    return fmt::format("'{}'", value.data());
  }
  const char* other_file = nullptr;
  const char* object = nullptr;
  check(H5Lunpack_elink_val(value.data(), link.u.val_size, nullptr, &other_file, &object));
  return fmt::format("'{}' in {}", object, other_file);
}

/// Follows the name step by step, to the one that fails.
[[noreturn]] void refuse_to_open(const Handle& file, const std::string& name,
                                 const std::string& reason) {
  const std::string path = file_name_of(file.get());
  bool exists = true;
  for (std::size_t end = 0; exists && end != std::string::npos;) {
    end = name.find('/', end + 1);
    const std::string step = name.substr(0, end);
    exists = H5Lexists(file.get(), step.c_str(), H5P_DEFAULT) > 0;
    if (!exists) {
      break;
    }
    const hid_t object = H5Oopen(file.get(), step.c_str(), H5P_DEFAULT);
    if (object >= 0) {
      exists = H5Iget_type(Handle(object).get()) == H5I_DATASET || end != std::string::npos;
    } else if (const std::string target = target_of(file, step); !target.empty()) {
      refuse(
          "'{}' in {} is a link to {}, which cannot be opened: {}; restore that, or mend the link",
          step, path, target, reason);
    } else {
      refuse("cannot open '{}' in {}: {}", step, path, reason);
    }
  }
  if (exists && name.back() != '/') {
    refuse("cannot open '{}' in {}: {}", name, path, reason);
  }
  refuse("{} has no dataset '{}'; its datasets are: {}", path, name, datasets_in(file));
}

}  // namespace

Handle open_file(const std::filesystem::path& path) {
  const Handle access = file_access();
  try {
    return Handle(H5Fopen(path.c_str(), H5F_ACC_RDONLY, access.get()));
  } catch (const Error& error) {
    const bool is_other_format = std::string_view(error.what()) == "file signature not found";
    refuse("cannot open {} as an HDF5 file: {}{}", path.string(), error.what(),
           is_other_format ? "; if it is netCDF-3, convert it with `nccopy -k nc4`" : "");
  }
}

Dataset open_dataset(const Handle& file, const std::string& name, std::size_t cache_bytes) {
  const Handle access(H5Pcreate(H5P_DATASET_ACCESS));
  check(H5Pset_chunk_cache(access.get(), 10007, cache_bytes, 1));
  check(H5Pset_virtual_printf_gap(access.get(), longest_gap_in_series));
  const hid_t id = H5Dopen2(file.get(), name.c_str(), access.get());
  if (id < 0) {
    refuse_to_open(file, name, last_error());
  }
  Handle dataset(id);
  return {std::move(dataset), file_name_of(id),
          fmt::format("'{}' in {}", name, file_name_of(file.get()))};
}

Extent shape_of(const Handle& space) {
  std::vector<hsize_t> shape(check(H5Sget_simple_extent_ndims(space.get())));
  if (shape.empty()) {
    return {static_cast<std::uint64_t>(check(H5Sget_simple_extent_npoints(space.get())))};
  }
  check(H5Sget_simple_extent_dims(space.get(), shape.data(), nullptr));
  return {shape.begin(), shape.end()};
}

}  // namespace gpumuster::hdf5
