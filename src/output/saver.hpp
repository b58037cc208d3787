#pragma once

#include <optional>
#include <string>

#include "src/base/clock.hpp"
#include "src/output/output_file.hpp"

namespace gpumuster {

/// Saves a growing record again and again. Without a file, every save succeeds and does nothing.
class Saver {
 public:
  explicit Saver(std::optional<OutputFile> file) : file_(std::move(file)) {}

  /// Throws if the file cannot be written.
  void save(const Record& record, Save kind);
  /// Reports a failure, once, and gives false.
  bool try_to_save(const Record& record, Save kind);
  /// Tries to, if saving has so far taken under 3% of the time.
  void save_if_cheap(const Record& record);

  [[nodiscard]] const std::optional<OutputFile>& file() const { return file_; }

 private:
  std::optional<OutputFile> file_;
  double began_ = now();
  double seconds_saving_ = 0;
  std::string last_failure_;
};

}  // namespace gpumuster
