#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "src/reduce/boxes.hpp"

namespace gpumuster::hdf5 {

/// A user's dataset of floats or integers, read as the doubles that its netCDF and CF attributes
/// make of them. Whatever is wrong with the file, or missing from the data, throws a `UsageError`.
class Numbers {
 public:
  /// With `count_unwritten`, storage that was never written stands for its fill value.
  Numbers(const std::filesystem::path& file, const std::string& name, bool count_unwritten);
  Numbers(const Numbers&) = delete;
  Numbers& operator=(const Numbers&) = delete;
  Numbers(Numbers&&) noexcept;
  Numbers& operator=(Numbers&&) noexcept;
  ~Numbers();

  /// A scalar has the shape (1).
  [[nodiscard]] const Extent& shape() const { return shape_; }
  /// All ones where the dataset is not chunked.
  [[nodiscard]] const Extent& chunk() const { return chunk_; }

  /// What the user should know of storage that was never written, or nothing.
  [[nodiscard]] const std::string& note() const;
  /// The attributes that mark gaps, with commas between.
  [[nodiscard]] const std::string& gap_attributes() const;

  /// Gives the positions of the gaps, which it reads as 0. Refuses a value that a double does not
  /// hold.
  [[nodiscard]] std::vector<std::size_t> read(const Box& box, double* values) const;

 private:
  struct Handles;
  std::unique_ptr<Handles> handles_;
  std::string name_;
  Extent shape_;
  Extent chunk_;
};

}  // namespace gpumuster::hdf5
