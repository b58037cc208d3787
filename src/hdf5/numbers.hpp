#pragma once

#include <filesystem>
#include <memory>
#include <string>

#include "src/hdf5/boxes.hpp"

namespace gpumuster::hdf5 {

/// A user's dataset of floats or integers, read as doubles. Whatever is wrong with the file or the
/// data throws a `UsageError`.
class Numbers {
 public:
  Numbers(const std::filesystem::path& file, const std::string& name);
  Numbers(const Numbers&) = delete;
  Numbers& operator=(const Numbers&) = delete;
  Numbers(Numbers&&) noexcept;
  Numbers& operator=(Numbers&&) noexcept;
  ~Numbers();

  /// A scalar has the shape (1).
  [[nodiscard]] const Extent& shape() const { return shape_; }
  /// All ones where the dataset is not chunked.
  [[nodiscard]] const Extent& chunk() const { return chunk_; }

  /// Refuses a value that a double does not hold.
  void read(const Box& box, double* values) const;

 private:
  struct Handles;
  std::unique_ptr<Handles> handles_;
  std::string name_;
  Extent shape_;
  Extent chunk_;
};

}  // namespace gpumuster::hdf5
