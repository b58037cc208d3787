#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>

namespace gpumuster::hdf5 {

class Handle;

std::string library_version();

/// Writes root attributes and one-dimensional datasets to a new file. A dataset's name is a
/// path, whose groups are made as needed.
class Writer {
 public:
  explicit Writer(const std::filesystem::path& path);
  Writer(const Writer&) = delete;
  Writer& operator=(const Writer&) = delete;
  Writer(Writer&&) = delete;
  Writer& operator=(Writer&&) = delete;
  ~Writer();

  void attribute(const std::string& name, std::int64_t value);
  void attribute(const std::string& name, const std::string& value);

  void column(const std::string& name, std::span<const int> values);
  void column(const std::string& name, std::span<const std::int64_t> values);
  void column(const std::string& name, std::span<const double> values);
  /// Free text, stored with variable length.
  void column(const std::string& name, std::span<const char* const> values);
  /// Short words, stored with a fixed length, which is many times faster.
  void column(const std::string& name, std::span<const std::string_view> values);

  void close();

 private:
  std::unique_ptr<Handle> file_;
};

}  // namespace gpumuster::hdf5
