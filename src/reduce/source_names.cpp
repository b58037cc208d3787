#include "src/reduce/source_names.hpp"

#include <sstream>
#include <vector>

#include "src/base/errors.hpp"
#include "src/base/variables.hpp"

namespace gpumuster::hdf5 {
namespace {

using std::filesystem::path;

/// In the order that HDF5 documents for H5Pset_virtual.
std::vector<path> places_of(path name, const path& virtual_file) {
  std::vector<path> places;
  if (name.is_absolute()) {
    places.push_back(name);
    name = name.filename();
  }
  const std::string prefix = variable("HDF5_VDS_PREFIX").value_or("");
  std::istringstream folders(prefix);
  for (std::string folder; std::getline(folders, folder, ':');) {
    if (!folder.empty()) {
      places.push_back(folder / name);
    }
  }
  const path origin = virtual_file.parent_path();
  if (const std::string word = "${ORIGIN}"; prefix.starts_with(word)) {
    places.push_back(origin / path(prefix.substr(word.size())).relative_path() / name);
  }
  places.insert(places.end(), {origin / name, name,
                               std::filesystem::canonical(virtual_file).parent_path() / name});
  return places;
}

}  // namespace

std::string name_of_block(const std::string& pattern, std::uint64_t block) {
  std::string name;
  for (std::size_t at = 0; at < pattern.size(); ++at) {
    const bool is_escaped = pattern[at] == '%';
    at += is_escaped ? 1 : 0;
    if (is_escaped && pattern[at] == 'b') {
      name += std::to_string(block);
    } else {
      name += pattern[at];
    }
  }
  return name;
}

Handle open_source_file(const Dataset& virtual_dataset, const std::string& name) {
  if (name == ".") {
    return Handle(H5Iget_file_id(virtual_dataset.id.get()));
  }
  const Handle access = file_access();
  std::string first_failure;
  for (const path& place : places_of(name, virtual_dataset.file)) {
    if (const hid_t id = H5Fopen(place.c_str(), H5F_ACC_RDONLY, access.get()); id >= 0) {
      return Handle(id);
    }
    if (const std::string reason = last_error();
        first_failure.empty() && reason != std::generic_category().message(ENOENT)) {
      first_failure = fmt::format("cannot open {}: {}", place.string(), reason);
      if (reason == std::generic_category().message(EMFILE)) {
        first_failure += "; HDF5 keeps every source open, so raise the hard `ulimit -n`";
      }
    }
  }
  if (!first_failure.empty()) {
    throw UsageError(first_failure);
  }
  refuse("the file {} is missing; restore it, or set HDF5_VDS_PREFIX to its folder", name);
}

}  // namespace gpumuster::hdf5
