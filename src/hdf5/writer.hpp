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

/// Where a column's values go.
struct Placement {
  /// With this, the column can grow, and is stored in chunks of so many rows.
  std::uint64_t chunk_rows = 0;
  /// Above zero, the values are appended to a column that is this long. Else they replace it.
  std::uint64_t first = 0;
};

/// Writes root attributes and one-dimensional datasets, in place of any with the same name. A
/// dataset's name is a path, whose groups are made as needed.
class Writer {
 public:
  enum class Mode : std::uint8_t { create, update };

  explicit Writer(const std::filesystem::path& path, Mode mode = Mode::create);
  Writer(const Writer&) = delete;
  Writer& operator=(const Writer&) = delete;
  Writer(Writer&&) = delete;
  Writer& operator=(Writer&&) = delete;
  ~Writer();

  void attribute(const std::string& name, std::int64_t value);
  void attribute(const std::string& name, const std::string& value);

  void column(const std::string& name, std::span<const int> values, Placement at = {});
  void column(const std::string& name, std::span<const std::int64_t> values, Placement at = {});
  void column(const std::string& name, std::span<const double> values, Placement at = {});
  /// Free text, stored with variable length.
  void column(const std::string& name, std::span<const char* const> values, Placement at = {});
  /// Words of up to 11 letters, stored with a fixed length, which is many times faster.
  void column(const std::string& name, std::span<const std::string_view> values, Placement at = {});

  void close();

 private:
  std::unique_ptr<Handle> file_;
};

}  // namespace gpumuster::hdf5
