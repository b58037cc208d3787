#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "src/hdf5/handle.hpp"

namespace gpumuster::hdf5 {

/// The attribute of a dataset or of a file. One of any other type has neither numbers nor text.
struct Attribute {
  /// A long double holds every 64-bit integer, on x86-64 and on Arm.
  std::vector<long double> numbers;
  std::string text;
  bool is_float = false;
  std::size_t bytes_each = 0;
};

bool has_attribute(const Handle& object, const char* name);
std::optional<Attribute> read_attribute(const Handle& object, const char* name);

}  // namespace gpumuster::hdf5
