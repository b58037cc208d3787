// HDF5 reads the parts of a virtual dataset that no source supplies as a fill value, with no error.
#pragma once

#include <cstddef>
#include <filesystem>
#include <map>
#include <string>
#include <utility>

#include "src/reduce/conventions.hpp"
#include "src/reduce/dataset.hpp"

namespace gpumuster::hdf5 {

/// Everything that a dataset's values are read from. It keeps the sources open, so that HDF5 needs
/// no more files, and no larger caches, when it reads them.
class Sources {
 public:
  /// Throws a `UsageError` unless every value is there. The sources share `cache_bytes`, and their
  /// conventions are added to the dataset's.
  Sources(const Dataset& dataset, Conventions& conventions, bool count_unwritten,
          std::size_t cache_bytes);

  /// On the first storage that was never written and still has a value, or empty.
  [[nodiscard]] const std::string& note() const { return note_; }

 private:
  struct Mapping;
  struct Source {
    Dataset dataset;
    /// Empty while its own sources are being checked.
    Extent shape;
  };

  Extent check_dataset(const Dataset& dataset, Conventions& conventions, std::size_t cache_bytes);
  Extent check_virtual(const Dataset& dataset, Conventions& conventions, std::size_t cache_bytes);
  const Source& open(const Dataset& dataset, const Mapping& mapping, std::uint64_t block,
                     Conventions& conventions, std::size_t cache_bytes);

  /// Those of the dataset that was named, which decode every source's numbers.
  const Conventions& outermost_;
  bool count_unwritten_;
  std::map<std::pair<std::filesystem::path, std::string>, Source> open_;
  std::string note_;
};

}  // namespace gpumuster::hdf5
