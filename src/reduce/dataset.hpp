// Opens a user's dataset, or says why it cannot be opened.
#pragma once

#include <filesystem>
#include <string>

#include "src/hdf5/handle.hpp"
#include "src/reduce/boxes.hpp"

namespace gpumuster::hdf5 {

struct Dataset {
  Handle id;
  /// The file that holds it, which behind an external link is not the one that was named.
  std::filesystem::path file;
  /// "'x' in d.h5".
  std::string title;
};

/// These throw a `UsageError`.
Handle open_file(const std::filesystem::path& path);
Dataset open_dataset(const Handle& file, const std::string& name, std::size_t cache_bytes);

/// A scalar has the shape (1), and a null space (0).
Extent shape_of(const Handle& space);

/// From a call that gives a text's length when it is given no buffer.
template <class Get>
std::string text_from(Get get) {
  std::string text(check(get(nullptr, 0)), '\0');
  check(get(text.data(), text.size() + 1));
  return text;
}

}  // namespace gpumuster::hdf5
