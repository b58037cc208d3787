// How HDF5 gets from the names in a virtual dataset's mapping to a file.
#pragma once

#include <cstdint>
#include <string>

#include "src/reduce/dataset.hpp"

namespace gpumuster::hdf5 {

/// With `block` for each %b, and % for each %%.
std::string name_of_block(const std::string& pattern, std::uint64_t block);

/// Opens the file that HDF5 itself will find under that name. Throws a `UsageError`.
Handle open_source_file(const Dataset& virtual_dataset, const std::string& name);

}  // namespace gpumuster::hdf5
