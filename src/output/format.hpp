#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "src/record/record.hpp"

namespace gpumuster {

constexpr int format_version = 1;

/// What a file holds of a record.
struct Written {
  std::size_t results = 0;
  std::size_t evidence = 0;
  std::size_t samples = 0;
  std::size_t excused = 0;
  /// Of each column of the other tables.
  std::map<std::string, std::size_t> hashes;

  /// Whether that file is large, and none of its results has changed since.
  [[nodiscard]] bool is_worth_updating(const Record& record) const;
};

/// Writes the file that docs/file-format.md describes, in place: a new one, or what is new to the
/// one that holds `written`.
Written write_record(const Record& record, const std::filesystem::path& path, Written written = {});

}  // namespace gpumuster
