// HDF5 reads storage that is not there as a fill value, and reports no error.
#pragma once

#include <cstdint>
#include <string>

#include "src/reduce/conventions.hpp"
#include "src/reduce/dataset.hpp"

namespace gpumuster::hdf5 {

/// Whether storage that was never written may add its fill value to a result.
enum class Unwritten : std::uint8_t {
  is_missing,
  /// Only where nothing was written and the writer chose the fill value.
  may_be_constant,
  is_fill,
};

/// Throws a `UsageError` unless the stored values of a dataset that is not virtual can all be read.
/// Gives a note where parts were never written and still have a value, or nothing.
std::string check_storage(const Dataset& dataset, const Conventions& conventions,
                          Unwritten unwritten);

}  // namespace gpumuster::hdf5
